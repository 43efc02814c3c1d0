"""The user's functions as tools: what Claude is told of one, and the check of its arguments.

It imports pydantic, which is slow, so nothing imports it at the kernel's start.
"""

import contextlib
import functools
import inspect
import json
import re
import typing
import warnings
import weakref
from collections.abc import Callable
from types import SimpleNamespace
from typing import Annotated, Any, Self

import pydantic
from pydantic.fields import FieldInfo
from pydantic.json_schema import PydanticJsonSchemaWarning

from turnwise._cli.tool_profiles import CLI_TOOLS, Reach, ToolProfile
from turnwise._driver.events import Json
from turnwise._errors import AnswerError, TurnwiseError
from turnwise._secrets import mask, mask_json
from turnwise._session.tools import ToolSpec
from turnwise._session.typed import Shape

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,48}")  # with its prefix, the API takes 64 characters
_DESCRIBABLE = "Use numbers, text, dates, a Literal, a dataclass or a pydantic model, or lists and dicts of those."
_read_only = weakref.WeakSet[Callable[..., Any]]()  # not an attribute, which `functools.wraps` would hand on


class Function:
    """Raises `TurnwiseError` for one that cannot be a tool."""

    def __init__(self, function: Callable[..., Any], *, read_only: bool | None = None) -> None:
        """Without `read_only`, it is as the function was declared, or else False."""
        self.function, self.name = function, _name_of(function)
        self.is_async = any(map(inspect.iscoroutinefunction, (function, inspect.unwrap(function))))
        try:
            self._parameters = list(inspect.signature(function).parameters.values())
        except (ValueError, NameError) as error:
            raise self._refusal(f"its signature cannot be read: {error}.") from None
        # A field's own name is made up, since a parameter may be called `_id` or `model_config`.
        fields: Any = {f"field_{place}": self._field(it) for place, it in enumerate(self._parameters)}
        with warnings.catch_warnings(action="ignore", category=PydanticJsonSchemaWarning):
            self._shape = Shape(pydantic.create_model(self.name, **fields))  # the warning is of a default with no JSON
        schema = mask_json(json.loads(self._shape.schema, object_hook=_with_masked_defaults))
        self.spec = ToolSpec(
            self.name,
            mask(inspect.getdoc(function) or f"Call the user's function {self.name}."),
            schema["properties"],
            tuple(schema.get("required", ())),
            _profile(self.name, function in _read_only if read_only is None else read_only),
            schema.get("$defs", {}),
        )

    @classmethod
    def declare(cls, function: Callable[..., Any], *, read_only: bool) -> Self:
        if not isinstance(read_only, bool):
            raise TurnwiseError(f"read_only cannot be {read_only!r}: give True or False.")
        described = cls(function, read_only=read_only)
        with contextlib.suppress(TypeError):  # it cannot be referred to weakly, so a `Session` asks about it
            (_read_only.add if read_only else _read_only.discard)(function)
        return described

    def arguments(self, given: Json) -> tuple[list[Any], dict[str, Any]]:
        """The positional and the named ones. Like an answer, they are never repaired. Raises `TurnwiseError`."""
        try:
            model = self._shape.value(json.dumps(given))
        except AnswerError as error:
            raise TurnwiseError(f"{self.name} was not called. Its arguments do not fit:\n{error.__cause__}") from None
        positional, named = [], {}
        for parameter, (_, value) in zip(self._parameters, model, strict=True):
            if parameter.kind is parameter.POSITIONAL_ONLY:
                positional.append(value)
            elif parameter.name in given or isinstance(parameter.default, FieldInfo):
                named[parameter.name] = value
        return positional, named

    def _field(self, parameter: inspect.Parameter) -> tuple[Any, Any]:
        name = parameter.name
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            raise self._refusal(f"{name} takes any number of arguments. Give it a list or a dict instead.")
        if parameter.annotation is parameter.empty:
            raise self._refusal(f"{name} has no type. Annotate it, as in `{name}: int`.")
        holder = SimpleNamespace(__annotations__={name: parameter.annotation})  # so the return's need not be known
        try:
            scope = getattr(inspect.unwrap(self.function), "__globals__", {})
            kind = typing.get_type_hints(holder, scope, include_extras=True)[name]
            pydantic.TypeAdapter[Any](kind).json_schema()
        except (pydantic.PydanticUserError, NameError, TypeError, SyntaxError) as error:
            raise self._refusal(f"the type of {name} cannot be described in JSON. {_DESCRIBABLE}") from error
        default = ... if parameter.default is parameter.empty else parameter.default
        if isinstance(default, FieldInfo):  # as in `limit: int = Field(10, le=100)`
            return Annotated[kind, default, pydantic.Field(alias=name)], pydantic.Field()
        return Annotated[kind, pydantic.Field(alias=name)], default

    def _refusal(self, reason: str) -> TurnwiseError:
        return TurnwiseError(f"{self.name} cannot be a tool, since {reason}")


def _with_masked_defaults(part: Json) -> Json:
    """A default stands apart from its name, which is what tells whether it is a secret."""
    for name, field in part.items():
        if isinstance(field, dict) and "default" in field:
            field["default"] = mask_json(field["default"], name=name)
    return part


def _name_of(function: Any) -> str:
    if not callable(function) or inspect.isclass(function) or not hasattr(function, "__name__"):
        raise TurnwiseError(f"A tool is a function, and this is a {type(function).__name__}. Wrap it in a `def`.")
    name, original = str(function.__name__), inspect.unwrap(function)
    if not _NAME.fullmatch(name):
        reason = "a tool's name has up to 49 ASCII letters, digits and underscores"
    elif name in CLI_TOOLS:  # a notebook refuses the names of its own tools
        reason = "one of Claude's own tools has that name"
    elif inspect.isgeneratorfunction(original) or inspect.isasyncgenfunction(original):
        reason = "it is a generator, which would do nothing when called. Return a list"
    else:
        return name
    raise TurnwiseError(f"{name} cannot be a tool, since {reason}.")


@functools.cache
def _profile(name: str, read_only: bool) -> ToolProfile:
    """The same for each definition, so that one with the same signature restarts no CLI."""
    return ToolProfile(
        needs_approval=not read_only,
        always=f"any call of {name}, as it is defined now",
        sees_outside=False,
        changes=Reach.NOTEBOOK,
        python=lambda _: f"{name}()",
        runs_again=True,
    )
