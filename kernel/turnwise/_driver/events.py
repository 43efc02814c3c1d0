"""What the CLI can say, as values. One line may hold several events, or none that matter to us."""

from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]


@dataclass(frozen=True)
class Event:
    pass


# The course of a turn


@dataclass(frozen=True)
class Init(Event):
    """Opens every turn, whoever started it."""

    session_id: str
    model: str = ""
    mode: str = ""


@dataclass(frozen=True)
class Lifecycle(Event):
    """How far one of our lines has got. Older CLIs send none."""

    uuid: str
    state: str


@dataclass(frozen=True)
class Echo(Event):
    """One of our lines has become part of a turn."""

    uuid: str


@dataclass(frozen=True)
class Stored(Event):
    """A message was added to the CLI's history, which can later be cut there."""

    uuid: str
    from_model: bool = False
    context_tokens: int = 0


@dataclass(frozen=True)
class CommandFailed(Event):
    """Said apart from the result, which calls a failed command a success."""

    reason: str


@dataclass(frozen=True)
class ApiFailed(Event):
    kind: str


@dataclass(frozen=True)
class Result(Event):
    """Closes every turn. `total_cost` is cumulative; the tokens are this turn's."""

    text: str = ""
    is_error: bool = False
    self_started: bool = False
    aborted: bool = False
    reached_model: bool = True
    total_cost: float = 0.0
    tokens_in: int = 0
    tokens_out: int = 0
    seconds: float = 0.0
    context_windows: dict[str, int] = field(default_factory=dict)


# What a turn has to show


@dataclass(frozen=True)
class Content(Event):
    """Something for a transcript. `parent` is the call of the subagent that it comes from."""

    parent: str | None = field(default=None, kw_only=True)
    uuid: str = field(default="", kw_only=True, compare=False)  # of its line, for a later `Retracted`


@dataclass(frozen=True)
class DraftStarted(Content):
    """The model begins a message. Deltas that no `Text` has confirmed are void."""


@dataclass(frozen=True)
class TextDelta(Content):
    text: str


@dataclass(frozen=True)
class ThinkingDelta(Content):
    text: str


@dataclass(frozen=True)
class Text(Content):
    text: str
    from_model: bool = True


@dataclass(frozen=True)
class Thinking(Content):
    text: str


@dataclass(frozen=True)
class ToolCall(Content):
    id: str
    name: str
    input: Json


@dataclass(frozen=True)
class Image:
    media_type: str
    base64: str


@dataclass(frozen=True)
class ToolResult(Content):
    id: str
    text: str
    is_error: bool = False
    images: tuple[Image, ...] = ()


@dataclass(frozen=True)
class Decided(Content):
    """Whether a call may run: by the user, or by the CLI's own rules."""

    call_id: str
    allowed: bool
    text: str


@dataclass(frozen=True)
class Retracted(Content):
    """The CLI has dropped these messages, and asked the model again."""

    uuids: tuple[str, ...]


@dataclass(frozen=True)
class Retry(Content):
    attempt: int
    limit: int
    status: int | None
    cause: str


@dataclass(frozen=True)
class Notice(Content):
    text: str
    warning: bool = False


# The CLI's own state


@dataclass(frozen=True)
class ModeChanged(Event):
    mode: str


@dataclass(frozen=True)
class Command:
    name: str
    description: str = ""
    hint: str = ""
    aliases: tuple[str, ...] = ()


@dataclass(frozen=True)
class CommandsChanged(Event):
    commands: tuple[Command, ...]


@dataclass(frozen=True)
class TaskStarted(Event):
    id: str
    call_id: str
    description: str


@dataclass(frozen=True)
class TaskEnded(Event):
    id: str
    status: str


@dataclass(frozen=True)
class Unreadable(Event):
    """A line that is not the protocol. It is kept with stderr, in case the CLI then fails."""

    text: str


# Control traffic, which runs beside the turns


@dataclass(frozen=True)
class ControlReply(Event):
    id: str
    body: Json
    error: str | None = None


@dataclass(frozen=True)
class PermissionAsked(Event):
    id: str
    call_id: str
    tool: str
    input: Json
    reason: str = ""
    may_remember: bool = True
    task_id: str | None = None


@dataclass(frozen=True)
class McpMessage(Event):
    id: str
    message: Json


@dataclass(frozen=True)
class UnknownRequest(Event):
    """Must be refused, or the CLI would wait for ever."""

    id: str


@dataclass(frozen=True)
class RequestCancelled(Event):
    id: str
