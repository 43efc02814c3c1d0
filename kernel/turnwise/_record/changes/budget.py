"""The memory that snapshots may take."""

import threading
from collections.abc import Callable, Iterable
from typing import Protocol


class Snapshot(Protocol):
    """Something that is kept for an undo."""

    @property
    def size(self) -> int: ...

    def drop(self) -> None: ...


class Budget:
    """Drops the oldest snapshots to make room for new ones. Any thread may call it."""

    def __init__(self, megabytes: Callable[[], float]) -> None:
        self._megabytes = megabytes
        self._lock = threading.Lock()
        self._sizes: dict[Snapshot, int] = {}  # oldest first
        self._sharing: dict[Snapshot, Callable[[], object]] = {}
        self._used = 0

    @property
    def limit(self) -> int:
        return int(self._megabytes() * 2**20)

    def keep(self, snapshot: Snapshot, measure_again: Callable[[], object] | None = None) -> None:
        """One that shares memory with a variable grows when that variable goes, so `review` measures it again."""
        with self._lock:
            self._used += snapshot.size - self._sizes.get(snapshot, 0)
            self._sizes[snapshot] = snapshot.size
            if measure_again is not None:
                self._sharing[snapshot] = measure_again
            if snapshot.size > self.limit:  # no other need go for its sake
                self._drop(snapshot)
            self._trim()

    def review(self) -> None:
        """Call this on the main thread after a cell, which may have deleted a variable or lowered the limit."""
        for snapshot, measure_again in list(self._sharing.items()):
            measure_again()
            self.keep(snapshot)
        with self._lock:
            self._trim()

    def release(self, snapshots: Iterable[Snapshot]) -> None:
        with self._lock:
            for snapshot in snapshots:
                self._drop(snapshot)

    def _trim(self) -> None:
        while self._used > self.limit:
            self._drop(next(snapshot for snapshot, size in self._sizes.items() if size))

    def _drop(self, snapshot: Snapshot) -> None:
        self._used -= self._sizes.pop(snapshot, 0)
        self._sharing.pop(snapshot, None)
        snapshot.drop()
