"""Running the notebook's own cells, with their outputs put where the user's would be."""

import contextlib
import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence

from turnwise._driver.events import Json
from turnwise._errors import TurnwiseError
from turnwise._jupyter.shell import Shell
from turnwise._namespace.notebook_cells import NotebookCell
from turnwise._namespace.outputs.kept import Display, Output
from turnwise._page.document import Document
from turnwise._record.cell_run import CellLog
from turnwise._record.facts.cells import CellFacts, CellWorkFacts, OutputFacts
from turnwise._record.facts.kind import RAN, unchecked
from turnwise._record.recorded import Fact
from turnwise._secrets import mask, mask_json
from turnwise._session.alarm import Alarm
from turnwise._session.tools import ToolOutput
from turnwise._text import cut_middle
from turnwise._tools.capture import MAX_RETURNED_CHARACTERS, Capture
from turnwise._tools.runner import Runner
from turnwise._tools.tool import OutputArea, cells_between

_REDRAW_SECONDS = 0.2


class CellRunner:
    """They run inside the cell that is waiting, since the kernel takes no other request until that ends."""

    def __init__(
        self,
        shell: Shell,
        document: Document,
        runner: Runner,
        log: CellLog,
        outputs: OutputFacts,
        python_in: Callable[[str], str | None],
    ) -> None:
        self._shell, self._document, self._runner, self._log = shell, document, runner, log
        self._python_in = python_in
        self._sources, self._outputs, self._work = CellFacts(document), outputs, CellWorkFacts()
        self.fact_kinds = [self._sources, self._outputs, self._work]

    def python_of(self, cell: NotebookCell) -> str | None:
        return self._python_in(cell.source) if cell.type == "code" else None

    def in_range(self, arguments: Json, cells: Mapping[str, NotebookCell]) -> list[NotebookCell]:
        """Markdown, messages and the cell that is waiting are passed over."""
        waiting = self._shell.running_cell and self._shell.running_cell[0]
        return [it for it in cells_between(arguments, cells) if it.id != waiting and (self.python_of(it) or "").strip()]

    def check(self, cells: Iterable[NotebookCell]) -> None:
        for cell in cells:
            self._log.withheld.refuse(cell)
            if self.python_of(cell) is None:
                raise TurnwiseError(f"Cell {cell.name} is not Python, so nothing was run.")
            if cell.is_busy:
                raise TurnwiseError(f"Cell {cell.name} is queued already, and would run twice. Nothing was run.")

    def caution(self, cells: Iterable[NotebookCell]) -> str:
        return self._runner.caution([self.python_of(cell) or "" for cell in cells])

    def run(self, cells: Sequence[NotebookCell], area: OutputArea) -> ToolOutput:
        """It stops at the first that fails."""
        captures, notes = [], []
        sources = [self.python_of(cell) or "" for cell in cells]
        with self._runner.batch(sources) as run:
            for cell, source in zip(cells, sources, strict=True):
                its_area = _InItsCell(area, self._document, cell)
                try:
                    run(source, its_area.capture, cell.id)
                finally:
                    notes.append(its_area.close(self._shell.cell_number))
                captures.append(its_area.capture)
                if its_area.capture.error is not None:
                    break
        outputs = self._runner.results(captures)
        texts = [
            f"{cell.name}:\n{it.text.rstrip()}{note}" for cell, it, note in zip(cells, outputs, notes, strict=False)
        ]
        if rest := cells[len(outputs) :]:
            texts.append(f"{', '.join(cell.name for cell in rest)}: not run")
        text = cut_middle("\n\n".join(texts), 2 * MAX_RETURNED_CHARACTERS)
        return ToolOutput(text, outputs[-1].images, outputs[-1].is_error)

    def facts(self, ids: Sequence[str], *, failed: bool) -> list[Fact]:
        try:
            cells = self._document.read(ids).cells
        except TurnwiseError:
            return [unchecked("the cells that Claude ran")]
        named = [cells[id] for id in ids if id in cells]
        first_failure = next((place for place, it in enumerate(named, 1) if self._log.error_of(it.id)), 0)
        ran = named[:first_failure] if failed else named
        return [self._sources.capture(named), self._outputs.capture_run(ran), self._work.capture(RAN, named)]


class _InItsCell:
    """An `OutputArea` for outputs that belong in another cell than the one that is waiting."""

    def __init__(self, waiting: OutputArea, document: Document, cell: NotebookCell) -> None:
        self.lock, self._waiting, self._document, self._cell = waiting.lock, waiting, document, cell
        self.capture = Capture(self)
        self._sent: list[Json] = []
        self._is_closed, self._alarm = False, Alarm(self._send)
        document.show_running(cell, kept=0, outputs=[])

    @property
    def capturing_widget(self) -> str | None:
        return self._waiting.capturing_widget

    def show(self, output: Output, send_as_it_is: Callable[[], object]) -> None:
        self._alarm.set(_REDRAW_SECONDS)

    def update(self, new: Display, send_as_it_is: Callable[[], object]) -> None:
        if new.is_elsewhere:
            self._waiting.update(new, send_as_it_is)
        self._alarm.set(_REDRAW_SECONDS)

    def redraw(self, output: Output) -> None:
        self._alarm.set(_REDRAW_SECONDS)

    def clear(self) -> None:
        self._alarm.set(_REDRAW_SECONDS)

    def finish(self, outputs: Iterable[Output]) -> None:
        pass

    def close(self, number: int) -> str:
        """Returns a note for Claude, if one is needed."""
        with self.lock:
            self._is_closed = True
        self._alarm.cancel()
        try:
            self._document.show_outputs(self._cell, [*self._outputs(), *self._failure()], number)
        except TurnwiseError as error:
            return f"\n(It ran, but its outputs are not in the notebook: {error})"
        return ""

    def _send(self) -> None:
        """On the clock. Only what has changed goes, and the page is not waited for."""
        with self.lock, contextlib.suppress(TurnwiseError):
            if not self._is_closed:
                outputs = self._outputs()
                kept = len([*itertools.takewhile(lambda it: it[0] == it[1], zip(self._sent, outputs, strict=False))])
                self._document.show_running(self._cell, kept=kept, outputs=outputs[kept:])
                self._sent = outputs

    def _outputs(self) -> list[Json]:
        return [it.as_json() if isinstance(it, Display) else mask_json(it.as_json()) for it in self.capture.outputs]

    def _failure(self) -> list[Json]:
        if (error := self.capture.error) is None:
            return []
        failure = {"ename": type(error).__name__, "evalue": mask(str(error))}
        return [{"output_type": "error", **failure, "traceback": mask(self.capture.failure.text).splitlines()}]
