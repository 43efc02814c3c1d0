"""A `repr` that is quick and short whatever the object. `reprlib` sorts whole dicts, and trusts any other `repr`."""

import collections
import contextlib
import itertools
import sys
import time
from collections.abc import Iterable, Iterator, Mapping
from types import FrameType
from typing import Any

from turnwise._history.replay.format_1.secrets import MASK, is_secret_name, mask

_COLLECTIONS = (list, tuple, set, frozenset, collections.deque)
_LARGE = 1000  # an object that holds more than this is not asked for its own repr
_REPR_SECONDS = 0.2


def glimpse(value: Any, name: object = None, *, items: int = 10, depth: int = 3, width: int = 200) -> str:
    """`name` is what the value is called, which may show it to be a secret."""
    try:
        if is_secret_name(name) and not isinstance(value, bool | float | None):
            return MASK
        return _glimpse(value, items, depth, width)
    except (Exception, SystemExit) as error:
        return f"<{type(value).__name__}, whose repr raised {type(error).__name__}>"


def _glimpse(value: Any, items: int, depth: int, width: int) -> str:
    def inner(item: Any, name: object = None) -> str:
        return glimpse(item, name, items=min(items, 5), depth=depth - 1, width=min(width, 80))

    def listed(parts: Iterable[str], size: int) -> str:
        shown = list(itertools.islice(parts, items if depth else 0))
        return ", ".join(shown + [f"… {size - len(shown):,} more"] * (size > len(shown)))

    kind = type(value).__name__
    if isinstance(value, str | bytes | bytearray):  # masked before it is cut, so that no part of a secret shows
        text = mask(repr(value[: width + 500]))
        return text if len(value) <= width else f"{text[:width]}… ({len(value):,} long)"
    if isinstance(value, float):
        return f"{value:.10g}" + (".0" if value.is_integer() and abs(value) < 1e10 else "")
    if isinstance(value, int) and value.bit_length() > 600:
        return f"<int of {value.bit_length():,} bits>"
    if isinstance(value, Mapping) and (isinstance(value, dict) or kind in ("_Environ", "mappingproxy", "ChainMap")):
        return "{" + listed((f"{inner(key)}: {inner(item, key)}" for key, item in value.items()), len(value)) + "}"
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return (
            f"{kind}({listed((f'{n}={inner(v, n)}' for n, v in zip(value._fields, value, strict=False)), len(value))})"
        )
    if isinstance(value, _COLLECTIONS):
        brackets = {"list": "[{}]", "tuple": "({})", "set": "{{{}}}"}.get(kind, kind + "([{}])")
        return brackets.format(listed(map(inner, value), len(value)))
    if isinstance(shape := _shape(value), tuple) and shape:
        return f"<{kind} of shape {tuple(shape)}>"
    fields = attributes(value)
    if not _has_own_repr(value) or _is_large(value, 3) or any(map(is_secret_name, fields)):
        size = f" of {len(value):,}" if hasattr(type(value), "__len__") else ""
        return f"<{kind}{size} {listed((f'{n}={inner(v, n)}' for n, v in fields.items()), len(fields))}".rstrip() + ">"
    with _time_limit(_REPR_SECONDS):
        text = repr(value)
    return mask(text[: width + 500])[:width] + "…" * (len(text) > width)


def attributes(value: Any) -> dict[str, Any]:
    """What it stores publicly. No property is run."""
    return {name: item for name, item in _stored(value) if not name.startswith("_")}


def _stored(value: Any) -> Iterator[tuple[str, Any]]:
    if not callable(value):
        with contextlib.suppress(AttributeError):
            yield from itertools.islice(object.__getattribute__(value, "__dict__").items(), 100)
        for name in getattr(type(value), "__slots__", ()):
            with contextlib.suppress(AttributeError):
                yield name, object.__getattribute__(value, name)


def _has_own_repr(value: Any) -> bool:
    return any("__repr__" in vars(kind) for kind in type(value).__mro__[:-1])


def _shape(value: Any) -> object:
    """Only from libraries where it is free: for a lazy frame, `shape` runs the query."""
    return getattr(value, "shape", None) if library(value) in ("numpy", "pandas", "polars", "torch", "scipy") else None


def library(value: Any) -> str:
    return type(value).__module__.partition(".")[0]


def _is_large(value: Any, depth: int) -> bool:
    if isinstance(value, range):
        return False
    if (isinstance(value, (str, bytes, dict, *_COLLECTIONS)) or library(value) in ("builtins", "array")) and hasattr(
        type(value), "__len__"
    ):
        if len(value) > _LARGE:
            return True
        parts: Iterable[Any] = () if isinstance(value, str) else value.values() if isinstance(value, dict) else value
    else:
        parts = (item for _, item in _stored(value))
    return depth > 0 and any(_is_large(part, depth - 1) for part in itertools.islice(parts, 20))


@contextlib.contextmanager
def _time_limit(seconds: float) -> Iterator[None]:
    """Ends Python code that runs on. It cannot end one long call into C."""
    deadline, previous = time.monotonic() + seconds, sys.gettrace()

    def check(frame: FrameType, event: str, argument: Any) -> Any:
        if time.monotonic() > deadline:
            raise TimeoutError
        return check

    sys.settrace(check)
    try:
        yield
    finally:
        sys.settrace(previous)
