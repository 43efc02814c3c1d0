"""Outputs that a replayed answer rests on, of cells that Run All has yet to reach."""

from turnwise._driver import events as e
from turnwise._history.replay.checker import OUTPUT_CHANGED
from turnwise._history.replay.witness import Witness
from turnwise._session.content import Listener


class PendingOutputs:
    """Each is checked once, when its cell has run."""

    def __init__(self, witness: Witness) -> None:
        self._witness = witness
        self._waiting: list[tuple[str, dict[str, str], Listener]] = []

    def __bool__(self) -> bool:
        return bool(self._waiting)

    def add(self, message: str, outputs: dict[str, str], show: Listener) -> None:
        """`show` adds to the answer's transcript."""
        if outputs:
            self._waiting.append((message, dict(outputs), show))

    def check(self, number: int) -> list[str]:
        """Returns the messages whose answers the cell with this number has just proved stale."""
        stale = []
        for message, outputs, show in self._waiting:
            now = self._witness.newest_output(outputs, number)
            if now != {key: outputs.pop(key) for key in now}:
                outputs.clear()
                stale.append(message)
                show(e.Notice(f"This recorded answer may be stale: {OUTPUT_CHANGED}. Run this cell again.", True))
        self._waiting = [(message, outputs, show) for message, outputs, show in self._waiting if outputs]
        return stale
