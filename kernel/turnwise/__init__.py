"""Work with Claude in a notebook.

The public surface is the names below, the magics, the settings and the `turnwise` command. Inside, each layer imports
only from those above it in this list:

    _driver      lines to events, and the state machine that alone says whether a turn is running
    _cli         the CLI as a program: its flags, its process, its files
    _session     a conversation: the driver joined to a CLI. `Session` lives here
    _views       transcripts, the status line and approvals, rendered
    _namespace   Claude's tools on the user's Python
    _history     what is stored for resume, rewind and replay
    _cells       a notebook: what a cell means, and how it waits. `ask` uses it
    _offline     the scripted model, for the demo and the tests
    _setup       the demo, the doctor and the kernelspec

`turnwise_magics` sits below them all, and is loaded by name.
"""

from typing import TYPE_CHECKING as _TYPE_CHECKING

from turnwise._ask import ask, ask_async
from turnwise._errors import AnswerError, TurnError, TurnwiseError
from turnwise._session.session import Session
from turnwise._version import __version__ as __version__

if _TYPE_CHECKING:
    from IPython.core.interactiveshell import InteractiveShell

__all__ = ["AnswerError", "Session", "TurnError", "TurnwiseError", "ask", "ask_async"]


def load_ipython_extension(shell: "InteractiveShell") -> None:
    if shell.extension_manager is not None:
        shell.extension_manager.load_extension("turnwise_magics")


def unload_ipython_extension(shell: "InteractiveShell") -> None:
    if shell.extension_manager is not None:
        shell.extension_manager.unload_extension("turnwise_magics")
