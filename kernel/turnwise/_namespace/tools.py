"""The tools that Claude gets, and the prompt that introduces them."""

import difflib
import inspect
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from IPython.core.interactiveshell import InteractiveShell

from turnwise._driver.events import Json
from turnwise._errors import TurnwiseError
from turnwise._namespace import cell_log, runner
from turnwise._namespace.capture import MAX_RETURNED_CHARACTERS, Room
from turnwise._namespace.describe import describe, summary
from turnwise._namespace.runner import Output

MAX_LISTED_VARIABLES = 200
MAX_READ_CELLS = 5

SYSTEM_PROMPT = """\
You are inside a Jupyter notebook, through Turnwise. Each message is a cell, and your reply is shown under it as \
Markdown, with $...$ and $$...$$ for math. Raw HTML and image links are not rendered.
The user's variables are live in the notebook's Python. Look at them with list_variables and describe_variable, and \
compute or plot with run_python, rather than loading data again or starting another Python. Do not rebind or change \
the user's variables unless asked. Use propose_cell for code that the user should keep and run themselves.
Never edit the open notebook's file{path}: Jupyter would overwrite your change when it next saves."""


@dataclass(frozen=True)
class Tool:
    description: str
    parameters: Json
    required: tuple[str, ...] = ()
    read_only: bool = True


_CODE = {"code": {"type": "string", "description": "Python source"}}
TOOLS = {
    "run_python": Tool(
        "Run Python in the user's live notebook namespace. The user sees the code and its output. You get prints, the "
        f"last expression and tracebacks, cut to {MAX_RETURNED_CHARACTERS:,} characters, and plots as images. "
        "Top-level await and IPython magics work; input() does not.",
        _CODE,
        required=("code",),
        read_only=False,
    ),
    "propose_cell": Tool(
        "Put code in a new cell below, for the user to read and run. It is not run.", _CODE, ("code",)
    ),
    "list_variables": Tool("List the variables in the notebook's Python, each with its type and a glimpse.", {}),
    "describe_variable": Tool(
        "Describe one variable: a frame's shape, types, nulls and first rows, a figure as an image, and so on.",
        {"name": {"type": "string", "description": "A variable's name, not an expression"}},
        required=("name",),
    ),
    "read_cells": Tool(
        f"Read up to {MAX_READ_CELLS} of the Python cells that the user has run, with their text outputs.",
        {"last": {"type": "integer", "description": "The number of the last cell to read. By default, the newest"}},
    ),
}


def user_variables(shell: InteractiveShell) -> dict[str, Any]:
    """As `%who` sees them."""
    hidden, absent = shell.user_ns_hidden, object()
    return {
        name: value
        for name, value in list(shell.user_ns.items())
        if not name.startswith("_") and hidden.get(name, absent) is not value
    }


@dataclass
class Toolbox:
    shell: InteractiveShell
    log: cell_log.CellLog | None  # None when the user does not share cells
    interruptible: Callable[[], AbstractContextManager[None]]
    propose: Callable[[str], None]
    room: Room

    def call(self, name: str, arguments: Json) -> Output:
        try:
            match name, arguments:
                case "run_python", {"code": str(code)}:
                    return runner.run(self.shell, code, self.interruptible, self.room)
                case "propose_cell", {"code": str(code)}:
                    self.propose(code)
                    return Output("The user has the code. It has not been run.")
            with self.interruptible():
                return self._read(name, arguments)
        except TurnwiseError as error:
            return Output(str(error), is_error=True)
        except KeyboardInterrupt:
            return Output("Interrupted by the user.", is_error=True)

    def _read(self, name: str, arguments: Json) -> Output:
        match name, arguments:
            case "list_variables", _:
                return self._list_variables()
            case "describe_variable", {"name": str(variable)}:
                return self._describe(variable.strip())
            case "read_cells", _ if isinstance(last := arguments.get("last"), int | None):
                return self._read_cells(last)
        raise TurnwiseError(f"{name} does not take these arguments. See its input schema.")

    def _list_variables(self) -> Output:
        variables = user_variables(self.shell)
        modules = [name for name, value in variables.items() if issubclass(type(value), type(inspect))]
        names = [name for name in variables if name not in modules]
        lines = [summary(name, variables[name]) for name in names[-MAX_LISTED_VARIABLES:]]
        lines += [f"… and {len(names) - len(lines):,} older ones"] * (len(names) > len(lines))
        lines += [f"modules: {', '.join(modules[:100])}"] * bool(modules)
        return Output("\n".join(lines) or "There are no variables.")

    def _describe(self, name: str) -> Output:
        variables = user_variables(self.shell)
        if not name.isidentifier():
            raise TurnwiseError("This takes a variable's name. Use run_python for an expression.")
        if name not in variables:
            nearest = ", ".join(difflib.get_close_matches(name, variables)) or "none"
            raise TurnwiseError(f"There is no variable {name}. Similar names: {nearest}.")
        description = describe(name, variables[name])
        return Output(description.text, (description.image,) if description.image else ())

    def _read_cells(self, last: int | None) -> Output:
        if self.log is None:
            raise TurnwiseError("The user has turned off sharing cells with you.")
        cells = [cell for cell in self.log.cells if last is None or cell.number <= last][-MAX_READ_CELLS:]
        outputs = self.shell.history_manager.outputs if self.shell.history_manager else {}
        texts = [cell_log.with_outputs(cell, outputs.get(cell.number, ())) for cell in cells]
        return Output("\n\n".join(texts) or "The user has run no Python cells.")
