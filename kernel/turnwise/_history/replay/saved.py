"""What the saved notebook says: which answers it holds, and the ids of its cells, which a batch run does not send."""

from collections import defaultdict
from collections.abc import Iterable, Set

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
        self._cells_by_run = defaultdict[str, set[str | None]](set)  # those whose outputs show it
        self._ids_by_source = defaultdict[str, list[str]](list)  # from the top
        self._numbers_by_source = defaultdict[str, dict[int, None]](dict)  # of the cells that have asked
        for cell in cells:
            for output in cell.outputs:
                self._cells_by_run[fields.text(fields.mapping(output, "metadata"), _KEY)].add(cell.id)
            if cell.has_own_id:
                self.ids.add(cell.id)
                self._ids_by_source[source_digest(cell.source)].append(cell.id)

    def cells_showing(self, turn: Turn) -> Set[str | None]:
        return self._cells_by_run.get(turn.origin.run, set()) if turn.origin else set()

    def id_of(self, source: str) -> str | None:
        ids = self._ids_by_source.get(source_digest(source), ())
        return ids[0] if len(ids) == 1 else None

    def id_in_batch_run(self, source: str, number: int) -> str | None:
        """Such a run goes from the top, which tells cells of the same text apart."""
        numbers = self._numbers_by_source[digest := source_digest(source)]
        numbers[number] = None
        return dict(zip(numbers, self._ids_by_source[digest], strict=False)).get(number)

    def mark(self, origin: Origin | None, cell: str | None) -> Json:
        """The metadata for the outputs of this cell, which show a turn from that run."""
        if origin is None:
            return {}
        self._cells_by_run[origin.run].add(cell)
        return {_KEY: origin.run}
