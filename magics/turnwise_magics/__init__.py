"""The IPython extension behind `%load_ext turnwise`. Nothing here is for importing."""

from IPython.core.interactiveshell import InteractiveShell

from turnwise._jupyter.shell import Shell
from turnwise._notebook.notebook import Notebook, notebooks
from turnwise_magics._magics import TurnwiseMagics

__all__: list[str] = []


def load_ipython_extension(shell: InteractiveShell) -> None:
    notebooks[shell] = notebook = Notebook(Shell(shell))
    notebook.magic_table.add_class(TurnwiseMagics(shell, notebook))
    notebook.conversation.start()


def unload_ipython_extension(shell: InteractiveShell) -> None:
    notebooks.pop(shell).close()
