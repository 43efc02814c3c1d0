"""The states of arrays and frames, which are where the bytes are.

Nothing is taken on trust, since libraries write past pandas' copy-on-write. But a copy is used again by the next call
if the checksum of its array has stayed the same, so code that only reads pays for two checksums.
"""

import abc
import contextlib
import sys
from typing import Any

from turnwise._namespace.libraries import is_a
from turnwise._record.values import arrays
from turnwise._record.values.checksum import checksum, of_memory
from turnwise._record.values.disk import Spilled, SpilledArray, SpillFiles
from turnwise._record.values.kinds import ABSENT
from turnwise._record.values.room import TOO_LARGE, Room
from turnwise._record.values.states import Copied, State


class ArrayCopy:
    """It is never written to, so that several snapshots can share it."""

    def __init__(self, data: Any, holds_only_values: bool = False) -> None:
        self.data = data  # an array, or a `SpilledArray`
        self.holds_only_values = holds_only_values  # its objects are known to be immutable

    @property
    def size(self) -> int:
        return 0 if isinstance(self.data, SpilledArray) else int(self.data.nbytes)

    def spill(self, disk: SpillFiles) -> None:
        if self.size and not self.data.dtype.hasobject and disk.make_room(self.size):
            self.data = SpilledArray(self.data, disk)

    def load(self) -> Any:
        return self.data.load() if isinstance(self.data, SpilledArray) else self.data.copy(order="K")

    def write_into(self, array: Any) -> None:
        if isinstance(self.data, SpilledArray):
            self.data.write_into(array)
        else:
            array[...] = self.data


Copy = ArrayCopy | Spilled


class LargeState(Copied):
    """Its copy is made last of all, when the copies that are no longer needed have been freed."""

    key: object  # equal for two states that can share a copy
    size: int

    def keep(self, spare: Copy | None, room: Room) -> None:
        with contextlib.suppress(Exception):  # no memory or disk after all, or a value that cannot be pickled
            self.kept = spare or self._copy(room)
        if self.kept is None:
            self.unkept = TOO_LARGE

    @abc.abstractmethod
    def _copy(self, room: Room) -> Copy | None: ...

    def _rebuilt(self) -> Any:
        return self.kept.load()


class Array(LargeState):
    """Of a numpy array's memory, shape and type."""

    def __init__(self, value: Any) -> None:
        super().__init__(value)
        self.size, self.holds_only_values = value.nbytes, False
        self._shape, self._dtype = value.shape, value.dtype
        self.key = self._read(value)

    @property
    def is_on_disk(self) -> bool:  # type: ignore[override]
        return self.kept is not None and isinstance(self.kept.data, SpilledArray)

    def change(self) -> State | None:
        """One that has gone is a change to its holder."""
        value = self.value()
        return None if value is ABSENT or arrays.is_unmapped(value) or self._read(value) == self.key else self

    def spill(self, disk: SpillFiles) -> None:
        if self.kept is not None:
            self.kept.spill(disk)

    def _read(self, value: Any) -> object:
        return arrays.place(value), value.dtype, of_memory(value)

    def _copy(self, room: Room) -> Copy | None:
        memory, could_spill = arrays.plain(self.value()), not self._dtype.hasobject
        if could_spill and not room.is_free(self.size) and room.disk.make_room(self.size):
            return ArrayCopy(SpilledArray(memory, room.disk))
        return ArrayCopy(memory.copy(order="K"), self.holds_only_values) if room.take(self.size) else None

    def _identify(self, value: Any) -> object:
        return arrays.is_array(value) and (id(value), arrays.place(value), value.dtype, value.flags.owndata)

    def _is_replaceable(self) -> bool:
        return type(self._held) is sys.modules["numpy"].ndarray and bool(self._held.flags.owndata)

    def _write_back(self, value: Any) -> None:
        if value.nbytes != self.size or arrays.is_unmapped(value):
            raise ValueError("its memory has been resized or closed")
        if (value.shape, value.dtype) != (self._shape, self._dtype):
            value.shape = -1
            value.dtype, value.shape = self._dtype, self._shape
        with _writeable(memory := arrays.plain(value)):
            self.kept.write_into(memory)


@contextlib.contextmanager
def _writeable(view: Any) -> Any:
    """numpy allows a view to be written only while its owner can be."""
    locked = [it for it in (arrays.owner(view), view) if arrays.is_array(it) and not it.flags.writeable]
    for array in locked:
        array.flags.writeable = True
    try:
        yield
    finally:
        for array in locked:
            array.flags.writeable = False


class PandasObject(State):
    """Of a frame or a series: its labels, and which arrays hold it. Each of those has a state of its own.

    It shares them with the frame, so pandas sees a second owner and writes elsewhere. That keeps a restore from
    reaching the frames that the user derives from this one later.
    """

    def __init__(self, value: Any, layout: arrays.FrameLayout) -> None:
        self._value, self._description = value, layout.description
        pandas = sys.modules["pandas"]
        copies_on_write = int(pandas.__version__.split(".")[0]) >= 3 or pandas.options.mode.copy_on_write is True
        self.kept = value.copy(deep=bool(layout.arrow_arrays) and not copies_on_write)
        for axis in ("index", "columns")[: value.ndim]:  # or they would share their names
            setattr(self.kept, axis, getattr(value, axis).copy())

    def change(self) -> State | None:
        """pandas may rearrange a frame that is only read."""
        if self.is_on_disk:  # only ever after it has changed
            return self
        if arrays.FrameLayout(self._value).description == self._description:
            return None
        is_equal = self._value.shape == self.kept.shape and (checksum(self._value) or False) == checksum(self.kept)
        return None if is_equal else self

    def present(self) -> object:
        return self._value

    def restore(self) -> None:
        self._value.__setstate__((self.kept.load() if self.is_on_disk else self.kept).__getstate__())

    def spill(self, disk: SpillFiles) -> None:
        if not self.is_on_disk and disk.make_room(arrays.FrameLayout(self.kept).size):
            self.kept, self.is_on_disk = Spilled(self.kept, disk), True


class SpilledFrame(LargeState):
    """Of a pandas object that is so large that the process could not afford for pandas to copy it."""

    is_on_disk = True

    def __init__(self, value: Any, layout: arrays.FrameLayout) -> None:
        super().__init__(value)
        self.size, self.key = layout.size, checksum(value) or object()

    def change(self) -> State | None:
        return None if (value := self.value()) is ABSENT or checksum(value) == self.key else self

    def _copy(self, room: Room) -> Copy | None:
        return Spilled(self.value(), room.disk) if room.disk.make_room(self.size) else None

    def _identify(self, value: Any) -> object:
        return id(value), type(value)

    def _is_replaceable(self) -> bool:
        return True

    def _write_back(self, value: Any) -> None:
        value.__setstate__(self.kept.load().__getstate__())


class Tensor(State):
    """Of a PyTorch tensor, which pickles itself but cannot be set from a pickle. The copy is never on a GPU."""

    def __init__(self, value: Any) -> None:
        self._value, self._checksum = value, checksum(value)
        self.kept = [None if it is None else it.detach().to("cpu", copy=True) for it in (value, value.grad)]
        self._device, self._requires_grad = value.device, value.requires_grad

    def change(self) -> State | None:
        return self if checksum(self._value) != self._checksum else None

    def present(self) -> object:
        return self._value

    def restore(self) -> None:
        value, (data, gradient) = self._value, (None if it is None else it.to(self._device) for it in self.kept)
        assert data is not None
        if (value.shape, value.dtype, value.device) == (data.shape, data.dtype, data.device):
            value.data.copy_(data)
        else:
            value.data = data
        value.grad = gradient
        if value.is_leaf:
            value.requires_grad = self._requires_grad


class PolarsObject(State):
    """Of a frame or a series. A clone shares its memory, which polars then lets nobody write to."""

    def __init__(self, value: Any) -> None:
        self._value, self.kept = value, value.clone()

    def change(self) -> State | None:
        if self.is_on_disk:  # only ever after it has changed
            return self
        now, before = arrays.columns(self._value), arrays.columns(self.kept)
        return None if len(now) == len(before) and all(map(self._are_equal, now, before)) else self

    def present(self) -> object:
        return self._value

    def restore(self) -> None:
        kept = self.kept.load() if self.is_on_disk else self.kept
        self._value.__init__(*([kept.name] if is_a(kept, "polars", "Series") else []), kept)

    def spill(self, disk: SpillFiles) -> None:
        if not self.is_on_disk and disk.make_room(self.kept.estimated_size()):
            self.kept, self.is_on_disk = Spilled(self.kept, disk), True

    @staticmethod
    def _are_equal(now: Any, before: Any) -> bool:
        if (now.name, now.dtype) != (before.name, before.dtype):
            return False
        with contextlib.suppress(RuntimeError):  # only some columns can be seen as an array
            if arrays.place(now.to_numpy(allow_copy=False)) == arrays.place(before.to_numpy(allow_copy=False)):
                return True
        return bool(now.equals(before))
