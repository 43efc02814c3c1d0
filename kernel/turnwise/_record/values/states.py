"""The state of an object at one moment, without that of the objects in it.

A state is put back into the same object, so every other name, container and view that holds the object sees it. One
state can stand for many objects of a kind, so that millions of dicts are read at the speed of C.
"""

import abc
import itertools
import operator
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from types import FunctionType, ModuleType
from typing import Any

from turnwise._record.values.checksum import checksum
from turnwise._record.values.disk import SpillFiles
from turnwise._record.values.kinds import ABSENT, slot_value
from turnwise._record.values.room import TOO_LARGE

_ONE_OTHER_HOLDER = 3  # references: that one's, a state's own, and the argument of `getrefcount`


class State(abc.ABC):
    """`kept` is what was saved, which counts against the budget."""

    kept: Any = None
    unkept = ""  # why it cannot be restored
    is_certain = True  # or else `change` means only that it may have changed
    is_on_disk = False

    @abc.abstractmethod
    def change(self) -> "State | None":
        """The part of it that no longer holds, if any."""

    @abc.abstractmethod
    def present(self) -> object:
        """What a restore would overwrite."""

    @abc.abstractmethod
    def restore(self) -> None: ...

    def spill(self, disk: SpillFiles) -> None:  # noqa: B027 - most have nothing large
        """Move what was saved out of memory, if it can be."""


class Unchecked(State):
    """Of something that can be neither kept nor read, such as a connection."""

    unkept, is_certain = "it cannot be checked", False

    def change(self) -> State:
        return self

    def present(self) -> None:
        return None

    def restore(self) -> None:
        raise AssertionError("it was not kept")


class TooLarge(State):
    """It can only say whether it has changed."""

    unkept = TOO_LARGE

    def __init__(self, value: object) -> None:
        self._value, self._checksum = value, checksum(value)

    def change(self) -> State | None:
        if self._checksum is None:
            return Unchecked()
        return self if checksum(self._value) != self._checksum else None

    def present(self) -> object:
        return self._value

    def restore(self) -> None:
        raise AssertionError("it was not kept")


class Copied(State):
    """Of a value that can be made anew from a copy. It stands in for that value in the states of its holders.

    To hold a value can make code fail: numpy will not resize an array that has a second owner, and `del` would free no
    memory. So one with a single holder is let go, and looked for there. Nobody can tell it from a copy.
    """

    def __init__(self, value: object) -> None:
        self.home: tuple[Any, Any] | None = None  # a dict or a list that holds it, and its key there
        self._held: Any = value
        self._identity = self._identify(value)

    def let_go(self) -> None:
        if self.home is not None and self._is_replaceable() and sys.getrefcount(self._held) <= _ONE_OTHER_HOLDER:
            self._held = ABSENT

    def value(self) -> Any:
        """ABSENT if it was let go, and is no longer where it was."""
        if self._held is not ABSENT:
            return self._held
        return found if self._identify(found := self.present()) == self._identity else ABSENT

    def original(self) -> Any:
        """The value itself, or else one like it was."""
        if (value := self.value()) is ABSENT:
            if self.unkept:
                raise MemoryError(self.unkept)
            value = self._held = self._rebuilt()
        return value

    def stand_in(self) -> Any:
        """What a lasting snapshot refers to it by."""
        return self if self._held is ABSENT else self._held

    def present(self) -> object:
        if self._held is not ABSENT or self.home is None:
            return self._held
        holder, key = self.home
        try:
            return holder[key]
        except LookupError:
            return ABSENT

    def restore(self) -> None:
        if (value := self.value()) is not ABSENT:
            self._write_back(value)
        elif self.home is not None and self.present() is not ABSENT:
            self.home[0][self.home[1]] = self.original()

    @abc.abstractmethod
    def _identify(self, value: Any) -> object:
        """More than its id, which another object may get once it has gone."""

    @abc.abstractmethod
    def _is_replaceable(self) -> bool: ...

    @abc.abstractmethod
    def _rebuilt(self) -> Any: ...

    @abc.abstractmethod
    def _write_back(self, value: Any) -> None: ...


def is_same(old: Any, new: object) -> bool:
    """An equal number or text is no change."""
    if issubclass(type(old), Copied):
        return new is not ABSENT and old.value() is new
    if old is new or type(old) is not type(new):
        return old is new
    return bool(old == new) if type(old) in (int, str, bytes) else type(old) is float and repr(old) == repr(new)


def original(kept: Any) -> Any:
    return kept.original() if issubclass(type(kept), Copied) else kept


class Containers(State):
    """Of some dicts, lists, deques or sets, all of one class. `kept` has the keys of them all, and then the items."""

    def __init__(self, base: Any, containers: Sequence[Any]) -> None:
        self._base, self._containers = base, containers
        self._lengths = list(map(base.__len__, containers))
        self.kept = self._keys, self._items = list(self._present_keys()), list(self._present_items())

    def use(self, copied: Mapping[int, Copied]) -> None:
        """Refer to these values by their states."""
        if type(self._containers[0]) in (dict, list) and not copied.keys().isdisjoint(map(id, self._items)):
            for container, span in self._spans():
                for place in range(span.start, span.stop):
                    if (state := copied.get(id(self._items[place]))) is not None:
                        state.home = container, self._keys[place] if self._keys else place - span.start
                        self._items[place] = state

    def change(self) -> State | None:
        if (
            self._lengths == list(map(self._base.__len__, self._containers))
            and all(map(operator.is_, self._items, self._present_items()))
            and all(map(operator.is_, self._keys, self._present_keys()))
        ):
            return None
        changed = [(container, span) for container, span in self._spans() if self._differs(container, span)]
        return self._only(changed) if changed else None

    def whole(self) -> State:
        return self._only(list(self._spans()))

    def present(self) -> object:
        return self._containers

    def restore(self) -> None:
        for container, span in self._spans():
            if not self._differs(container, span):
                continue
            items = list(map(original, self._items[span]))
            self._base.clear(container)
            if issubclass(self._base, dict):
                for key, item in zip(self._keys[span], items, strict=True):
                    self._base.__setitem__(container, key, item)
            else:
                (set.update if self._base is set else self._base.extend)(container, items)

    def _only(self, spans: list[tuple[Any, slice]]) -> State:
        part = Containers(self._base, [])
        part._containers, part._lengths = [it for it, _ in spans], [it.stop - it.start for _, it in spans]
        for _, span in spans:
            part.kept[0].extend(self._keys[span])
            part.kept[1].extend(it.stand_in() if issubclass(type(it), Copied) else it for it in self._items[span])
        return part

    def _differs(self, container: Any, span: slice) -> bool:
        if self._base.__len__(container) != span.stop - span.start:
            return True
        if self._base is set:  # whose order is an accident
            return not set.issuperset(container, self._items[span])
        then, now = self._keys[span] + self._items[span], [*self._base.__iter__(container)]
        if issubclass(self._base, dict):
            now += self._base.values(container)
        return not (all(map(operator.is_, then, now)) or all(map(is_same, then, now)))

    def _spans(self) -> Iterator[tuple[Any, slice]]:
        ends = itertools.accumulate(self._lengths, initial=0)
        return zip(self._containers, itertools.starmap(slice, itertools.pairwise(ends)), strict=True)

    def _present_keys(self) -> Iterable[Any]:
        return items_of(self._base, self._containers) if issubclass(self._base, dict) else ()

    def _present_items(self) -> Iterable[Any]:
        if issubclass(self._base, dict):
            return itertools.chain.from_iterable(map(self._base.values, self._containers))
        return items_of(self._base, self._containers)


def items_of(base: Any, containers: Sequence[Any]) -> Iterable[Any]:
    is_exact = not containers or type(containers[0]) is base
    return itertools.chain.from_iterable(containers if is_exact else map(base.__iter__, containers))


class Slots(State):
    """Of one slot in each of some objects. Their `__dict__` counts as a slot, and so does a closure's variable."""

    def __init__(self, slot: Any, instances: Sequence[object], kept: list[Any] | None = None) -> None:
        self._slot, self._instances = slot, instances
        self.kept = self.present() if kept is None else kept

    def change(self) -> State | None:
        if all(map(operator.is_, self.kept, now := self.present())):
            return None
        changed = [not it for it in map(is_same, self.kept, now)]
        instances, kept = (list(itertools.compress(it, changed)) for it in (self._instances, self.kept))
        return Slots(self._slot, instances, kept) if instances else None

    def present(self) -> list[object]:
        try:
            return list(map(self._slot.__get__, self._instances))
        except (AttributeError, ValueError):
            return [slot_value(self._slot, it) for it in self._instances]

    def restore(self) -> None:
        for instance, then, now in zip(self._instances, self.kept, self.present(), strict=True):
            if then is ABSENT and now is not ABSENT:
                self._slot.__delete__(instance)
            elif then is not now:
                self._slot.__set__(instance, then)


class Bytes(State):
    """Of a bytearray or an `array.array`."""

    def __init__(self, value: Any) -> None:
        self._value, self.kept = value, value[:]

    def change(self) -> State | None:
        return self if memoryview(self._value).cast("B") != memoryview(self.kept).cast("B") else None

    def present(self) -> object:
        return self._value

    def restore(self) -> None:
        self._value[:] = self.kept


class Attributes(State):
    """Of a class or a module."""

    def __init__(self, value: type | ModuleType) -> None:
        self._value = value
        self.kept = self.present()

    def change(self) -> State | None:
        now = self.present()
        is_changed = now.keys() != self.kept.keys() or not all(is_same(self.kept[name], now[name]) for name in now)
        return self if is_changed else None

    def present(self) -> dict[str, object]:
        """Python and libraries keep caches there, under names like `__slotnames__`, and a package its modules."""
        attributes = (it for it in vars(self._value).items() if not it[0].startswith("__annotate"))
        return {
            name: it
            for name, it in attributes
            if type(it) is FunctionType or not (name.startswith("__") or type(it) is ModuleType)
        }

    def restore(self) -> None:
        now = self.present()
        for name in now.keys() - self.kept.keys():
            delattr(self._value, name)
        for name, item in self.kept.items():
            if now.get(name, ABSENT) is not item:
                setattr(self._value, name, item)
