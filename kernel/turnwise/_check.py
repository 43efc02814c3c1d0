"""`%check` and `check_notebook`: whether the notebook, run from the top, ends as this kernel has."""

import functools
import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from turnwise._cell.cell import Cell
from turnwise._cli.tool_profiles import Reach, ToolProfile
from turnwise._driver.events import Json
from turnwise._errors import TurnwiseError
from turnwise._jupyter.interrupts import Interrupts
from turnwise._namespace.notebook_cells import NotebookCell
from turnwise._page.document import Document
from turnwise._page.pages import NoPage
from turnwise._record.record import Record
from turnwise._rerun.history import RunHistory, Step, binding
from turnwise._rerun.rerun import SIDE_EFFECTS, Progress, Report, Rerun, Subject
from turnwise._rerun.showing import show_report, showing_progress
from turnwise._session.requests import Preview
from turnwise._session.tools import ToolOutput, ToolSpec
from turnwise._tools.capture import Capture
from turnwise._tools.tool import ANY_PYTHON, NOT_SHARING, CallPlan, OutputArea, PreviewedTool
from turnwise._views import markup
from turnwise._views.blocks import Line

_MAX_DOUBTS = 10


@dataclass(frozen=True)
class Check:
    """For the main thread."""

    record: Record
    document: Document
    rerun: Rerun

    async def show(self, cell: Cell) -> None:
        await cell.catch_up(serve=False)
        cells, note = self.cells()
        with showing_progress(cell, note) as progress:
            report, lines = self.run(cells, progress, by_id=False)
        show_report(cell, report, lines)

    def cells(self) -> tuple[list[NotebookCell], str]:
        """With a note, if they are not the page's."""
        try:
            return list(self.document.read().cells.values()), ""
        except NoPage:
            if (saved := self.document.saved()) is None:
                raise TurnwiseError(
                    "The notebook's cells are not known here, so nothing was checked. Save it and name it with "
                    '%config Turnwise.notebook = "NAME.ipynb", or use %export FILE --check.'
                ) from None
        return list(saved.values()), "No page is connected, so these are the cells as they were last saved."

    def run(self, cells: Sequence[NotebookCell], progress: Progress, *, by_id: bool) -> tuple[Report, list[Line]]:
        """A withheld cell and its error are not quoted, since Claude can read the report."""
        from turnwise._rerun.fresh import FreshCell

        code = [(place, it) for place, it in enumerate(cells, 1) if it.type == "code" and it.source.strip()]
        history = self.rerun.history({f"cell {it.id if by_id else n}": it for n, it in code})
        fresh = [
            FreshCell(self._pieces(it, history), history.number_of(it), "raises-exception" in it.tags) for _, it in code
        ]
        report = self.rerun.of_cells(fresh, list(history.labels.values()), progress, Subject())
        if report.failure is not None:
            failed = code[report.failure.place][1]
            if self.record.cells.withheld.covers(failed.id, failed.source):
                report.failure = report.failure.without_words()
        if report.reworded and self.record.cells.withheld.has_any_here():
            report.reworded = ["…"]
        steps = list[Step]()
        for _, cell in code:
            steps += [*history.answers_bound_by(cell), cell]
        causes = history.causes(steps)
        doubts = [it for it in causes.doubts() if it.overwritten][:_MAX_DOUBTS] if report.is_clean else []
        unseen = [*causes.files_left(), *(f"{it.text} {it.why_unsettled}" for it in doubts)]
        return report, [*report.lines("The notebook", causes), *(Line(it, markup.AMBER) for it in unseen)]

    def _pieces(self, cell: NotebookCell, history: RunHistory) -> list[str]:
        """A message stands as the binding of its answer. It still takes a number, since `Out[3]` goes by those."""
        pieces = self.rerun.python_of(cell.source)
        if any(re.search(r"%ask\b", piece) for piece in pieces):
            return pieces  # which bind it themselves
        return [*pieces, *map(binding, history.answers_bound_by(cell))] or ["pass"]


class CheckNotebook(PreviewedTool):
    """The user is shown every cell, since every cell will run."""

    spec = ToolSpec(
        "check_notebook",
        "Run the notebook's Python cells from the top in a fresh kernel, and compare its variables with the live "
        "ones. You get the first cell that fails, and each variable that differs or is missing, with the likely "
        "cause. The live kernel is not changed, but the cells' side effects happen again. Use it as the last step "
        "when the user wants a notebook that runs from the top.",
        {},
        profile=ToolProfile(always=ANY_PYTHON, changes=Reach.NOTHING),
    )

    def __init__(self, check: Check, interrupts: Interrupts, is_shared: Callable[[], bool]) -> None:
        self._check, self._interrupts, self._is_shared = check, interrupts, is_shared

    def plan(self, arguments: Json) -> CallPlan:
        if not self._is_shared():
            raise TurnwiseError(NOT_SHARING)
        cells, note = self._check.cells()
        for cell in (code := [it for it in cells if it.type == "code" and it.source.strip()]):
            self._check.record.cells.withheld.refuse(cell)
        preview = Preview("\n\n".join(f"# ── cell {cell.id[:8]}\n{cell.source}" for cell in code))
        return CallPlan(preview, functools.partial(self._run, cells, note))

    def caution(self, arguments: Json) -> str:
        return SIDE_EFFECTS

    def _run(self, cells: list[NotebookCell], note: str, area: OutputArea) -> ToolOutput:
        capture = Capture(area)

        def write(text: str) -> None:
            capture.write("stdout", sys.stdout.write, text)

        try:
            write(f"{SIDE_EFFECTS}\n")
            with self._interrupts.raising():
                report, lines = self._check.run(cells, lambda it: write(f"\r{it:<120}"), by_id=True)
            text = "\n".join(it.text for it in lines)
            write(f"\r{'':<120}\r{text}\n")
        finally:
            capture.finish()
        return ToolOutput("\n\n".join(filter(None, [text, report.traceback, note])))
