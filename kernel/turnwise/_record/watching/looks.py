"""Telling a cell of the user's that only looks from one that changes a variable in place.

Their text can be the same: `items.sort()` changes a list, but `np.sort(a)` and a polars `df.sort("a")` change nothing.
"""

from collections import deque
from collections.abc import Mapping
from types import ModuleType, NoneType
from typing import Any

from turnwise._record.names import changes_in, parse_cell
from turnwise._record.values.checksum import checksum

_NOT_WORTH_A_LOOK = (list, dict, set, deque, bytearray, ModuleType, NoneType)


class LookWatch:
    """Made just before a cell, on the main thread."""

    def __init__(self, source: str, namespace: Mapping[str, Any]) -> None:
        try:
            statements = parse_cell(source).body
        except (SyntaxError, ValueError, RecursionError):
            statements = []
        self._namespace = namespace
        guessed = changes_in(*statements) - changes_in(*statements, guess=False)
        self._before = {name: self._mark(name) for name in guessed}

    def only_looked_at(self) -> frozenset[str]:
        """A module that the cell has just imported counts too."""
        modules = {name for name in self._before if issubclass(type(self._namespace.get(name)), ModuleType)}
        return frozenset(modules | {name for name, it in self._before.items() if it and it == self._mark(name)})

    def _mark(self, name: str) -> object:
        """None where there is no telling."""
        if issubclass(type(value := self._namespace.get(name)), _NOT_WORTH_A_LOOK):
            return None
        return None if (found := checksum(value)) is None else (id(value), found)
