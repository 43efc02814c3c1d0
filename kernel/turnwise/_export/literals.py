"""A value as a Python expression that makes an equal one."""

import contextlib
import copy
import dataclasses
import datetime
import decimal
import enum
import keyword
import math
import pickle
import uuid
from collections.abc import Iterable
from pathlib import PurePath
from typing import Any

from turnwise._namespace.libraries import is_a


class Literals:
    """Only the notebook's own classes go by name. The user's name for any other may not be bound yet at that point."""

    def __init__(self, returns: object = None) -> None:
        """A class that was made inside a function can be written only if it is `returns`, and is then spelled so."""
        self._returns = returns

    def of(self, value: Any) -> str:
        """Raises ValueError if there is no way to write it."""
        kind = type(value)
        if value is None or kind in (bool, int, str, bytes):
            return repr(value)
        if kind is float:
            return repr(value) if math.isfinite(value) else f"float({str(value)!r})"
        if kind is dict:
            return "{" + ", ".join(f"{self.of(key)}: {self.of(item)}" for key, item in value.items()) + "}"
        if kind is list:
            return f"[{self._all(value)}]"
        if kind is tuple:
            return f"({self._all(value)},)" if value else "()"
        if kind in (set, frozenset):
            items = "{" + ", ".join(sorted(map(self.of, value))) + "}" if value else ""
            return items if items and kind is set else f"{kind.__name__}({items})"
        return self._made(value) or self._pickled(value)

    def _made(self, value: Any) -> str | None:
        kind = type(value)
        if isinstance(value, enum.Enum):
            is_named = value.name.isidentifier() and not keyword.iskeyword(value.name)
            return self._name(kind) + (f".{value.name}" if is_named else f"({self.of(value.value)})")
        if kind in (datetime.date, datetime.time, datetime.datetime):
            return f"{self._name(kind)}.fromisoformat({value.isoformat()!r})"
        if kind is datetime.timedelta:
            return f"{self._name(kind)}({value.days}, {value.seconds}, {value.microseconds})"
        if isinstance(value, decimal.Decimal | uuid.UUID | PurePath):
            return f"{self._name(kind)}({str(value)!r})"
        if isinstance(value, tuple) and hasattr(kind, "_fields"):
            return f"{self._name(kind)}({self._all(value)})"
        if dataclasses.is_dataclass(value):
            return self._called(
                value, {it.name: getattr(value, it.name) for it in dataclasses.fields(value) if it.init}
            )
        if is_a(value, "pydantic.main", "BaseModel"):
            given = {name: item for name, item in value if name in value.model_fields_set}
            return self._called(value, given) or self._constructed(value)
        return None

    def _called(self, value: Any, fields: dict[str, object]) -> str | None:
        """Unless a validator, an alias or a `__post_init__` would make something else of the same fields."""
        with contextlib.suppress(Exception):  # from the class's own code
            again = type(value)(**copy.deepcopy(fields))
            if again == value or (dataclasses.is_dataclass(value) and repr(again) == repr(value)):
                return f"{self._name(type(value))}({self._keywords(fields)})"
        return None

    def _constructed(self, model: Any) -> str:
        given = self.of(set(model.model_fields_set))
        return f"{self._name(type(model))}.model_construct({given}, {self._keywords(dict(model))})"

    def _pickled(self, value: object) -> str:
        try:
            return f"{_module('pickle')}.loads({pickle.dumps(value, protocol=4)!r})"
        except Exception as error:
            raise ValueError(f"a {type(value).__name__} cannot be written as Python") from error

    def _all(self, values: Iterable[object]) -> str:
        return ", ".join(map(self.of, values))

    def _keywords(self, fields: dict[str, object]) -> str:
        if all(name.isidentifier() and not keyword.iskeyword(name) for name in fields):
            return ", ".join(f"{name}={self.of(item)}" for name, item in fields.items())
        return f"**{self.of(fields)}"

    def _name(self, kind: type) -> str:
        if "<locals>" not in kind.__qualname__:
            return (
                kind.__qualname__
                if kind.__module__ == "__main__"
                else f"{_module(kind.__module__)}.{kind.__qualname__}"
            )
        if kind is not self._returns:
            raise ValueError(f"the class {kind.__name__} was made inside a function")
        return "returns"


def _module(name: str) -> str:
    """An `import` would bind a name, and could hide one of the user's."""
    return f"__import__({name!r}, fromlist=['*'])" if "." in name else f"__import__({name!r})"
