"""Changes to the user's variables: names that were bound or deleted, and values that were changed in place."""

import contextlib
import functools
import re
import types
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from turnwise._history.undo.budget import Budget
from turnwise._history.undo.outline import Outline, difference, outline_of
from turnwise._history.undo.plan import DROPPED, Plan, grouped
from turnwise._history.undo.values.checksum import checksum
from turnwise._history.undo.values.size import bytes_held
from turnwise._history.undo.values.states import ABSENT, State, Unkept
from turnwise._history.undo.values.watch import Watch

Namespace = dict[str, Any]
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
    left: object = None  # a checksum of what the turn left, if it could be read

    def note_what_is_left(self, namespace: Namespace) -> None:
        self.left = _mark(namespace, self.name)

    def drop(self) -> None:
        self.old, self.states, self.is_dropped = ABSENT, [], True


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
    if any(it.states for it in found):  # an earlier call's variable may hold one of these objects too
        for name in (latest := {it.name: it for it in turns if it.is_certain}).keys() - {it.name for it in found}:
            latest[name].note_what_is_left(namespace)
    for change in found:
        _settle(change, namespace)
        budget.keep(change)
    turns += found


def _settle(change: VariableChange, namespace: Namespace) -> None:
    """Let go of what no undo needs, and measure the rest."""
    if not change.is_rebound:
        change.old = ABSENT
    kept = [it for it in (change.old, *(state.kept for state in change.states)) if it is not ABSENT]
    with contextlib.suppress(Exception):  # from an object's own code
        change.size = bytes_held(kept, beside=namespace.get(change.name)) if kept else 0
    if change.is_certain:
        change.note_what_is_left(namespace)


def summary(changes: Sequence[VariableChange]) -> list[str]:
    groups = grouped(changes, lambda it: it.name).values()
    return list(filter(None, map(_described, groups)))


def add_to(plan: Plan, changes: Sequence[VariableChange], namespace: Namespace) -> None:
    restored: set[VariableChange] = set()
    for name, own in grouped(changes, lambda it: it.name).items():
        if any(it.is_dropped for it in own):
            plan.cannot.append(f"{_described(own) or name}, since {DROPPED}")
            continue
        if unkept := [it for it in own if it.unkept]:
            what = "what changed" if any(it.is_certain for it in unkept) else "anything that changed"
            plan.cannot.append(f"{what} inside {name}, since {unkept[0].unkept}")
        if kept := [it for it in own if it.is_rebound or it.states]:
            restored.update(kept)
            plan.restores += filter(None, [_described(own)])
            plan.overwrites += filter(None, [_later_change([it for it in own if it.is_certain], namespace)])
    for change in reversed(changes):
        if change in restored:
            plan.steps.append((change.name, functools.partial(_restore, change, namespace)))


def _described(own: Sequence[VariableChange]) -> str:
    how = difference(own[0].before, own[-1].after) if any(it.is_certain for it in own) else "may have changed"
    return how and f"{own[0].name}: {how}"


def _later_change(own: Sequence[VariableChange], namespace: Namespace) -> str:
    name, now = own[0].name, _mark(namespace, own[0].name)
    if now != own[-1].left:
        return f"{name} has changed since, and that change will be lost"
    if now[-1] is None or own[0].cell_number != own[-1].cell_number:
        return f"{name} cannot be checked for changes of yours, and any will be lost"
    return ""


def _restore(change: VariableChange, namespace: Namespace) -> None:
    for state in change.states:
        state.restore()
    if change.is_rebound and change.old is ABSENT:
        namespace.pop(change.name, None)
    elif change.is_rebound:
        namespace[change.name] = change.old


def _mark(namespace: Namespace, name: str) -> tuple[object, ...]:
    if name not in namespace:
        return ("absent",)
    return (it,) if (it := checksum(namespace[name])) is not None else (id(namespace[name]), None)


def _bindings(namespace: Namespace) -> Namespace:
    return {name: it for name, it in list(namespace.items()) if isinstance(name, str) and not _IPYTHONS.fullmatch(name)}


def _is_same(old: object, new: object) -> bool:
    return old is new or (type(old) is type(new) and type(old) in (int, str, bytes) and old == new)


def _has_changed(state: State) -> bool | None:
    try:
        return state.has_changed()
    except Exception:  # it could be read before
        return True
