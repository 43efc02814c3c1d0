"""The state of one object at one moment, without that of the objects in it.

A state is put back into the same object, so every other name, container and view that holds the object sees it.
"""

import abc
import array
import contextlib
import operator
import sys
from collections import OrderedDict, deque
from collections.abc import Iterable
from types import CellType, FunctionType, MemberDescriptorType
from typing import Any

from turnwise._namespace.libraries import is_a
from turnwise._record.values import arrays
from turnwise._record.values.checksum import checksum

ABSENT: Any = object()


class State(abc.ABC):
    """`kept` is what was saved, which counts against the budget."""

    kept: Any = None
    _value: Any

    def present(self) -> object:
        """What a restore would overwrite."""
        return self._value

    @abc.abstractmethod
    def has_changed(self) -> bool | None:
        """None if there is no telling."""

    @abc.abstractmethod
    def restore(self) -> None: ...


def _are_same(now: Iterable[object], before: list[object]) -> bool:
    items = list(now)
    return len(items) == len(before) and all(map(operator.is_, items, before))


class Items(State):
    """Of a list, a deque or a set."""

    def __init__(self, value: list[Any] | deque[Any] | set[Any]) -> None:
        self._value, self.kept = value, list(value)

    def has_changed(self) -> bool:
        return not _are_same(self._value, self.kept)

    def restore(self) -> None:
        kind: Any = next(kind for kind in (list, deque, set) if isinstance(self._value, kind))
        kind.clear(self._value)
        getattr(kind, "update" if isinstance(self._value, set) else "extend")(self._value, self.kept)


class Entries(State):
    """Of a dict. A subclass's own methods are passed over: a Counter's `update` adds."""

    def __init__(self, value: dict[Any, Any]) -> None:
        self._value, self._kind = value, OrderedDict if isinstance(value, OrderedDict) else dict
        self.kept = self._read()

    def has_changed(self) -> bool:
        return not _are_same(self._read(), self.kept)

    def restore(self) -> None:
        half = len(self.kept) // 2
        self._kind.clear(self._value)
        for key, item in zip(self.kept[:half], self.kept[half:], strict=True):
            self._kind.__setitem__(self._value, key, item)

    def _read(self) -> list[object]:
        return [*self._kind.keys(self._value), *self._kind.values(self._value)]


class Bytes(State):
    """Of a bytearray or an `array.array`."""

    def __init__(self, value: "bytearray | array.array[Any]") -> None:
        self._value: Any = value
        self.kept = value[:]

    def has_changed(self) -> bool:
        return bytes(self._value) != bytes(self.kept)

    def restore(self) -> None:
        self._value[:] = self.kept


class Attributes(State):
    """Of a class."""

    def __init__(self, value: type) -> None:
        self._value = value
        self.kept = self.present()

    def has_changed(self) -> bool:
        now = self.present()
        return now.keys() != self.kept.keys() or any(now[name] is not self.kept[name] for name in now)

    def restore(self) -> None:
        now = self.present()
        for name in now.keys() - self.kept.keys():
            delattr(self._value, name)
        for name, item in self.kept.items():
            if now.get(name, ABSENT) is not item:
                setattr(self._value, name, item)

    def present(self) -> dict[str, object]:
        """Python and libraries keep caches in a class, under names like `__slotnames__`."""
        attributes = (it for it in vars(self._value).items() if not it[0].startswith("__annotate"))
        return {name: it for name, it in attributes if isinstance(it, FunctionType) or not name.startswith("__")}


class Slot(State):
    """Of one of an object's `__slots__`, or of a closure's variable."""

    def __init__(self, value: object, slot: MemberDescriptorType | None = None) -> None:
        self._value, self._slot = value, slot or vars(CellType)["cell_contents"]
        self.kept = self.present()

    def has_changed(self) -> bool:
        return self.present() is not self.kept

    def restore(self) -> None:
        if self.kept is not ABSENT:
            self._slot.__set__(self._value, self.kept)
        elif self.present() is not ABSENT:
            self._slot.__delete__(self._value)

    def present(self) -> object:
        try:
            return self._slot.__get__(self._value)
        except (AttributeError, ValueError):
            return ABSENT


class Array(State):
    """Of a numpy array."""

    def __init__(self, value: Any) -> None:
        self._value, self._memory = value, arrays.plain(value)
        self.kept = self._memory.copy(order="K")

    def has_changed(self) -> bool:
        return self._is_reshaped() or not arrays.are_identical(self._memory, self.kept)

    def restore(self) -> None:
        self._memory.flags.writeable = True
        self._memory[...] = self.kept
        if self._is_reshaped():
            self._value.shape = -1
            self._value.dtype, self._value.shape = self.kept.dtype, self.kept.shape

    def _is_reshaped(self) -> bool:
        return bool(self._value.shape != self.kept.shape or self._value.dtype != self.kept.dtype)


class PandasObject(State):
    """Of a frame or a series: its labels, and which arrays hold it. The arrays are shared, and not copied.

    With copy-on-write, pandas sees this second owner and leaves the arrays alone. Without, each needs its own state.
    """

    def __init__(self, value: Any) -> None:
        self._value, self.layout = value, arrays.Layout(value)
        pandas = sys.modules["pandas"]
        self.copies_on_write = int(pandas.__version__.split(".")[0]) >= 3 or pandas.options.mode.copy_on_write is True
        self.kept = value.copy(deep=bool(self.layout.arrow_arrays) and not self.copies_on_write)
        for axis in ("index", "columns")[: value.ndim]:  # or they would share their names
            setattr(self.kept, axis, getattr(value, axis).copy())

    def has_changed(self) -> bool:
        return arrays.Layout(self._value).description != self.layout.description

    def restore(self) -> None:
        self._value.__setstate__(self.kept.__getstate__())


class PolarsObject(State):
    """Of a frame or a series. A clone shares its memory, which polars then never writes to."""

    def __init__(self, value: Any) -> None:
        self._value, self.kept = value, value.clone()

    def has_changed(self) -> bool:
        now, before = arrays.columns(self._value), arrays.columns(self.kept)
        return len(now) != len(before) or not all(map(self._are_equal, now, before))

    def restore(self) -> None:
        name = [self.kept.name] if is_a(self.kept, "polars", "Series") else []
        self._value.__init__(*name, self.kept)

    @staticmethod
    def _are_equal(now: Any, before: Any) -> bool:
        if (now.name, now.dtype) != (before.name, before.dtype):
            return False
        with contextlib.suppress(RuntimeError):  # only some columns can be seen as an array
            if arrays.place(now.to_numpy(allow_copy=False)) == arrays.place(before.to_numpy(allow_copy=False)):
                return True
        return bool(now.equals(before))


class Unkept(State):
    """Of something that cannot be put back. It can only say whether it has changed, and `why` it was not kept."""

    def __init__(self, value: object, why: str, limit: int) -> None:
        self.why = why
        self.functions: list[FunctionType] = []
        self._value, self._limit = value, limit
        self._checksum = checksum(value, limit, self.functions)

    def has_changed(self) -> bool | None:
        if self._checksum is None:
            return None
        if (now := checksum(self._value, self._limit)) == self._checksum:
            return False
        return True if now == checksum(self._value, self._limit) else None  # a figure's differs each time

    def restore(self) -> None:
        raise AssertionError("it was not kept")
