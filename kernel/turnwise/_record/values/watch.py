"""Keeping the state of all that a piece of code can reach, before it runs.

Copying every variable would make each call as slow as the notebook is large. So the walk starts at the names that the
code reads, and goes through containers, the user's own objects, and the names that the user's functions read in turn.
"""

import array
import functools
import gc
import inspect
import types
from collections import deque
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from turnwise._namespace.libraries import is_a
from turnwise._record.values import arrays, states
from turnwise._record.values.checksum import MAX_DATA_BYTES
from turnwise._record.values.kinds import Kinds, is_users
from turnwise._record.values.states import State, Unkept
from turnwise._record.values.usage import STORES, usage_of

TOO_LARGE = "it is too large to keep. See the setting undo_memory_mb"
MAX_OBJECTS = 200_000  # in one variable
_FOREIGN_BYTES = 64 * 2**20  # of a library's object, which is read before and after every call that can reach it
_SMALL_FRAME_BYTES = 8 * 2**20
_SAMPLE = 10_000
_CHANGING = frozenset(
    {"append", "extend", "insert", "remove", "pop", "popitem", "clear", "sort", "reverse", "update", "setdefault"}
    | {"add", "discard", STORES}
)

# Ways to write to a frame's arrays that copy-on-write does not see. The second lot works only on extension types.
_PAST_PANDAS = frozenset({"array", "setflags", "writeable", "_values", "_mgr", "_data", "_ndarray", "copy_X"})
_PAST_EXTENSIONS = frozenset({"values", "to_numpy"})
_WRAPPERS: tuple[type, ...] = (
    *(types.MethodType, types.BuiltinMethodType, types.MethodWrapperType, types.MappingProxyType, memoryview),
    *(functools.partial, functools.cached_property, property, staticmethod, classmethod),
    *(type({}.keys()), type({}.values()), type({}.items())),
)
_Node = tuple[list[State], Collection[object]]  # an object's states, and the objects that it holds


class Watch:
    """`states` has those of each variable that the code can reach. Variables may share them."""

    def __init__(self, namespace: Mapping[str, object], visible: Collection[str], room: int) -> None:
        """Code that finds variables by itself can reach the `visible` ones. Copies may take `room` bytes."""
        self.states: dict[str, list[State]] = {}
        self._namespace, self._visible, self._room = namespace, visible, room
        self._kinds = Kinds()
        self._names: set[str] = set()
        self._words: set[str] = set()
        self._nodes: dict[int, tuple[object, list[State], list[object]]] = {}  # by id, so the object is held too
        self._unsearched: dict[states.PandasObject, list[Any]] = {}

    def keep_for(self, code: Iterable[types.CodeType]) -> None:
        for it in code:
            self._follow(it)
        while (name := min(self._names - self.states.keys(), default=None)) is not None:
            self.states[name] = self._states_in(self._namespace[name])
        for name, found in self.states.items():  # now that the words of every function are known
            frames = [it for it in found if isinstance(it, states.PandasObject)]
            inside = (part for it in frames for part in (*self._exposed(it), *self._overlooked(it)))
            self.states[name] = found + self._states_in(*inside)

    def _follow(self, code: types.CodeType, scope: Mapping[str, object] | None = None) -> list[object]:
        """Note the variables that it reads. With the `scope` of another module, return that one's instead."""
        usage = usage_of(code)
        self._words |= usage.words
        if scope is not None and scope is not self._namespace:
            self._names.update(self._visible if "get_ipython" in usage.names or "__main__" in usage.words else ())
            return [scope[name] for name in usage.names if name in scope]
        outputs = {name for name in usage.names if name.lstrip("_0123456789") in ("", "Out")}
        self._names.update(self._visible if usage.is_dynamic else (it for it in usage.names if it in self._visible))
        self._names.update(name for name in outputs if name in self._namespace)
        return []

    def _states_in(self, *values: object) -> list[State]:
        found: list[State] = []
        seen: set[int] = set()
        waiting = self._mutable(values)
        try:
            while waiting:
                if id(value := waiting.pop()) not in seen:
                    seen.add(id(value))
                    _, own, held = self._nodes.get(id(value)) or self._visit(value)
                    found += own
                    waiting += held
                if len(seen) > MAX_OBJECTS:
                    return [Unkept(values, f"it holds over {MAX_OBJECTS:,} objects", MAX_DATA_BYTES)]
        except Exception as error:  # from an object's own code
            return [Unkept(values, f"keeping it raised {type(error).__name__}", _FOREIGN_BYTES)]
        return found

    def _mutable(self, values: Collection[object]) -> list[object]:
        kinds = {kind for kind in set(map(type, values)) if not self._kinds.is_immutable(kind)}
        return [value for value in values if type(value) in kinds] if kinds else []

    def _visit(self, value: object) -> tuple[object, list[State], list[object]]:
        own, held = self._node(value)
        self._nodes[id(value)] = node = value, own, self._mutable(held)
        return node

    def _node(self, value: Any) -> _Node:
        kind = type(value)
        if value is self._namespace:
            self._names.update(self._visible)
            return [], ()
        if kind in (dict, list, tuple):
            return self._contents(value)
        if arrays.is_array(value):
            return self._array(value)
        if arrays.is_pandas(value):
            return self._pandas(value)
        if arrays.is_polars(value):
            return [states.PolarsObject(value)], ()
        if (node := self._program(value)) is not None:
            return node
        if self._kinds.is_plain(kind):
            own, held = self._contents(value)
            slots = [states.Slot(value, slot) for slot in _slots(kind)]
            factory = getattr(value, "default_factory", None) if issubclass(kind, dict) else None
            return own + slots, [*held, *(it.kept for it in slots), getattr(value, "__dict__", None), kind, factory]
        return self._foreign(value)

    def _contents(self, value: Any) -> _Node:
        state: State
        if isinstance(value, tuple | frozenset):
            return [], value
        if not isinstance(value, dict | list | deque | set | bytearray | array.array):
            return [], ()
        if not self._has_room(len(value) * (16 if isinstance(value, dict) else getattr(value, "itemsize", 8))):
            return [Unkept(value, TOO_LARGE, MAX_DATA_BYTES)], ()
        if isinstance(value, bytearray | array.array):
            return [states.Bytes(value)], ()
        state = states.Entries(value) if isinstance(value, dict) else states.Items(value)
        return [state], state.kept

    def _array(self, value: Any) -> _Node:
        held = [getattr(value, "__dict__", None), value.base if "base" in self._words else None]
        if value.dtype.hasobject:
            held += arrays.plain(value).ravel().tolist()
        if not (value.flags.writeable or self._words & _PAST_PANDAS):
            return [], held
        if not self._has_room(value.nbytes):
            return [Unkept(value, TOO_LARGE, MAX_DATA_BYTES)], held
        return [states.Array(value)], held

    def _pandas(self, value: Any) -> _Node:
        """A long column of objects is mostly text, and slow to search. If a sample says so, that is put off."""
        state, held = states.PandasObject(value), list[object]()
        for column in arrays.columns_of_objects(value):
            if len(column) > _SAMPLE and not self._mutable(column[:: len(column) // _SAMPLE]):
                self._unsearched.setdefault(state, []).append(column)
            else:
                held += self._mutable(column)
        return [state], held

    def _overlooked(self, frame: states.PandasObject) -> list[object]:
        """The few lists and the like among a long column's text, if the code could change one."""
        columns = self._unsearched.get(frame, []) if self._words & _CHANGING else []
        return [item for column in columns for item in self._mutable(column)]

    def _exposed(self, frame: states.PandasObject) -> list[Any]:
        """The arrays that the code may write to. A small frame's are cheap, so nothing is taken on trust there."""
        is_small = sum(it.nbytes for it in frame.layout.arrays) <= min(_SMALL_FRAME_BYTES, self._room // 8)
        if is_small or not frame.copies_on_write or self._words & _PAST_PANDAS:
            return frame.layout.arrays
        if not self._words & _PAST_EXTENSIONS:
            return []
        extended = [it for it in arrays.columns(frame.kept) if not is_a(it.dtype, "numpy", "dtype")]
        return arrays.Layout([column.array for column in extended]).arrays

    def _program(self, value: Any) -> _Node | None:
        """For functions, classes and modules. Those of a library are taken to hold nothing of the user's."""
        if isinstance(value, types.FunctionType):
            cells = [states.Slot(cell) for cell in value.__closure__ or ()]
            if value.__globals__ is not self._namespace and not is_users(value.__globals__.get("__name__")):
                wrapped = [*(cell.kept for cell in cells), vars(value).get("__wrapped__")]  # by a decorator
                return [], [it for it in wrapped if inspect.isfunction(it)]
            own = [value.__defaults__, value.__kwdefaults__, vars(value), *(cell.kept for cell in cells)]
            return list(cells), own + self._follow(value.__code__, value.__globals__)
        if isinstance(value, type):
            if not is_users(value.__module__):
                return [], ()
            state = states.Attributes(value)
            members = (it for name, it in state.kept.items() if name != "_abc_impl" and not _is_descriptor(it))
            return [state], [*members, *value.__bases__]
        if isinstance(value, types.ModuleType):
            attributes = vars(value) if is_users(value.__name__) else {}
            return [], [attributes[word] for word in self._words if word in attributes and not word.startswith("__")]
        if isinstance(value, _WRAPPERS):
            return [], [value.obj] if isinstance(value, memoryview) else gc.get_referents(value)
        return None

    def _foreign(self, value: Any) -> _Node:
        """A library's object may stand for a file, a socket or a widget, so its state is never written back."""
        state = Unkept(value, f"the inside of a {type(value).__name__} cannot be kept", _FOREIGN_BYTES)
        held = [*state.functions, type(value), inspect.getattr_static(value, "__wrapped__", None)]
        if isinstance(value, types.GeneratorType) and (frame := value.gi_frame) is not None:
            held += [*frame.f_locals.values(), *self._follow(frame.f_code, frame.f_globals)]
        return [state], held

    def _has_room(self, size: int) -> bool:
        if size > self._room:
            return False
        self._room -= size
        return True


def _slots(kind: type) -> list[types.MemberDescriptorType]:
    declared = (it for base in kind.__mro__ if "__slots__" in vars(base) for it in vars(base).values())
    return [it for it in declared if isinstance(it, types.MemberDescriptorType)]


def _is_descriptor(value: object) -> bool:
    """One that Python made, for a slot or a named tuple's field."""
    return (
        inspect.isdatadescriptor(value)
        and type(value).__module__ in ("builtins", "collections", "_collections")
        and not isinstance(value, property)
    )
