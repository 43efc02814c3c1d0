"""The memory behind numpy arrays and pandas objects."""

import gc
import io
import mmap
import pickle
import sys
from collections.abc import Iterator
from typing import Any

from turnwise._namespace.libraries import is_a
from turnwise._record.values.pickling import is_cache

_PIECE_BYTES = 2**19


def is_array(value: object) -> bool:
    return is_a(value, "numpy", "ndarray")


def is_pandas(value: object) -> bool:
    return is_a(value, "pandas", "DataFrame") or is_a(value, "pandas", "Series")


def is_polars(value: object) -> bool:
    return is_a(value, "polars", "DataFrame") or is_a(value, "polars", "Series")


def is_tensor(value: object) -> bool:
    return is_a(value, "torch", "Tensor")


def bytes_of(tensor: Any) -> Any:
    """Of a copy, since PyTorch will never resize a tensor that numpy has seen."""
    return tensor.detach().to("cpu", copy=True).reshape(-1).view(sys.modules["torch"].uint8).numpy()


def plain(array: Any) -> Any:
    """A view with none of a subclass's behaviour."""
    ndarray = sys.modules["numpy"].ndarray
    return ndarray.view(array, ndarray)


def place(array: Any) -> tuple[object, ...]:
    """Equal for two arrays that are the same view of the same memory."""
    return array.__array_interface__["data"][0], array.shape, array.strides


def owner(array: Any) -> Any:
    """The array, or the other object, whose memory it is."""
    while is_array(array) and array.base is not None:
        array = array.base
    return array


def can_be_written(array: Any) -> bool:
    """By any means. Its own flag proves nothing, since libraries set that as they please."""
    try:
        return is_array(memory := owner(array)) or not memoryview(memory).readonly
    except TypeError:  # it does not say
        return True


def is_unmapped(array: Any) -> bool:
    """Its file has been closed, so to read it would crash the kernel."""
    return isinstance(memory := owner(array), mmap.mmap) and memory.closed


def pieces(array: Any, *, transposed: bool) -> Iterator[Any]:
    """Small views that cover it, so that no pass over an array needs a second copy of it."""
    array = plain(array).T if transposed else plain(array)
    if array.nbytes <= _PIECE_BYTES or array.ndim == 0:
        yield array
    elif (row := array.nbytes // len(array)) > _PIECE_BYTES and array.ndim > 1:
        for part in array:
            yield from pieces(part, transposed=False)
    else:
        step = max(_PIECE_BYTES // row, 1)
        yield from (array[start : start + step] for start in range(0, len(array), step))


def is_by_columns(array: Any) -> bool:
    """Whether its transpose is the quicker to read."""
    return bool(array.ndim > 1 and abs(array.strides[0]) < abs(array.strides[-1]))


def sparse_parts(value: Any) -> list[object] | None:
    """A scipy matrix in its one canonical form. Merely reading one can sort it in place."""
    if not (is_a(value, "scipy.sparse", "sparray") or is_a(value, "scipy.sparse", "spmatrix")):
        return None
    rows = value if value.format in ("csr", "csc") else value.tocsr()
    if not rows.has_canonical_format:
        (rows := rows.copy()).sum_duplicates()
    return [value.format, value.shape, rows.indptr, rows.indices, rows.data]


def columns(frame: Any) -> list[Any]:
    """Of a pandas or polars frame. A series is its own column."""
    if is_a(frame, "pandas", "DataFrame"):
        return [column for _, column in frame.items()]
    return frame.get_columns() if is_a(frame, "polars", "DataFrame") else [frame]


def storage(value: Any) -> list[object] | None:
    """What one of pandas' extension arrays or types consists of. Its pickle would hold its caches too."""
    if is_a(value, "pandas.api.extensions", "ExtensionDtype"):
        return [str(value), getattr(value, "categories", None), getattr(value, "ordered", None)]
    if is_a(value, "pandas.arrays", "ArrowExtensionArray"):
        return [value.dtype, value.__arrow_array__()]
    if not is_a(value, "pandas.api.extensions", "ExtensionArray"):
        return None
    attributes = getattr(value, "__dict__", {}).items()
    held = [it for name, it in attributes if not (is_cache(type(value), name) or type(it) is bool)]
    compiled = [it for it in gc.get_referents(value) if is_array(it)]
    return [value.dtype, len(value), *{id(it): it for it in (*held, *compiled)}.values()]


class FrameLayout(pickle.Pickler):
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
        self.size = sum(it.nbytes for it in (*self.arrays, *self.arrow_arrays))

    def reducer_override(self, value: Any) -> Any:
        if is_array(value):
            self.arrays.append(value)
            return tuple, ([*place(value), str(value.dtype)],)
        if is_a(value, "pyarrow", "ChunkedArray"):
            self.arrow_arrays.append(value)
            return tuple, ([id(value)],)
        return NotImplemented if (parts := storage(value)) is None else (tuple, (parts,))
