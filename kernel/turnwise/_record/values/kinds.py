"""Which objects never change, and which are the user's own."""

import abc
import array
import datetime
import decimal
import enum
import functools
import re
import site
import sys
import sysconfig
import typing
import uuid
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable
from pathlib import Path, PurePath
from types import CodeType, EllipsisType, NoneType, SimpleNamespace

from turnwise._record.values.states import ABSENT

_IMMUTABLE = (
    *(NoneType, EllipsisType, int, float, complex, str, bytes, range, slice, CodeType, re.Pattern, PurePath),
    *(datetime.date, datetime.time, datetime.timedelta, datetime.tzinfo, decimal.Decimal, enum.Enum, uuid.UUID),
)
_PLAIN_BASES = frozenset(
    {object, abc.ABC, typing.Generic, SimpleNamespace, tuple, frozenset, list, deque, set, bytearray, array.array}
    | {dict, OrderedDict, defaultdict, Counter}
)


class Kinds:
    """Remembers its answers, so it must not outlive the code that could redefine a class."""

    def __init__(self) -> None:
        self.is_immutable: Callable[[type], bool] = functools.cache(_is_immutable)
        self.is_plain: Callable[[type], bool] = functools.cache(_is_plain)


def _is_immutable(kind: type) -> bool:
    numpy, pandas = sys.modules.get("numpy"), sys.modules.get("pandas")
    scalars = (numpy.number, numpy.bool_, numpy.datetime64, numpy.dtype) if numpy else ()
    return issubclass(kind, _IMMUTABLE + scalars) or kind in (type(ABSENT), type(getattr(pandas, "NA", None)))


def _is_plain(kind: type) -> bool:
    """All that an instance holds is in its items, its `__dict__` and its slots, and no library depends on those."""
    model = getattr(sys.modules.get("pydantic.main"), "BaseModel", None)
    return all(base in _PLAIN_BASES or base is model or is_users(base.__module__) for base in kind.__mro__)


def is_users(module: object) -> bool:
    """Whether a module of this name is the notebook itself, or Python source that has not been installed."""
    if module == "__main__":
        return True
    found = sys.modules.get(module) if isinstance(module, str) else None
    file = vars(found).get("__file__") if found is not None else None
    is_source = isinstance(file, str) and file.endswith(".py")  # a compiled class keeps its state out of sight
    return is_source and not str(file).startswith(_installed()) and not str(module).startswith("turnwise")


@functools.cache
def _installed() -> tuple[str, ...]:
    others = [it for it in sys.path if it and (it.endswith("-packages") or any(Path(it).glob("*.dist-info")))]
    return (sysconfig.get_path("stdlib"), sysconfig.get_path("platstdlib"), *site.getsitepackages(), *others)
