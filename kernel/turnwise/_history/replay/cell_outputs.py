"""The outputs that Claude read, beside what those cells have shown in this kernel.

A cell is known by a key: the digest of its source, then its id where there is one, since `df.head()` may be in several.
"""

from collections.abc import Collection, Iterable, Mapping

from turnwise._driver.events import Json
from turnwise._history.replay.python_cells import source_digest
from turnwise._history.replay.steady import steady
from turnwise._history.replay.turn import short_digest
from turnwise._namespace.cell_log import CellLog, PythonCell
from turnwise._namespace.notebook_cells import MAX_IMAGES, NotebookCell
from turnwise._namespace.outputs.reader import Reader
from turnwise._secrets import mask
from turnwise._tools.output_history import OutputHistory


class CellOutputs:
    """Called on a cell's thread."""

    def __init__(self, log: CellLog, history: OutputHistory, replay_cell: int) -> None:
        self._log, self._history, self._replay_cell = log, history, replay_cell

    def digests(self, keys: Collection[str], cells: Mapping[str, NotebookCell], since: int = 0) -> dict[str, str]:
        """Of those that have run. `cells` are the notebook's, and `since` is a cell's number."""
        runs = {key: run for key, run in self._last_runs(keys, cells).items() if run.number >= since}
        return {key: digest_of(self._history.outputs(run.number), run.error) for key, run in runs.items()}

    def digest_on_page(self, cell: NotebookCell) -> str:
        """For one that Claude ran, or that ran before this kernel. An error counts as in a run of the user's."""
        error = self.error_of(cell)
        return digest_of((it for it in cell.outputs if not (error and it.get("output_type") == "error")), error)

    def error_of(self, cell: NotebookCell) -> str:
        """Of its last run in this kernel, whoever's that was."""
        failure = self._log.failure_of(cell.id)
        return failure.error if isinstance(failure, PythonCell) else ""

    def yet_to_run(self, keys: Collection[str], cells: Mapping[str, NotebookCell]) -> list[str]:
        """Those that are still in the notebook, and have not run since `%replay`."""
        done = {key for key, run in self._last_runs(keys, cells).items() if run.number >= self._replay_cell}
        present = {source_digest(it.source) for it in cells.values()}
        return [key for key in keys if key not in done and source_of(key) in present]

    def _last_runs(self, keys: Collection[str], cells: Mapping[str, NotebookCell]) -> dict[str, PythonCell]:
        runs = [(source_digest(it.source), it) for it in self._log.cells]
        sources = {id: source_digest(it.source) for id, it in cells.items()}
        found = {}
        for key in keys:
            source, _, id = key.partition(" ")
            its_runs = [run for digest, run in runs if digest == source]
            if id in (twins := [it for it in sources if sources[it] == source]) and len(twins) > 1:
                if any(run.id for run in its_runs):
                    its_runs = [run for run in its_runs if run.id == id or run.id not in twins]
                else:  # a batch run sends no ids, and goes from the top
                    its_runs = its_runs[twins.index(id) :][:1]
            if its_runs:
                found[key] = its_runs[-1]
        return found


def key_of(cell: NotebookCell) -> str:
    return f"{source_digest(cell.source)} {cell.id}"


def source_of(key: str) -> str:
    return key.partition(" ")[0]


def digest_of(outputs: Iterable[Json], error: str = "") -> str:
    read = Reader(MAX_IMAGES)
    text = steady(mask(read.outputs(outputs) + error))
    return short_digest(text.strip(), [image.base64 for image in read.images])
