"""The memory behind numpy arrays and pandas objects."""

import gc
import io
import pickle
import sys
from collections.abc import Iterator
from typing import Any

from turnwise._namespace.libraries import is_a

_CHUNK_ITEMS = 2**16


def is_array(value: object) -> bool:
    return is_a(value, "numpy", "ndarray")


def is_pandas(value: object) -> bool:
    return is_a(value, "pandas", "DataFrame") or is_a(value, "pandas", "Series")


def is_polars(value: object) -> bool:
    return is_a(value, "polars", "DataFrame") or is_a(value, "polars", "Series")


def plain(array: Any) -> Any:
    """A view with none of a subclass's behaviour."""
    ndarray = sys.modules["numpy"].ndarray
    return ndarray.view(array, ndarray)


def place(array: Any) -> tuple[object, ...]:
    """Equal for two arrays that are the same view of the same memory."""
    return array.__array_interface__["data"][0], array.shape, array.strides


def chunks(*arrays: Any) -> Iterator[Any]:
    """Flat pieces in memory order, so that no pass over an array needs a second copy of it."""
    flags = ["external_loop", "buffered", "zerosize_ok", "refs_ok"]
    yield from sys.modules["numpy"].nditer(arrays, flags, buffersize=_CHUNK_ITEMS)


def are_identical(first: Any, second: Any) -> bool:
    """Bit for bit, so NaN equals NaN. The bytes of an object array are its items' addresses."""
    if first.dtype.kind == "T":  # these strings are kept outside the array
        return bool(first.tolist() == second.tolist())
    return all(one.tobytes() == other.tobytes() for one, other in chunks(first, second))


def columns(frame: Any) -> list[Any]:
    """Of a pandas or polars frame. A series is its own column."""
    if is_a(frame, "pandas", "DataFrame"):
        return [column for _, column in frame.items()]
    return frame.get_columns() if is_a(frame, "polars", "DataFrame") else [frame]


def columns_of_objects(frame: Any) -> list[Any]:
    """Of a pandas frame or series, as arrays."""
    if not any(kind == "object" for kind in (frame.dtypes if frame.ndim == 2 else [frame.dtype])):
        return []  # without making a series of each column
    return [column.to_numpy() for column in columns(frame) if column.dtype == "object"]


def storage(value: Any) -> list[object] | None:
    """What one of pandas' extension arrays or types consists of. Its pickle would hold its caches too."""
    if is_a(value, "pandas.api.extensions", "ExtensionDtype"):
        return [str(value), getattr(value, "categories", None), getattr(value, "ordered", None)]
    if is_a(value, "pandas.arrays", "ArrowExtensionArray"):
        return [value.dtype, value.__arrow_array__()]
    if not is_a(value, "pandas.api.extensions", "ExtensionArray"):
        return None
    held = {id(it): it for it in [*getattr(value, "__dict__", {}).values(), *gc.get_referents(value)]}.values()
    inner = (
        it
        for it in held
        if is_array(it) or is_a(it, "pandas.api.extensions", "ExtensionArray") or is_a(it, "pandas", "Index")
    )
    return [value.dtype, len(value), *inner]


class Layout(pickle.Pickler):
    """How a pandas object is put together: its labels and types, and where its data lies, but not the data.

    Pickling is the one public way to reach the arrays that hold a frame. It takes no longer for more rows.
    """

    def __init__(self, value: object) -> None:
        super().__init__(description := io.BytesIO(), pickle.HIGHEST_PROTOCOL)
        self.arrays: list[Any] = []
        self.arrow_arrays: list[Any] = []  # which never change
        self.fast = True  # or the bytes would depend on which equal strings are the same object
        self.dump(value)
        self.description = description.getvalue()

    def reducer_override(self, value: Any) -> Any:
        if is_array(value):
            self.arrays.append(value)
            return tuple, ([*place(value), str(value.dtype)],)
        if is_a(value, "pyarrow", "ChunkedArray"):
            self.arrow_arrays.append(value)
            return tuple, ([id(value)],)
        return NotImplemented if (parts := storage(value)) is None else (tuple, (parts,))
