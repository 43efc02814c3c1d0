"""A turn as a recording stores it, with what it rested on. docs/formats.md describes the format."""

import hashlib
import json
from collections.abc import Iterator
from functools import cached_property
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Struct

from turnwise._driver import events as e
from turnwise._driver.effects import Kind
from turnwise._session.content import Finished, TaskState, Unprompted
from turnwise._session.exchange import Checkpoint, Exchange, Origin, TurnKind
from turnwise._text import cut_middle

SUFFIX = ".turns.jsonl"
UNPROMPTED = "unprompted"  # the question of a turn that the CLI started
_MAX_RESULT_CHARACTERS = 20_000

C = TypeVar("C", bound=e.Content)
_Count = Annotated[int, msgspec.Meta(ge=0, lt=10**15)]
_Amount = Annotated[float, msgspec.Meta(ge=0, lt=1e15)]
_By = Literal["user", "always", "rule", "nobody", "withdrawn"]


def short_digest(*parts: object) -> str:
    """Of whatever JSON can hold."""
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]


class Fact(Struct, frozen=True, omit_defaults=True):
    """One thing that Claude saw: a digest of it, or one for each of its parts."""

    about: str  # which names its `FactKind`
    subject: str = ""
    digest: str = ""
    parts: dict[str, str] = {}
    call: str = ""  # the tool call that showed it, unless it came with the message
    unchecked: str = ""  # why there is no digest of the whole


class ToldCell(Struct, frozen=True, omit_defaults=True):
    """One run of a Python cell that Claude heard of."""

    digest: str
    id: str | None = None
    binds: dict[str, str] = {}
    failed: bool = False


class FileEdit(Struct, frozen=True):
    """A change that Claude made to a file."""

    path: str
    before: str
    after: str


class _Event(Struct, tag=lambda name: name[1:].lower(), kw_only=True, omit_defaults=True):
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


Event = _Text | _Output | _Thinking | _Notice | _Unprompted | _Task | _Call | _Decision | _Result


class RecordedTurn(Struct, kw_only=True, omit_defaults=True, eq=False, dict=True):
    """One line. Claude had seen the turn `after` and all that it had seen, and `then` the turns with these gists."""

    version: Literal[1, 2]
    id: str
    question: str  # a digest
    gist: str  # a digest of the question, the answer and what that rested on
    after: str | None
    then: tuple[str, ...] = ()
    origin: Origin | None = None
    replaces: str | None = None  # a turn that was tried first, and did not hold
    facts: tuple[Fact, ...] = ()
    told: tuple[ToldCell, ...] = ()  # along with the message
    told_is_all: bool = False  # or else the cells of the turn `after` come before them
    ran: tuple[ToldCell, ...] = ()  # by Claude
    file_edits: tuple[FileEdit, ...] = ()
    kind: TurnKind
    prompt: str
    answer: str
    checkpoint: tuple[str, str] | None
    usage: tuple[_Amount, _Count, _Count, _Amount]  # seconds, tokens in and out, and dollars
    scripted: bool
    events: list[Event]

    @property
    def cell(self) -> str | None:
        return self.origin.cell if self.origin else None

    @property
    def finished(self) -> Finished:
        return Finished(*self.usage, self.scripted)

    @cached_property
    def contents(self) -> list[e.Content]:
        return list(map(_content_of, self.events))

    def all(self, kind: type[C]) -> Iterator[C]:
        return (it for it in self.contents if isinstance(it, kind))

    def allowed_calls(self) -> list[e.ToolCall]:
        denied = {it.call_id for it in self.all(e.Decided) if not it.allowed}
        return [it for it in self.all(e.ToolCall) if it.id not in denied]

    def successful_calls(self) -> list[e.ToolCall]:
        done = {it.id for it in self.all(e.ToolResult) if not it.is_error}
        return [it for it in self.allowed_calls() if it.id in done]

    def as_exchange(self, sent: Kind | None, prompt: str, origin: Origin) -> Exchange:
        """Built from what the user typed and is shown, so that a file cannot tell the model anything unseen."""
        kind: TurnKind = "unprompted" if sent is None else "message" if sent is Kind.MESSAGE else "command"
        if kind == "command" and prompt.split()[0] == "/clear":
            kind = "clear"
        said = "".join([it.text for it in self.all(e.Text) if it.parent is None][-1:])
        checkpoint = Checkpoint(*self.checkpoint) if self.checkpoint else None
        return Exchange(None, kind, prompt, said, checkpoint, self.finished.cost, id=self.id, origin=origin)


def _content_of(event: Event) -> e.Content:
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
            return e.Decided(id, allowed, text, e.Decider[(by or "user").upper()])
        case _Result(id, text, failed, images):
            return e.ToolResult(id, text, failed, tuple(e.Image(*image) for image in images), parent=event.parent)


def event_of(content: e.Content) -> Event | None:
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
            by = e.Decider.RULE if by is e.Decider.TOOL else by  # format 2 has no word for a tool's own refusal
            return _Decision(id, allowed, text, msgspec.convert(by.name.lower(), _By))
        case e.ToolResult(id, text, failed, images):
            pictures = [(image.media_type, image.base64) for image in images]
            return _Result(id, cut_middle(text, _MAX_RESULT_CHARACTERS), failed, pictures, parent=parent)
    return None
