"""The named parts of a value: a table's columns, a database's tables, a dict's keys, and what an object stores.

No property or `__getattr__` is run, since the user has only mentioned the name.
"""

import contextlib
import inspect
import itertools
from collections.abc import Callable, Iterable, Iterator
from types import GetSetDescriptorType, MemberDescriptorType
from typing import Any

from msgspec import Struct

from turnwise._namespace.libraries import is_a, is_database

_MAX_NAMES = 5000
ABSENT = object()


class NamedTable(Struct, frozen=True):
    """What `@con.orders` stands for. Only describing it asks the database whether there is such a table."""

    database: Any
    name: str


def names(value: Any) -> list[str]:
    """For finding the nearest, and for Tab."""
    keys, _ = _items(value)
    if is_database(value) or type(value) is NamedTable:
        return []
    stored = [] if keys is not None else [name for name in _attribute_names(value) if not name.startswith("_")]
    return [name for name in itertools.islice(stored if keys is None else keys, _MAX_NAMES) if type(name) is str]


def get(value: Any, name: str) -> Any:
    """`ABSENT` if it holds nothing of that name."""
    if type(value) is NamedTable:  # which was a schema
        return NamedTable(value.database, f"{value.name}.{name}")
    keys, item = _items(value)
    if keys is not None and name in keys:
        return item(name)
    found = _attribute(value, name)
    return NamedTable(value, name) if found is ABSENT and is_database(value) else found


def slots_of(kind: type, *, built_in: bool = False) -> list[Any]:
    """The descriptors through which an instance holds its attributes: one for each slot, and one for `__dict__`.

    With `built_in`, also the fields of a compiled class, such as a partial's `keywords`. Those may be read-only.
    """
    entries = (it for base in kind.__mro__ if built_in or "__slots__" in vars(base) for it in vars(base).values())
    slots = [it for it in entries if type(it) is MemberDescriptorType and it.__name__ != "__dict__"]
    dicts = (vars(base).get("__dict__") for base in kind.__mro__)
    return slots + [it for it in dicts if type(it) in (GetSetDescriptorType, MemberDescriptorType)][:1]


def stored(value: Any, slots: Iterable[Any]) -> Iterator[tuple[str, Any]]:
    """Its attributes, read through these of `slots_of`."""
    for slot in slots:
        with contextlib.suppress(AttributeError):  # an empty slot
            held = slot.__get__(value)
            yield from dict.items(held) if slot.__name__ == "__dict__" else [(slot.__name__, held)]


def _attribute(value: Any, name: str) -> Any:
    found = inspect.getattr_static(value, name, ABSENT)
    if found is ABSENT or found is not inspect.getattr_static(type(value), name, ABSENT):
        return found
    if type(found) is MemberDescriptorType:  # a slot
        with contextlib.suppress(AttributeError):
            return found.__get__(value)
    return ABSENT if hasattr(type(found), "__get__") else found


def is_computed(value: Any, name: str) -> bool:
    """A property or a method."""
    return hasattr(type(inspect.getattr_static(type(value), name, None)), "__get__")


def _items(value: Any) -> tuple[Any, Callable[[str], Any]]:
    """Its keys, or None if it has none, and how to get an item."""
    kind = type(value)
    if any(is_a(value, module, "DataFrame") for module in ("pandas", "polars", "dask.dataframe")):
        return value.columns, value.__getitem__
    if is_a(value, "polars", "LazyFrame"):
        return value.collect_schema().names(), value.select
    if is_a(value, "duckdb", "DuckDBPyRelation"):
        with contextlib.suppress(Exception):  # its connection may be closed
            return value.columns, lambda name: value.project('"{}"'.format(name.replace('"', '""')))
    if is_a(value, "pandas", "Series") and len(value) <= _MAX_NAMES:
        return value.index, value.__getitem__
    if issubclass(kind, dict):
        return dict.keys(value), lambda name: dict.__getitem__(value, name)
    if issubclass(kind, tuple) and isinstance(fields := inspect.getattr_static(kind, "_fields", None), tuple):
        return fields, lambda name: tuple.__getitem__(value, fields.index(name))
    return None, lambda _: ABSENT


def _attribute_names(value: Any) -> Iterable[str]:
    if type(inspect.getattr_static(type(value), "__dict__", None)) is not property:
        with contextlib.suppress(AttributeError):
            yield from object.__getattribute__(value, "__dict__")
    yield from (name for name, entry in vars(type(value)).items() if type(entry) is MemberDescriptorType)
