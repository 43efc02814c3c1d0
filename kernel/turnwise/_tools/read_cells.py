"""`read_cells`: the notebook as the user has it."""

from collections.abc import Callable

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
from turnwise._record.facts.cells import CellFacts, OutlineFacts, OutputFacts
from turnwise._record.output_history import OutputHistory
from turnwise._record.recorded import Fact
from turnwise._session.tools import ToolOutput, ToolSpec
from turnwise._text import count
from turnwise._tools.known_sources import KnownSources
from turnwise._tools.tool import IDS, LOOKS, OutputArea, Tool, cells_named

MAX_IN_DETAIL = 20
MAX_FROM_HISTORY = 5


class ReadCells(Tool):
    """Runs on the main thread, which is the one that writes the log and IPython's history."""

    spec = ToolSpec(
        "read_cells",
        "Read the notebook. With no arguments, gives an outline: each cell's id, type, output kinds and first words. "
        f"With `ids`, gives up to {MAX_IN_DETAIL} cells whole, with their outputs and images.",
        {
            **IDS,
            "start": {"type": "integer", "description": "How many cells to skip in a long outline"},
            "last": {"type": "integer", "description": "Instead, read the Python that ran, up to this cell number"},
        },
        profile=LOOKS,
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
        is_shared: Callable[[], bool],
    ) -> None:
        self._outputs, self._log, self._document = history, log, document
        self._known, self._interrupts, self._is_shared = known, interrupts, is_shared
        self._frontend, self._output_facts = frontend, outputs
        self._cell_facts, self._outline_facts = CellFacts(document), OutlineFacts(document)
        self.fact_kinds = [self._cell_facts, self._outline_facts, outputs]

    def call(self, arguments: Json, area: OutputArea) -> ToolOutput:
        if not self._is_shared():
            raise TurnwiseError("The user has turned off sharing cells with you.")
        if len(ids := fields.strings(arguments, "ids")) > MAX_IN_DETAIL:
            raise TurnwiseError(f"Ask for at most {MAX_IN_DETAIL} cells at a time.")
        if isinstance(last := arguments.get("last"), int) and not ids:
            return self._history(last)
        try:
            cells, origin, history = self._document.read(ids).cells, "From the open notebook", ToolOutput("")
        except NoPage as error:
            saved, history = self._document.saved(), ToolOutput("") if ids else self._history(None, "\n\n")
            if saved is None:
                return ToolOutput(
                    f"{error} There is no saved file to read either.{history.text}", history.images, bool(ids)
                )
            cells = saved | {id: self._as_last_run(saved[id]) for id in ids if id in saved}
            origin = f"{error} So this is from the saved file, which may be out of date"
        if not ids:
            return replace(history, text=f"{origin}: {self._outline(list(cells.values()), arguments)}{history.text}")
        self._known.note_all(chosen := cells_named(ids, cells))
        with self._interrupts.raising():  # drawing a chart takes seconds
            text, images = notebook_cells.detail([*map(self._log.withheld.screened, chosen)])
        return ToolOutput(f"{origin}:\n\n{text}", images)

    def facts(self, arguments: Json, output: ToolOutput) -> list[Fact]:
        if output.is_error:
            return []
        ids, last = fields.strings(arguments, "ids"), arguments.get("last")
        if isinstance(last, int) and not ids:
            return [self._output_facts.capture_history(self._runs_up_to(last))]
        try:
            cells, is_from_page = self._document.read(ids).cells, True
        except TurnwiseError:
            cells, is_from_page = self._document.saved() or {}, False
        if ids:
            read = [cells[id] for id in ids if id in cells]
            return [self._cell_facts.capture(read), self._output_facts.capture_read(read, is_from_page=is_from_page)]
        listed = (it for it in cells.values() if it.source.strip() and it.id != self._frontend.cell_id)
        history = [] if is_from_page else [self._output_facts.capture_history(self._runs_up_to(None))]
        return [self._outline_facts.capture(listed), *history]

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

    def _outline(self, cells: list[NotebookCell], arguments: Json) -> str:
        self._known.note_new(cells)
        shared, start = [*map(self._log.withheld.screened, cells)], int(fields.number(arguments, "start"))
        return f"{count(len(cells), 'cell')}.\n{notebook_cells.outline(shared, start)}"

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
