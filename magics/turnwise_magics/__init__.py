"""The IPython extension behind `%load_ext turnwise`. Nothing here is for importing."""

import contextlib

from IPython.core.interactiveshell import InteractiveShell

from turnwise._cells.notebook import Notebook
from turnwise_magics import _hooks, _magics

__all__: list[str] = []
_loaded: dict[InteractiveShell, contextlib.ExitStack] = {}


def load_ipython_extension(shell: InteractiveShell) -> None:
    notebook = Notebook(shell, _magics.MAGICS)
    _loaded[shell] = undo = contextlib.ExitStack()
    _hooks.install(notebook, undo)
    notebook.open()
    undo.callback(notebook.close)


def unload_ipython_extension(shell: InteractiveShell) -> None:
    _loaded.pop(shell).close()
