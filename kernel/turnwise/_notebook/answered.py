"""Telling the page what it must know at Run All, when the kernel that knew may be gone."""

from collections.abc import Callable, Iterable

from turnwise._jupyter.shell import FinishedCell
from turnwise._page.pages import Pages
from turnwise._record.record import Record
from turnwise._record.turn import Turn
from turnwise._session.exchange import Exchange

_RECENT = 1000  # turns, which is as many as can be held


class AnsweredCells:
    """Called on the main thread after each cell, and off it after each turn, which may outlive its cell."""

    def __init__(self, record: Record, pages: Pages, is_replaying: Callable[[], bool]) -> None:
        self._record, self._pages, self._is_replaying = record, pages, is_replaying
        self._told = 0  # the `ended` of the last turn
        pages.on("hello", lambda *_: self._tell_of_replay())
        record.conversation.on_move(self._head_moved)

    def cell_ended(self, cell: FinishedCell | None) -> None:
        if cell is None or not self._pages.all():
            return
        if self._is_replaying():
            self._tell_of_replay()
        new = [turn for turn in self._record.turns.turns[-_RECENT:] if turn.ended > self._told]
        self._told = max((turn.ended for turn in new), default=self._told)
        self._tell_of(new)

    def _head_moved(self, head: Exchange | None) -> None:
        def tell() -> None:
            if head is not None and (turn := self._record.turns.finished(head.id)):
                self._tell_of([turn])

        if self._pages.all():
            self._record.conversation.after_delivery(tell)  # by when the log has the turn

    def _tell_of(self, ended: Iterable[Turn]) -> None:
        """Of those whose cell has ended. A message from the box has the number of any cell that it ran beside."""
        for number, id in {(it.cell_number, it.cell_id) for it in ended if it.cell_id and it.answer is not None}:
            sent = next((it for it in reversed(self._record.cells.runs) if it.number <= number), None)
            if sent is not None and (sent.number, sent.id) == (number, id):
                turns = [it for it in self._record.turns.turns if it.cell_number == number]
                changed = (run.changed for turn in turns for run in turn.changes.runs if run.id is None)
                names = sorted({name for names in changed for name in names if not name.startswith("_")})
                self._pages.broadcast("answered", cell=id, source=sent.text, variables=names)

    def _tell_of_replay(self) -> None:
        self._pages.broadcast("replaying", is_on=self._is_replaying())
