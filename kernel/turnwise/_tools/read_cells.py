"""`read_cells`: the Python that the user has run."""

from collections.abc import Callable

from turnwise._driver.events import Json
from turnwise._errors import TurnwiseError
from turnwise._jupyter.shell import Shell
from turnwise._namespace.cell_log import CellLog, with_outputs
from turnwise._session.tools import ToolOutput, ToolSpec
from turnwise._tools.tool import OutputArea

MAX_CELLS = 5


class ReadCells:
    """Runs on the main thread, which is the one that writes the log and IPython's history."""

    spec = ToolSpec(
        "read_cells",
        f"Read up to {MAX_CELLS} of the Python cells that the user has run, with their text outputs.",
        {"last": {"type": "integer", "description": "The number of the last cell to read. By default, the newest"}},
    )

    def __init__(self, shell: Shell, log: CellLog, is_shared: Callable[[], bool]) -> None:
        self._shell, self._log, self._is_shared = shell, log, is_shared

    def call(self, arguments: Json, area: OutputArea) -> ToolOutput:
        if not isinstance(last := arguments.get("last"), int | None):
            raise TurnwiseError("This tool takes `last` as an integer. See its input schema.")
        if not self._is_shared():
            raise TurnwiseError("The user has turned off sharing cells with you.")
        cells = [cell for cell in self._log.cells if last is None or cell.number <= last][-MAX_CELLS:]
        texts = [with_outputs(cell, self._shell.text_outputs(cell.number)) for cell in cells]
        return ToolOutput("\n\n".join(texts) or "The user has run no Python cells.")
