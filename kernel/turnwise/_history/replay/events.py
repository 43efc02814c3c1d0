"""A turn's transcript and usage, as every format of a recording stores them. docs/history.md describes it."""

from typing import Annotated, Any, Literal

import msgspec

from turnwise._driver import events as e
from turnwise._session.content import TaskState, Unprompted
from turnwise._text import cut_middle

_MAX_RESULT_CHARACTERS = 20_000
_NOBODY_IN_FORMAT_1 = "since nobody can be asked here"  # which has only these words to say who decided
_Count = Annotated[int, msgspec.Meta(ge=0, lt=10**15)]
_Amount = Annotated[float, msgspec.Meta(ge=0, lt=1e15)]
_By = Literal["user", "always", "rule", "nobody", "withdrawn"]
Usage = tuple[_Amount, _Count, _Count, _Amount]


class _Event(msgspec.Struct, tag=lambda name: name[1:].lower(), kw_only=True, omit_defaults=True):
    """The class `_Text` has the `type` "text", and so on."""

    parent: str | None = None


class _Text(_Event):
    text: str


class _Output(_Event):
    text: str


class _Thinking(_Event):
    text: str


class _Notice(_Event):
    text: str


class _Unprompted(_Event):
    text: str


class _Task(_Event):
    id: str
    state: e.CallState


class _Call(_Event):
    id: str
    name: str
    input: dict[str, Any]


class _Decision(_Event):
    id: str
    allowed: bool
    text: str
    by: _By | None = None


class _Result(_Event):
    id: str
    text: str
    error: bool
    images: list[tuple[str, str]]


AnyEvent = _Text | _Output | _Thinking | _Notice | _Unprompted | _Task | _Call | _Decision | _Result


def decode(event: AnyEvent) -> e.Content:
    match event:
        case _Text(text) | _Output(text):
            return e.Text(text, isinstance(event, _Text), parent=event.parent)
        case _Thinking(text):
            return e.Thinking(text, parent=event.parent)
        case _Notice(text):
            return e.Notice(text, parent=event.parent)
        case _Unprompted(text):
            return Unprompted(text)
        case _Task(id, state):
            return TaskState(id, state)
        case _Call(id, name, arguments):
            return e.ToolCall(id, name, arguments, parent=event.parent)
        case _Decision(id, allowed, text, by):
            by = by or ("nobody" if _NOBODY_IN_FORMAT_1 in text else "user")
            return e.Decided(id, allowed, text, e.Decider[by.upper()])
        case _Result(id, text, failed, images):
            return e.ToolResult(id, text, failed, tuple(e.Image(*image) for image in images), parent=event.parent)


def encode(content: e.Content) -> AnyEvent | None:
    parent = content.parent
    match content:
        case e.Text(text, from_model):
            return _Text(text, parent=parent) if from_model else _Output(text, parent=parent)
        case e.Thinking(text) if text:
            return _Thinking(text, parent=parent)
        case e.Notice(text, warning=False) | e.Notice(text, is_about_the_answer=True):
            return _Notice(text, parent=parent)
        case Unprompted(cause):
            return _Unprompted(cause)
        case TaskState(id, state):
            return _Task(id, state)
        case e.ToolCall(id, name, arguments):
            return _Call(id, name, arguments, parent=parent)
        case e.Decided(id, allowed, text, by):
            return _Decision(id, allowed, text, msgspec.convert(by.name.lower(), _By))
        case e.ToolResult(id, text, failed, images):
            pictures = [(image.media_type, image.base64) for image in images]
            return _Result(id, cut_middle(text, _MAX_RESULT_CHARACTERS), failed, pictures, parent=parent)
    return None
