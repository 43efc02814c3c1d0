"""Snapshots that do not fit in memory. Their files have no name, so nobody else can open one, and none outlives us."""

import os
import pickle
import shutil
import sys
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterable
from pathlib import Path
from types import FunctionType, ModuleType
from typing import IO, Any

import psutil

from turnwise._record.values import arrays

_FULL_BYTES = 2**28  # small snapshots share a file, since a process may open only so many


class _File:
    """It is closed, and so deleted, when the last snapshot in it has gone."""

    def __init__(self) -> None:
        self.size, self.stream = 0, tempfile.TemporaryFile(prefix="turnwise-undo-", dir=_folder())  # noqa: SIM115
        weakref.finalize(self, self.stream.close)


class Extent:
    """Some bytes in a file."""

    def __init__(self, file: _File, start: int) -> None:
        self._file, self._start = file, start

    def open(self) -> IO[bytes]:
        self._file.stream.seek(self._start)
        return self._file.stream


class SpillFiles:
    """Any thread may write to it. It is read only by an undo, when nothing else runs."""

    def __init__(self, limit: Callable[[], int], drop_oldest: Callable[[], bool]) -> None:
        """`drop_oldest` gives up a snapshot that is here, and says whether there was one."""
        self._limit, self._drop_oldest = limit, drop_oldest
        self._files: weakref.WeakSet[_File] = weakref.WeakSet()
        self._lock = threading.Lock()

    def capacity(self) -> int:
        """It leaves half of the free space to the user."""
        try:
            return min(self._limit(), (shutil.disk_usage(_folder()).free + self._used()) // 2)
        except OSError:
            return 0

    def make_room(self, size: int) -> bool:
        if size > (capacity := self.capacity()):
            return False
        while self._used() + size > capacity:
            if not self._drop_oldest():
                return False
        return True

    def write(self, fill: Callable[[IO[bytes]], object]) -> Extent:
        with self._lock:
            file = next((it for it in self._files if it.size < _FULL_BYTES), None) or _File()
            self._files.add(file)
            start = file.stream.seek(file.size)
            fill(file.stream)
            file.stream.flush()
            file.size = file.stream.tell()
        return Extent(file, start)

    def _used(self) -> int:
        with self._lock:
            return sum(file.size for file in self._files)


class SpilledArray:
    """A copy of an array that holds no objects. It is written and read piece by piece."""

    def __init__(self, array: Any, disk: SpillFiles) -> None:
        self._shape, self._dtype, self._by_columns = array.shape, array.dtype, arrays.is_by_columns(array)
        self._extent = disk.write(lambda file: file.writelines(piece.tobytes() for piece in self._pieces(array)))

    def write_into(self, array: Any) -> None:
        file, numpy = self._extent.open(), sys.modules["numpy"]
        for piece in self._pieces(array):
            piece[...] = numpy.ndarray(piece.shape, piece.dtype, file.read(piece.nbytes))

    def load(self) -> Any:
        self.write_into(array := sys.modules["numpy"].empty(self._shape, self._dtype, "F" if self._by_columns else "C"))
        return array

    def _pieces(self, array: Any) -> Iterable[Any]:
        return arrays.pieces(array, transposed=self._by_columns)


class Spilled:
    """A copy of any value that can be pickled. Its functions, classes and modules stay the ones that they are."""

    def __init__(self, value: object, disk: SpillFiles) -> None:
        """Raises whatever pickling does."""
        apart: dict[int, Any] = {}

        class Pickler(pickle.Pickler):
            def persistent_id(self, part: Any) -> int | None:
                if issubclass(type(part), FunctionType | type | ModuleType) or _is_plain_array(part):
                    apart[id(part)] = part
                    return id(part)
                return None

        self._extent = disk.write(lambda file: Pickler(file, pickle.HIGHEST_PROTOCOL).dump(value))
        self._apart = {key: SpilledArray(it, disk) if _is_plain_array(it) else it for key, it in apart.items()}
        apart.clear()  # the class is in a cycle, and would hold them until the next collection

    def load(self) -> Any:
        apart = {key: it.load() if isinstance(it, SpilledArray) else it for key, it in self._apart.items()}

        class Unpickler(pickle.Unpickler):
            def persistent_load(self, key: int) -> Any:
                return apart[key]

        try:
            return Unpickler(self._extent.open()).load()
        finally:
            apart.clear()


def _is_plain_array(value: Any) -> bool:
    return type(value) is getattr(sys.modules.get("numpy"), "ndarray", None) and not value.dtype.hasobject


def _folder() -> str:
    """Not one that is kept in memory, as /tmp is on many Linux systems."""
    usual, on_disk = tempfile.gettempdir(), "/var/tmp"
    mounts = sorted(psutil.disk_partitions(all=True), key=lambda it: -len(it.mountpoint))
    kind = next((it.fstype for it in mounts if Path(usual).is_relative_to(it.mountpoint)), "")
    return on_disk if kind == "tmpfs" and os.access(on_disk, os.W_OK) else usual
