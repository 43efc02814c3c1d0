"""What the saved notebook says: which answers it holds, and the ids of its cells, which a batch run does not send."""

from collections import defaultdict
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
        self._ids_by_source = defaultdict[str, list[str]](list)  # from the top
        self._numbers_by_source = defaultdict[str, dict[int, None]](dict)  # of the cells that have asked
        for cell in cells:
            self._runs |= {fields.text(fields.mapping(output, "metadata"), _KEY) for output in cell.outputs}
            if cell.has_own_id:
                self.ids.add(cell.id)
                self._ids_by_source[source_digest(cell.source)].append(cell.id)

    def holds(self, turn: Turn) -> bool:
        return turn.origin is not None and turn.origin.run in self._runs

    def id_of(self, source: str) -> str | None:
        ids = self._ids_by_source.get(source_digest(source), ())
        return ids[0] if len(ids) == 1 else None

    def id_in_batch_run(self, source: str, number: int) -> str | None:
        """Such a run goes from the top, which tells cells of the same text apart."""
        numbers = self._numbers_by_source[digest := source_digest(source)]
        numbers[number] = None
        return dict(zip(numbers, self._ids_by_source[digest], strict=False)).get(number)

    def mark(self, origin: Origin | None) -> Json:
        """The metadata for outputs that show a turn from this run."""
        if origin is None:
            return {}
        self._runs.add(origin.run)
        return {_KEY: origin.run}
