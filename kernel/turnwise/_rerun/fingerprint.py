"""Whether a variable has the same state in two processes. It is the same only if all of that state was compared.

A replay's digest leaves out what Claude is not shown, such as a library's private attributes. Here they count, but some
are caches that a mere look fills, and nothing marks them. So a private difference is believed only where both sides
have filled the same attributes. Otherwise the value is neither the same nor different.
"""

import bisect
import collections
import dis
import enum
import functools
import inspect
import itertools
import sys
import warnings
from collections.abc import Callable, Collection, Iterable
from types import BuiltinMethodType, CodeType, FunctionType, MethodWrapperType
from typing import Any

from msgspec import Struct

from turnwise._blocking import blocking
from turnwise._namespace.libraries import is_a, is_database, is_users, library
from turnwise._record.values import arrays, pickling
from turnwise._record.values.digest import Bytes, DigestWalk, Unreadable, compares_by_value, members

_PADDING = frozenset({"NOP", "PUSH_NULL", "EXTENDED_ARG", "NOT_TAKEN"})
_LINE = "__firstlineno__"


class Likeness(enum.Enum):
    SAME = enum.auto()
    UNSURE = enum.auto()  # no difference was seen, but a part could not be compared
    DIFFERS_IN_PRIVATE = enum.auto()
    DIFFERS = enum.auto()


class Fingerprint(Struct, frozen=True):
    """Of one variable."""

    public: bytes
    whole: bytes
    filled: frozenset[str] = frozenset()  # the attributes, anywhere in it, that hold something
    is_partial: bool = False

    def likeness(self, other: "Fingerprint") -> Likeness:
        if self.public != other.public:
            return Likeness.DIFFERS
        if self.whole == other.whole:
            return Likeness.UNSURE if self.is_partial or other.is_partial else Likeness.SAME
        is_comparable = self.whole and other.whole and self.filled == other.filled
        return Likeness.DIFFERS_IN_PRIVATE if is_comparable else Likeness.UNSURE


@blocking
def fingerprint(value: object, rewritten: Collection[str] = ()) -> Fingerprint:
    """The code of the notebook's functions that are named in `rewritten` is not compared."""
    public = _StateWalk(value, rewritten, with_private=False)
    first = public.hash()
    if not public.other_kinds:
        return Fingerprint(first, first, is_partial=bool(public.unread))
    whole = _StateWalk(value, rewritten, with_private=True)
    return Fingerprint(first, whole.hash(), frozenset(whole.filled), bool(public.unread or whole.unread))


class _StateWalk(DigestWalk):
    """With the private state, an object counts by all that its pickle would hold, whatever data it offers."""

    def __init__(self, value: object, rewritten: Collection[str], *, with_private: bool) -> None:
        super().__init__()
        self._value, self._rewritten, self._with_private = value, rewritten, with_private
        self._shared_by: Callable[[type], set[int]] = functools.cache(_shared_instances)
        self._depth = 0
        self.filled: set[str] = set()

    def hash(self) -> bytes:
        try:
            with warnings.catch_warnings(action="ignore"):  # from other people's code
                return self.of(self._value)
        except RecursionError:
            self.unread.append((self._value, "it is nested too deeply"))
            return b""

    def _hashed(self, value: Any) -> bytes:
        """To its own parts a value is its depth. A count of objects would go by which equal constants are shared."""
        self._seen[id(value)] = value, b"%d" % self._depth
        self._depth += 1
        try:
            return super()._hashed(value)
        finally:
            self._depth -= 1

    def _contents(self, value: Any) -> Iterable[Bytes]:
        kind = type(value)
        if kind is dict:  # secrets too, since a fingerprint is neither stored nor shown
            return (*self._items(list(value)), *self._items(list(value.values())))
        if kind is collections.deque:
            return self._items([value.maxlen, *value])
        if kind is CodeType:
            return [self.of(_instructions(value))]
        if is_database(value) or is_a(value, "matplotlib.artist", "Artist") or is_a(value, "ipywidgets", "Widget"):
            raise Unreadable("its state is in a database, in a drawing or on the page")
        if is_a(value, "concurrent.futures", "Executor"):
            raise Unreadable("its state is in its workers")
        if value is not self._value and id(value) in self._shared_by(kind):
            return []
        return super()._contents(value)

    def _data(self, value: Any) -> Iterable[Bytes] | None:
        if is_a(value, "sklearn.neighbors", "KDTree") or is_a(value, "sklearn.neighbors", "BallTree"):
            return [self.of((value.get_arrays(), value.__getstate__()[-2:]))]  # the rest counts its queries
        if is_a(value, "pandas", "Index"):
            return [self.of(getattr(value, "freqstr", None)), *self._pandas(value)]
        if not self._with_private:
            return super()._data(value)
        if is_a(value, "pandas.io.formats.style", "Styler"):
            raise Unreadable("it is rewritten each time that it is shown")
        if not _is_all_data(value):
            return None
        return [self.of(_extras(value)), *(super()._data(value) or [self.of(self._pickled(value))])]

    def _pickled(self, value: Any) -> object:
        own = getattr(value, "__dict__", None)  # first, since a compiled class makes it at the first look
        make, arguments, state, items, pairs = pickling.reduced(value).parts()
        if is_users(type(value).__module__) and state is not own:
            items.append(self._attributes(value, own))  # which its class may keep out of a pickle
        if type(state) is tuple and len(state) == 2 and not pickling.has_own_pickling(type(value)):  # it has slots
            state = (state[0] or {}) | state[1]
        return [make, arguments, self._attributes(value, state), items, pairs]

    def _attributes(self, value: Any, state: Any) -> object:
        if type(state) is not dict:
            return state
        kind = type(value)
        is_own = self._kinds.is_plain(kind) or is_users(kind.__module__)
        if not (is_own and self._with_private):  # a stale cache in the user's own object is hidden state
            state = {name: it for name, it in state.items() if not self._kinds.is_cache(kind, name)}
        if self._with_private:
            self.filled.update(f"{kind.__name__}.{name}{size}" for name, it in state.items() if (size := _filling(it)))
        elif not (is_own or compares_by_value(kind)):
            state = {name: it for name, it in state.items() if not str(name).startswith("_")}
        return sorted(state.items(), key=lambda it: str(it[0]))

    def _definition(self, value: Any) -> object:
        if isinstance(value, FunctionType):
            return self._function(value)
        if isinstance(value, BuiltinMethodType | MethodWrapperType) and not inspect.ismodule(value.__self__):
            return value.__name__, value.__self__
        if inspect.isclass(value) and is_users(value.__module__):
            fields = inspect.get_annotations(value), vars(value).get("__pydantic_fields__")
            held = {name: it for name, it in members(value).items() if not name.startswith("__annotate")}
            return value.__name__, value.__bases__, held, fields
        return super()._definition(value)

    def _function(self, function: FunctionType) -> object:
        """By what it runs. Its source may be gone, or be in a file that has been edited since."""
        code, module = function.__code__, function.__globals__.get("__name__")
        if module == "__main__" and code.co_name in self._rewritten:
            raise Unreadable("the export rewrote it")
        held = [function.__defaults__, function.__kwdefaults__, [it.cell_contents for it in function.__closure__ or ()]]
        if not is_users(module):
            return function.__qualname__, held if "<locals>" in code.co_qualname and not _is_public(function) else None
        return code, held, vars(function), self._globals_of(function)


def _is_public(function: FunctionType) -> bool:
    """A library offers it under its own name, decorated or not."""
    path, module = function.__qualname__.split("."), function.__module__
    found: object = functools.reduce(lambda owner, name: getattr(owner, name, None), path, sys.modules.get(module))
    return found is function and not is_users(module)


def _shared_instances(kind: type) -> set[int]:
    """The ids of a library's own, such as the generator behind `random.shuffle`. They are no part of what uses them."""
    module = None if is_users(kind.__module__) else sys.modules.get(kind.__module__)
    return {id(it) for name, it in getattr(module, "__dict__", {}).items() if type(it) is kind and _is_private(name)}


def _is_private(name: str) -> bool:
    return name.startswith("_") and not name.startswith("__")


def _is_all_data(value: Any) -> bool:
    """Its pickle would also hold how it is laid out."""
    is_frame = arrays.is_pandas(value) or arrays.is_polars(value) or library(value) == "pyarrow"
    is_sparse = is_a(value, "scipy.sparse", "sparray") or is_a(value, "scipy.sparse", "spmatrix")
    return is_frame or is_sparse or arrays.is_array(value) or arrays.is_tensor(value) or type(value) is memoryview


def _extras(data: Any) -> object:
    """What an array or a frame has beside its values, such as the unit of a subclass."""
    if arrays.is_tensor(data):
        return data.requires_grad, data.grad if data.is_leaf else None
    if arrays.is_pandas(data):
        return [getattr(data, name, None) for name in getattr(type(data), "_metadata", ())]
    return getattr(data, "__dict__", None) if arrays.is_array(data) and library(data) != "numpy" else None


def _filling(attribute: object) -> str:
    """Empty for what a cache may start as. One that is a dict grows with each look."""
    if isinstance(attribute, dict):
        return f"[{len(attribute)}]"
    return "" if attribute is None or attribute is False or (type(attribute) is list and not attribute) else "="


def _instructions(code: CodeType) -> object:
    """Alike in a cell and in a script. Python compiles `np.sum(x)` otherwise in a file that also imports `np`."""
    bytecode: Any = dis.Bytecode(code)
    pairs = itertools.pairwise([*bytecode, None])  # from Python 3.13, a class notes its line
    kept = [it for it, then in pairs if it and it.opname not in _PADDING and getattr(then, "argval", "") != _LINE]
    place = functools.partial(bisect.bisect_left, [it.offset for it in kept])
    steps = [
        (it.opname.replace("METHOD", "ATTR"), place(it.argval) if it.opcode in dis.hasjrel else it.argval)
        for it in kept
    ]
    handlers = [(place(it.start), place(it.end), place(it.target)) for it in bytecode.exception_entries]
    keywords = [it for it in code.co_consts if type(it) is tuple]  # in Python 3.11 a step does not show them
    return steps, handlers, keywords, code.co_varnames, code.co_argcount, code.co_kwonlyargcount
