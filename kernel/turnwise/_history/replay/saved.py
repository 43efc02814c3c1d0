"""What the saved notebook says: which answers it holds, and the ids of its cells, which a batch run does not send."""

from collections.abc import Iterable

from turnwise._driver import fields
from turnwise._driver.events import Json
from turnwise._history.replay.python_cells import source_digest
from turnwise._history.replay.turn import Turn
from turnwise._namespace.notebook_cells import NotebookCell
from turnwise._session.exchange import Origin

_KEY = "turnwise_run"


class Saved:
    """As the notebook was at `%replay`, together with what has been answered since."""

    def __init__(self, cells: Iterable[NotebookCell] = ()) -> None:
        self.ids: set[str] = set()
        self._runs: set[str] = set()
        self._ids_by_source: dict[str, str | None] = {}
        for cell in cells:
            self._runs |= {fields.text(fields.mapping(output, "metadata"), _KEY) for output in cell.outputs}
            if cell.has_own_id:
                self.ids.add(cell.id)
                source = source_digest(cell.source)
                self._ids_by_source[source] = None if source in self._ids_by_source else cell.id

    def holds(self, turn: Turn) -> bool:
        return turn.origin is not None and turn.origin.run in self._runs

    def id_of(self, source: str) -> str | None:
        return self._ids_by_source.get(source_digest(source))

    def mark(self, origin: Origin | None) -> Json:
        """The metadata for outputs that show a turn from this run."""
        if origin is None:
            return {}
        self._runs.add(origin.run)
        return {_KEY: origin.run}
