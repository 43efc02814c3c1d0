"""What a conversation adds to the CLI's own events, for a transcript."""

from collections.abc import Callable

from turnwise._driver.events import CallState, Content
from turnwise._session.exchange import Exchange

Listener = Callable[[Content], None]


class Unprompted(Content, frozen=True):
    """What follows, up to a `Finished`, is from a turn that the CLI started."""

    cause: str


class Detailed(Content, frozen=True):
    """A warning that unfolds."""

    text: str
    detail: str


class Asked(Content, frozen=True):
    """This call is waiting for the user."""

    call_id: str


class TaskState(Content, frozen=True):
    """How the background work of a tool call is doing."""

    call_id: str
    state: CallState


class Finished(Content, frozen=True):
    """The turn is over, one way or another."""

    seconds: float = 0.0
    tokens_in: int = 0
    tokens_out: int = 0
    cost: float = 0.0
    scripted: bool = False
    goes_on: bool = False  # under a later message, which was folded into it
    exchange: Exchange | None = None  # None if the turn never got its result
