"""A hash of all the data in a value. Equal data gets the same one in any process, however it was built.

Data is whatever offers its values by a standard protocol, and the user's own objects and code. Of a library's other
objects only the public attributes count, since the rest changes as they are used.
"""

import collections
import hashlib
import inspect
import itertools
import marshal
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from msgspec import Struct

from turnwise._blocking import blocking
from turnwise._namespace.glimpse import is_hidden
from turnwise._namespace.libraries import is_a, is_database, is_lazy, is_users, library
from turnwise._record.names import names_of
from turnwise._record.values import arrays, kinds, pickling
from turnwise._record.values.room import free_memory

_SCALARS = {type(None), bool, int, float, complex, str, bytes}
_PLAIN = {"ndarray", "DataFrame", "Series", "Index", "RangeIndex", "DatetimeIndex", "MultiIndex"}
_MARSHAL_VERSION = 2  # the last one that does not tell equal objects apart by their identity
_CHUNK = 2**18  # items at a time, so that nothing large is copied whole
_SEARCHED_FOR_SECRETS = 1000  # keys
Bytes = bytes | bytearray | memoryview

# Objects that offer their data in a way of their own.
_DATA_OF: dict[tuple[str, str], Callable[[Any], object]] = {
    ("pandas.core.groupby.groupby", "GroupBy"): lambda it: (it.obj, it.ngroup(), it.size()),
    ("pandas.io.formats.style", "Styler"): lambda it: it.data,
    ("xarray", "DataArray"): lambda it: (it.name, it.variable, dict(it.coords.variables)),
    ("networkx", "Graph"): lambda it: (it.graph, list(it.nodes(data=True)), list(it.edges(data=True))),
    ("statsmodels.base.wrapper", "ResultsWrapper"): lambda it: it.params,
    ("scipy.spatial", "cKDTree"): lambda it: it.data,
    ("torch.nn", "Module"): lambda it: it.state_dict(),
    ("altair", "SchemaBase"): lambda it: {name: part for name, part in vars(it).items() if name != "_metadata"},
    ("matplotlib.artist", "Artist"): lambda _: None,  # which Claude gets as a picture
}


class Digest(Struct, frozen=True):
    """Of all that could be read."""

    hex: str
    unread: str = ""  # why some part is left out
    is_of_nothing: bool = False  # that part is the whole
    is_plain: bool = False  # of containers, numbers, text, arrays and frames, which every release digests alike


class Unreadable(Exception):
    """The argument says why."""


@blocking
def digest(value: object) -> Digest:
    walk = DigestWalk()
    try:
        found = walk.of(value).hex()
    except RecursionError:
        return Digest("", "it is nested too deeply", is_of_nothing=True)
    part, why = walk.unread[0] if walk.unread else (kinds.ABSENT, "")
    return Digest(found, why, is_of_nothing=part is value, is_plain=not walk.other_kinds)


class DigestWalk:
    """One pass over a value, which may hold itself, or one part many times."""

    def __init__(self) -> None:
        self.unread: list[tuple[object, str]] = []
        self.other_kinds: set[type] = set()
        self._seen: dict[int, tuple[object, bytes]] = {}  # by id. The value is kept, so that its id is not used again
        self._kinds = kinds.Kinds()

    def of(self, value: Any) -> bytes:
        if type(value) in _SCALARS:
            return _hash([marshal.dumps(value, _MARSHAL_VERSION)])
        if id(value) not in self._seen:
            self._seen[id(value)] = value, b"%d" % len(self._seen)  # what it is to its own parts
            self._seen[id(value)] = value, self._hashed(value)
        return self._seen[id(value)][1]

    def _hashed(self, value: Any) -> bytes:
        """A part that cannot be read hides nothing beside it."""
        name = [type(value).__qualname__.encode()]
        try:
            return _hash(name, self._contents(value))
        except RecursionError:
            raise
        except Exception as error:  # the value's own code has run
            why = str(error) if isinstance(error, Unreadable) else f"looking at it raised {type(error).__name__}"
            self.unread.append((value, why))
            return _hash(name)

    def _anew(self, value: Any) -> bytes:
        """For a copy, which need not be kept."""
        seen, self._seen = self._seen, {}
        try:
            return self.of(value)
        finally:
            self._seen = seen

    def _contents(self, value: Any) -> Iterable[Bytes]:
        kind = type(value)
        if kind in (list, tuple, collections.deque):
            return self._items(list(value))
        if kind in (set, frozenset):
            return sorted(map(self._anew, value))
        if kind is dict:
            return (*self._items(list(value)), *self._items(_without_secrets(value)))
        if kind is bytearray:
            return [value]
        if kind.__name__ not in _PLAIN or library(value) not in ("numpy", "pandas", "polars"):
            self.other_kinds.add(kind)
        if inspect.isroutine(value) or inspect.isclass(value) or inspect.ismodule(value) or kind is property:
            return [self.of(self._definition(value))]
        if is_database(value):  # of which Claude is shown the tables, and no rows
            return []
        if is_lazy(value) or (hasattr(kind, "__dask_graph__") and value.__dask_graph__() is not None):
            raise Unreadable("it is a query that has not been run")
        if self._kinds.is_plain(kind) or (data := self._data(value)) is None:
            return [self.of(self._pickled(value))]
        labels = {name: it for name in ("attrs", "dims") if hasattr(kind, name) and (it := getattr(value, name))}
        self.other_kinds.update(map(type, labels.values()))
        return itertools.chain(data, [self.of(labels)] if labels else [])

    def _data(self, value: Any) -> Iterable[Bytes] | None:
        """None if it offers none."""
        kind = type(value)
        if data_of := next((it for name, it in _DATA_OF.items() if is_a(value, *name)), None):
            return [self.of(data_of(value))]
        if (parts := arrays.sparse_parts(value)) is not None:
            return [self.of(parts)]
        if arrays.is_pandas(value) or is_a(value, "pandas", "Index"):
            return self._pandas(value)
        if arrays.is_polars(value):
            return self._polars(value)
        if is_a(value, "numpy.ma", "MaskedArray"):
            return [self.of((value.filled(), sys.modules["numpy"].ma.getmaskarray(value)))]
        if arrays.is_tensor(value):
            return [f"{value.dtype}{value.shape}".encode(), arrays.bytes_of(value).data]
        if arrays.is_array(value):
            return self._array(arrays.plain(value))
        if "numpy" in sys.modules and hasattr(kind, "__array_interface__") and not is_a(value, "numpy", "generic"):
            return self._array(sys.modules["numpy"].asarray(value))
        if not hasattr(kind, "__len__"):
            return None  # a scalar, or a stream that reading would use up
        if "pyarrow" in sys.modules and (hasattr(kind, "__arrow_c_stream__") or hasattr(kind, "__arrow_c_array__")):
            return self._arrow(_as_arrow(value))
        if issubclass(kind, Mapping):
            return [self.of(dict(value))]
        if "numpy" in sys.modules and hasattr(kind, "__array__"):
            if getattr(value, "nbytes", 0) > free_memory() // 2:  # it may be on a disk
                raise Unreadable("it is too large to read")
            return self._array(sys.modules["numpy"].asarray(value))
        if kind is memoryview:
            return [f"{value.format}{value.shape}".encode(), value.tobytes()]
        return self._items(list(value)) if issubclass(kind, Sequence) and not issubclass(kind, range | str) else None

    def _items(self, items: list[Any]) -> Iterator[Bytes]:
        for start in range(0, len(items), _CHUNK):
            if set(map(type, chunk := items[start : start + _CHUNK])) <= _SCALARS:
                yield marshal.dumps(chunk, _MARSHAL_VERSION)
            else:
                yield from map(self.of, chunk)

    def _array(self, array: Any) -> Iterator[Bytes]:
        yield f"{array.dtype}{array.shape}".encode()
        if array.dtype.names:  # the padding between fields holds anything
            yield from (self._anew(array[name]) for name in array.dtype.names)
            return
        flat = array.reshape(-1) if array.flags.c_contiguous or array.ndim == 1 else array.flat
        for start in range(0, array.size, _CHUNK):
            chunk = flat[start : start + _CHUNK]
            if array.dtype.hasobject or array.dtype.char in "gG":  # pointers, and floats with padding
                yield from self._items(chunk.tolist() if array.dtype.hasobject else list(map(str, chunk)))
            else:
                yield (chunk if chunk.flags.c_contiguous else chunk.copy()).view("u1").data

    def _pandas(self, value: Any) -> Iterator[Bytes]:
        if is_a(value, "pandas", "RangeIndex"):
            yield self.of((value.name, value.start, value.stop, value.step))
        elif is_a(value, "pandas", "Index"):
            yield self.of(list(value.names))
            for level in range(value.nlevels):
                yield from self._column(value.get_level_values(level))
        elif is_a(value, "pandas", "Series"):
            yield from (self.of(value.name), self.of(value.index))
            yield from self._column(value)
        else:
            yield from (self.of(value.columns), self.of(value.index))
            for index in range(value.shape[1]):
                yield from self._column(value.iloc[:, index])

    def _column(self, column: Any) -> Iterator[Bytes]:
        """Of a pandas Series or Index."""
        dtype, values = column.dtype, column.array
        yield str(dtype).encode()
        if is_a(dtype, "numpy", "dtype"):
            yield from self._array(column.to_numpy())
        elif is_a(dtype, "pandas", "CategoricalDtype"):
            yield self.of((dtype.categories, dtype.ordered, values.codes))
        elif hasattr(values, "asi8"):  # times and periods
            yield from self._array(values.asi8)
        elif dtype.kind in "iufb" and hasattr(dtype, "numpy_dtype"):
            yield from self._array(values.isna())
            yield from self._array(values.to_numpy(dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0)))
        else:
            for start in range(0, len(values), _CHUNK):
                yield self._anew(values[start : start + _CHUNK].tolist())

    def _polars(self, value: Any) -> Iterator[Bytes]:
        for column in arrays.columns(value):
            yield self.of((column.name, str(column.dtype)))
            exact = column.to_physical() if column.dtype.is_temporal() else column  # Python has no nanoseconds
            for start in range(0, len(column), _CHUNK):
                yield self._anew(exact.slice(start, _CHUNK).to_list())

    def _arrow(self, column: Any) -> Iterator[Bytes]:
        """By its values, and not by its chunks. A table is a column of structs."""
        arrow, kind = sys.modules["pyarrow"], column.type
        yield str(kind).encode()
        if arrow.types.is_struct(kind):
            yield from (part for field in (column.is_valid(), *column.flatten()) for part in self._arrow(field))
            return
        for start in range(0, len(column), _CHUNK):
            chunk = column.slice(start, _CHUNK).combine_chunks()
            if arrow.types.is_primitive(kind) and kind != arrow.null() and kind.bit_width in (32, 64):
                yield from self._array(chunk.is_valid().to_numpy(zero_copy_only=False))
                yield from self._array(chunk.view(f"int{kind.bit_width}").fill_null(0).to_numpy())
            else:
                yield self._anew(chunk.to_pylist())

    def _pickled(self, value: Any) -> object:
        """What `pickle` would store of it, without caches, and without the private attributes of a library's object."""
        kind = type(value)
        try:
            reduced = pickling.reduce(value)
        except TypeError:
            raise Unreadable(f"a {kind.__name__} cannot be read without using it") from None
        if isinstance(reduced, str):
            return reduced
        parts = [*reduced[:3], *(list(items or ()) for items in reduced[3:5])]
        if len(parts) > 2 and type(state := parts[2]) is dict:
            names = [name for name in state if not self._kinds.is_cache(kind, name)]
            is_whole = self._kinds.is_plain(kind) or is_users(kind.__module__) or compares_by_value(kind)
            parts[2] = {name: state[name] for name in names if is_whole or not str(name).startswith("_")}
        return parts

    def _definition(self, value: Any) -> object:
        """A library's class or module counts by its name, and the user's by all that is in it."""
        name = getattr(value, "__qualname__", None) or getattr(value, "__name__", "")
        if inspect.ismethod(value):
            return value.__func__, value.__self__
        if isinstance(value, property):
            return value.fget, value.fset
        if inspect.isclass(value) and is_users(value.__module__):
            return name, value.__bases__, members(value)
        if inspect.ismodule(value) and name != "__main__" and is_users(name):
            return name, members(value)
        if not inspect.isfunction(value):  # such as a static method, or a cached function
            inner = getattr(value, "__wrapped__", None) or getattr(value, "func", None)
            return inner if inspect.isfunction(inner) else name
        try:
            source = inspect.getsource(value)
        except OSError:  # it was generated, as a dataclass's methods are
            source = str(inspect.signature(value).parameters.keys())
        if not is_users(value.__module__):
            return name, source, value.__defaults__, []
        held = [it.cell_contents for it in value.__closure__ or ()]
        return name, source, value.__defaults__, held + self._globals_of(value)

    def _globals_of(self, function: Any) -> list[object]:
        """The notebook's own variables are compared one by one."""
        names = () if function.__module__ == "__main__" else sorted(names_of(function.__code__).reads)
        return [function.__globals__.get(it) for it in names]


def _hash(*groups: Iterable[Bytes]) -> bytes:
    hashed = hashlib.sha256()
    for part in (part for group in groups for part in group):
        hashed.update(b"%d:" % len(part))
        hashed.update(part)
    return hashed.digest()[:16]


def _as_arrow(value: Any) -> Any:
    arrow = sys.modules["pyarrow"]
    return arrow.chunked_array(value if hasattr(type(value), "__arrow_c_stream__") else [arrow.array(value)])


def compares_by_value(kind: type) -> bool:
    """As a date or a quantity does, so that all it holds is data."""
    return kind.__eq__ is not object.__eq__ and kind.__hash__ is not None  # type: ignore[comparison-overlap]


def _without_secrets(mapping: dict[Any, Any]) -> list[Any]:
    """Claude was not shown them, and a digest that is shared would let a weak one be guessed."""
    if len(mapping) > _SEARCHED_FOR_SECRETS:
        return list(mapping.values())
    return [None if isinstance(key, str) and is_hidden(key, value) else value for key, value in mapping.items()]


def members(owner: Any) -> dict[str, object]:
    """Python and libraries keep their own notes there, under names like `__slotnames__` and `_abc_impl`."""
    return {
        name: it
        for name, it in vars(owner).items()
        if (inspect.isfunction(it) and is_users(it.__module__))
        or not (name.startswith(("__", "_abc_")) or kinds.is_made_by_python(it))
    }
