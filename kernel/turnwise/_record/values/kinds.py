"""Which objects never change, and which hold nothing out of sight."""

import abc
import array
import datetime
import decimal
import enum
import functools
import inspect
import os
import re
import sys
import typing
import uuid
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable
from pathlib import PurePath
from types import CodeType, EllipsisType, NoneType, SimpleNamespace

from turnwise._namespace.libraries import is_subclass, is_users
from turnwise._record.values import pickling

ABSENT: typing.Any = object()  # the value of a name or a slot that has none
_IMMUTABLE = (
    *(NoneType, EllipsisType, int, float, complex, str, bytes, range, slice, CodeType, re.Pattern, PurePath),
    *(datetime.date, datetime.time, datetime.timedelta, datetime.tzinfo, decimal.Decimal, enum.Enum, uuid.UUID),
)
_IMMUTABLE_IN_LIBRARIES = (
    ("fractions", "Fraction"),
    *(("numpy", name) for name in ("number", "bool_", "datetime64", "dtype")),
    *(("pandas", name) for name in ("Period", "Interval")),
    *(("pyarrow", name) for name in ("Array", "ChunkedArray", "RecordBatch", "Table", "Schema", "DataType")),
    ("pandas.api.typing", "NAType"),
)
_REGISTRIES = (("logging", "Logger"), ("matplotlib.cbook", "CallbackRegistry"))
BYTES = (bytearray, array.array)
_CONTAINERS = (OrderedDict, dict, list, deque, set, tuple, frozenset)
_PLAIN_BASES = frozenset({object, abc.ABC, typing.Generic, SimpleNamespace, defaultdict, Counter, *_CONTAINERS, *BYTES})


class Kinds:
    """Remembers its answers, so it must not outlive the code that could redefine a class."""

    def __init__(self) -> None:
        self.is_left_alone: Callable[[type], bool] = functools.cache(_is_left_alone)
        self.is_plain: Callable[[type], bool] = functools.cache(_is_plain)
        self.is_cache: Callable[[type, object], bool] = functools.cache(pickling.is_cache)


def _is_left_alone(kind: type) -> bool:
    if is_users(kind.__module__) and not issubclass(kind, enum.Enum):  # a subclass of `str` can have attributes
        return False
    is_immutable = issubclass(kind, _IMMUTABLE) or any(is_subclass(kind, *it) for it in _IMMUTABLE_IN_LIBRARIES)
    return is_immutable or is_registry(kind) or kind is object


def is_registry(kind: type) -> bool:
    """It belongs to the whole process, and not to the object that refers to it."""
    return any(is_subclass(kind, *it) for it in _REGISTRIES)


def has_a_twin_outside(kind: type) -> bool:
    """It can be pickled, but setting it back would not reach the page, or the programs that the kernel starts."""
    return is_subclass(kind, "ipywidgets", "Widget") or kind is type(os.environ)


def container_base(kind: type) -> typing.Any:
    """The built-in class whose methods reach its items, if any. Its own are passed over: a Counter's `update` adds."""
    return next((base for base in _CONTAINERS if issubclass(kind, base)), None)


def is_made_by_python(member: object) -> bool:
    """Whether it is the descriptor of a slot, or of a named tuple's field."""
    is_built_in = type(member).__module__ in ("builtins", "collections", "_collections")
    return is_built_in and inspect.isdatadescriptor(member) and not isinstance(member, property)


def slot_value(slot: typing.Any, instance: object) -> typing.Any:
    try:
        return slot.__get__(instance)
    except (AttributeError, ValueError):
        return ABSENT


def _is_plain(kind: type) -> bool:
    """All that an instance holds is in its items, its `__dict__` and its slots, and no library depends on those."""
    if any(isinstance(it, functools.cached_property) for base in kind.__mro__ for it in vars(base).values()):
        return False  # its caches must agree with the rest, as a library's do
    model = getattr(sys.modules.get("pydantic.main"), "BaseModel", None)
    return all(base in _PLAIN_BASES or base is model or is_users(base.__module__) for base in kind.__mro__)
