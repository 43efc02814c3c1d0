"""Which of several recorded answers to one question is most likely the one that belongs here."""

from collections import Counter
from collections.abc import Sequence

from turnwise._history.replay.recording import Recording
from turnwise._history.replay.saved import Saved
from turnwise._history.replay.so_far import Position
from turnwise._history.replay.turn import Turn
from turnwise._session.exchange import Origin

MAX_TRIED = 20


def ranked(turns: Sequence[Turn], cell: str | None, here: Position, recording: Recording, saved: Saved) -> list[Turn]:
    """`turns` are oldest first, and `cell` is the one that asks."""
    if cell in saved.ids:  # the same words in another cell, such as "Go on", are another question
        others = saved.ids - {cell}
        turns = [it for it in turns if here.is_that_of(it) or _origin(it).cell not in others]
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
            not saved.holds(turn),
            was_run_again,
            origin.cell != cell,
            not here.is_that_of(turn),
            -followers[turn.id],
            -runs[origin],
        )

    return sorted(turns, key=faults)[:MAX_TRIED]


def _followers(turns: Sequence[Turn]) -> Counter[str]:
    """For each turn, the longest run of turns that went on from it."""
    lengths = Counter[str]()
    for turn in reversed(turns):
        if turn.after is not None:
            lengths[turn.after] = max(lengths[turn.after], lengths[turn.id] + 1)
    return lengths


def _origin(turn: Turn) -> Origin:
    return turn.origin or Origin(None)
