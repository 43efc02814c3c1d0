"""The line under a turn: its time, tokens and cost. For several turns, their sum."""

from collections.abc import Iterator

from turnwise._session.content import Finished
from turnwise._text import count, dollars, tokens
from turnwise._views.blocks import Line
from turnwise._views.layout import Block
from turnwise._views.markup import Rendered


class Footer(Block):
    """What a replayed turn cost is kept apart from what has been spent now."""

    def __init__(self, *, is_pinned: bool = False) -> None:
        self.is_pinned = is_pinned
        self._turns = self._replayed = self._tokens_in = self._tokens_out = 0
        self._seconds = self._spent = self._recorded = 0.0
        self._is_scripted = False

    def count(self, turn: Finished, *, replayed: bool) -> None:
        self._turns, self._replayed = self._turns + 1, self._replayed + replayed
        self._tokens_in, self._tokens_out = self._tokens_in + turn.tokens_in, self._tokens_out + turn.tokens_out
        self._seconds += turn.seconds
        if replayed:
            self._recorded += turn.cost
        else:
            self._spent += turn.cost
        self._is_scripted |= turn.scripted

    def render(self) -> Rendered:
        return Line(" · ".join(self._parts())).render()

    def _parts(self) -> Iterator[str]:
        is_live = self._replayed < self._turns
        if self._turns > 1:
            yield f"{count(self._turns, 'turn')} in all"
        if self._replayed:
            yield f"{self._replayed:,} replayed" if is_live else "replayed"
        if self._tokens_out or self._spent or self._recorded:
            yield f"{self._seconds:.1f} s"
            if self._tokens_in:
                yield f"{tokens(self._tokens_in)} tokens in, {tokens(self._tokens_out)} out"
            if is_live:
                yield dollars(self._spent)
            if self._replayed:
                yield f"{dollars(self._recorded)} when recorded"
        if self._is_scripted:
            yield "scripted model, not Claude"
