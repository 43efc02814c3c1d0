"""What is handed to the driver, and what it hands back for its caller to do, in order."""

from dataclasses import dataclass, field
from enum import Enum
from uuid import uuid4

from turnwise._driver.events import Content, Result


class Kind(Enum):
    MESSAGE = "message"
    COMMAND = "command"
    RESTART = "restart"  # replace the CLI, for a new setting or another point in history


class Outcome(Enum):
    ANSWERED = "answered"
    FAILED = "failed"
    WITHDRAWN = "withdrawn"


@dataclass(frozen=True, eq=False)
class Submission:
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


@dataclass(frozen=True)
class Effect:
    pass


@dataclass(frozen=True)
class Launch(Effect):
    """Start a CLI in place of any other, then call `cli_ready` or `cli_lost`."""

    restart: Submission | None = None


@dataclass(frozen=True)
class Write(Effect):
    submission: Submission


@dataclass(frozen=True)
class Interrupt(Effect):
    cancel_queued: bool


@dataclass(frozen=True)
class Recall(Effect):
    """Ask the CLI to drop a line that it has not started on, then call `recalled` if it did."""

    submission: Submission


@dataclass(frozen=True)
class Deliver(Effect):
    """With no owner, the content is from a turn that the CLI started."""

    owner: Submission | None
    content: Content


@dataclass(frozen=True)
class Folded(Effect):
    """The running turn took in `submission`, which gets its output from here on."""

    submission: Submission
    previous: Submission | None


@dataclass(frozen=True)
class TurnClosed(Effect):
    """With no result, the CLI was lost in the middle of the turn."""

    members: tuple[Submission, ...]
    result: Result | None
    cleared: bool = False


@dataclass(frozen=True)
class Ended(Effect):
    """`text` is the answer, or the reason that there is none."""

    submission: Submission
    outcome: Outcome
    text: str = ""


@dataclass(frozen=True)
class Trace(Effect):
    name: str
    detail: str = ""
