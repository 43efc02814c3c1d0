"""A fresh run in the cell that asked for it."""

import contextlib
from collections.abc import Iterator, Sequence

from turnwise._cell.cell import Cell
from turnwise._rerun.rerun import SIDE_EFFECTS, Progress, Report
from turnwise._views.blocks import Line


@contextlib.contextmanager
def showing_progress(cell: Cell, note: str = "") -> Iterator[Progress]:
    """It warns of the side effects first. Inside, an interrupt raises."""

    def progress(text: str) -> None:
        cell.display.hint(Line(text))
        cell.display.paint_soon()

    cell.say(f"{SIDE_EFFECTS} {note}".strip())
    try:
        with cell.interruptible():
            yield progress
    finally:
        cell.display.hint(None)


def show_report(cell: Cell, report: Report, lines: Sequence[Line]) -> None:
    for line in [*lines, Line("Traceback", detail=report.traceback)] if report.traceback else lines:
        cell.display.add(line)
    cell.display.paint()
