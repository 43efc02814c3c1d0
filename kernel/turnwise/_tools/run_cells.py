"""`run_cells`: the notebook's own cells, with their outputs put where the user's would be."""

from collections.abc import Callable
from typing import Any

from turnwise._driver import fields
from turnwise._driver.events import Image, Json
from turnwise._errors import TurnwiseError
from turnwise._jupyter.execution import Write
from turnwise._namespace.cell_log import CellLog, PythonCell
from turnwise._namespace.notebook_cells import NotebookCell
from turnwise._page.cell_record import CellRecord
from turnwise._page.document import Document
from turnwise._secrets import mask
from turnwise._session.requests import Preview
from turnwise._session.tools import ToolOutput, ToolSpec
from turnwise._text import cut_middle
from turnwise._tools.capture import MAX_RETURNED_CHARACTERS, MAX_RETURNED_IMAGES, Capture
from turnwise._tools.runner import Runner
from turnwise._tools.tool import IDS, OutputArea, Tool, cells_named


class RunCells(Tool):
    """Runs on the main thread, inside the cell that is waiting: the kernel takes no other request until that ends."""

    spec = ToolSpec(
        "run_cells",
        "Run Python cells of the user's notebook, in the order given, and stop at the first that fails. Their outputs "
        "go in those cells, and come back to you.",
        IDS,
        required=("ids",),
        read_only=False,
    )

    def __init__(
        self,
        document: Document,
        runner: Runner,
        log: CellLog,
        python_in: Callable[[str], str | None],
        is_shared: Callable[[], bool],
    ) -> None:
        self._document, self._runner, self._python_in = document, runner, python_in
        self._log, self._is_shared = log, is_shared
        self._previewed: dict[str, str] = {}

    def preview(self, arguments: Json) -> Preview:
        cells = self._cells(arguments)
        self._previewed = {cell.id: cell.source for cell in cells}
        return Preview("\n\n".join(f"# ── cell {cell.id[:8]}\n{cell.source}" for cell in cells))

    def call(self, arguments: Json, area: OutputArea) -> ToolOutput:
        cells, previewed, self._previewed = self._cells(arguments), self._previewed, {}
        if changed := [cell.id for cell in cells if previewed.get(cell.id, cell.source) != cell.source]:
            raise TurnwiseError(f"Cell {changed[0]} has changed since the user was asked, so nothing was run.")
        texts, images, failed = [], list[Image](), False
        for cell in cells:
            if failed:
                texts.append(f"{cell.id}: not run")
                continue
            output, note = self._run(cell)
            texts.append(f"{cell.id}:\n{output.text}{note}")
            images, failed = [*images, *output.images], output.is_error
        text = cut_middle(mask("\n\n".join(texts)), 2 * MAX_RETURNED_CHARACTERS)
        return ToolOutput(text, tuple(images[:MAX_RETURNED_IMAGES]), failed)

    def _cells(self, arguments: Json) -> list[NotebookCell]:
        if not self._is_shared():
            raise TurnwiseError("The user has turned off sharing cells with you.")
        if not (ids := fields.strings(arguments, "ids")):
            raise TurnwiseError("This tool needs `ids` as a list of cell ids.")
        cells = cells_named(ids, self._document.read().cells)
        for cell in cells:
            if cell.type != "code" or self._python_in(cell.source) is None:
                raise TurnwiseError(f"Cell {cell.id} is not Python, so nothing was run.")
            if cell.is_busy:
                raise TurnwiseError(f"Cell {cell.id} is queued already, and would run twice. Nothing was run.")
        return cells

    def _run(self, cell: NotebookCell) -> tuple[ToolOutput, str]:
        source = self._python_in(cell.source) or ""
        output = self._runner.run(source, capture := _IntoCell(cell))
        self._log.note_run(PythonCell.of(0, cell.id, source, capture.error))
        try:
            self._document.show_outputs(cell, capture.record.outputs)
        except TurnwiseError as error:
            return output, f"\n(It ran, but its outputs are not in the notebook: {error})"
        return output, ""


class _IntoCell(Capture):
    """Keeps the outputs for another cell, instead of passing them on to the one that is running."""

    def __init__(self, cell: NotebookCell) -> None:
        super().__init__(_Unlimited())
        self.record = CellRecord("", cell.id, cell.source, None)
        self.error: BaseException | None = None

    def write(self, original: Write, text: str) -> int:
        name = "stderr" if original == self.write_error else "stdout"
        return super().write(lambda text: self.record.take("stream", {"name": name, "text": text}), text)

    def publish(self, original: Callable[..., None], data: Json, *arguments: Any, **options: Any) -> None:
        super().publish(self._display, data, *arguments, **options)

    def clear_output(self, original: Callable[..., None], wait: bool = False) -> None:
        self.record.take("clear_output", {"wait": wait})

    def report(self, failure: str, error: BaseException | None = None) -> None:
        self.keep(failure)
        self.error = error
        if error is not None:
            content = {"ename": type(error).__name__, "evalue": str(error), "traceback": failure.splitlines()}
            self.record.take("error", content)

    def _display(self, data: Json, metadata: Json | None = None, *_: Any, **options: Any) -> None:
        content = {"data": data, "metadata": metadata or {}, "transient": options.get("transient")}
        self.record.take("update_display_data" if options.get("update") else "display_data", content)


class _Unlimited:
    """An `OutputArea` that is never crowded."""

    def claim(self) -> bool:
        return True

    def show(self, part: str | Image) -> None:
        raise AssertionError("nothing is refused an output")
