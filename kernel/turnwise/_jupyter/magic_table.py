"""IPython's table of magics. It can register a magic, but has no way to take one back."""

import contextlib
from collections.abc import Callable
from typing import Any, Literal

from IPython.core.magic import Magics, no_var_expand

from turnwise._jupyter.shell import Shell


class MagicTable:
    """Knows which magics are ours, and puts back the ones that they hid when it is closed."""

    def __init__(self, shell: Shell) -> None:
        self.ours: frozenset[str] = frozenset()
        self._ipython, self._manager = shell.ipython, shell.ipython.magics_manager
        self._undo = contextlib.ExitStack()

    def others(self, kind: Literal["line", "cell"]) -> set[str]:
        return {*self._manager.magics[kind], *self._manager.lazy_magics} - self.ours

    def add_class(self, magics: Magics) -> None:
        for name in magics.magics["line"]:
            self._claim(name)
        self._manager.register(magics)
        self._undo.callback(self._manager.registry.pop, type(magics).__name__)
        self._undo.callback(self._ipython.configurables.remove, magics)

    def add_function(self, name: str, function: Callable[..., Any]) -> None:
        self._claim(name)
        self._manager.register_function(no_var_expand(function), "line_cell", name)

    def close(self) -> None:
        self._undo.close()

    def _claim(self, name: str) -> None:
        self.ours |= {name}
        for table in self._manager.magics.values():
            if name in table:
                self._undo.callback(table.update, {name: table[name]})
            self._undo.callback(table.pop, name)
