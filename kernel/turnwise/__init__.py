"""Work with Claude in a notebook.

The public surface is the names below, the magics, the settings and the `turnwise` command. Inside, each layer imports
only from those above it in this list:

    _driver      lines to events, and the state machine that alone says whether a turn is running
    _secrets     what a secret is, the values that are known to be one, and the masking step
    _cli         the CLI as a program: its flags, its process, its files, and a folder's configuration
    _session     a conversation: the driver joined to a CLI. `Session` lives here
    _jupyter     all that touches the internals of IPython, ipykernel and ipywidgets
    _namespace   what Claude is told about the user's variables and cells
    _rows        `ask_each`: rows, lean workers, pacing and the cache
    _views       transcripts, the status line and requests, rendered
    _page        the kernel's half of the JupyterLab extension, whose other half is in `_labextension`
    _record      what happened in this kernel: each turn and each run of a cell, and the files that keep them
    _tools       Claude's tools on the notebook, and the toolbox that calls them
    _cell        a cell while it waits: it runs tools, shows requests, and hears the stop button
    _rerun       running code in a fresh process, and comparing its variables with this kernel's
    _replay, _undo, _export, _resume, _rewind, _check    each reads the record, and none knows another
    _notebook    reading a cell and sending it, and the file that wires all this together. `ask` uses it
    _offline     the scripted model, for the demo and the tests
    _setup       the demo, the doctor and the kernelspec

`turnwise_magics` sits below them all, and is loaded by name. The other files here are not layers:

    _ask, _ask_each, _tool, _command    the ways in: the public functions, and the `turnwise` command
    _blocking, _diffs, _errors, _files, _images, _jsonl, _storage, _system, _text, _version    shared helpers
"""

from typing import TYPE_CHECKING as _TYPE_CHECKING

from turnwise._ask import ask, ask_async
from turnwise._ask_each import ask_each, ask_each_async
from turnwise._errors import AnswerError, RowsError, TurnError, TurnwiseError
from turnwise._session.session import Session
from turnwise._tool import tool
from turnwise._version import __version__ as __version__

if _TYPE_CHECKING:
    from IPython.core.interactiveshell import InteractiveShell

__all__ = [
    "AnswerError",
    "RowsError",
    "Session",
    "TurnError",
    "TurnwiseError",
    "ask",
    "ask_async",
    "ask_each",
    "ask_each_async",
    "tool",
]


def load_ipython_extension(shell: "InteractiveShell") -> None:
    if shell.extension_manager is not None:
        shell.extension_manager.load_extension("turnwise_magics")


def unload_ipython_extension(shell: "InteractiveShell") -> None:
    if shell.extension_manager is not None:
        shell.extension_manager.unload_extension("turnwise_magics")
