"""`run_cells`: the notebook's own cells, with their outputs put where the user's would be."""

import functools
from collections.abc import Callable, Iterable

from turnwise._driver import fields
from turnwise._driver.events import Json
from turnwise._errors import TurnwiseError
from turnwise._namespace.notebook_cells import NotebookCell
from turnwise._namespace.outputs.kept import Display, Output
from turnwise._page.document import Document
from turnwise._record.cell_run import CellLog
from turnwise._record.facts.cells import CellFacts, OutputFacts
from turnwise._record.facts.kind import unchecked
from turnwise._record.recorded import Fact
from turnwise._secrets import mask_json
from turnwise._session.requests import Preview
from turnwise._session.tool_profiles import Reach, ToolProfile
from turnwise._session.tools import ToolOutput, ToolSpec
from turnwise._text import cut_middle
from turnwise._tools.capture import MAX_RETURNED_CHARACTERS, Capture
from turnwise._tools.runner import Runner
from turnwise._tools.tool import ANY_PYTHON, IDS, CallPlan, OutputArea, PreviewedTool, cells_named


class RunCells(PreviewedTool):
    """Runs on the main thread, inside the cell that is waiting: the kernel takes no other request until that ends."""

    spec = ToolSpec(
        "run_cells",
        "Run Python cells of the user's notebook, in the order given, and stop at the first that fails. Their outputs "
        "go in those cells, and come back to you.",
        IDS,
        required=("ids",),
        profile=ToolProfile(
            always=ANY_PYTHON,
            sees_outside=False,
            changes=Reach.NOTEBOOK,
            cells_run=lambda arguments: fields.strings(arguments, "ids"),
        ),
    )

    def __init__(
        self,
        document: Document,
        runner: Runner,
        log: CellLog,
        outputs: OutputFacts,
        python_in: Callable[[str], str | None],
        is_shared: Callable[[], bool],
    ) -> None:
        self._document, self._runner, self._python_in = document, runner, python_in
        self._log, self._is_shared = log, is_shared
        self._sources, self._outputs = CellFacts(document), outputs
        self.fact_kinds = [self._sources, self._outputs]

    def plan(self, arguments: Json) -> CallPlan:
        cells = self._cells(arguments)
        preview = Preview("\n\n".join(f"# ── cell {cell.id[:8]}\n{cell.source}" for cell in cells))
        return CallPlan(preview, functools.partial(self._run_all, cells))

    def caution(self, arguments: Json) -> str:
        return self._runner.caution([self._python_in(cell.source) or "" for cell in self._cells(arguments)])

    def facts(self, arguments: Json, output: ToolOutput) -> list[Fact]:
        try:
            cells = self._document.read(ids := fields.strings(arguments, "ids")).cells
        except TurnwiseError:
            return [unchecked("the cells that Claude ran")]
        named = [cells[id] for id in ids if id in cells]
        first_failure = next((place for place, it in enumerate(named, 1) if self._log.error_of(it.id)), 0)
        ran = named[:first_failure] if output.is_error else named
        return [self._sources.capture(named), self._outputs.capture_run(ran)]

    def _run_all(self, cells: list[NotebookCell], area: OutputArea) -> ToolOutput:
        captures, notes = [], []
        sources = [self._python_in(cell.source) or "" for cell in cells]
        with self._runner.batch(sources) as run:
            for cell, source in zip(cells, sources, strict=True):
                run(source, capture := Capture(_Unshown(area)), cell.id)
                captures.append(capture)
                notes.append(self._show(cell, capture))
                if capture.error is not None:
                    break
        outputs = self._runner.results(captures)
        texts = [f"{cell.id}:\n{it.text}{note}" for cell, it, note in zip(cells, outputs, notes, strict=False)]
        texts += (f"{cell.id}: not run" for cell in cells[len(outputs) :])
        return ToolOutput(
            cut_middle("\n\n".join(texts), 2 * MAX_RETURNED_CHARACTERS), outputs[-1].images, outputs[-1].is_error
        )

    def _cells(self, arguments: Json) -> list[NotebookCell]:
        if not self._is_shared():
            raise TurnwiseError("The user has turned off sharing cells with you.")
        if not (ids := fields.strings(arguments, "ids")):
            raise TurnwiseError("This tool needs `ids` as a list of cell ids.")
        cells = cells_named(ids, self._document.read().cells)
        for cell in cells:
            self._log.withheld.refuse(cell)
            if cell.type != "code" or self._python_in(cell.source) is None:
                raise TurnwiseError(f"Cell {cell.id} is not Python, so nothing was run.")
            if cell.is_busy:
                raise TurnwiseError(f"Cell {cell.id} is queued already, and would run twice. Nothing was run.")
        return cells

    def _show(self, cell: NotebookCell, capture: Capture) -> str:
        """Returns a note for Claude, if one is needed."""
        try:
            self._document.show_outputs(cell, _outputs(capture))
        except TurnwiseError as error:
            return f"\n(It ran, but its outputs are not in the notebook: {error})"
        return ""


def _outputs(capture: Capture) -> list[Json]:
    outputs = [it.as_json() if isinstance(it, Display) else mask_json(it.as_json()) for it in capture.outputs]
    if (error := capture.error) is not None:
        failure = {"ename": type(error).__name__, "evalue": str(error), "traceback": capture.failure.text.splitlines()}
        outputs.append({"output_type": "error", **mask_json(failure)})
    return outputs


class _Unshown:
    """An `OutputArea` for outputs that belong in another cell than the one that is running."""

    def __init__(self, area: OutputArea) -> None:
        self.lock, self._area = area.lock, area

    @property
    def capturing_widget(self) -> str | None:
        return self._area.capturing_widget

    def show(self, output: Output, send_as_it_is: Callable[[], object]) -> None:
        pass

    def update(self, new: Display, send_as_it_is: Callable[[], object]) -> None:
        if new.is_elsewhere:
            self._area.update(new, send_as_it_is)

    def redraw(self, output: Output) -> None:
        pass

    def clear(self) -> None:
        pass

    def finish(self, outputs: Iterable[Output]) -> None:
        pass
