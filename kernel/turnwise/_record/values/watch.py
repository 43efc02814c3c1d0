"""Keeping the state of all that a piece of code can reach, before it runs.

Copying every variable would make each call as slow as the notebook is large. So the walk starts at the names that the
code reads, and goes through containers and objects, and the names that the user's functions read in turn.
"""

import contextlib
import functools
import gc
import inspect
import itertools
import types
import warnings
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

from turnwise._namespace.libraries import is_subclass, is_users
from turnwise._namespace.members import slots_of
from turnwise._record.names import ReachedNames
from turnwise._record.values import arrays, copies, kinds, pickling, states
from turnwise._record.values.checksum import MAX_BYTES, Reading
from turnwise._record.values.copies import Copy, LargeState
from turnwise._record.values.library_state import LibraryState, Pickled
from turnwise._record.values.room import Room
from turnwise._record.values.states import State

_BATCH = 10_000  # containers in one state. Only a batch that has changed is looked at container by container
_REFERENCE_BYTES = 8
_CELL_CONTENTS = vars(types.CellType)["cell_contents"]
_PROGRAM: tuple[type, ...] = (types.FunctionType, type, types.ModuleType)
_WRAPPERS: tuple[type, ...] = (
    *(types.MethodType, types.BuiltinMethodType, types.MethodWrapperType, types.MappingProxyType, memoryview),
    *(functools.partial, functools.cached_property, property, staticmethod, classmethod),
    *(type({}.keys()), type({}.values()), type({}.items()), type(functools.cache(len))),
)


class Watch:
    """`states` has those of each variable that the code can reach. Variables may share them."""

    def __init__(self, reach: ReachedNames, room: Room, spares: dict[object, Copy]) -> None:
        """`spares` are the last call's copies. They are used up."""
        self.states: dict[str, list[State]] = {}
        self.reach, self.room, self.spares, self.kinds = reach, room, spares, kinds.Kinds()
        self.large: dict[int, LargeState] = {}  # by the id of the value
        self.contents: list[states.Containers] = []
        self.large_in: dict[str, list[LargeState]] = {}

    def keep(self) -> None:
        walks: dict[int, _VariableWalk] = {}
        with warnings.catch_warnings(action="ignore"):  # from pickling
            for name in self.reach.names():
                if (key := id(self.reach.namespace[name])) not in walks:
                    walks[key] = _VariableWalk(self, self.reach.namespace[name])
                self.states[name], self.large_in[name] = walks[key].states, walks[key].large
            self._make_copies()
        for contents in self.contents if self.large else ():
            contents.use(self.large)

    def _make_copies(self) -> None:
        usable = {it.key: self.spares[it.key] for it in self.large.values() if it.key in self.spares}
        self.spares.clear()
        for copy in usable.values():
            self.room.take(getattr(copy, "size", 0))
        for state in sorted(self.large.values(), key=lambda it: it.size):
            state.keep(usable.get(state.key), self.room)
            if state.kept is not None:
                usable[state.key] = state.kept


class _VariableWalk:
    """Through one variable, a level at a time: first what is plain, and then the library's objects that turned up."""

    def __init__(self, watch: Watch, value: object) -> None:
        self.states: list[State] = []
        self.large: list[LargeState] = []
        self._watch, self._kinds, self._reach, self._room = watch, watch.kinds, watch.reach, watch.room
        self._seen: set[int] = set()
        self._plain: list[object] = [value]  # yet to be walked
        self._library: list[object] | None = []  # None while the walk is inside them
        self._found, self._is_drawn = self.states, False
        try:
            while self._plain:
                self._found, self._library, waiting, self._plain = self.states, [], self._plain, []
                self._walk(waiting)
                self._enter(self._library)
        except Exception:  # from an object's own code, or for want of memory
            self.states.append(states.Unchecked())

    def _walk(self, values: Collection[object]) -> None:
        waiting = self._mutable(values)
        while waiting:
            fresh = dict(zip(map(id, waiting), waiting, strict=True))
            if fresh.pop(id(self._reach.namespace), None) is not None:
                self._reach.add_all()
            for key in fresh.keys() & self._seen:
                del fresh[key]
            self._seen.update(fresh)
            groups, waiting = _by_class(list(fresh.values())), []
            for kind, group in groups.items():
                for start in range(0, len(group), _BATCH):
                    for held in self._keep(kind, group[start : start + _BATCH]):
                        waiting += self._mutable(held)

    def _mutable(self, values: Collection[object]) -> list[object]:
        if not (found := set(itertools.filterfalse(self._kinds.is_left_alone, set(map(type, values))))):
            return []
        return list(itertools.compress(values, map(found.__contains__, map(type, values))))

    def _keep(self, kind: type, group: list[Any]) -> Iterator[Collection[object]]:
        """Keeps the states of some objects of one class, and yields what they hold."""
        if issubclass(kind, _PROGRAM):
            self._plain += (held for it in group for held in self._program(it))
        elif issubclass(kind, _WRAPPERS):
            yield [it.obj for it in group] if kind is memoryview else gc.get_referents(*group)
        elif arrays.is_pandas(group[0]):
            yield from map(self._pandas, group)
        elif arrays.is_polars(group[0]):
            self._found += map(copies.PolarsObject, group)
        elif kind.__module__ == "numpy" and kind.__name__ in ("ndarray", "memmap"):
            yield from map(self._array, group)
        elif self._library is not None and not self._kinds.is_plain(kind):
            self._library += group
        elif arrays.is_tensor(group[0]):
            has_room = self._room.take(sum(it.nbytes * (1 if it.grad is None else 2) for it in group))
            self._found += map(copies.Tensor, group) if has_room else [states.TooLarge(group)]
        else:
            yield from self._instances(kind, group)

    def _instances(self, kind: type, group: list[Any]) -> Iterator[Collection[object]]:
        self._plain.append(kind)
        self._is_drawn |= is_subclass(kind, "matplotlib.artist", "Artist")
        if (base := kinds.container_base(kind)) is not None:
            yield from self._contents(base, group)
        if issubclass(kind, kinds.BYTES):
            has_room = self._room.take(sum(memoryview(it).nbytes for it in group))
            self._found += map(states.Bytes, group) if has_room else [states.TooLarge(group)]
        if issubclass(kind, defaultdict):
            yield [it.default_factory for it in group]
        if arrays.is_array(group[0]):
            yield from map(self._array, group)
        is_usual = self._kinds.is_plain(kind) or arrays.is_array(group[0]) or not pickling.has_own_pickling(kind)
        attributes = []
        for slot in slots_of(kind):
            self._found.append(state := states.Slots(slot, group))
            if is_usual:
                yield state.kept
            elif slot.__name__ == "__dict__":
                attributes += [item for held in self._contents(dict, state.kept) for item in held]
            else:
                attributes += state.kept
        if not is_usual:
            yield from self._pickled(group, attributes)

    def _pickled(self, group: list[Any], attributes: list[object]) -> Iterator[Collection[object]]:
        """An attribute that is left out of the pickle may lead to the whole kernel, unless it too can be pickled."""
        known: set[int] = set()
        for value in group:
            with contextlib.suppress(Exception):  # one in a cache, or the whole could not have been read
                self._found.append(state := Pickled(value))
                known.update(map(id, state.kept.state.values() if type(state.kept.state) is dict else ()))
                yield state.kept.parts()
        others = (it for it in self._mutable(attributes) if id(it) not in known and id(it) not in self._seen)
        yield [it for it in others if Reading(it).checksum is not None]

    def _contents(self, base: Any, group: list[Any]) -> Iterable[Collection[object]]:
        if base in (tuple, frozenset):
            return [list(states.items_of(base, group))]
        if not self._room.take(sum(map(base.__len__, group)) * _REFERENCE_BYTES * (2 if issubclass(base, dict) else 1)):
            self._found.append(states.TooLarge(group))
            return []
        self._found.append(state := states.Containers(base, group))
        self._watch.contents.append(state)
        held: Iterable[Collection[object]] = state.kept
        return held

    def _array(self, value: Any) -> Collection[object]:
        if arrays.is_unmapped(value) or not arrays.can_be_written(value):
            return ()
        if arrays.is_array(owner := arrays.owner(value)) and value.nbytes > owner.nbytes:  # as a broadcast one is
            return [owner]
        if value.nbytes > MAX_BYTES:
            self._found.append(states.Unchecked())
            return ()
        state = self._large(value, lambda: copies.Array(value))
        held = [value.base] if "base" in self._reach.words else []
        if value.dtype.hasobject and not getattr(self._watch.spares.get(state.key), "holds_only_values", False):
            for piece in arrays.pieces(value, transposed=arrays.is_by_columns(value)):
                held += self._mutable(piece.ravel().tolist())
            state.holds_only_values = not held
        return held

    def _pandas(self, value: Any) -> Collection[object]:
        layout = arrays.FrameLayout(value)
        if layout.size > self._room.most_pinned:
            self._large(value, lambda: copies.SpilledFrame(value, layout))
            return ()
        self._found.append(copies.PandasObject(value, layout))
        return [*layout.arrays, type(value)]

    def _large(self, value: object, make: Any) -> Any:
        """One for each value, however many variables hold it."""
        state = self._watch.large[id(value)] = self._watch.large.get(id(value)) or make()
        self._found.append(state)
        self.large.append(state)
        return state

    def _program(self, value: Any) -> Sequence[object]:
        """For functions, classes and modules. Those of a library are taken to hold nothing of the user's."""
        if isinstance(value, types.FunctionType):
            cells = states.Slots(_CELL_CONTENTS, value.__closure__ or ())
            if not self._reach.is_users(value):
                wrapped = [*cells.kept, vars(value).get("__wrapped__")]  # by a decorator
                return [it for it in wrapped if inspect.isfunction(it)]
            self.states.append(cells)
            own = [value.__defaults__, value.__kwdefaults__, vars(value), *cells.kept]
            return own + self._reach.follow(value.__code__, value.__globals__)
        is_class = isinstance(value, type)
        if not is_users(value.__module__ if is_class else value.__name__) or vars(value) is self._reach.namespace:
            return ()
        self.states.append(state := states.Attributes(value))
        if not is_class:
            return [item for name, item in vars(value).items() if name in self._reach.words and name[:2] != "__"]
        members = (it for name, it in state.kept.items() if name != "_abc_impl" and not kinds.is_made_by_python(it))
        return [*members, *value.__bases__]

    def _enter(self, objects: list[object]) -> None:
        """One that cannot be pickled may stand for a file, a socket or a widget, so it is never written to."""
        if objects and (reading := Reading(objects)).checksum is None:
            objects = [it for it in objects if self._can_be_pickled(it)]
            reading = Reading(objects)
        if not objects:
            return
        if not self._room.take(reading.pickled_bytes):
            self.states.append(states.TooLarge(objects))
            self._plain += reading.functions
            return
        self._found, self._library = [], None
        self._seen.difference_update(map(id, objects))
        self._walk(objects)
        self.states.append(state := LibraryState(objects, reading, self._found, self._reach.words))
        state.is_drawn = self._is_drawn

    def _can_be_pickled(self, value: Any) -> bool:
        if (reading := Reading(value)).checksum is not None:
            return True
        self.states.append(states.Unchecked())
        self._plain += [*reading.functions, type(value), inspect.getattr_static(value, "__wrapped__", None)]
        if isinstance(value, types.GeneratorType) and (frame := value.gi_frame) is not None:
            self._plain += [*frame.f_locals.values(), *self._reach.follow(frame.f_code, frame.f_globals)]
        return False


def _by_class(values: list[object]) -> Mapping[type, list[Any]]:
    if len(set(map(type, values))) == 1:
        return {type(values[0]): values}
    groups = defaultdict(list)
    for value in values:
        groups[type(value)].append(value)
    return groups
