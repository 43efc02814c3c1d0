"""What every tool is."""

from typing import Protocol

from turnwise._driver.events import Image, Json
from turnwise._errors import TurnwiseError
from turnwise._session.tools import ToolOutput, ToolSpec

CODE = {"code": {"type": "string", "description": "Python source"}}


class OutputArea(Protocol):
    """Where a tool's prints and displays go in the waiting cell."""

    def claim(self) -> bool:
        """Ask to begin another output of the cell's own."""

    def show(self, part: str | Image) -> None:
        """Show something in the transcript instead, after `claim` has said no."""


class Tool(Protocol):
    """A `TurnwiseError` from `call` goes to Claude as the tool's error."""

    @property
    def spec(self) -> ToolSpec: ...

    def call(self, arguments: Json, area: OutputArea) -> ToolOutput: ...


def text_argument(arguments: Json, name: str) -> str:
    if not isinstance(value := arguments.get(name), str):
        raise TurnwiseError(f"This tool needs `{name}` as a string. See its input schema.")
    return value
