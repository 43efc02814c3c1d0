"""What is handed to the driver, and what it hands back for its caller to do, in order."""

from enum import Enum, StrEnum
from uuid import uuid4

from msgspec import Struct, field

from turnwise._driver.events import CallState, Content, Result


class Kind(Enum):
    """What a submission is. All but a message wait until no turn is running."""

    MESSAGE = "message"
    COMMAND = "command"
    RESTART = "restart"  # replace the CLI, for a new setting or another point in history
    SETTING = "setting"  # change the running CLI. Where none can be used, it is a restart
    MOVE = "move"  # go to another point in history, and replace the CLI only when it is next needed


class Phase(StrEnum):
    """What the CLI is doing. The values are shown to the user."""

    STOPPED = "stopped"
    STARTING = "starting"
    IDLE = "idle"
    RUNNING = "running"


class Outcome(Enum):
    """How a submission ended."""

    ANSWERED = "answered"
    FAILED = "failed"
    WITHDRAWN = "withdrawn"


class Submission(Struct, frozen=True, eq=False):
    """Something that waits its turn at the gate."""

    kind: Kind
    text: str
    alone: bool = False  # a message that must not share its turn, because its answer is used as a value
    uuid: str = field(default_factory=lambda: str(uuid4()))

    @property
    def gated(self) -> bool:
        return self.alone or self.kind is not Kind.MESSAGE

    @property
    def command(self) -> str | None:
        return self.text.split(maxsplit=1)[0][1:] if self.kind is Kind.COMMAND else None


class Outdated(Struct, frozen=True):
    """Something that the CLI read at start has changed. Unless it is `urgent`, that waits for background tasks."""

    cause: str
    urgent: bool


class Effect(Struct, frozen=True):
    """Something for the driver's caller to do."""


class Launch(Effect, frozen=True):
    """Start a CLI in place of any other, then call `cli_ready` or `cli_lost`."""

    restart: Submission | None = None


class Write(Effect, frozen=True):
    """Send a message or a command."""

    submission: Submission


class Configure(Effect, frozen=True):
    """Ask the CLI to take a setting or, with `undo`, to go back on it. Call `configured` with each answer."""

    submission: Submission
    undo: bool = False


class Move(Effect, frozen=True):
    """Go to the submission's point in history, if the conversation is still where it expects. Then call `moved`."""

    submission: Submission


class StopTask(Effect, frozen=True):
    """Ask the CLI to end a background task."""

    id: str


class TaskOver(Effect, frozen=True):
    """A task has ended. With no state, it left the CLI's list and nothing said why."""

    id: str
    state: CallState | None
    by_interrupt: bool = False  # nobody asked for that, but older CLIs end their agents with the turn


class Interrupt(Effect, frozen=True):
    """Ask the CLI to end the running turn."""

    cancel_queued: bool


class Recall(Effect, frozen=True):
    """Ask the CLI to drop a line that it has not started on, then call `recalled` if it did."""

    submission: Submission


class Deliver(Effect, frozen=True):
    """With no owner, the content is from a turn that the CLI started."""

    owner: Submission | None
    content: Content


class Folded(Effect, frozen=True):
    """The running turn took in `submission`, which gets its output from here on."""

    submission: Submission
    previous: Submission | None


class TurnClosed(Effect, frozen=True):
    """With no result, the CLI was lost in the middle of the turn."""

    members: tuple[Submission, ...]
    result: Result | None
    cleared: bool = False


class Ended(Effect, frozen=True):
    """`text` is the answer, or the reason that there is none."""

    submission: Submission
    outcome: Outcome
    text: str = ""
    advice: str = ""  # on how to go on with the conversation


class Trace(Effect, frozen=True):
    """A line for `%events`."""

    name: str
    detail: str = ""
