"""The memory and the disk that snapshots may take."""

import threading
from collections.abc import Callable, Iterable
from typing import Protocol

from turnwise._record.values.copies import Copy
from turnwise._record.values.disk import SpillFiles
from turnwise._record.values.room import Room, free_memory

_SHARE_OF_FREE_MEMORY = 1 / 8  # the rest is for the user's code, which may need several times its data


class UndoSnapshot(Protocol):
    """Something that is kept for an undo."""

    @property
    def size(self) -> int:
        """In memory."""

    def drop(self) -> None: ...


class MovableSnapshot(UndoSnapshot, Protocol):
    """One of a variable. Its size changes, since it may share memory with the variable, or go to the disk."""

    @property
    def is_on_disk(self) -> bool: ...

    def measure(self) -> None: ...

    def spill(self, disk: SpillFiles) -> None: ...


class Budget:
    """What does not fit in memory goes to the disk, and when that is full the oldest snapshots are dropped.

    Any thread may use it, but `review` is for the main thread, since that can run a value's own code.
    """

    def __init__(self, memory_mb: Callable[[], float], disk_mb: Callable[[], float]) -> None:
        self._memory_mb = memory_mb
        self.disk = SpillFiles(lambda: int(disk_mb() * 2**20) if memory_mb() else 0, self._drop_oldest_on_disk)
        self.spares: dict[object, Copy] = {}  # the last call's copies of what it left unchanged, for the next call
        self.are_spares_wanted: Callable[[], bool] = bool
        self._lock = threading.RLock()
        self._sizes: dict[UndoSnapshot, int] = {}  # oldest first
        self._movable: dict[UndoSnapshot, MovableSnapshot] = {}
        self._used = 0

    def limit(self) -> int:
        return int(min(self._memory_mb() * 2**20, (free_memory() + self._used + self._spare()) * _SHARE_OF_FREE_MEMORY))

    def room(self) -> Room:
        return Room(self.limit(), self._used, self.disk)

    def fits(self, size: int) -> bool:
        return self._used + size <= self.limit()

    def keep(self, snapshot: UndoSnapshot) -> None:
        """It may exceed the limit until the next `review`."""
        with self._lock:
            self._used += snapshot.size - self._sizes.get(snapshot, 0)
            self._sizes[snapshot] = snapshot.size

    def keep_movable(self, snapshot: MovableSnapshot) -> None:
        with self._lock:
            self.keep(snapshot)
            self._movable[snapshot] = snapshot

    def review(self) -> None:
        """Call this after any Python, which may have deleted a variable, filled the memory or lowered the limit."""
        if not self.are_spares_wanted():
            self.spares.clear()
        with self._lock:
            for snapshot in self._movable.values():
                snapshot.measure()
                self.keep(snapshot)
            if (self._used or self.spares) and self._used + self._spare() > (limit := self.limit()):
                self.spares.clear()
                self._shrink_to(limit)

    def release(self, snapshots: Iterable[UndoSnapshot]) -> None:
        with self._lock:
            for snapshot in snapshots:
                self._used -= self._sizes.pop(snapshot, 0)
                self._movable.pop(snapshot, None)
                snapshot.drop()

    def _shrink_to(self, limit: int) -> None:
        for snapshot in sorted(self._movable.values(), key=lambda it: -it.size):
            if self._used > limit and snapshot in self._movable:
                snapshot.spill(self.disk)
                self.keep(snapshot)
        self.release([it for it, size in self._sizes.items() if size > limit])  # no other need go for their sake
        while self._used > limit:
            self.release([next(snapshot for snapshot, size in self._sizes.items() if size)])

    def _spare(self) -> int:
        return sum(getattr(copy, "size", 0) for copy in list(self.spares.values()))

    def _drop_oldest_on_disk(self) -> bool:
        with self._lock:
            oldest = [it for it in self._movable.values() if it.is_on_disk][:1]
            self.release(oldest)
        return bool(oldest)
