"""Holding what a reply says to its type.

Even in strict mode pydantic drops unknown keys, rounds a decimal, and reads "2024" as a time in 1970. And strict mode
refuses right replies once a model has a validator of its own. So each part of the value is first matched here against
the schema, and pydantic then builds the object and runs the type's own checks.

What is forgiven never changes a value: the case and spaces of a choice, `4.0` for 4, quotes around a number, and
"yes" or "no" for a boolean.
"""

import datetime
import json
import operator
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any, NamedTuple

from pydantic import TypeAdapter, ValidationError
from pydantic.json_schema import GenerateJsonSchema

from turnwise._session.typed.reading import Misfit, TrimmedWord, folded, number_in, readings
from turnwise._text import one_line

Schema = dict[str, Any]
Path = tuple[str | int, ...]

_MAX_DIGITS = 4000  # Python writes no integer that is much longer
_MAX_REASONS = 20
_FRACTION_AS_TEXT = {"type": "string", "format": "fraction"}
_BOOLEANS = {"true": True, "yes": True, "false": False, "no": False}
_BOUNDS = {
    "minimum": (operator.ge, "greater than or equal to"),
    "maximum": (operator.le, "less than or equal to"),
    "exclusiveMinimum": (operator.gt, "greater than"),
    "exclusiveMaximum": (operator.lt, "less than"),
}
_KINDS = {
    "null": "null",
    "boolean": "true or false",
    "integer": "a whole number",
    "number": "a number",
    "decimal": "a number",
    "string": "a string",
    "array": "an array",
    "object": "an object",
}
_DAY, _DECIMALS = r"\d{4}-\d\d-\d\d", r"(?:[.,]\d{1,6}0*)?"  # Python keeps only microseconds
_CLOCK = rf"\d\d:\d\d(?::\d\d{_DECIMALS})?(?:[Zz]|[-+]\d\d:?\d\d)?"
_PERIOD = rf"[-+]?P(?:\d+{_DECIMALS}[WD])*(?:T(?:\d+{_DECIMALS}[HMS])+)?"  # months and years have no one length


class _TimeFormat(NamedTuple):
    """The spellings that pydantic reads with no guess and no loss."""

    kind: type
    pattern: str
    description: str


_TIME_FORMATS = {
    "date": _TimeFormat(datetime.date, rf"{_DAY}(?:[T ]00:00(?::00(?:\.0+)?)?Z?)?", "a date such as 2024-01-31"),
    "time": _TimeFormat(datetime.time, _CLOCK, "a time such as 09:30:00.123456"),
    "date-time": _TimeFormat(
        datetime.datetime,
        rf"{_DAY}(?:[Tt ]{_CLOCK})?",
        "a time such as 2024-01-31T09:30:00.123456",
    ),
    "duration": _TimeFormat(
        datetime.timedelta,
        rf"{_PERIOD}|(?:\d+ days?, )?\d+:\d\d:\d\d{_DECIMALS}",
        "a duration such as P2DT1H30M, with no months or years",
    ),
}


class _Problem(NamedTuple):
    """Where a value departs from its type, and how."""

    path: Path
    reason: str

    def __str__(self) -> str:
        return f"{'.'.join(map(str, self.path))}: {self.reason}" if self.path else self.reason


class _FullSchema(GenerateJsonSchema):
    """Adds what the schema for Claude leaves out: which numbers are exact, and the type of a dict's keys."""

    def generate_inner(self, schema: Any) -> Schema:
        described = super().generate_inner(schema)
        if schema["type"] == "decimal":
            return {"type": "decimal"}
        if _FRACTION_AS_TEXT in described.get("anyOf", ()):
            return {"anyOf": [_FRACTION_AS_TEXT, {"type": "decimal"}]}
        if "keys_schema" in schema:
            return described | {"propertyNames": self.generate_inner(schema["keys_schema"])}
        return described


class Matcher:
    """Makes values of one type out of replies."""

    def __init__(self, adapter: TypeAdapter[Any]) -> None:
        self._adapter, self._schema = adapter, adapter.json_schema(schema_generator=_FullSchema)
        parts = list(_parts(self._schema))
        self._choices = {folded(it) for part in parts for it in _choices(part) if isinstance(it, str)}
        self._allows_extra = any("properties" in it and it.get("additionalProperties") for it in parts)

    def value(self, reply: str) -> Any:
        """Raises `Misfit`."""
        try:
            first, *others = readings(reply, self._choices)
            matched, problems = self._match(first)
            for other in others if problems else ():
                if not (attempt := self._match(other))[1]:
                    matched, problems = attempt
            if not problems:
                # With keys forbidden, a union cannot fall back on a member that would ignore them.
                return self._adapter.validate_json(json.dumps(matched), extra=None if self._allows_extra else "forbid")
        except ValidationError as error:
            problems = [_Problem(it["loc"], it["msg"]) for it in error.errors()]
        except RecursionError:
            raise Misfit("it is nested too deeply") from None
        raise Misfit("\n".join(map(str, problems[:_MAX_REASONS])))

    def _match(self, said: Any) -> tuple[Any, list[_Problem]]:
        walk = _Walk(self._schema.get("$defs", {}), forgives=True)
        return walk.match(said, self._schema, ()), walk.problems


class _Walk:
    """Goes through a value and its schema together. Unless it finds problems, it gives the JSON for pydantic."""

    def __init__(self, definitions: Schema, *, forgives: bool) -> None:
        self.problems: list[_Problem] = []
        self._definitions, self._forgives = definitions, forgives

    def match(self, said: Any, schema: Schema, path: Path) -> Any:
        while "$ref" in schema:
            reference = schema["$ref"].rpartition("/")[2]
            schema = self._definitions.get(reference, {}) | {key: schema[key] for key in schema.keys() - {"$ref"}}
        if members := _members(schema):
            return self._union(said, members, path)
        try:
            if choices := _choices(schema):
                return self._choice(said, choices)
            match schema.get("type"), said:
                case "object" | None, dict():
                    return self._object(said, schema, path)
                case "array" | None, list():
                    return self._array(said, schema, path)
                case "string" | None, TrimmedWord() if schema.get("format") not in _TIME_FORMATS:
                    raise _Mismatch("needs quotes, to show where it starts and ends")
                case "string", str():
                    return _text(said, schema, path)
            return self._scalar(said, schema)
        except _Mismatch as mismatch:
            self.problems.append(_Problem(path, f"{_shown(said)} {mismatch}"))
            return None

    def _union(self, said: Any, members: list[Schema], path: Path) -> Any:
        """A member that needs no forgiveness comes first."""
        members = [it for it in members if said is None or it.get("type") != "null"] or members
        if len(members) == 1:
            return self.match(said, members[0], path)
        for forgives in (False, True) if self._forgives else (False,):
            walks = [_Walk(self._definitions, forgives=forgives) for _ in members]
            values = [walk.match(said, member, path) for walk, member in zip(walks, members, strict=True)]
            fitting = [value for walk, value in zip(walks, values, strict=True) if not walk.problems]
            if forgives and any(value != fitting[0] for value in fitting):
                self.problems.append(_Problem(path, f"{_shown(said)} could mean more than one value"))
                return None
            if fitting:
                return fitting[0]
        if all(walk.problems[0].path == path for walk in walks):
            self.problems.append(_Problem(path, ", and ".join(walk.problems[0].reason for walk in walks)))
        else:  # those of the member that came closest
            deeper = [walk.problems for walk in walks if walk.problems[0].path != path]
            self.problems.extend(sorted(deeper, key=len)[0])
        return None

    def _choice(self, said: Any, choices: list[Any]) -> Any:
        meant = [it for it in choices if _is_same(said, it)]
        if not meant and self._forgives and isinstance(said, str):
            number = number_in(said)
            meant = [it for it in choices if isinstance(it, str) and folded(it) == folded(said)]
            meant += [it for it in choices if number is not None and _is_same(number, it)]
        if len(meant) != 1:
            raise _Mismatch(f"is not one of {one_line(json.dumps(choices, ensure_ascii=False), 200)}")
        return meant[0]

    def _object(self, said: dict[str, Any], schema: Schema, path: Path) -> dict[Any, Any]:
        known = schema.get("properties", {})
        others = next(iter(schema.get("patternProperties", {}).values()), None)
        others = others or schema.get("additionalProperties", "properties" not in schema)
        self.problems += (_Problem((*path, key), "missing") for key in schema.get("required", ()) if key not in said)
        matched, keys_seen = {}, set()
        for key, value in said.items():
            place = (*path, key)
            if key in known:
                matched[key] = self.match(value, known[key], place)
            elif others is False:
                self.problems.append(_Problem(place, "unknown key"))
            else:
                keys = _Walk(self._definitions, forgives=True)  # since JSON puts every key in quotes
                name = keys.match(key, key_schema := schema.get("propertyNames", {}), place)
                self.problems += keys.problems
                if not keys.problems and (identity := _key_identity(name, key_schema)) in keys_seen:
                    self.problems.append(_Problem(place, "given twice"))
                elif not keys.problems:
                    keys_seen.add(identity)
                matched[name] = self.match(value, {} if others is True else others, place)
        return matched

    def _array(self, said: list[Any], schema: Schema, path: Path) -> list[Any]:
        first, rest, before = schema.get("prefixItems", ()), schema.get("items", {}), len(self.problems)
        matched = [
            self.match(item, first[index] if index < len(first) else rest, (*path, index))
            for index, item in enumerate(said)
        ]
        if schema.get("uniqueItems") and len(self.problems) == before and len(set(map(repr, matched))) < len(matched):
            raise _Mismatch("has an item twice")
        return matched

    def _scalar(self, said: Any, schema: Schema) -> Any:
        kind = schema.get("type")
        if isinstance(said, str) and kind == "boolean" and self._forgives:
            said = _BOOLEANS.get(folded(said), said)
        elif isinstance(said, str) and (kind == "decimal" or (kind in ("integer", "number") and self._forgives)):
            said = said if (number := number_in(said)) is None else number
        match kind, said:
            case (None, None | int() | str()) | ("null", None) | ("boolean", bool()):
                return said
            case "decimal", int() | Decimal() if not isinstance(said, bool) and _is_modest(Decimal(said)):
                return str(said)  # pydantic would read a JSON number as a float first
            case "number" | None, int() | Decimal() if not isinstance(said, bool):
                return _within(_float(said), schema)
            case "integer", int() if not isinstance(said, bool):
                return _within(said, schema)
            case "integer", Decimal() if self._forgives and _is_whole(said):
                return _within(int(said), schema)
        raise _Mismatch(f"is not {_KINDS.get(str(kind), kind)}")


class _Mismatch(Exception):
    """What is wrong with one part of a value, as the rest of a sentence about it."""


def _text(said: str, schema: Schema, path: Path) -> str:
    form = _TIME_FORMATS.get(schema.get("format", ""))
    if form is None or re.fullmatch(form.pattern, said, re.ASCII):
        return said
    try:
        TypeAdapter[Any](form.kind).validate_python(said)
    except ValidationError:
        raise _Mismatch(f"is not {form.description}") from None
    # No other member of a union may take it, since pydantic would still choose this one.
    raise Misfit(str(_Problem(path, f"{_shown(said)} is not {form.description}")))


def _key_identity(name: Any, schema: Schema) -> Any:
    """Two spellings of one key would leave only the later value."""
    if schema.get("type") == "decimal":
        return Decimal(name)
    form = _TIME_FORMATS.get(schema.get("format", ""))
    return TypeAdapter[Any](form.kind).validate_python(name) if form else name


def _float(said: int | Decimal) -> float | int:
    """The nearest float, unless that is another whole number, zero or infinite."""
    number = float(Decimal(said))
    if (not number or abs(number) >= 2**53) and said not in (Decimal(number), Decimal(repr(number))):
        raise _Mismatch("cannot be held by a float")
    return said if isinstance(said, int) else number


def _is_modest(said: Decimal) -> bool:
    """`1e999999999` would fill the memory as an integer or a fraction."""
    return abs(said.adjusted()) < _MAX_DIGITS


def _is_whole(said: Decimal) -> bool:
    """Not `12.000`, which is twelve thousand in much of the world."""
    return _is_modest(said) and said == said.to_integral_value() and said.as_tuple().exponent != -3


def _within(number: float, schema: Schema) -> float:
    """Checked here too, or in a union pydantic would go on to read the number as a date or a boolean."""
    for keyword, (holds, words) in _BOUNDS.items():
        if keyword in schema and not holds(number, schema[keyword]):
            raise _Mismatch(f"is not {words} {schema[keyword]}")
    return number


def _is_same(said: Any, choice: Any) -> bool:
    if isinstance(said, Decimal) and isinstance(choice, float):
        return float(said) == choice
    return isinstance(said, bool) == isinstance(choice, bool) and bool(said == choice)


def _members(schema: Schema) -> list[Schema]:
    if isinstance(kinds := schema.get("type"), list):
        return [schema | {"type": kind} for kind in kinds]
    return list(schema.get("anyOf") or schema.get("oneOf") or ())


def _choices(schema: Schema) -> list[Any]:
    if isinstance(schema.get("enum"), list):
        return list(schema["enum"])
    return [schema["const"]] if "const" in schema else []


def _parts(schema: object) -> Iterator[Schema]:
    if isinstance(schema, dict):
        yield schema
        schema = list(schema.values())
    for part in schema if isinstance(schema, list) else ():
        yield from _parts(part)


def _shown(said: Any) -> str:
    if isinstance(said, dict | list):
        return "the object" if isinstance(said, dict) else "the array"
    return one_line(str(said) if isinstance(said, Decimal) else json.dumps(said, ensure_ascii=False), 60)
