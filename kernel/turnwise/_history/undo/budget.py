"""The memory that snapshots may take."""

import threading
from collections import deque
from collections.abc import Callable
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
        self._kept: deque[tuple[Snapshot, int]] = deque()
        self._used = 0

    @property
    def limit(self) -> int:
        return int(self._megabytes() * 2**20)

    def keep(self, snapshot: Snapshot) -> None:
        if snapshot.size > self.limit:
            snapshot.drop()
        elif snapshot.size:
            with self._lock:
                self._kept.append((snapshot, snapshot.size))
                self._used += snapshot.size
            self.trim()

    def release(self, snapshots: set[Snapshot]) -> None:
        with self._lock:
            self._kept = deque(it for it in self._kept if it[0] not in snapshots)
            self._used = sum(size for _, size in self._kept)
        for snapshot in snapshots:
            snapshot.drop()

    def trim(self) -> None:
        with self._lock:
            while self._used > self.limit:
                snapshot, size = self._kept.popleft()
                self._used -= size
                snapshot.drop()
