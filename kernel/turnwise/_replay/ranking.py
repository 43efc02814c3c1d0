"""Which of several recorded answers to one question is most likely the one that belongs here."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence, Set

from turnwise._driver import fields
from turnwise._driver.events import Json
from turnwise._namespace.notebook_cells import NotebookCell
from turnwise._record.cell_run import source_digest
from turnwise._record.recorded import RecordedTurn
from turnwise._record.stored.recording import Recording
from turnwise._replay.context import Position
from turnwise._session.exchange import Origin

MAX_TRIED = 20
_KEY = "turnwise_run"


class SavedNotebook:
    """Which answers it holds, and the ids of its cells, which a batch run does not send.

    It is as the file was at `%replay`, together with what has been answered since.
    """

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

    def cells_showing(self, turn: RecordedTurn) -> Set[str | None]:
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


def ranked(
    turns: Sequence[RecordedTurn], asker: Origin, here: Position, recording: Recording, saved: SavedNotebook
) -> list[RecordedTurn]:
    """`turns` are oldest first. The same words from another cell, such as "Go on", need the same history too."""
    turns = [it for it in turns if here.is_that_of(it) or not _is_another_cells(it, asker, recording, saved)]
    if len(turns) < 2:
        return list(turns)
    replaced = {turn.replaces for turn in turns}
    last_runs = {(_origin(turn).kernel, _origin(turn).cell): _origin(turn).number for turn in turns}
    followers = _followers(recording.since(turns[0]))
    runs = {origin: place for place, origin in enumerate(map(_origin, turns))}

    def faults(turn: RecordedTurn) -> tuple[int, ...]:
        origin = _origin(turn)
        was_run_again = bool(origin.cell) and last_runs[origin.kernel, origin.cell] != origin.number
        return (
            turn.id in replaced,
            asker.cell not in saved.cells_showing(turn),
            not saved.cells_showing(turn),
            was_run_again,
            origin.cell != asker.cell,
            not here.is_that_of(turn),
            -followers[turn.id],
            -runs[origin],
        )

    return sorted(turns, key=faults)[:MAX_TRIED]


def _is_another_cells(turn: RecordedTurn, asker: Origin, recording: Recording, saved: SavedNotebook) -> bool:
    """Another id proves nothing once a tool has renumbered the cells, so some of that kernel's must be left."""
    origin = _origin(turn)
    if not (origin.cell and asker.cell) or asker.cell in (origin.cell, *saved.cells_showing(turn)):
        return False
    return origin.kernel == asker.kernel or not saved.ids.isdisjoint(recording.cell_ids[origin.kernel])


def _followers(turns: Sequence[RecordedTurn]) -> Counter[str]:
    """For each turn, the longest run of turns that went on from it."""
    lengths = Counter[str]()
    for turn in reversed(turns):
        if turn.after is not None:
            lengths[turn.after] = max(lengths[turn.after], lengths[turn.id] + 1)
    return lengths


def _origin(turn: RecordedTurn) -> Origin:
    return turn.origin or Origin(None)
