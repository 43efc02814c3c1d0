"""Finished turns, each linked to the one before. Any of them is a point that the conversation can return to."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Literal
from uuid import uuid4

from msgspec import Struct

from turnwise._driver.effects import Kind, TurnClosed
from turnwise._text import cut_middle

MAX_KEPT_CHARACTERS = 20_000
TurnKind = Literal["message", "command", "clear", "unprompted"]


class Checkpoint(Struct, frozen=True):
    """A message in the CLI's own history."""

    session_id: str
    message_id: str


TEXT_ONLY = Checkpoint("", "")  # of a turn that is in no history of the CLI's


class Origin(Struct, frozen=True):
    """Where in a notebook a turn was asked for."""

    cell: str | None  # its id
    kernel: str = ""
    number: int = 0

    @property
    def run(self) -> str:
        """Names one run of one cell."""
        return f"{self.kernel}-{self.number}"


@dataclass(eq=False)
class Exchange:
    """One finished turn."""

    previous: "Exchange | None" = field(repr=False)
    kind: TurnKind
    prompt: str = ""
    answer: str = ""
    checkpoint: Checkpoint | None = None  # None where the turn added nothing that the model would see
    cost: float = 0.0
    time: float = field(default_factory=time.time)
    id: str = field(default_factory=lambda: uuid4().hex[:16])
    origin: Origin | None = None
    was_cut_short: bool = False
    has_compacted: bool = False  # so the model has only a summary of what came before
    untold: str = ""  # its last step, masked, where that had to be cut from the CLI's history

    @classmethod
    def of_turn(
        cls,
        previous: "Exchange | None",
        turn: TurnClosed,
        checkpoint: Checkpoint | None,
        cost: float,
        origin: Origin | None,
    ) -> "Exchange":
        kind: TurnKind = "unprompted"
        if turn.members:
            kind = "clear" if turn.cleared else "command" if turn.members[0].kind is Kind.COMMAND else "message"
        prompt = "\n\n".join(submission.text for submission in turn.members)
        answer, was_cut_short = (turn.result.text, turn.result.aborted) if turn.result else ("", True)
        origin = previous.origin if previous and not turn.members else origin
        return cls(previous, kind, prompt, answer, checkpoint, cost, origin=origin, was_cut_short=was_cut_short)

    def placed_after(self, previous: "Exchange | None", *, same_history: bool) -> "Exchange":
        """The CLI's record of a turn holds all the turns before it. After other ones, only its text can be used."""
        checkpoint = self.checkpoint if same_history or self.checkpoint is None else TEXT_ONLY
        return replace(self, previous=previous, checkpoint=checkpoint)

    def __post_init__(self) -> None:
        self.prompt = cut_middle(self.prompt, MAX_KEPT_CHARACTERS)
        self.answer = cut_middle(self.answer, MAX_KEPT_CHARACTERS)


def lineage(head: Exchange | None) -> Iterator[Exchange]:
    """Newest first, across clears."""
    while head is not None:
        yield head
        head = head.previous


def remembered(head: Exchange | None) -> Iterator[Exchange]:
    """What the model knows of, newest first: the turns since the last clear."""
    for exchange in lineage(head):
        if exchange.kind == "clear":
            return
        if exchange.checkpoint is not None:
            yield exchange
