"""Outputs that a replayed answer rests on, of cells that Run All has yet to reach."""

from turnwise._driver import events as e
from turnwise._history.replay.checker import OUTPUT_CHANGED
from turnwise._history.replay.witness import Witness
from turnwise._session.content import Listener


class PendingOutputs:
    """Each is checked once, when its cell has run."""

    def __init__(self, witness: Witness) -> None:
        self._witness = witness
        self._waiting: list[tuple[dict[str, str], Listener]] = []

    def __bool__(self) -> bool:
        return bool(self._waiting)

    def add(self, outputs: dict[str, str], show: Listener) -> None:
        """`show` adds to the answer's transcript."""
        if outputs:
            self._waiting.append((dict(outputs), show))

    def cell_ended(self, number: int) -> None:
        for outputs, show in self._waiting:
            now = self._witness.newest_output(outputs, number)
            if now != {key: outputs.pop(key) for key in now}:
                outputs.clear()
                show(e.Notice(f"This recorded answer may be stale: {OUTPUT_CHANGED}. Run this cell again.", True))
        self._waiting = [it for it in self._waiting if it[0]]
