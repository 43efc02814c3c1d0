"""`turnwise.ask` and its twin, which use the notebook's conversation. Importing them does not import IPython."""

import sys
from typing import TYPE_CHECKING, Any, TypeVar, overload

from turnwise._errors import TurnwiseError

if TYPE_CHECKING:
    from turnwise._cells.notebook import Notebook

T = TypeVar("T")


@overload
def ask(text: str) -> str: ...
@overload
def ask(text: str, *, returns: type[T]) -> T: ...
@overload
def ask(text: str, *, returns: object) -> Any: ...
def ask(text: str, *, returns: object = None) -> Any:
    """Send a message in the notebook's conversation, and return the answer.

    With `returns` (a dataclass, a pydantic model, `list[str]`, a `Literal` and so on) the answer is a validated object.
    Raises `AnswerError` if it does not fit, and `TurnError` if the turn fails.
    """
    notebook = _notebook()
    return notebook.run_blocking(lambda cell: notebook.sender.value(cell, text, returns))


@overload
async def ask_async(text: str) -> str: ...
@overload
async def ask_async(text: str, *, returns: type[T]) -> T: ...
@overload
async def ask_async(text: str, *, returns: object) -> Any: ...
async def ask_async(text: str, *, returns: object = None) -> Any:
    """`ask`, awaitable. Approvals can then use buttons, and cancelling it withdraws the message."""
    notebook = _notebook()
    with notebook.cell(blocking=False, whole=False) as cell:
        return await notebook.sender.value(cell, text, returns)


def _notebook() -> "Notebook":
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if shell is None:
        raise TurnwiseError("turnwise.ask uses a notebook's conversation. Outside IPython, use turnwise.Session().")
    from turnwise._cells.notebook import notebooks

    shell.extension_manager.load_extension("turnwise")
    return notebooks[shell]
