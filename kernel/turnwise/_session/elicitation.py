"""An MCP server's question for the user. Its form is a flat JSON Schema, and each property becomes one question."""

import json
import unicodedata
from collections.abc import Sequence
from datetime import date, datetime
from typing import Annotated, Any

from msgspec import field

from turnwise._driver import fields
from turnwise._driver.events import Decider, Json, ServerAsked
from turnwise._session.questions import Option, Question
from turnwise._session.requests import NOBODY, Decision, Request

_TYPES = {"integer": int, "number": float, "date": date, "date-time": datetime}
_BOUNDS = {"minimum": "ge", "maximum": "le", "minLength": "min_length", "maxLength": "max_length"}


class Elicitation(Request):
    """With a `url`, the server wants the user to visit that page, and there is no form."""

    def __init__(self, asked: ServerAsked, call_id: str) -> None:
        super().__init__(asked.id, call_id)
        self.server, self.message, self.url = asked.server, asked.message, asked.url
        properties, required = fields.mapping(asked.schema, "properties"), fields.strings(asked.schema, "required")
        self.questions = [_field(key, fields.mapping(properties, key), key in required) for key in properties]

    def with_nobody_to_ask(self) -> Decision:
        return Decision(False, f"The question from {self.server} was declined, {NOBODY}.", by=Decider.NOBODY)

    def reply(self, decision: Decision) -> Json:
        if decision.allowed:
            return {"action": "accept"} if self.url else {"action": "accept", "content": decision.answers or {}}
        return {"action": "cancel" if decision.by is Decider.WITHDRAWN else "decline"}


class _Field(Question, frozen=True):
    """One property of the form. Its answer has the type that the server asked for."""

    schema: Json = field(default_factory=dict)
    values: tuple[object, ...] = ()  # one for each option
    required: bool = False

    def value(self, chosen: Sequence[Option], typed: str) -> object:
        if typed:
            return self._parsed(typed)
        values = [value for option, value in zip(self.options, self.values, strict=True) if option in chosen]
        if not values and self.required and "default" not in self.schema:
            raise ValueError("This needs an answer.")
        if not values:
            return self.schema.get("default")
        if len(values) < (fewest := fields.number(self.schema, "minItems")):
            raise ValueError(f"Choose at least {fewest}.")
        if len(values) > (most := fields.number(self.schema, "maxItems") or len(values)):
            raise ValueError(f"Choose at most {most}.")
        return values if self.multiple else values[0]

    def _parsed(self, typed: str) -> object:
        import pydantic  # slow to import, and rarely needed

        kind = _TYPES.get(fields.text(self.schema, "format")) or _TYPES.get(fields.text(self.schema, "type"), str)
        bounds: Json = {ours: self.schema[theirs] for theirs, ours in _BOUNDS.items() if theirs in self.schema}
        if kind is float:
            bounds["allow_inf_nan"] = False
        bounded: Any = Annotated[kind, pydantic.Field(**bounds)]
        adapter = pydantic.TypeAdapter[Any](bounded)
        try:
            value = adapter.validate_strings(typed if kind is str else unicodedata.normalize("NFKC", typed))
        except pydantic.ValidationError as error:
            raise ValueError(f"{error.errors()[0]['msg']}.") from None
        if isinstance(value, datetime):
            value = value.astimezone(value.tzinfo)  # JSON Schema wants a zone
        return adapter.dump_python(value, mode="json")


def _field(key: str, schema: Json, required: bool) -> _Field:
    multiple = schema.get("type") == "array"
    choices = _choices(fields.mapping(schema, "items") if multiple else schema)
    notes = [
        fields.text(schema, "description"),
        "" if choices or schema.get("type") == "string" else fields.text(schema, "type"),
        fields.text(schema, "format"),
        f"by default {json.dumps(schema['default'], ensure_ascii=False)}" if "default" in schema else "",
        "" if required else "optional",
    ]
    about = "; ".join(filter(None, notes))
    title = fields.text(schema, "title") or key
    text = f"{title} ({about})" if about else title
    options, values = tuple(Option(label) for label, _ in choices), tuple(value for _, value in choices)
    return _Field(key, text, options, multiple, not choices, schema, values, required)


def _choices(schema: Json) -> list[tuple[str, object]]:
    """Labels and values. MCP has three ways to write an enum."""
    match schema:
        case {"type": "boolean"}:
            return [("yes", True), ("no", False)]
        case {"enum": list(values), "enumNames": list(names)} if len(names) == len(values):
            return list(zip(map(str, names), values, strict=True))
        case {"enum": list(values)}:
            return [(str(value), value) for value in values]
    titled = fields.objects(schema, "oneOf") or fields.objects(schema, "anyOf")
    return [(str(it.get("title", it.get("const"))), it.get("const")) for it in titled]
