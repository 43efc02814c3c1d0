"""Telling the page what it must know at Run All, when the kernel that knew may be gone."""

from collections.abc import Callable

from turnwise._jupyter.shell import FinishedCell
from turnwise._page.pages import Pages
from turnwise._record.record import Record

_RECENT = 1000  # turns, which is as many as can be held


class AnsweredCells:
    """Called on the main thread after each cell, so a background turn is told of after the next one."""

    def __init__(self, record: Record, pages: Pages, is_replaying: Callable[[], bool]) -> None:
        self._record, self._pages, self._is_replaying = record, pages, is_replaying
        self._told = 0  # the `ended` of the last turn
        pages.on("hello", lambda *_: self._tell_of_replay())

    def cell_ended(self, cell: FinishedCell | None) -> None:
        if cell is None or not self._pages.all():
            return
        if self._is_replaying():
            self._tell_of_replay()
        turns = self._record.turns.turns
        new = [turn for turn in turns[-_RECENT:] if turn.ended > self._told]
        self._told = max((turn.ended for turn in new), default=self._told)
        for number in {turn.cell_number for turn in new if turn.cell_id and turn.answer is not None}:
            runs = [run for turn in turns if turn.cell_number == number for run in turn.changes.runs if run.id is None]
            names = sorted({name for run in runs for name in run.changed if not name.startswith("_")})
            if sent := next((it for it in reversed(self._record.cells.runs) if it.number == number), None):
                self._pages.broadcast("answered", cell=sent.id, source=sent.text, variables=names)

    def _tell_of_replay(self) -> None:
        self._pages.broadcast("replaying", is_on=self._is_replaying())
