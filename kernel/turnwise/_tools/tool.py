"""What every tool is."""

import abc
from collections.abc import Iterable, Mapping
from typing import Protocol

from turnwise._driver.events import Image, Json
from turnwise._errors import TurnwiseError
from turnwise._namespace.notebook_cells import NotebookCell
from turnwise._session.requests import Preview
from turnwise._session.tools import ToolOutput, ToolSpec

CODE = {"code": {"type": "string", "description": "Python source"}}
IDS = {"ids": {"type": "array", "items": {"type": "string"}, "description": "Cell ids, from read_cells"}}


class OutputArea(Protocol):
    """Where a tool's prints and displays go in the waiting cell."""

    def claim(self) -> bool:
        """Ask to begin another output of the cell's own."""

    def show(self, part: str | Image) -> None:
        """Show something in the transcript instead, after `claim` has said no."""


class Tool(abc.ABC):
    """A `TurnwiseError` from either method goes to Claude as the tool's error."""

    spec: ToolSpec

    @abc.abstractmethod
    def call(self, arguments: Json, area: OutputArea) -> ToolOutput: ...

    def preview(self, arguments: Json) -> Preview | None:
        """What to show the user in place of the arguments. It is called on the delivery thread."""
        return None


def cells_named(ids: Iterable[str], cells: Mapping[str, NotebookCell]) -> list[NotebookCell]:
    try:
        return [cells[id] for id in ids]
    except KeyError as error:
        raise TurnwiseError(f"There is no cell {error}, so nothing was done. read_cells lists the ids.") from None


def as_python_cell(code: str, *, prose: bool) -> str:
    """Where plain text is a message, Python must say that it is Python."""
    return f"%%python\n{code}" if prose and not code.lstrip().startswith("%%") else code


def text_argument(arguments: Json, name: str) -> str:
    if not isinstance(value := arguments.get(name), str):
        raise TurnwiseError(f"This tool needs `{name}` as a string. See its input schema.")
    return value
