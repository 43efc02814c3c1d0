"""A submission as its sender sees it: where its output goes, and how it ended."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any

from turnwise._driver.effects import Kind, Outcome, Submission
from turnwise._driver.events import Block, Failure
from turnwise._errors import TurnError, TurnwiseError
from turnwise._session.content import Listener
from turnwise._session.exchange import Exchange, Origin
from turnwise._session.guard.guard import KeptBack

MAX_MESSAGE_CHARACTERS = 4_000_000


class Reply:
    """Fill `listeners` and `on_end` before submitting it. They are called in order, on the delivery thread.

    Listeners are also called after the end, with the output of background work. `outcome` is set as soon as it is
    known, and `ended` once everything up to that point has been delivered, and all that it offloaded is done.
    """

    def __init__(
        self,
        submission: Submission,
        *listeners: Listener,
        context: Sequence[Block] = (),
        mentions: Sequence[str] | None = None,
        origin: Origin | None = None,
    ) -> None:
        self.submission = submission
        self.context = context  # blocks that are sent ahead of a message's text
        self.mentions = mentions  # if given, the CLI expands these and none in the text
        self.kept_back: Sequence[KeptBack] = ()  # those of them that it was not given, once this has been sent
        self.origin = origin
        self.listeners = list(listeners)
        self.on_end: list[Callable[[Reply], object]] = []
        self.exchange: Exchange | None = None  # its turn, once that has finished
        self.outcome: Outcome | None = None
        self.text = ""  # the answer, or why there is none and what to do
        self.reason = ""  # only why there is none
        self.failures: frozenset[Failure] = frozenset()  # of its turn, which may have gone on to answer
        self.ended: Future[None] = Future()
        self.ended.set_running_or_notify_cancel()  # so that cancelling an `await` on it leaves it alone

    def settle(self, outcome: Outcome, text: str, advice: str) -> None:
        self.text, self.context = f"{text}\n{advice}" if advice else text, ()
        self.reason = "" if outcome is Outcome.ANSWERED else text
        self.outcome = outcome  # last, since other threads go by it

    def answer(self) -> str:
        if self.outcome is not Outcome.ANSWERED:
            raise TurnError(self.text)
        return self.text


class Setting(Reply):
    """Changes one option: in the running CLI where it allows that, or else by a restart."""

    def __init__(self, name: str, value: Any) -> None:
        is_live = name == "model" or (name == "permission_mode" and value != "bypassPermissions")
        super().__init__(Submission(Kind.SETTING if is_live else Kind.RESTART, f"Changing {name}"))
        self.name, self.value = name, value


class Restart(Reply):
    """Replaces the CLI, so that it reads its folder again."""

    def __init__(self, action: str) -> None:
        super().__init__(Submission(Kind.RESTART, action))


class Jump(Reply):
    """Replaces the CLI with one at another point in history. If that does not start, nothing changes."""

    def __init__(self, action: str, head: Exchange | None, listener: Listener) -> None:
        super().__init__(Submission(Kind.RESTART, action), listener)
        self.head = head


class Advance(Reply):
    """Goes through these points in history with no CLI. It fails unless the conversation is then still at `start`."""

    def __init__(self, action: str, start: Exchange | None, *steps: Exchange | None) -> None:
        super().__init__(Submission(Kind.MOVE, action))
        self.start, self.steps = start, steps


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
