"""What the CLI can say, as values. One line may hold several events, or none that matter to us."""

from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto
from typing import Any

Json = dict[str, Any]


@dataclass(frozen=True)
class Event:
    """Anything that the CLI has said."""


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
class HookStopped(Event):
    """A hook has told the CLI to end the turn. The result does not repeat the reason."""

    reason: str


class Failure(Enum):
    """Why a turn failed, where that changes what happens next or what the user should do."""

    LOGIN = auto()
    REFUSED = auto()  # the API would refuse the same history again
    TOO_LONG = auto()
    BUDGET = auto()
    API = auto()  # any other error from the API


@dataclass(frozen=True)
class ApiFailed(Event):
    """The API has ended the turn with an error. The result that follows has the text."""

    failure: Failure


@dataclass(frozen=True)
class Progress(Event):
    """The turn is moving, though there is nothing to show yet."""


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
    failure: Failure | None = None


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
    """A piece of an answer, as it streams."""

    text: str


@dataclass(frozen=True)
class ThinkingDelta(Content):
    """A piece of thinking, as it streams."""

    text: str


@dataclass(frozen=True)
class Text(Content):
    """A whole block of an answer, or the output of a command."""

    text: str
    from_model: bool = True


@dataclass(frozen=True)
class Thinking(Content):
    """A whole block of thinking."""

    text: str


@dataclass(frozen=True)
class ToolCall(Content):
    """The model calls a tool."""

    id: str
    name: str
    input: Json


@dataclass(frozen=True)
class Image:
    """A picture, as the API takes it."""

    media_type: str
    base64: str


@dataclass(frozen=True)
class ToolResult(Content):
    """What a tool gave back to the model."""

    id: str
    text: str
    is_error: bool = False
    images: tuple[Image, ...] = ()
    was_stopped: bool = False


class CallState(StrEnum):
    """How a tool call is doing. The values are shown to the user, and stored in recordings."""

    RUNNING = "running"
    WAITING = "waiting for you"
    DONE = "done"
    FAILED = "failed"
    DENIED = "denied"
    STOPPED = "stopped"


class Decider(Enum):
    """Who or what settled a request."""

    USER = auto()
    ALWAYS = auto()  # the user's earlier "always"
    RULE = auto()  # a rule, a mode or a hook
    NOBODY = auto()  # there was nobody to ask
    WITHDRAWN = auto()


@dataclass(frozen=True)
class Decided(Content):
    """Whether a call may run: by the user, or by the CLI's own rules."""

    call_id: str
    allowed: bool
    text: str
    by: Decider = Decider.USER


@dataclass(frozen=True)
class Retracted(Content):
    """The CLI has dropped these messages, and asked the model again."""

    uuids: tuple[str, ...]


@dataclass(frozen=True)
class Retry(Content):
    """The API failed, and the CLI will try again."""

    attempt: int
    limit: int
    status: int | None
    cause: str
    resets: str = ""  # when the usage limit that caused it is lifted


@dataclass(frozen=True)
class Notice(Content):
    """A line for the user that is not from the model."""

    text: str
    warning: bool = False


# The CLI's own state


@dataclass(frozen=True)
class ModeChanged(Event):
    """The permission mode has changed."""

    mode: str


@dataclass(frozen=True)
class Command:
    """One of the commands or skills that the CLI lists."""

    name: str
    description: str = ""
    hint: str = ""
    aliases: tuple[str, ...] = ()


@dataclass(frozen=True)
class CommandsChanged(Event):
    """The whole new list of commands."""

    commands: tuple[Command, ...]


@dataclass(frozen=True)
class TaskStarted(Event):
    """A tool call has begun work that may outlive its turn."""

    id: str
    call_id: str
    description: str


@dataclass(frozen=True)
class TaskEnded(Event):
    """A task is over. The CLI may say so twice."""

    id: str
    state: CallState


@dataclass(frozen=True)
class TasksListed(Event):
    """Every background task that is alive, by id. A task can leave this list with no `TaskEnded`."""

    descriptions: dict[str, str]


@dataclass(frozen=True)
class Problem(Event):
    """Something is wrong with the CLI's set-up. It may say so in every turn, and the user is told once."""

    text: str


@dataclass(frozen=True)
class HookFailed(Event):
    """A hook broke, objected or was cancelled. A time-out cancels a hook, and so does an interrupt."""

    text: str
    was_cancelled: bool = False


@dataclass(frozen=True)
class ServerDown(Event):
    """An MCP server is configured, but its tools are missing."""

    name: str
    needs_login: bool


@dataclass(frozen=True)
class Unreadable(Event):
    """A line that is not the protocol. It is kept with stderr, in case the CLI then fails."""

    text: str


# Control traffic, which runs beside the turns


@dataclass(frozen=True)
class ControlReply(Event):
    """The answer to one of our control requests."""

    id: str
    body: Json
    error: str | None = None


@dataclass(frozen=True)
class PermissionAsked(Event):
    """The CLI asks whether a tool may run."""

    id: str
    call_id: str
    tool: str
    input: Json
    reason: str = ""
    may_remember: bool = True
    task_id: str | None = None


@dataclass(frozen=True)
class ServerAsked(Event):
    """An MCP server's question for the user (an elicitation): a form to fill in, or a web page to visit."""

    id: str
    server: str
    message: str
    schema: Json
    url: str = ""


@dataclass(frozen=True)
class HookCalled(Event):
    """One of the hooks that we registered in `initialize`. The CLI waits for its output."""

    id: str
    callback_id: str
    input: Json


@dataclass(frozen=True)
class McpMessage(Event):
    """A JSON-RPC message for our own MCP server."""

    id: str
    message: Json


@dataclass(frozen=True)
class UnknownRequest(Event):
    """Must be refused, or the CLI would wait for ever."""

    id: str


@dataclass(frozen=True)
class RequestCancelled(Event):
    """The CLI no longer wants the answer to one of its requests."""

    id: str
