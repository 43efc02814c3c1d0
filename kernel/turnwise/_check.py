"""`%check` and `check_notebook`: whether the notebook, run from the top, ends as this kernel has."""

import functools
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from turnwise._cell.cell import Cell
from turnwise._driver.events import Json
from turnwise._errors import TurnwiseError
from turnwise._jupyter.interrupts import Interrupts
from turnwise._namespace.notebook_cells import NotebookCell
from turnwise._page.document import Document
from turnwise._page.pages import NoPage
from turnwise._record.cell_run import CellRun
from turnwise._record.changes.plan import grouped
from turnwise._record.record import Record
from turnwise._record.turn import Turn
from turnwise._rerun.causes import Causes, Piece
from turnwise._rerun.rerun import SIDE_EFFECTS, Progress, Report, Rerun, Rewrites
from turnwise._rerun.showing import show_report, showing_progress
from turnwise._secrets import mask
from turnwise._session.requests import Preview
from turnwise._session.tool_profiles import Reach, ToolProfile
from turnwise._session.tools import ToolOutput, ToolSpec
from turnwise._text import one_line
from turnwise._tools.capture import Capture
from turnwise._tools.tool import ANY_PYTHON, NOT_SHARING, CallPlan, OutputArea, PreviewedTool


@dataclass(frozen=True)
class Check:
    """`python_of` gives the pieces of Python in a cell's text."""

    record: Record
    document: Document
    rerun: Rerun
    python_of: Callable[[str], list[str]]

    async def show(self, cell: Cell) -> None:
        await cell.catch_up(serve=False)
        cells, note = self.cells()
        with showing_progress(cell, note) as progress:
            report, text = self.run(cells, progress, by_id=False)
        show_report(cell, report, text)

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

    def run(self, cells: Sequence[NotebookCell], progress: Progress, *, by_id: bool) -> tuple[Report, str]:
        """A withheld cell and its error are not quoted, since Claude can read the report."""
        from turnwise._rerun.fresh import FreshCell

        code = [(place, it) for place, it in enumerate(cells, 1) if it.type == "code" and it.source.strip()]
        history = _History(self.record, self.python_of, {f"cell {it.id if by_id else n}": it for n, it in code})
        fresh = [
            FreshCell(history.pieces_of(it), history.number_of(it), "raises-exception" in it.tags) for _, it in code
        ]
        report = self.rerun.of_cells(fresh, [it.label for it in history.cells.values()], progress, Rewrites())
        if report.failure is not None:
            failed = code[report.failure.place][1]
            if self.record.cells.withheld.covers(failed.id, failed.source):
                report.failure = report.failure.without_words()
        return report, report.text("The notebook", Causes(list(history.runs()), list(history.cells.values())))


class _History:
    """This kernel's runs, each matched to the cell that it came from."""

    def __init__(self, record: Record, python_of: Callable[[str], list[str]], cells: dict[str, NotebookCell]) -> None:
        """`cells` are by what to call them."""
        self._log, self._python_of = record.cells, functools.cache(python_of)
        self._turns = [turn for turn in record.turns.turns[:] if not turn.is_undone]
        self._unfinished, self._turns_in = record.turns.open.runs[:], grouped(self._turns, lambda it: it.cell_number)
        self._by_id = {cell.id: cell for cell in cells.values()}
        self._by_text = {cell.source.strip(): cell for cell in reversed(cells.values())}
        self._last_runs = {cell.id: run for run in self._log.runs if (cell := self._cell_of(run))}
        self.cells = {
            cell.id: Piece(self._quoting(name, cell.id, cell.source), "\n".join(self.pieces_of(cell)))
            for name, cell in cells.items()
        }

    def number_of(self, cell: NotebookCell) -> int | None:
        """Of its last run, unless it has been edited since."""
        run = self._last_runs.get(cell.id)
        return run.number if run is not None and run.text.strip() == cell.source.strip() else None

    def pieces_of(self, cell: NotebookCell) -> list[str]:
        """A message stands as the binding of its answer. It still takes a number, since `Out[3]` goes by those."""
        return self._pieces(cell.source, self.number_of(cell)) or ["pass"]

    def runs(self) -> Iterator[Piece]:
        claudes = [*(run for turn in self._turns for run in turn.changes.runs), *self._unfinished]
        for run in sorted([*claudes, *self._log.runs], key=lambda it: it.number):
            if run.failure is not None and run.failure.line == 0:
                continue  # none of it ran
            python = run.source if run.by_claude else "\n".join(self._pieces(run.text, run.number))
            if (cell := self._cell_of(run)) is not None:
                piece = self.cells[cell.id]
                is_edited = _code(python) != _code(piece.python)
                yield Piece(piece.label, python, piece, "was edited after it ran" if is_edited else "", run.changed)
            elif run.by_claude and run.id is None:
                yield Piece(
                    self._quoting("Claude's Python", None, run.text), python, None, "is in no cell", run.changed
                )
            else:
                label = self._quoting("the cell" if run.by_claude else f"cell [{run.number}]", run.id, run.text)
                label = label if run.is_shared else f"cell [{run.number}]"
                yield Piece(label, python, None, "was deleted" if run.id else "was edited or deleted", run.changed)

    def _pieces(self, text: str, number: int | None) -> list[str]:
        pieces = self._python_of(text)
        bound: list[Turn] = [turn for turn in self._turns_in.get(number or -1, []) if turn.binds]
        if any(re.search(r"%ask\b", piece) for piece in pieces):
            return pieces  # which bind it themselves
        return [*pieces, *(f"{turn.binds} = {turn.answer!r}" for turn in bound)]

    def _cell_of(self, run: CellRun) -> NotebookCell | None:
        """By its text if it has no id, as before Turnwise was loaded, or if it was cut and pasted."""
        if run.by_claude and run.id is None:
            return None
        same_text = self._by_text.get(run.text.strip())
        return self._by_id.get(run.id or "") or same_text

    def _quoting(self, name: str, cell_id: str | None, text: str) -> str:
        if self._log.withheld.covers(cell_id or "", text):
            return name
        return f"{name} (“{one_line(mask(_code(text) or text), 50)}”)"


def _code(text: str) -> str:
    """Without the lines that do nothing."""
    lines = (line.rstrip() for line in text.splitlines())
    return "\n".join(it for it in lines if it not in ("", "pass") and not it.lstrip().startswith(("#", "%%py")))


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
                report, text = self._check.run(cells, lambda it: write(f"\r{it:<120}"), by_id=True)
            write(f"\r{'':<120}\r{text}\n")
        finally:
            capture.finish()
        return ToolOutput("\n\n".join(filter(None, [text, report.traceback, note])))
