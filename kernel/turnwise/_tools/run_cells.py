"""`run_cells`: the notebook's own cells, where they stand."""

from collections.abc import Callable

from turnwise._cli.tool_profiles import Reach, ToolProfile
from turnwise._driver import fields
from turnwise._driver.events import Json
from turnwise._errors import TurnwiseError
from turnwise._namespace.notebook_cells import NotebookCell
from turnwise._page.document import Document
from turnwise._record.recorded import Fact
from turnwise._session.requests import Preview
from turnwise._session.tools import ToolOutput, ToolSpec
from turnwise._tools.cell_runner import CellRunner
from turnwise._tools.tool import (
    ANY_PYTHON,
    IDS,
    NOT_SHARING,
    RANGE,
    CallPlan,
    OutputArea,
    PreviewedTool,
    cells_named,
    has_range,
)


class RunCells(PreviewedTool):
    """Runs on the main thread, and is previewed on the worker."""

    spec = ToolSpec(
        "run_cells",
        "Run Python cells of the user's notebook, and stop at the first that fails: `ids` in the order given, or all "
        "from one cell to another. Their outputs go in those cells, and come back to you. To run cells that you are "
        "changing, use `run` in edit_cells instead.",
        IDS | RANGE,
        profile=ToolProfile(
            always=ANY_PYTHON,
            sees_outside=False,
            changes=Reach.NOTEBOOK,
            runs_cells=lambda _: True,
            cells_run=lambda arguments: fields.strings(arguments, "ids"),
        ),
    )

    def __init__(self, document: Document, runner: CellRunner, is_shared: Callable[[], bool]) -> None:
        self._document, self._runner, self._is_shared = document, runner, is_shared
        self._last: tuple[Json | None, list[str]] = None, []  # the arguments of a call, and the cells that it ran
        self.fact_kinds = runner.fact_kinds

    def plan(self, arguments: Json) -> CallPlan:
        def run(area: OutputArea) -> ToolOutput:
            self._last = arguments, [cell.id for cell in cells]
            return self._runner.run(cells, area)

        cells = self._cells(arguments)
        return CallPlan(Preview("\n\n".join(f"# ── cell {cell.name}\n{cell.source}" for cell in cells)), run)

    def caution(self, arguments: Json) -> str:
        return self._runner.caution(self._cells(arguments))

    def facts(self, arguments: Json, output: ToolOutput) -> list[Fact]:
        ids = self._last[1] if self._last[0] is arguments else fields.strings(arguments, "ids")
        return self._runner.facts(ids, failed=output.is_error)

    def _cells(self, arguments: Json) -> list[NotebookCell]:
        if not self._is_shared():
            raise TurnwiseError(NOT_SHARING)
        if bool(ids := fields.strings(arguments, "ids")) == has_range(arguments):
            raise TurnwiseError("This tool needs either `ids`, as a list of cell ids, or `from` and `to`.")
        present = self._document.read().cells
        if not (cells := cells_named(ids, present) if ids else self._runner.in_range(arguments, present)):
            raise TurnwiseError("There is no Python cell in that range, so nothing was run.")
        self._runner.check(cells)
        return cells
