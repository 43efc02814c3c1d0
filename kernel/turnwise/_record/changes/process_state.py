"""Changes to what no variable holds, and yet decides what the user's next cell computes."""

import functools
import os
import pickle
import random
import sys
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from turnwise._record.changes.plan import UndoPlan, grouped


class _Part(NamedTuple):
    name: str
    get: Callable[[], object]
    set: Callable[[Any], None]
    is_routine: bool = False  # a line under every turn that draws a sample would be noise


class ProcessChange(NamedTuple):
    part: _Part
    cell_number: int
    before: object
    after: object


class ProcessWatch:
    """The working folder, the shared random generators and the environment, as they stand before some code runs."""

    def __init__(self, words: Collection[str], cell_number: int) -> None:
        """Only environment variables among the code's `words` count, since libraries set their own when imported."""
        self._words, self._cell_number, self._environment = words, cell_number, dict(os.environ)
        self._before = [(part, part.get()) for part in _parts()]

    def changes(self) -> list[ProcessChange]:
        named = sorted(name for name in {*self._environment, *os.environ} if name in self._words)
        before = [*self._before, *((_variable(name), self._environment.get(name)) for name in named)]
        found = (ProcessChange(part, self._cell_number, old, part.get()) for part, old in before)
        return [it for it in found if it.before != it.after]


def summary(changes: Sequence[ProcessChange]) -> list[str]:
    return [own[0].part.name for own in _lasting(changes) if not own[0].part.is_routine]


def add_to(plan: UndoPlan, changes: Sequence[ProcessChange]) -> None:
    """Later work is never overwritten: a generator that was set back past it would repeat its numbers."""
    for own in _lasting(changes):
        part = own[0].part
        if [it.after for it in own] == [*(it.before for it in own[1:]), part.get()]:
            plan.restores.append(part.name)
            plan.steps.append((part.name, functools.partial(part.set, own[0].before)))
        else:
            plan.cannot.append(f"{part.name}, since other code has changed it too")


def _lasting(changes: Sequence[ProcessChange]) -> list[list[ProcessChange]]:
    return [own for own in grouped(changes, lambda it: it.part.name).values() if own[0].before != own[-1].after]


def _parts() -> list[_Part]:
    parts = [
        _Part("the working folder", _folder, os.chdir),
        _Part("the state of `random`", random.getstate, random.setstate, is_routine=True),
    ]
    if generator := sys.modules.get("numpy.random"):
        parts.append(
            _Part(
                "the state of `numpy.random`",
                lambda: pickle.dumps(generator.get_state(legacy=False)),  # it holds an array, which has no plain ==
                lambda state: generator.set_state(pickle.loads(state)),
                is_routine=True,
            )
        )
    return parts


def _folder() -> Path | None:
    try:
        return Path.cwd()
    except OSError:  # it has been deleted
        return None


def _variable(name: str) -> _Part:
    def set_to(value: str | None) -> None:
        if value is None:
            del os.environ[name]
        else:
            os.environ[name] = value

    return _Part(f"the environment variable {name}", functools.partial(os.environ.get, name), set_to)
