"""What the CLI can say, as values. One line may hold several events, or none that matter to us."""

from enum import Enum, StrEnum, auto
from typing import Any

from msgspec import Struct, field

Json = dict[str, Any]


class Event(Struct, frozen=True):
    """Anything that the CLI has said."""


# The course of a turn


class Init(Event, frozen=True):
    """Opens every turn, whoever started it."""

    session_id: str
    model: str = ""
    mode: str = ""
    tools: tuple[str, ...] = ()


class Lifecycle(Event, frozen=True):
    """How far one of our lines has got. Older CLIs send none."""

    uuid: str
    state: str


class Echo(Event, frozen=True):
    """One of our lines has become part of a turn."""

    uuid: str


class Stored(Event, frozen=True):
    """A message was added to the CLI's history, which can later be cut there."""

    uuid: str
    from_model: bool = False
    context_tokens: int = 0


class CommandFailed(Event, frozen=True):
    """Said apart from the result, which calls a failed command a success."""

    reason: str


class HookStopped(Event, frozen=True):
    """A hook has told the CLI to end the turn. The result does not repeat the reason."""

    reason: str


class Failure(Enum):
    """Why a turn failed, where that changes what happens next or what the user should do."""

    LOGIN = auto()
    REFUSED = auto()  # the API would refuse the same history again
    TOO_LONG = auto()
    CONTENT = auto()  # it is known to be about what this message holds, or about the answer to it
    BUDGET = auto()
    BUSY = auto()  # a rate limit
    ACCOUNT = auto()  # it has no credit, or no such model
    API = auto()  # any other error from the API


class ApiFailed(Event, frozen=True):
    """The API has given an error. That ends the turn, unless the CLI can drop an image or a PDF and ask again."""

    failure: Failure
    text: str = ""


class MessageEnded(Event, frozen=True):
    """The model's message is over, for this `stop_reason` of the API's."""

    reason: str


class Progress(Event, frozen=True):
    """The turn is moving, though there is nothing to show yet."""


class Result(Event, frozen=True):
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


class Content(Event, frozen=True, kw_only=True):
    """Something for a transcript. `parent` is the call of the subagent that it comes from."""

    parent: str | None = None
    uuid: str = ""  # of its line, for a later `Retracted`


class DraftStarted(Content, frozen=True):
    """The model begins a message. Deltas that no `Text` has confirmed are void."""


class TextDelta(Content, frozen=True):
    """A piece of an answer, as it streams."""

    text: str


class ThinkingDelta(Content, frozen=True):
    """A piece of thinking, as it streams."""

    text: str


class Text(Content, frozen=True):
    """A whole block of an answer, or the output of a command."""

    text: str
    from_model: bool = True


class Thinking(Content, frozen=True):
    """A whole block of thinking."""

    text: str


def is_progress_update(thinking: str) -> bool:
    """The CLI asks for these in place of reasoning. Where it asks for summaries, only its length tells one apart."""
    return 0 < len(text := thinking.strip()) <= 400 and "\n\n" not in text


class ToolCall(Content, frozen=True):
    """The model calls a tool."""

    id: str
    name: str
    input: Json
    message: str = ""  # the id of the model's message, which may hold several calls


class Image(Struct, frozen=True):
    """A picture, as the API takes it."""

    media_type: str
    base64: str


class Pdf(Struct, frozen=True):
    """A document, as the API takes it."""

    base64: str


Block = str | Image | Pdf  # a part of a message


class ToolResult(Content, frozen=True):
    """What a tool gave back to the model."""

    id: str
    text: str
    is_error: bool = False
    images: tuple[Image, ...] = ()
    was_stopped: bool = False
    was_invalid: bool = False  # the CLI has no such tool, or the arguments do not fit it


class CallState(StrEnum):
    """How a tool call is doing. The values are shown to the user, and stored in recordings."""

    RUNNING = "running"
    WAITING = "waiting for you"
    DONE = "done"
    FAILED = "failed"
    DENIED = "denied"
    REFUSED = "refused"  # by the tool itself, which cannot do what was asked
    STOPPED = "stopped"


class Decider(Enum):
    """Who or what settled a request."""

    USER = auto()
    ALWAYS = auto()  # the user's earlier "always"
    RULE = auto()  # a rule, a mode or a hook
    TOOL = auto()  # the tool itself
    NOBODY = auto()  # there was nobody to ask
    WITHDRAWN = auto()


class Decided(Content, frozen=True):
    """Whether a call may run: by the user, or by the CLI's own rules."""

    call_id: str
    allowed: bool
    text: str
    by: Decider = Decider.USER


class Retracted(Content, frozen=True):
    """The CLI has dropped these messages, and asked the model again."""

    uuids: tuple[str, ...]


class Retry(Content, frozen=True):
    """The API failed, and the CLI will try again."""

    attempt: int
    limit: int
    status: int | None
    cause: str
    resets: str = ""  # when the usage limit that caused it is lifted


class Notice(Content, frozen=True):
    """A line for the user that is not from the model."""

    text: str
    warning: bool = False
    is_about_the_answer: bool = False  # so a recording keeps it, though it is a warning


class Compacted(Notice, frozen=True):
    """The CLI has put a summary in place of its history."""


class UsageLimit(Notice, frozen=True):
    """A subscription's limit is near, reached or passed."""


class Withheld(Notice, frozen=True):
    """The model's safeguards stopped its answer, so the result is what it said after that."""


class FellBack(Notice, frozen=True):
    """Another model answers than the one that was asked for."""

    model: str = ""


# The CLI's own state


class ModeChanged(Event, frozen=True):
    """The permission mode has changed."""

    mode: str


class Command(Struct, frozen=True):
    """One of the commands or skills that the CLI lists."""

    name: str
    description: str = ""
    hint: str = ""
    aliases: tuple[str, ...] = ()


class CommandsChanged(Event, frozen=True):
    """The whole new list of commands."""

    commands: tuple[Command, ...]


class TaskStarted(Event, frozen=True):
    """A tool call has begun work that may outlive its turn."""

    id: str
    call_id: str
    description: str


class TaskEnded(Event, frozen=True):
    """A task is over. The CLI may say so twice."""

    id: str
    state: CallState


class TasksListed(Event, frozen=True):
    """Every background task that is alive, by id. A task can leave this list with no `TaskEnded`."""

    descriptions: dict[str, str]


class Problem(Event, frozen=True):
    """Something is wrong with the CLI's set-up. It may say so in every turn, and the user is told once."""

    text: str


class HookFailed(Event, frozen=True):
    """A hook broke, objected or was cancelled. A time-out cancels a hook, and so does an interrupt."""

    text: str
    was_cancelled: bool = False


class ServerDown(Event, frozen=True):
    """An MCP server is configured, but its tools are missing."""

    name: str
    needs_login: bool


class StrayLine(Event, frozen=True):
    """A line that is not the protocol. It is kept with stderr, in case the CLI then fails."""

    text: str


# Control traffic, which runs beside the turns


class ControlReply(Event, frozen=True):
    """The answer to one of our control requests."""

    id: str
    body: Json
    error: str | None = None


class PermissionAsked(Event, frozen=True):
    """The CLI asks whether a tool may run."""

    id: str
    call_id: str
    tool: str
    input: Json
    reason: str = ""
    may_remember: bool = True
    task_id: str | None = None


class ServerAsked(Event, frozen=True):
    """An MCP server's question for the user (an elicitation): a form to fill in, or a web page to visit."""

    id: str
    server: str
    message: str
    schema: Json
    url: str = ""


class HookCalled(Event, frozen=True):
    """One of the hooks that we registered in `initialize`. The CLI waits for its output."""

    id: str
    callback_id: str
    input: Json


class McpMessage(Event, frozen=True):
    """A JSON-RPC message for our own MCP server."""

    id: str
    message: Json


class UnknownRequest(Event, frozen=True):
    """Must be refused, or the CLI would wait for ever."""

    id: str


class RequestCancelled(Event, frozen=True):
    """The CLI no longer wants the answer to one of its requests."""

    id: str
