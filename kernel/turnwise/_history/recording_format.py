"""A line of a recording, format 1. docs/history.md describes it. Secrets are masked on the way out."""

import functools
from collections.abc import Callable
from typing import Annotated, Any, Literal

import msgspec

from turnwise._driver import events as e
from turnwise._history.format_1.secrets import MASK, assigned_in, is_secret_name, mask, mask_code, mask_tokens
from turnwise._history.turn import Turn
from turnwise._session.content import Finished, TaskState, Unprompted
from turnwise._session.exchange import Checkpoint, TurnKind
from turnwise._session.requests import NOBODY
from turnwise._text import cut_middle

VERSION = 1
_MAX_RESULT_CHARACTERS = 20_000
_Count = Annotated[int, msgspec.Meta(ge=0, lt=10**15)]
_Amount = Annotated[float, msgspec.Meta(ge=0, lt=1e15)]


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


class _Result(_Event):
    id: str
    text: str
    error: bool
    images: list[tuple[str, str]]


_AnyEvent = _Text | _Output | _Thinking | _Notice | _Unprompted | _Task | _Call | _Decision | _Result


class _Line(msgspec.Struct):
    version: Literal[1]
    id: str
    after: str | None
    fingerprint: str
    kind: TurnKind
    prompt: str
    answer: str
    checkpoint: tuple[str, str] | None
    usage: tuple[_Amount, _Count, _Count, _Amount]
    scripted: bool
    events: list[_AnyEvent]


def decode(entry: object) -> Turn:
    """Raises ValueError."""
    match entry:
        case {"version": int(version)} if version > VERSION:
            raise ValueError(f"this is format {version}, from a newer Turnwise (upgrade to read it)")
    try:
        line = msgspec.convert(entry, _Line)
    except msgspec.ValidationError as error:
        raise ValueError(f"this is not a recorded turn ({error})") from None
    checkpoint = Checkpoint(*line.checkpoint) if line.checkpoint else None
    usage, contents = Finished(*line.usage, line.scripted), tuple(map(_content, line.events))
    return Turn(line.id, line.after, line.fingerprint, line.kind, line.prompt, line.answer, checkpoint, usage, contents)


def encode(turn: Turn) -> e.Json:
    usage, point = turn.usage, turn.checkpoint
    # An answer is not masked by names, which would spoil its code and its JSON. It may repeat what was, though.
    sources = [turn.prompt, *(it.text for it in turn.contents if isinstance(it, e.ToolResult))]
    seen = sorted({value for source in sources for value in assigned_in(source)}, key=len, reverse=True)

    def scrub(text: str) -> str:
        return mask_tokens(functools.reduce(lambda text, value: text.replace(value, MASK), seen, text))

    line = _Line(
        version=1,
        id=turn.id,
        after=turn.after,
        fingerprint=turn.fingerprint,
        kind=turn.kind,
        prompt=mask(turn.prompt),
        answer=scrub(turn.answer),
        checkpoint=(point.session_id, point.message_id) if point else None,
        usage=(round(usage.seconds, 1), usage.tokens_in, usage.tokens_out, round(usage.cost, 6)),
        scripted=usage.scripted,
        events=[event for content in turn.contents if (event := _event(content, scrub))],
    )
    return dict(msgspec.to_builtins(line))


def _content(event: _AnyEvent) -> e.Content:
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
        case _Decision(id, allowed, text):  # this format has only the sentence to say who decided
            return e.Decided(id, allowed, text, e.Decider.NOBODY if NOBODY in text else e.Decider.USER)
        case _Result(id, text, failed, images):
            return e.ToolResult(id, text, failed, tuple(e.Image(*image) for image in images), parent=event.parent)


def _event(content: e.Content, scrub: Callable[[str], str]) -> _AnyEvent | None:
    parent = content.parent
    match content:
        case e.Text(text, from_model):
            return _Text(scrub(text), parent=parent) if from_model else _Output(scrub(text), parent=parent)
        case e.Thinking(text) if text:
            return _Thinking(scrub(text), parent=parent)
        case e.Notice(text, warning=False):
            return _Notice(mask(text), parent=parent)
        case Unprompted(cause):
            return _Unprompted(mask(cause))
        case TaskState(id, state):
            return _Task(id, state)
        case e.ToolCall(id, name, arguments):
            return _Call(id, name, _masked(arguments), parent=parent)
        case e.Decided(id, allowed, text):
            return _Decision(id, allowed, mask(text))
        case e.ToolResult(id, text, failed, images):
            pictures = [(image.media_type, image.base64) for image in images]
            return _Result(id, cut_middle(mask(text), _MAX_RESULT_CHARACTERS), failed, pictures, parent=parent)
    return None


def _masked(value: Any, key: str = "") -> Any:
    if isinstance(value, dict):
        return {name: _masked(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_masked(item) for item in value]
    if isinstance(value, str):
        return MASK if is_secret_name(key) else mask_code(value) if key == "code" else mask(value)
    return value
