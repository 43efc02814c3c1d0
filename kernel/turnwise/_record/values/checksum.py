"""A checksum of any value, for telling later in this kernel whether it has changed. A library's caches do not count."""

import contextlib
import pickle
import warnings
import zlib
from collections.abc import Callable
from types import FunctionType, ModuleType
from typing import Any

from turnwise._namespace.libraries import is_a
from turnwise._namespace.members import slots_of
from turnwise._record.values import arrays, kinds, pickling

MAX_BYTES = 8 * 2**30  # more would take too long to read
_SCALARS = frozenset({str, int, float, bool, type(None)})
Checksum = tuple[int, int]


class _Sum:
    """A file that keeps only a checksum, and refuses to take too much."""

    def __init__(self) -> None:
        self.value = self.size = 0

    def expect(self, size: int) -> None:
        if self.size + size > MAX_BYTES:
            raise OverflowError

    def write(self, data: Any) -> None:
        view = pickle.PickleBuffer(data).raw()
        self.expect(len(view))
        self.value, self.size = zlib.crc32(view, self.value), self.size + len(view)


class Reading:
    """One pass over a value. It has no `checksum` if any part cannot be pickled, or if there is too much."""

    def __init__(self, value: object, counts: Callable[[str], bool] = bool, *, is_lenient: bool = False) -> None:
        """`counts` picks the attributes of a library's objects. If lenient, what cannot be read counts by its id."""
        reader = _SummingPickler(counts, is_lenient)
        self.checksum: Checksum | None = None
        with contextlib.suppress(Exception), warnings.catch_warnings(action="ignore"):  # from other people's code
            reader.dump(value)
            self.checksum = reader.objects.value, reader.data.value
        self.pickled_bytes = reader.objects.size  # without those of arrays
        self.functions, self.attributes = reader.functions, reader.attributes


def checksum(value: object) -> Checksum | None:
    """A connection or the like in it counts by its identity, so that all around it is still compared."""
    return Reading(value).checksum or Reading(value, is_lenient=True).checksum


def of_memory(array: Any) -> int:
    """The bytes of an array of objects are their addresses, which stand for them only while they are kept alive."""
    found = 0
    for piece in arrays.pieces(array, transposed=arrays.is_by_columns(array)):
        if piece.dtype.kind == "T":  # these strings are kept outside the array
            found = zlib.crc32(repr(piece.tolist()).encode(), found)
        else:
            is_one_run = piece.flags.c_contiguous and piece.dtype.kind in "biufc"
            found = zlib.crc32(piece if is_one_run else piece.tobytes(), found)
    return found


class _SummingPickler(pickle.Pickler):
    """Reads arrays where they lie, and frames by their columns, however those are stored."""

    def __init__(self, counts: Callable[[str], bool], is_lenient: bool) -> None:
        self.objects, self.data = _Sum(), _Sum()
        self.functions: list[FunctionType] = []
        self.attributes: set[str] = set()
        self._counts, self._is_lenient, self._kinds = counts, is_lenient, kinds.Kinds()
        super().__init__(self.objects, pickle.HIGHEST_PROTOCOL, buffer_callback=self.data.write)

    def reducer_override(self, value: Any) -> Any:
        """As a list of its parts, which may lead back to it."""
        return NotImplemented if value is list else (list, (), None, iter(self._parts(value)))

    def _parts(self, value: Any) -> list[object]:
        kind = type(value)
        if kind is FunctionType:
            self.functions.append(value)
            return [id(value.__code__)]
        if issubclass(kind, type | ModuleType) or kinds.is_registry(kind):
            return [id(value)]
        if kind is not object and self._kinds.is_plain(kind):
            return [kind, *self._plain(value)]
        if arrays.is_array(value):
            return self._array(value)
        if arrays.is_pandas(value):  # its labels apart, since it does not matter who else has the same index
            labels = checksum([*value.axes, value.attrs, None if value.ndim > 1 else value.name])
            return [labels, *(column.array for column in arrays.columns(value))]
        if arrays.is_polars(value):
            return [[column.name, str(column.dtype), column.hash().to_numpy()] for column in arrays.columns(value)]
        if arrays.is_tensor(value):
            return [str(value.dtype), value.shape, value.requires_grad, of_memory(arrays.bytes_of(value)), value.grad]
        if is_a(value, "sklearn.neighbors", "KDTree") or is_a(value, "sklearn.neighbors", "BallTree"):
            return list(value.get_arrays())  # it also counts its queries
        if self._is_lenient:
            return [Reading(value).checksum or id(value)]
        if kinds.has_a_twin_outside(kind):
            raise pickle.PicklingError
        return arrays.storage(value) or arrays.sparse_parts(value) or self._pickled(value)

    def _plain(self, value: Any) -> list[object]:
        """Whatever its class may choose to pickle."""
        parts: list[object] = [kinds.slot_value(slot, value) for slot in slots_of(type(value))]
        if (base := kinds.container_base(type(value))) is not None:
            parts += base.items(value) if issubclass(base, dict) else base.__iter__(value)
        return [*parts, bytes(value)] if issubclass(type(value), kinds.BYTES) else parts

    def _array(self, array: Any) -> list[object]:
        if arrays.is_unmapped(array):
            return []
        self.data.expect(array.nbytes)
        parts: list[object] = [array.shape, array.dtype.str]
        if array.dtype.hasobject:
            for piece in arrays.pieces(array, transposed=False):
                if _SCALARS.issuperset(map(type, items := piece.ravel().tolist())):
                    self.data.write(repr(items).encode())
                else:
                    parts += items
        else:
            parts.append(of_memory(array))
        if is_a(array, "numpy.ma", "MaskedArray"):
            return [*parts, array.mask]
        return parts if is_a(array, "numpy", "memmap") else [*parts, getattr(array, "__dict__", None)]

    def _pickled(self, value: Any) -> list[object]:
        make, arguments, state, items, pairs = pickling.reduced(value, pickle.HIGHEST_PROTOCOL).parts()
        if type(state) is dict:
            names = [it for it in state if not self._kinds.is_cache(type(value), it) and self._counts(str(it))]
            self.attributes.update(map(str, names))
            state = [(name, state[name]) for name in names]
        return [make, arguments, state, items, pairs]
