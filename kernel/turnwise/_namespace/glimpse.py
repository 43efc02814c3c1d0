"""A `repr` that is quick and short whatever the object. `reprlib` sorts whole dicts, and trusts any other `repr`.

A value is read through the built-in or library type that it derives from, so no method that a subclass overrides runs.
The one exception is its own `repr`, and a listing does without that.
"""

import collections
import enum
import heapq
import inspect
import itertools
import os
import sys
from collections.abc import Iterable, Iterator
from types import MappingProxyType, NoneType
from typing import Any

from turnwise._namespace.foreign_code import time_limit
from turnwise._namespace.libraries import is_a, is_database, is_lazy, library
from turnwise._namespace.members import slots_of, stored
from turnwise._secrets import MASK, is_secret, is_secret_name, is_secret_pair, mask

_TEXTS = (str, bytes, bytearray)
_COLLECTIONS = (list, tuple, set, frozenset, collections.deque)
_MAPPINGS = (collections.OrderedDict, dict, type(os.environ))
_SHAPED = (("numpy", "ndarray"), ("pandas", "DataFrame"), ("pandas", "Series"), ("polars", "DataFrame"))
_SHAPE_IS_FREE = ("numpy", "pandas", "polars", "pyarrow", "torch", "scipy")
# Types whose `repr` does little, and calls nobody else's.
_PLAIN_LIBRARIES = ("datetime", "decimal", "fractions", "pathlib", "re", "uuid", "zoneinfo")
_PLAIN_TYPES = {
    "builtins": ("NoneType", "bool", "int", "complex", "range", "function", "builtin_function_or_method", "generator"),
    "pandas": ("Timestamp", "Timedelta", "Period", "Interval", "NAType", "NaTType"),
    "matplotlib": ("Figure", "Axes"),
}
_LARGE = 1000  # an object that holds more than this is not asked for its own repr
_REPR_SECONDS = 0.2


def glimpse(
    value: Any, name: object = None, *, items: int = 10, depth: int = 3, width: int = 200, any_repr: bool = True
) -> str:
    """`name` is what the value is called, which may show it to be a secret.

    With `any_repr=False`, a value of an unknown type is shown by what it stores, and none of its code runs.
    """
    try:
        if is_hidden(name, value):
            return MASK
        return _glimpse(value, items, depth, width, any_repr)
    except (Exception, SystemExit) as error:
        return f"<{type(value).__name__}, whose repr raised {type(error).__name__}>"


def is_hidden(name: object, value: Any) -> bool:
    """Whether a value is a secret as a whole."""
    if issubclass(type(value), str | bytes | bytearray | int | float | NoneType):
        return is_secret(name, value)
    return is_secret_pair(name, value) or (is_secret_name(name) and not callable(value))


def _glimpse(value: Any, items: int, depth: int, width: int, any_repr: bool) -> str:
    def inner(item: Any, name: object = None) -> str:
        return glimpse(item, name, items=min(items, 5), depth=depth - 1, width=min(width, 80), any_repr=any_repr)

    def listed(parts: Iterable[str], size: int) -> str:
        shown = list(itertools.islice(parts, items if depth else 0))
        if size > len(shown):
            shown.append(f"… {size - len(shown):,} more")
        return ", ".join(shown)

    kind = type(value).__name__
    if base := _base(value, _TEXTS):  # masked before it is cut, so that no part of a secret shows
        text, size = mask(repr(base.__getitem__(value, slice(width + 500)))), base.__len__(value)
        return text if size <= width else f"{text[:width]}… ({size:,} long)"
    if _base(value, (float,)):
        number = float.__float__(value)
        return f"{number:.10g}" + (".0" if number.is_integer() and abs(number) < 1e10 else "")
    if _base(value, (int,)) and int.bit_length(value) > 600:
        return f"<int of {int.bit_length(value):,} bits>"
    if base := _base(value, (*_MAPPINGS, collections.ChainMap, MappingProxyType) if any_repr else _MAPPINGS):
        pairs = (f"{inner(key)}: {inner(item, key)}" for key, item in base.items(value))
        return "{" + listed(pairs, base.__len__(value)) + "}"
    if base := _base(value, _COLLECTIONS):
        parts, size = base.__iter__(value), base.__len__(value)
        if base in (set, frozenset):
            parts = _in_a_steady_order(parts, items)
        if base is tuple and type(names := inspect.getattr_static(value, "_fields", None)) is tuple:
            return f"{kind}({listed((f'{n}={inner(v, n)}' for n, v in zip(names, parts, strict=False)), size)})"
        brackets = {"list": "[{}]", "tuple": "({})", "set": "{{{}}}"}.get(kind, kind + "([{}])")
        return brackets.format(listed(map(inner, parts), size))
    if is_lazy(value):
        return f"<{kind}, a query that has not been run>"
    if is_database(value):
        return f"<{kind}, a database>"
    if shape := _shape(value):
        return f"<{kind} of shape {tuple(shape)}>"
    fields = attributes(value)
    if _has_plain_repr(value):
        text = repr(value)
    elif any_repr and _may_ask_for_repr(value, fields):
        with time_limit(_REPR_SECONDS):
            text = repr(value)
    elif _base(value, (enum.Enum,)):
        text = f"<{kind}.{(stored := dict(_stored(value)))['_name_']}: {inner(stored['_value_'])}>"
    elif base := _base(value, (type, int)):
        text = base.__repr__(value)
    else:
        size = f" of {len(value):,}" if _has_free_length(value) else ""
        return f"<{kind}{size} {listed((f'{n}={inner(v, n)}' for n, v in fields.items()), len(fields))}".rstrip() + ">"
    shown = mask(text[: width + 500])[:width]
    return f"{shown}…" if len(text) > width else shown


def attributes(value: Any) -> dict[str, Any]:
    """What it stores publicly. No property is run, and one whose result has been cached is left out all the same."""
    public = ((name, item) for name, item in _stored(value) if not name.startswith("_"))
    return {name: item for name, item in public if not is_cached_property(type(value), name)}


def is_cached_property(kind: type, name: str) -> bool:
    """Or any other descriptor that an instance's attribute of that name would hide."""
    entry = inspect.getattr_static(kind, name, None)
    return hasattr(type(entry), "__get__") and not (callable(entry) or inspect.isdatadescriptor(entry))


def _in_a_steady_order(members: Iterable[Any], most: int) -> list[Any]:
    """The order of a set's texts is another in each kernel, and a replay compares what Claude was shown."""
    return heapq.nsmallest(most, members, key=_order_of)


def _order_of(value: Any) -> tuple[str, Any]:
    kind = type(value)
    if kind in (tuple, frozenset):
        return kind.__name__, (list if kind is tuple else sorted)(map(_order_of, value))
    return kind.__name__, value if kind in (str, bytes, int, float) else repr(value) if _has_plain_repr(value) else ""


def holds_a_query(value: Any, depth: int = 3) -> bool:
    """Whether showing it its own way would run one, as the `repr` of a DuckDB relation does."""
    is_one = is_a(value, "duckdb", "DuckDBPyRelation")
    return is_one or (depth > 0 and any(holds_a_query(part, depth - 1) for part in _parts(value, 100)))


def _base(value: Any, kinds: Iterable[type]) -> Any:
    """The first of these that it derives from, or None. `isinstance` would ask a proxy for its `__class__`."""
    return next((kind for kind in kinds if kind in type(value).__mro__), None)


def _stored(value: Any) -> Iterable[tuple[str, Any]]:
    return () if callable(value) else itertools.islice(stored(value, slots_of(type(value))), 100)


def _parts(value: Any, most: int) -> Iterator[Any]:
    if _base(value, (dict,)):
        return itertools.islice(dict.values(value), most)
    if base := _base(value, _COLLECTIONS):
        return itertools.islice(base.__iter__(value), most)
    return itertools.islice((item for _, item in _stored(value)), most)


def _shape(value: Any) -> tuple[int, ...] | None:
    if library(value) in _SHAPE_IS_FREE and hasattr(type(value), "shape"):
        return shape if isinstance(shape := value.shape, tuple) else None
    for module, name in _SHAPED:  # for a subclass, such as a GeoDataFrame
        if is_a(value, module, name):
            return tuple(getattr(sys.modules[module], name).shape.__get__(value))
    return None


def _has_plain_repr(value: Any) -> bool:
    if library(value) == "numpy":
        return is_a(value, "numpy", "dtype") or (getattr(value, "ndim", None) == 0 and not value.dtype.hasobject)
    return library(value) in _PLAIN_LIBRARIES or type(value).__name__ in _PLAIN_TYPES.get(library(value), ())


def _may_ask_for_repr(value: Any, fields: dict[str, Any]) -> bool:
    has_its_own = any("__repr__" in vars(kind) for kind in type(value).__mro__[:-1])
    has_a_secret = any(itertools.starmap(is_hidden, fields.items()))
    return has_its_own and not (has_a_secret or _is_large(value, 3) or holds_a_query(value))


def _has_free_length(value: Any) -> bool:
    return library(value) in ("builtins", "array") and hasattr(type(value), "__len__")


def _is_large(value: Any, depth: int) -> bool:
    if base := _base(value, (*_TEXTS, dict, *_COLLECTIONS)):
        size = base.__len__(value)
    else:
        size = len(value) if _has_free_length(value) and type(value) is not range else 0
    return size > _LARGE or (depth > 0 and any(_is_large(part, depth - 1) for part in _parts(value, 20)))
