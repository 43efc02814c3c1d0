"""Changes to the user's variables: names that were bound or deleted, and values that were changed in place."""

import contextlib
import functools
import re
import types
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from turnwise._record.changes.budget import Budget
from turnwise._record.changes.outline import Outline, difference, outline_of
from turnwise._record.changes.plan import DROPPED, UndoPlan, grouped
from turnwise._record.values.checksum import checksum
from turnwise._record.values.size import bytes_held
from turnwise._record.values.states import ABSENT, State, Unkept
from turnwise._record.values.watch import Watch

Namespace = dict[str, Any]
Mark = tuple[int, object]  # the id of a variable's value, and a checksum, or None if it cannot be read
_WORTH_MEASURING_AGAIN = 2**20  # bytes
_IPYTHONS = re.compile(r"_+|_i+|_i?\d+|_[iod]h|_exit_code|In|Out|__\w+__")


@dataclass(eq=False)
class VariableChange:
    """What one call did to one variable. Only the main thread makes or restores one."""

    name: str
    cell_number: int
    before: Outline | None
    after: Outline | None
    old: Any  # what the name was bound to
    is_rebound: bool
    states: list[State] = field(default_factory=list)  # of the objects in `old` that changed
    unkept: str = ""  # why something else in it cannot be put back
    is_certain: bool = True
    is_dropped: bool = False
    size: int = 0
    measured_beside: int = 0  # the id of the variable's value at the time
    left: Mark = (0, None)  # of what the turn left. Only the turn's last change to a name has it

    def drop(self) -> None:
        self.old, self.states, self.size, self.is_dropped = ABSENT, [], 0, True


class VariableWatch:
    """The variables as they stand before some code runs."""

    def __init__(
        self, namespace: Namespace, hidden: Namespace, code: Iterable[types.CodeType], room: int, cell_number: int
    ) -> None:
        """`hidden` has IPython's own variables."""
        self._namespace, self._cell_number = namespace, cell_number
        self._bound = _bindings(namespace)
        visible = {name for name, value in self._bound.items() if hidden.get(name, ABSENT) is not value}
        self._watch = Watch(namespace, visible, room)
        self._watch.keep_for(code)
        self._bound |= {name: namespace[name] for name in self._watch.states}
        self._outlines = {name: outline_of(self._bound[name]) for name in self._watch.states}

    def changes(self) -> list[VariableChange]:
        has_changed = functools.cache(_has_changed)
        found = []
        for name in self._bound | _bindings(self._namespace):
            old, new = self._bound.get(name, ABSENT), self._namespace.get(name, ABSENT)
            touched = [it for it in self._watch.states.get(name, ()) if has_changed(it) is not False]
            if touched or not _is_same(old, new):
                change = binding_change(name, old, new, self._cell_number)
                change.before = self._outlines.get(name, change.before)
                change.states = [it for it in touched if not isinstance(it, Unkept)]
                change.unkept = next((it.why for it in touched if isinstance(it, Unkept)), "")
                change.is_certain = change.is_rebound or any(map(has_changed, touched))
                found.append(change)
        return found


def binding_change(name: str, old: object, new: object, cell_number: int) -> VariableChange:
    return VariableChange(name, cell_number, outline_of(old), outline_of(new), old, old is not new)


def record(found: list[VariableChange], turns: list[VariableChange], namespace: Namespace, budget: Budget) -> None:
    """Add one call's changes to its turn's, straight after the call."""
    names, is_in_place = {it.name for it in found}, any(it.states for it in found)
    for change in found:
        if not (change.is_rebound or change.states):
            change.old = ABSENT
        elif change.old is not ABSENT:
            is_sharing = _measure(change, namespace) >= _WORTH_MEASURING_AGAIN
            budget.keep(change, functools.partial(_measure, change, namespace) if is_sharing else None)
    turns += found
    for name, own in grouped(_restorable(turns), lambda it: it.name).items():
        # A variable from an earlier call may hold one of the objects that this call changed.
        if name in names or (is_in_place and own[-1].cell_number == found[0].cell_number):
            own[-1].left = _mark(own, namespace)


def _measure(change: VariableChange, namespace: Namespace) -> int:
    """Sets its size. Returns the bytes that it shares with the variable, which are free while that lives."""
    value, shared = namespace.get(change.name), 0
    if change.measured_beside != id(value):
        change.measured_beside = id(value)
        with contextlib.suppress(Exception):  # from an object's own code
            change.size, shared = bytes_held([change.old, *(it.kept for it in change.states)], beside=value)
    return shared


def _restorable(changes: Iterable[VariableChange]) -> list[VariableChange]:
    return [it for it in changes if (it.is_rebound or it.states) and not it.is_dropped]


def summary(changes: Sequence[VariableChange]) -> list[str]:
    """New names come last, since what was overwritten matters most."""
    groups = sorted(grouped(changes, lambda it: it.name).values(), key=lambda own: own[0].before is None)
    return list(filter(None, map(_described, groups)))


def add_to(plan: UndoPlan, changes: Sequence[VariableChange], namespace: Namespace) -> None:
    restored: set[VariableChange] = set()
    for name, own in grouped(changes, lambda it: it.name).items():
        if any(it.is_dropped for it in own):
            plan.cannot.append(f"{_described(own) or name}, since {DROPPED}")
            continue
        if unkept := [it for it in own if it.unkept]:
            what = "what changed" if any(it.is_certain for it in unkept) else "anything that changed"
            plan.cannot.append(f"{what} inside {name}, since {unkept[0].unkept}")
        if kept := _restorable(own):
            restored.update(kept)
            plan.restores += filter(None, [_described(own)])
            if (has_changed := _has_changed_since(kept, namespace)) is None:
                plan.unchecked.append(name)
            elif has_changed:
                plan.overwrites.append(f"{name} has changed since, and that change will be lost")
    for change in reversed(changes):
        if change in restored:
            plan.steps.append((change.name, functools.partial(_restore, change, namespace)))


def _described(own: Sequence[VariableChange]) -> str:
    how = difference(own[0].before, own[-1].after) if any(it.is_certain for it in own) else "may have changed"
    return how and f"{own[0].name}: {how}"


def _has_changed_since(own: Sequence[VariableChange], namespace: Namespace) -> bool | None:
    """None if there is no telling, as where the user's cells ran between one call and the next."""
    (left_id, left), (id_now, now) = own[-1].left, _mark(own, namespace)
    if now is not None and now == left:
        return False if own[0].cell_number == own[-1].cell_number else None
    is_readable = now is not None and now == _mark(own, namespace)[1]  # a figure's checksum differs each time
    return True if is_readable or id_now != left_id else None


def _restore(change: VariableChange, namespace: Namespace) -> None:
    for state in change.states:
        state.restore()
    if change.old is ABSENT:
        namespace.pop(change.name, None)
    else:
        namespace[change.name] = change.old


def _mark(own: Sequence[VariableChange], namespace: Namespace) -> Mark:
    """Of all that an undo would overwrite. An object that was changed may now have another name, or none."""
    value = namespace.get(own[0].name, ABSENT)
    written = [state.present() for change in own for state in change.states]
    return id(value), checksum([value if any(it.is_rebound for it in own) else id(value), *written])


def _bindings(namespace: Namespace) -> Namespace:
    return {name: it for name, it in list(namespace.items()) if isinstance(name, str) and not _IPYTHONS.fullmatch(name)}


def _is_same(old: object, new: object) -> bool:
    return old is new or (type(old) is type(new) and type(old) in (int, str, bytes) and old == new)


def _has_changed(state: State) -> bool | None:
    try:
        return state.has_changed()
    except Exception:  # it could be read before
        return True
