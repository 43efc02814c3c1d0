"""`read_cells`: the notebook as the user has it."""

from collections.abc import Callable, Mapping

from msgspec.structs import replace

from turnwise._driver import fields
from turnwise._driver.events import Json
from turnwise._errors import TurnwiseError
from turnwise._jupyter.frontend import Frontend
from turnwise._jupyter.interrupts import Interrupts
from turnwise._namespace import notebook_cells
from turnwise._namespace.notebook_cells import NotebookCell
from turnwise._page.document import Document
from turnwise._page.pages import NoPage
from turnwise._record.cell_run import CellLog, CellRun, with_outputs
from turnwise._record.facts.cells import CellFacts, NearbyFacts, OutlineFacts, OutputFacts
from turnwise._record.output_history import OutputHistory
from turnwise._record.recorded import Fact
from turnwise._session.tools import ToolOutput, ToolSpec
from turnwise._text import count
from turnwise._tools.known_sources import KnownSources
from turnwise._tools.tool import IDS, LOOKS, NOT_SHARING, RANGE, OutputArea, Tool, cells_between, cells_named, has_range

MAX_IN_DETAIL, MAX_WITHOUT_OUTPUTS = 20, 200
MAX_FROM_HISTORY = 5


class ReadCells(Tool):
    """It only reads, so it can run on the box's thread while a cell has the main one."""

    spec = ToolSpec(
        "read_cells",
        "Read the notebook. With no arguments, gives an outline: each cell's id, type, output kinds, whether it has "
        f"run in this kernel, and first words. With `ids`, or `from` and `to`, gives up to {MAX_IN_DETAIL} cells "
        "whole, with their outputs and images. With `outputs: false` it gives the text alone, of any range or of the "
        "whole notebook.",
        {
            **IDS,
            **RANGE,
            "outputs": {"type": "boolean", "description": "False leaves them out"},
            "search": {"type": "string", "description": "Instead, list the lines of cells that hold this text"},
            "start": {"type": "integer", "description": "How many cells to skip in a long outline"},
            "last": {"type": "integer", "description": "Instead, read the Python that ran, up to this cell number"},
        },
        profile=replace(LOOKS, needs_main_thread=False),
    )

    def __init__(
        self,
        history: OutputHistory,
        log: CellLog,
        document: Document,
        outputs: OutputFacts,
        frontend: Frontend,
        known: KnownSources,
        interrupts: Interrupts,
        python_in: Callable[[str], str | None],
        is_shared: Callable[[], bool],
    ) -> None:
        self._outputs, self._log, self._document = history, log, document
        self._known, self._interrupts, self._is_shared = known, interrupts, is_shared
        self._frontend, self._output_facts, self._python_in = frontend, outputs, python_in
        self._cell_facts, self._outline_facts = CellFacts(document), OutlineFacts(document)
        self.fact_kinds = [self._cell_facts, self._outline_facts, NearbyFacts(document), outputs]

    def call(self, arguments: Json, area: OutputArea) -> ToolOutput:
        if not self._is_shared():
            raise TurnwiseError(NOT_SHARING)
        if (last := _last(arguments)) is not None:
            return self._history(last)
        history, is_outline = ToolOutput(""), not (_is_in_detail(arguments) or fields.text(arguments, "search"))
        try:
            cells, origin = self._from_page(arguments), "From the open notebook"
        except NoPage as error:
            saved, history = self._document.saved(), self._history(None, "\n\n") if is_outline else history
            if saved is None:
                text = f"{error} There is no saved file to read either.{history.text}"
                return ToolOutput(text, history.images, not is_outline)
            cells = [self._as_last_run(it) if _is_in_detail(arguments) else it for it in _chosen(arguments, saved)]
            origin = f"{error} So this is from the saved file, which may be out of date"
        shared = [self._log.withheld.screened(self._log.described(it, self._python_in)) for it in cells]
        if not _is_in_detail(arguments):
            self._known.note_new(cells)
            if search := fields.text(arguments, "search"):
                return ToolOutput(f"{origin}: {notebook_cells.matches(shared, search)}")
            outline = notebook_cells.outline(shared, int(fields.number(arguments, "start")))
            return replace(history, text=f"{origin}: {count(len(cells), 'cell')}.\n{outline}{history.text}")
        self._known.note_all(cells)
        with self._interrupts.raising():  # drawing a chart takes seconds
            text, images = notebook_cells.detail(shared, with_outputs=_wants_outputs(arguments))
        return ToolOutput(f"{origin}:\n\n{text}", images)

    def facts(self, arguments: Json, output: ToolOutput) -> list[Fact]:
        if output.is_error:
            return []
        if (last := _last(arguments)) is not None:
            return [self._output_facts.capture_history(self._runs_up_to(last))]
        try:
            cells, is_from_page = self._from_page(arguments), True
        except TurnwiseError:
            cells, is_from_page = _chosen(arguments, self._document.saved() or {}), False
        others = [it for it in cells if it.source.strip() and it.id != self._frontend.cell_id]
        if not _is_in_detail(arguments):
            history = [] if is_from_page else [self._output_facts.capture_history(self._runs_up_to(None))]
            return [self._outline_facts.capture(others), *history]
        read = cells if fields.strings(arguments, "ids") else others
        outputs = self._output_facts.capture_read(read if _wants_outputs(arguments) else (), is_from_page=is_from_page)
        return [self._cell_facts.capture(read), outputs]

    def _from_page(self, arguments: Json) -> list[NotebookCell]:
        cells = _chosen(arguments, self._document.read().cells)
        if not (_is_in_detail(arguments) and _wants_outputs(arguments)):
            return cells
        return cells_named(ids := [it.id for it in cells], self._document.read(ids).cells)

    def _runs_up_to(self, last: int | None) -> list[CellRun]:
        return [run for run in self._log.shared if last is None or run.number <= last][-MAX_FROM_HISTORY:]

    def _as_last_run(self, cell: NotebookCell) -> NotebookCell:
        """A saved cell, with the outputs that the same text has had in this kernel. The file may not have them yet."""
        run = next((it for it in reversed(self._log.shared) if it.id == cell.id), None)
        if run is None or (outputs := self._outputs.outputs_if_kept(run.number, cell.source)) is None:
            return cell
        if run.traceback:
            outputs.append({"output_type": "error", "traceback": [run.traceback]})
        return replace(cell, number=run.number, outputs=outputs)

    def _history(self, last: int | None, prefix: str = "") -> ToolOutput:
        from turnwise._namespace.outputs.reader import Reader

        if not (cells := self._runs_up_to(last)):
            return ToolOutput(f"{prefix}The user has run no Python cells.")
        read = Reader(
            notebook_cells.MAX_IMAGES, "[an image that there is no room for. Pass this cell's number as `last`]"
        )
        with self._interrupts.raising():  # the newest are read first, since they get the room for images
            texts = [with_outputs(it, [read.outputs(self._outputs.outputs(it.number)).rstrip()]) for it in cells[::-1]]
        return ToolOutput("\n\n".join([f"{prefix}From the kernel's history:", *texts[::-1]]), tuple(read.images))


def _last(arguments: Json) -> int | None:
    is_history = isinstance(last := arguments.get("last"), int) and not _is_in_detail(arguments)
    return last if is_history else None


def _wants_outputs(arguments: Json) -> bool:
    return arguments.get("outputs") is not False


def _is_in_detail(arguments: Json) -> bool:
    names_cells = bool(fields.strings(arguments, "ids")) or has_range(arguments) or not _wants_outputs(arguments)
    return names_cells and not fields.text(arguments, "search")


def _chosen(arguments: Json, cells: Mapping[str, NotebookCell]) -> list[NotebookCell]:
    if (ids := fields.strings(arguments, "ids")) and has_range(arguments):
        raise TurnwiseError("Give either `ids`, or `from` and `to`.")
    chosen = cells_named(ids, cells) if ids else cells_between(arguments, cells)
    if _is_in_detail(arguments) and len(chosen) > (MAX_IN_DETAIL if _wants_outputs(arguments) else MAX_WITHOUT_OUTPUTS):
        raise TurnwiseError(
            f"That is {len(chosen)} cells. Ask for at most {MAX_IN_DETAIL} at a time, "
            f"or {MAX_WITHOUT_OUTPUTS} with `outputs: false`."
        )
    return chosen
