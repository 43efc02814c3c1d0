"""Which of several recorded answers to one question is most likely the one that belongs here."""

from collections import Counter
from collections.abc import Sequence

from turnwise._history.replay.recording import Recording
from turnwise._history.replay.saved import Saved
from turnwise._history.replay.so_far import Position
from turnwise._history.replay.turn import Turn
from turnwise._session.exchange import Origin

MAX_TRIED = 20


def ranked(turns: Sequence[Turn], asker: Origin, here: Position, recording: Recording, saved: Saved) -> list[Turn]:
    """`turns` are oldest first. The same words from another cell, such as "Go on", need the same history too."""
    turns = [it for it in turns if here.is_that_of(it) or not _is_another_cells(it, asker, recording, saved)]
    if len(turns) < 2:
        return list(turns)
    replaced = {turn.replaces for turn in turns}
    last_runs = {(_origin(turn).kernel, _origin(turn).cell): _origin(turn).number for turn in turns}
    followers = _followers(recording.since(turns[0]))
    runs = {origin: place for place, origin in enumerate(map(_origin, turns))}

    def faults(turn: Turn) -> tuple[int, ...]:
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


def _is_another_cells(turn: Turn, asker: Origin, recording: Recording, saved: Saved) -> bool:
    """Another id proves nothing once a tool has renumbered the cells, so some of that kernel's must be left."""
    origin = _origin(turn)
    if not (origin.cell and asker.cell) or asker.cell in (origin.cell, *saved.cells_showing(turn)):
        return False
    return origin.kernel == asker.kernel or not saved.ids.isdisjoint(recording.cell_ids[origin.kernel])


def _followers(turns: Sequence[Turn]) -> Counter[str]:
    """For each turn, the longest run of turns that went on from it."""
    lengths = Counter[str]()
    for turn in reversed(turns):
        if turn.after is not None:
            lengths[turn.after] = max(lengths[turn.after], lengths[turn.id] + 1)
    return lengths


def _origin(turn: Turn) -> Origin:
    return turn.origin or Origin(None)
