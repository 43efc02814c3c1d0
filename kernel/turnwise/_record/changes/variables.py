"""Changes to the user's variables: names that were bound or deleted, and values that were changed in place."""

import contextlib
import functools
import types
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from turnwise._jupyter.shell import IPYTHONS_NAMES
from turnwise._record.changes.budget import Budget
from turnwise._record.changes.outline import Outline, difference, outline_of
from turnwise._record.changes.plan import DROPPED, UndoPlan, grouped
from turnwise._record.names import ReachedNames
from turnwise._record.values import arrays, states
from turnwise._record.values.checksum import checksum
from turnwise._record.values.copies import LargeState
from turnwise._record.values.disk import Spilled, SpillFiles
from turnwise._record.values.kinds import ABSENT
from turnwise._record.values.library_state import spill_all
from turnwise._record.values.size import bytes_held
from turnwise._record.values.states import Copied, State
from turnwise._record.values.watch import Watch

Namespace = dict[str, Any]
_WORTH_MEASURING_AGAIN = 2**20  # bytes


@dataclass(eq=False)
class VariableChange:
    """What one call did to one variable. Only the main thread makes or restores one."""

    name: str
    namespace: Namespace = field(repr=False)
    cell_number: int
    before: Outline | None
    after: Outline | None
    old: Any  # what the name was bound to, or a `Copied` or a `Spilled` in its place
    is_rebound: bool
    states: list[State] = field(default_factory=list)  # of the objects in `old` that changed
    unkept: str = ""  # why something else that changed in it cannot be put back
    is_certain: bool = True  # that it has changed
    is_unchecked: bool = False  # it holds something in which no change can be seen
    is_dropped: bool = False
    is_restored: bool = False
    size: int = 0
    left: object = None  # a checksum of what the turn left. Only the turn's last change to a name has it
    _shared: int = 0  # the bytes that it shares with the variable, which are free while that lives
    _measured_beside: int | None = None  # the id of the variable's value at the time

    @property
    def is_restorable(self) -> bool:
        return bool(self.is_rebound or self.states) and not self.is_dropped

    @property
    def is_on_disk(self) -> bool:
        return type(self.old) is Spilled or any(it.is_on_disk for it in self._saved())

    def measure(self) -> None:
        value = self.namespace.get(self.name)
        is_stale = self._measured_beside != id(value) and self._shared >= _WORTH_MEASURING_AGAIN
        if self._measured_beside is None or is_stale:
            self._measured_beside = id(value)
            old = [] if issubclass(type(self.old), Copied) else [self.old]
            with contextlib.suppress(Exception):  # from an object's own code
                self.size, self._shared = bytes_held([*old, *(it.kept for it in self._saved())], beside=value)

    def spill(self, disk: SpillFiles, *, is_fresh: bool = False) -> None:
        """Later on, the parts of an old value may have been changed through other names. A frame's cannot have been."""
        is_as_it_was = is_fresh or arrays.is_pandas(self.old) or arrays.is_polars(self.old)
        with contextlib.suppress(Exception):  # it cannot be pickled, or the disk is full
            if saved := self._saved():
                spill_all(saved, disk)
            elif self.is_rebound and is_as_it_was and disk.make_room(self.size + self._shared):
                self.old = Spilled(self.old, disk)
        self._measured_beside = None
        self.measure()

    def drop(self) -> None:
        self.old, self.states, self.size, self.is_dropped = ABSENT, [], 0, True

    def restore(self) -> None:
        with warnings.catch_warnings(action="ignore"):
            for state in sorted(self.states, key=lambda it: not isinstance(it, LargeState)):
                state.restore()
        if not self.is_rebound and issubclass(type(self.old), Copied):
            self.namespace.setdefault(self.name, self.old.original())
        elif self.old is ABSENT:
            self.namespace.pop(self.name, None)
        else:
            self.namespace[self.name] = self.old.load() if type(self.old) is Spilled else states.original(self.old)
        self.is_restored = True

    def _saved(self) -> list[State]:
        return [*self.states, self.old] if issubclass(type(self.old), Copied) else self.states


class VariableWatch:
    """The variables as they stand before some code runs."""

    def __init__(
        self, namespace: Namespace, hidden: Namespace, code: Iterable[types.CodeType], budget: Budget, cell_number: int
    ) -> None:
        """`hidden` has IPython's own variables."""
        self._namespace, self._budget, self._cell_number = namespace, budget, cell_number
        reach, room = _reach(namespace, hidden, code), budget.room()
        reach.add(name for name in reach.replaced if _size(namespace.get(name)) > room.most_pinned)  # to let go of it
        self._watch = watch = Watch(reach, room, budget.spares)
        watch.keep()
        self._bound = _bindings(namespace) | {name: namespace[name] for name in watch.states}
        self._outlines = {name: outline_of(namespace[name]) for name in watch.states}
        for name in watch.states:
            if (state := watch.large.get(id(namespace[name]))) is not None:
                self._bound[name], state.home = state, (namespace, name)
        for state in watch.large.values():
            state.let_go()

    def changes(self) -> list[VariableChange]:
        change_of = functools.cache(_change_of)
        found = []
        for name in self._bound | _bindings(self._namespace):
            old, new = self._bound.get(name, ABSENT), self._namespace.get(name, ABSENT)
            touched = list(filter(None, map(change_of, self._watch.states.get(name, ()))))
            if (is_rebound := not states.is_same(old, new)) or touched:
                found.append(self._change(name, old, new, is_rebound, touched))
        self._leave_spares([name for name in self._watch.states if name not in {it.name for it in found}])
        return found

    def _change(self, name: str, old: Any, new: object, is_rebound: bool, touched: list[State]) -> VariableChange:
        before = self._outlines[name] if name in self._outlines else outline_of(old)
        old = old.stand_in() if issubclass(type(old), Copied) else old
        change = VariableChange(name, self._namespace, self._cell_number, before, outline_of(new), old, is_rebound)
        change.states = [it for it in touched if not it.unkept]
        change.unkept = next((it.unkept for it in touched if it.unkept and it.is_certain), "")
        change.is_certain = is_rebound or any(it.is_certain for it in touched)
        change.is_unchecked = any(it.unkept and not it.is_certain for it in touched)
        if is_rebound and issubclass(type(old), Copied) and old.unkept:
            change.drop()
        elif not change.is_restorable:
            change.old = ABSENT
        return change

    def _leave_spares(self, unchanged: list[str]) -> None:
        """They are wanted for as long as those variables are."""
        namespace, owners = self._namespace, [name for name in unchanged if self._watch.large_in[name]]
        ids = {name: id(namespace.get(name)) for name in owners}
        self._budget.spares |= {it.key: it.kept for name in owners for it in self._watch.large_in[name] if it.kept}
        self._budget.are_spares_wanted = lambda: all(id(namespace.get(name)) == ids[name] for name in ids)


def too_large_to_keep(
    namespace: Namespace, hidden: Namespace, code: Iterable[types.CodeType], budget: Budget
) -> list[str]:
    """A quick estimate, for the user who is asked to allow the code. It samples, and copies nothing."""
    reach, sizes = _reach(namespace, hidden, code), {}
    for name in reach.names():
        if callable(value := namespace.get(name)):
            reach.follow_inside(value)
        reach.add(reach.replaced)
        sizes[name] = 0 if arrays.is_array(value) and not arrays.can_be_written(value) else _size(value)
    in_memory, on_disk, left_out = budget.limit(), budget.disk.capacity(), []
    for name, size in sorted(sizes.items(), key=lambda it: it[1]) if in_memory else ():
        if size <= in_memory:
            in_memory -= size
        elif size <= on_disk:
            on_disk -= size
        else:
            left_out.append(name)
    return left_out


def binding_change(name: str, namespace: Namespace, new: object, cell_number: int) -> VariableChange:
    """For a name that is about to be bound."""
    old = namespace.get(name, ABSENT)
    return VariableChange(name, namespace, cell_number, outline_of(old), outline_of(new), old, old is not new)


def record(found: list[VariableChange], turns: list[VariableChange], budget: Budget) -> None:
    """Add one call's changes to its turn's, straight after the call."""
    for change in (it for it in found if it.is_restorable and it.old is not ABSENT):
        change.measure()
        if change.size >= _WORTH_MEASURING_AGAIN and not budget.fits(change.size):
            change.spill(budget.disk, is_fresh=True)
        budget.keep_movable(change)
    turns += found
    names, is_in_place = {it.name for it in found}, any(it.states for it in found)
    for name, own in grouped((it for it in turns if it.is_restorable), lambda it: it.name).items():
        # A variable from an earlier call may hold one of the objects that this call changed.
        if name in names or (is_in_place and own[-1].cell_number == found[0].cell_number):
            own[-1].left = _mark(own)


def summary(changes: Sequence[VariableChange]) -> list[str]:
    """New names come last, since what was overwritten matters most."""
    groups = sorted(grouped(changes, lambda it: it.name).values(), key=lambda own: own[0].before is None)
    return list(filter(None, (_described(own) for own in groups if any(it.is_certain for it in own))))


def unchecked(changes: Sequence[VariableChange]) -> list[str]:
    """The variables that may have changed, and that `summary` leaves out."""
    groups = grouped(changes, lambda it: it.name)
    return [name for name, own in groups.items() if not any(it.is_certain for it in own)]


def add_to(plan: UndoPlan, changes: Sequence[VariableChange]) -> None:
    restored: set[VariableChange] = set()
    for name, own in grouped(changes, lambda it: it.name).items():
        if any(it.is_dropped for it in own):
            plan.cannot.append(f"{_described(own) or name}, since {DROPPED}")
            continue
        if unkept := next((it.unkept for it in own if it.unkept), ""):
            plan.cannot.append(f"what changed inside {name}, since {unkept}")
        if any(it.is_unchecked for it in own):
            plan.left_alone.append(name)
        if kept := [it for it in own if it.is_restorable]:
            restored.update(kept)
            plan.restores += filter(None, [_described(own)])
            if (has_changed := _has_changed_since(kept)) is None:
                plan.unchecked.append(name)
            elif has_changed:
                plan.overwrites.append(f"{name} has changed since, and that change will be lost")
    plan.steps += ((change.name, change.restore) for change in reversed(changes) if change in restored)


def _described(own: Sequence[VariableChange]) -> str:
    how = difference(own[0].before, own[-1].after) if any(it.is_certain for it in own) else "may have changed"
    return how and f"{own[0].name}: {how}"


def _has_changed_since(own: Sequence[VariableChange]) -> bool | None:
    """None if there is no telling, as where the user's cells ran between one call and the next."""
    if (now := _mark(own)) is not None and now == own[-1].left:
        return False if own[0].cell_number == own[-1].cell_number else None
    return True if now is not None and now == _mark(own) else None


def _mark(own: Sequence[VariableChange]) -> object:
    """Of all that an undo would overwrite. An object that was changed may now have another name, or none."""
    value = own[0].namespace.get(own[0].name, ABSENT)
    is_overwritten = any(it.is_rebound or issubclass(type(it.old), Copied) for it in own)
    return checksum([value if is_overwritten else id(value), *(it.present() for one in own for it in one.states)])


def _reach(namespace: Namespace, hidden: Namespace, code: Iterable[types.CodeType]) -> ReachedNames:
    visible = {name for name, value in _bindings(namespace).items() if hidden.get(name, ABSENT) is not value}
    return ReachedNames(namespace, visible, code)


def _bindings(namespace: Namespace) -> Namespace:
    return {
        name: it for name, it in list(namespace.items()) if isinstance(name, str) and not IPYTHONS_NAMES.fullmatch(name)
    }


def _size(value: object) -> int:
    try:
        return bytes_held([value], beside=None)[0]
    except Exception:  # from an object's own code
        return 0


def _change_of(state: State) -> State | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return state.change()
    except Exception:  # it could be read before
        return states.Unchecked() if state.unkept else state
