"""`turnwise.ask` and its twin, which use the notebook's conversation. Importing them does not import IPython."""

import sys
from typing import TYPE_CHECKING, Any, TypeVar, overload

from turnwise._errors import TurnwiseError

if TYPE_CHECKING:
    from turnwise._cell.cells import Operation
    from turnwise._notebook.notebook import Notebook

T = TypeVar("T")


@overload
def ask(text: str, *, attach: bool | None = None) -> str: ...
@overload
def ask(text: str, *, returns: type[T], attach: bool | None = None) -> T: ...
@overload
def ask(text: str, *, returns: object, attach: bool | None = None) -> Any: ...
def ask(text: str, *, returns: object = None, attach: bool | None = None) -> Any:
    """Send a message in the notebook's conversation, and return the answer.

    With `returns` (a dataclass, a pydantic model, `list[str]`, a `Literal` and so on) the answer is a validated object.
    Raises `AnswerError` if it does not fit, and `TurnError` if the turn fails.

    `@name` attaches a variable, and `@path` a file in the notebook's folder. With `attach=True` the file may be
    anywhere, and with `attach=False` nothing is attached.
    """
    notebook = _notebook()
    return notebook.cells.run_blocking(_asking(notebook, text, returns, attach))


@overload
async def ask_async(text: str, *, attach: bool | None = None) -> str: ...
@overload
async def ask_async(text: str, *, returns: type[T], attach: bool | None = None) -> T: ...
@overload
async def ask_async(text: str, *, returns: object, attach: bool | None = None) -> Any: ...
async def ask_async(text: str, *, returns: object = None, attach: bool | None = None) -> Any:
    """`ask`, awaitable. Approvals can then use buttons, and cancelling it withdraws the message."""
    notebook = _notebook()
    return await notebook.cells.run_in_users_await(_asking(notebook, text, returns, attach))


def _asking(notebook: "Notebook", text: str, returns: object, attach: bool | None) -> "Operation[Any]":
    return lambda cell: notebook.sender.value(cell, notebook.composer.message(text, attach=attach), returns)


def _notebook() -> "Notebook":
    if (notebook := current_notebook()) is None:
        raise TurnwiseError("turnwise.ask uses a notebook's conversation. Outside IPython, use turnwise.Session().")
    return notebook


def current_notebook() -> "Notebook | None":
    """It loads the extension if need be. Outside IPython there is none."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if shell is None:
        return None
    from turnwise._notebook.notebook import notebooks

    shell.extension_manager.load_extension("turnwise")
    return notebooks[shell]
