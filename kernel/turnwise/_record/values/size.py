"""About how much memory a snapshot keeps alive."""

import gc
import sys
import types
from collections.abc import Iterable
from typing import Any

from turnwise._namespace.libraries import is_a
from turnwise._record.values import arrays
from turnwise._record.values.disk import Spilled, SpilledArray
from turnwise._record.values.states import Copied

_SAMPLE = 100  # of a larger container's items
_MAX_OBJECTS = 20_000
_SHARED = (type, types.ModuleType, types.FunctionType, types.FrameType)


def bytes_held(kept: Iterable[object], *, beside: object) -> tuple[int, int]:
    """Those that it alone holds, and those that it shares with what is `beside` it."""
    live, sizes = _footprint([beside]), {key: size for key, (_, size) in _footprint(kept).items()}
    shared = sum(size for key, size in sizes.items() if key in live)
    return round(sum(sizes.values()) - shared), round(shared)


def _footprint(values: Iterable[object]) -> dict[object, tuple[object, float]]:
    """Each object and its size, times the number of its kind that it stands for in a sample."""
    found: dict[object, tuple[object, float]] = {}
    waiting: list[tuple[object, float]] = [(list(values), 1)]
    for value, weight in waiting:
        if id(value) in found or issubclass(type(value), _SHARED) or (type(value) is dict and "__builtins__" in value):
            continue
        size, held = _parts(value)
        found[id(value)] = value, size * weight
        # Large things are few, and a sample could miss them.
        step = 1 if len(held) <= 10 * _SAMPLE else len(held) // _SAMPLE | 1
        if len(waiting) < _MAX_OBJECTS:
            waiting += ((it, weight * step) for it in held[::step])
    return found


def _parts(value: Any) -> tuple[int, Any]:
    """Its own size, and a sequence of what it holds."""
    if type(value) in (Spilled, SpilledArray) or issubclass(type(value), Copied):
        return 0, [getattr(value, "kept", None)]
    if arrays.is_array(value):
        if arrays.is_array(value.base):
            return 0, [value.base]
        return value.nbytes, arrays.plain(value).ravel(order="K") if value.dtype == "object" else ()
    if arrays.is_pandas(value):
        layout = arrays.FrameLayout(value)
        return 0, layout.arrays + layout.arrow_arrays
    if arrays.is_polars(value):
        return value.estimated_size(), ()
    if any(is_a(value, *it) for it in (("pyarrow", "ChunkedArray"), ("pyarrow", "Table"), ("torch", "Tensor"))):
        return value.nbytes, ()
    if type(value) is dict:
        return sys.getsizeof(value), [*value, *value.values()]
    return sys.getsizeof(value, 0), value if type(value) in (list, tuple) else gc.get_referents(value)
