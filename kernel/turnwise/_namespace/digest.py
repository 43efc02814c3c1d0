"""A hash of the whole of a value. Equal values get the same one in any process, however they were built."""

import collections
import copyreg
import hashlib
import inspect
import marshal
import sys
from collections.abc import Iterable, Iterator
from typing import Any

from turnwise._blocking import blocking
from turnwise._namespace.glimpse import is_hidden
from turnwise._namespace.libraries import is_a

_SCALARS = {type(None), bool, int, float, complex, str, bytes}
_MARSHAL_VERSION = 2  # the last one that does not tell equal objects apart by their identity
_CHUNK = 2**18  # items at a time, so that nothing large is copied whole
_SEARCHED_FOR_SECRETS = 1000  # keys
_Bytes = bytes | bytearray | memoryview


class Undigestable(Exception):
    """The value, or a part of it, cannot be looked at whole. The argument says why."""


@blocking
def digest(value: object) -> str:
    """Raises Undigestable."""
    try:
        return _Walk().of(value).hex()
    except Undigestable:
        raise
    except RecursionError:
        raise Undigestable("it is nested too deeply") from None
    except Exception as error:  # the value's own code has run
        raise Undigestable(f"looking at it raised {type(error).__name__}") from None


class _Walk:
    """One pass over a value, which may hold itself, or one part many times."""

    def __init__(self) -> None:
        self._seen: dict[int, tuple[object, bytes]] = {}  # by id. The value is kept, so that its id is not used again

    def of(self, value: Any) -> bytes:
        if type(value) in _SCALARS:
            return _hash([marshal.dumps(value, _MARSHAL_VERSION)])
        if id(value) not in self._seen:
            self._seen[id(value)] = value, b"%d" % len(self._seen)  # what it is to its own parts
            self._seen[id(value)] = value, _hash([type(value).__qualname__.encode()], self._contents(value))
        return self._seen[id(value)][1]

    def _anew(self, value: Any) -> bytes:
        """For a copy, which need not be kept."""
        return _Walk().of(value)

    def _contents(self, value: Any) -> Iterable[_Bytes]:
        if type(value) in (list, tuple, collections.deque):
            return self._items(list(value))
        if type(value) in (set, frozenset):
            return sorted(map(self._anew, value))
        if type(value) is dict:
            return (*self._items(list(value)), *self._items(_without_secrets(value)))
        if type(value) is bytearray:
            return [value]
        if is_a(value, "numpy", "ndarray") and not is_a(value, "numpy.ma", "MaskedArray"):
            return self._array(sys.modules["numpy"].asarray(value))
        if any(is_a(value, "pandas", name) for name in ("DataFrame", "Series", "Index")):
            return self._pandas(value)
        if is_a(value, "pandas.core.groupby.groupby", "GroupBy"):
            return [self.of(_grouping(value))]
        if any(is_a(value, "polars", name) for name in ("DataFrame", "Series")):
            return self._polars(value)
        if is_a(value, "altair", "SchemaBase"):  # beside its spec, a selection holds a random id
            return [self.of({name: it for name, it in vars(value).items() if name != "_metadata"})]
        if is_a(value, "polars", "LazyFrame") or hasattr(type(value), "__dask_graph__"):
            raise Undigestable("it is a query that has not been run")
        if inspect.isroutine(value) or inspect.isclass(value) or inspect.ismodule(value):
            return [self.of(_definition(value))]
        return [self.of(_pickled(value))]

    def _items(self, items: list[Any]) -> Iterator[_Bytes]:
        for start in range(0, len(items), _CHUNK):
            if set(map(type, chunk := items[start : start + _CHUNK])) <= _SCALARS:
                yield marshal.dumps(chunk, _MARSHAL_VERSION)
            else:
                yield from map(self.of, chunk)

    def _array(self, array: Any) -> Iterator[_Bytes]:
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

    def _pandas(self, value: Any) -> Iterator[_Bytes]:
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

    def _column(self, column: Any) -> Iterator[_Bytes]:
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

    def _polars(self, value: Any) -> Iterator[_Bytes]:
        for column in value.iter_columns() if is_a(value, "polars", "DataFrame") else [value]:
            yield self.of((column.name, str(column.dtype)))
            exact = column.to_physical() if column.dtype.is_temporal() else column  # Python has no nanoseconds
            for start in range(0, len(column), _CHUNK):
                yield self._anew(exact.slice(start, _CHUNK).to_list())


def _hash(*groups: Iterable[_Bytes]) -> bytes:
    hashed = hashlib.sha256()
    for part in (part for group in groups for part in group):
        hashed.update(b"%d:" % len(part))
        hashed.update(part)
    return hashed.digest()[:16]


def _without_secrets(mapping: dict[Any, Any]) -> list[Any]:
    """Claude was not shown them, and a digest that is shared would let a weak one be guessed."""
    if len(mapping) > _SEARCHED_FOR_SECRETS:
        return list(mapping.values())
    return [None if isinstance(key, str) and is_hidden(key, value) else value for key, value in mapping.items()]


def _grouping(grouped: Any) -> object:
    """Without what pandas caches when the groups are first used."""
    state = {key: it for key, it in vars(grouped).items() if key.lstrip("_") not in ("grouper", "cache")}
    return state, grouped.ngroup(), grouped.size()


def _definition(value: Any) -> object:
    name = getattr(value, "__qualname__", None) or getattr(value, "__name__", "")
    if inspect.ismethod(value):
        return value.__func__, value.__self__
    if inspect.isclass(value) and value.__module__ == "__main__":
        members = {key: it for key, it in vars(value).items() if inspect.isfunction(it) or type(it) in _SCALARS}
        members.pop("__firstlineno__", None)
        return name, {key: it for key, it in members.items() if getattr(it, "__module__", "__main__") == "__main__"}
    if not inspect.isfunction(value):
        return name
    try:
        source = inspect.getsource(value)
    except OSError:  # it was generated, as a dataclass's methods are
        source = str(inspect.signature(value).parameters.keys())
    closure = [it.cell_contents for it in value.__closure__ or ()] if value.__module__ == "__main__" else []
    return name, source, value.__defaults__, closure


def _pickled(value: Any) -> object:
    """What `pickle` would store of it."""
    try:
        reduced = copyreg.dispatch_table.get(type(value), lambda it: it.__reduce_ex__(4))(value)
    except TypeError:
        raise Undigestable(f"a {type(value).__name__} cannot be read without using it") from None
    return reduced if isinstance(reduced, str) else [*reduced[:3], *(list(items or ()) for items in reduced[3:5])]
