"""The state of a library's objects, such as a fitted model. Any that can be pickled is kept, and restored in place.

Their parts have states like any others. But a library rearranges its objects as they are read, and its caches must
agree with the rest. So a checksum decides whether they have changed, and then all their parts are restored together.
"""

from collections.abc import Collection, Sequence
from typing import Any

from turnwise._namespace.members import slots_of
from turnwise._record.values import pickling
from turnwise._record.values.checksum import Reading, checksum
from turnwise._record.values.copies import LargeState
from turnwise._record.values.disk import SpillFiles
from turnwise._record.values.states import Containers, State, Unchecked, is_same


class Pickled(State):
    """Of an object that pickles itself in its own way, and so may hold more than its attributes show."""

    def __init__(self, value: Any) -> None:
        self._value, self.kept = value, pickling.reduced(value)
        self.was_set = False

    def change(self) -> State | None:
        if _are_alike(self.kept.parts(), (now := pickling.reduced(self._value)).parts()):
            return None
        if not (self._can_be_set(now) or slots_of(type(self._value))):
            self.unkept = f"a {type(self._value).__name__} has no way to be set back"
        return self

    def present(self) -> object:
        return self._value

    def restore(self) -> None:
        """Call it last. Most objects are as they were by then, and `__setstate__` is made for new ones."""
        if not _are_alike(self.kept.state, (now := pickling.reduced(self._value)).state) and self._can_be_set(now):
            self._value.__setstate__(self.kept.state)
            self.was_set = True

    def _can_be_set(self, now: pickling.Reduced) -> bool:
        return hasattr(type(self._value), "__setstate__") and _are_alike(self.kept.arguments, now.arguments)


def _are_alike(then: Any, now: Any) -> bool:
    """A part that is the same object has a state of its own. Any other was made for the pickle."""
    if is_same(then, now) or type(then) is not type(now):
        return is_same(then, now)
    if type(then) in (tuple, list):
        return len(then) == len(now) and all(map(_are_alike, then, now))
    if type(then) is dict:
        return _are_alike(list(then.items()), list(now.items()))
    return checksum(then) == checksum(now)


class LibraryState(State):
    """Of all those that one variable holds."""

    def __init__(self, objects: Sequence[object], reading: Reading, parts: list[State], words: Collection[str]) -> None:
        """`words` are those of the code that is about to run."""
        self._objects, self._reading, self._parts, self._words = objects, reading, parts, words
        self.is_drawn = False  # it holds a figure, which is rewritten each time that it is shown

    @property
    def kept(self) -> list[object]:
        return [part.kept for part in self._parts]

    @property
    def is_on_disk(self) -> bool:  # type: ignore[override]
        return any(part.is_on_disk for part in self._parts)

    def change(self) -> State | None:
        changes = [part.change() for part in self._parts]
        if not any(changes) or (now := Reading(self._objects).checksum) == self._reading.checksum:
            return None
        if now != Reading(self._objects).checksum:  # it never pickles the same way twice
            return Unchecked()
        self.is_certain = not self.is_drawn and Reading(self._objects, self._counts).checksum != self._reading.checksum
        self.unkept = next((it.unkept for it in changes if it and it.unkept), "")
        self._parts = [it.whole() if isinstance(it, Containers) else it for it in self._parts if not it.unkept]
        return self

    def present(self) -> object:
        return self._objects

    def restore(self) -> None:
        for part in sorted(self._parts, key=lambda it: (isinstance(it, Pickled), not isinstance(it, LargeState))):
            if part.change():
                part.restore()
        is_vouched_for = any(isinstance(it, Pickled) and it.was_set for it in self._parts)  # and may have new addresses
        if not is_vouched_for and Reading(self._objects).checksum != self._reading.checksum:
            raise ValueError("a part of it is not as it was")

    def spill(self, disk: SpillFiles) -> None:
        spill_all(self._parts, disk)

    def _counts(self, attribute: str) -> bool:
        """A new one may be only a note of the library's, unless the code names it or it is a model's result."""
        return attribute in self._reading.attributes or attribute in self._words or attribute.endswith("_")


def spill_all(states: Sequence[State], disk: SpillFiles) -> None:
    """A frame whose arrays have been written to shares the new values, so only the copies of those arrays can go."""
    for state in [it for it in states if isinstance(it, LargeState)] or states:
        state.spill(disk)
