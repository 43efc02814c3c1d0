"""One submission as its sender sees it, and what the conversation adds to the CLI's events for a transcript."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from turnwise._driver.effects import Kind, Outcome, Submission
from turnwise._driver.events import Content, Image
from turnwise._errors import TurnError, TurnwiseError
from turnwise._session.exchange import Exchange

MAX_MESSAGE_CHARACTERS = 4_000_000

Listener = Callable[[Content], None]
"""Called with the conversation locked, on any thread, and also after the reply has ended. It must not block."""


@dataclass(frozen=True)
class Unprompted(Content):
    """What follows, up to a `Finished`, is from a turn that the CLI started."""

    cause: str


@dataclass(frozen=True)
class Detailed(Content):
    """A warning that unfolds."""

    text: str
    detail: str


@dataclass(frozen=True)
class Asked(Content):
    call_id: str


@dataclass(frozen=True)
class TaskState(Content):
    """How the background work of a tool call is doing: running, done, failed or stopped."""

    call_id: str
    state: str


@dataclass(frozen=True)
class Finished(Content):
    """The turn is over, one way or another."""

    seconds: float = 0.0
    tokens_in: int = 0
    tokens_out: int = 0
    cost: float = 0.0
    scripted: bool = False
    goes_on: bool = False  # under a later message, which was folded into it


class Reply:
    def __init__(
        self,
        submission: Submission,
        listener: Listener = lambda content: None,
        context: Sequence[str | Image] = (),
    ) -> None:
        self.submission = submission
        self.listener = listener
        self.context = context  # blocks that are sent ahead of a message's text
        self.exchange: Exchange | None = None  # its turn, once that has finished
        self.outcome: Outcome | None = None
        self.text = ""
        self.ended = threading.Event()
        self.on_end: list[Callable[[Reply], None]] = []  # fill this before submitting

    def end(self, outcome: Outcome, text: str = "") -> None:
        self.outcome, self.text, self.context = outcome, text, ()
        callbacks, self.on_end = self.on_end, []
        try:
            for callback in callbacks:
                callback(self)
        finally:
            self.ended.set()

    def answer(self) -> str:
        if self.outcome is not Outcome.ANSWERED:
            raise TurnError(self.text)
        return self.text


class Restart(Reply):
    """Replaces the CLI between turns: with other options, or, if it `moves`, at another point in history."""

    def __init__(
        self,
        why: str,
        listener: Listener = lambda content: None,
        *,
        changes: dict[str, Any] | None = None,
        moves: bool = False,
        head: Exchange | None = None,
    ) -> None:
        super().__init__(Submission(Kind.RESTART, why), listener)
        self.changes, self.moves, self.head = changes or {}, moves, head


def check_text(text: object) -> None:
    if not isinstance(text, str):
        raise TurnwiseError(f"A message must be a str, not {type(text).__name__}. Nothing was sent.")
    if not text.strip():
        raise TurnwiseError("The message is empty. Nothing was sent.")
    if len(text) > MAX_MESSAGE_CHARACTERS:
        raise TurnwiseError(
            f"The message has {len(text):,} characters, and the limit is {MAX_MESSAGE_CHARACTERS:,}. "
            "Nothing was sent. Save it to a file, and ask Claude to read that."
        )
