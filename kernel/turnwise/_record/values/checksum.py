"""A checksum of any value, for telling later whether it has changed, without keeping a copy."""

import pickle
import warnings
import zlib
from types import FunctionType, ModuleType
from typing import Any

from turnwise._namespace.libraries import is_a
from turnwise._record.values import arrays

MAX_DATA_BYTES = 8 * 2**30
_MAX_PICKLE_BYTES = 64 * 2**20  # pickling goes object by object, and remembers each
_SCALARS = frozenset({str, int, float, bool, type(None)})


class _Sum:
    """A file that keeps only a checksum, and refuses to take too much."""

    def __init__(self, room: int) -> None:
        self.value, self._room = 0, room

    def expect(self, size: int) -> None:
        if size > self._room:
            raise OverflowError

    def write(self, data: Any) -> None:
        view = pickle.PickleBuffer(data).raw()
        self.expect(len(view))
        self.value, self._room = zlib.crc32(view, self.value), self._room - len(view)


class _Reader(pickle.Pickler):
    """Reads arrays where they lie, and frames by their columns, however those are stored."""

    def __init__(self, limit: int, functions: list[FunctionType]) -> None:
        self.objects, self.data, self._functions = _Sum(_MAX_PICKLE_BYTES), _Sum(limit), functions
        super().__init__(self.objects, pickle.HIGHEST_PROTOCOL, buffer_callback=self.data.write)

    def reducer_override(self, value: Any) -> Any:
        parts = None if value is tuple else self._parts(value)
        return NotImplemented if parts is None else (tuple, (parts,))

    def _parts(self, value: Any) -> list[object] | None:
        if isinstance(value, FunctionType):
            self._functions.append(value)
            return [id(value.__code__)]
        if isinstance(value, type | ModuleType):
            return [id(value)]
        if arrays.is_array(value):
            more = value.mask if is_a(value, "numpy.ma", "MaskedArray") else getattr(value, "__dict__", None)
            return [value.shape, value.dtype.str, self._items(arrays.plain(value)), more]
        if is_a(value, "pandas", "DataFrame"):
            return [value.index, value.columns, value.attrs, [column.array for column in arrays.columns(value)]]
        if arrays.is_polars(value):
            for column in arrays.columns(value):
                self._items(column.hash().to_numpy())
            return [f"{column.name} {column.dtype}" for column in arrays.columns(value)]
        return arrays.storage(value)

    def _items(self, array: Any) -> list[object]:
        """Returns those that are more than bytes."""
        self.data.expect(array.nbytes)
        others: list[object] = []
        for chunk in arrays.chunks(array):
            if not array.dtype.hasobject:
                self.data.write(chunk.tobytes())
            elif _SCALARS.issuperset(map(type, items := chunk.tolist())):
                self.data.write(repr(items).encode())
            else:
                others += items
        return others


def checksum(
    value: object, limit: int = MAX_DATA_BYTES, functions: list[FunctionType] | None = None
) -> tuple[int, int] | None:
    """None if the value cannot be read, or has over `limit` bytes. The `functions` in it are added to that list."""
    reader = _Reader(limit, [] if functions is None else functions)
    try:
        with warnings.catch_warnings(action="ignore"):
            reader.dump(value)
    except Exception:  # pickling runs other people's code
        return None
    return reader.objects.value, reader.data.value
