"""The notebook's tools as a set."""

import contextlib
from collections.abc import Callable

from turnwise._driver.events import Json
from turnwise._errors import TurnwiseError
from turnwise._session.requests import Preview
from turnwise._session.tools import ToolOutput
from turnwise._tools.tool import OutputArea, Tool

Watcher = Callable[[str, Json], contextlib.AbstractContextManager[None]]
"""Stands around each call, to see what it changes."""


class Toolbox:
    """Calls a tool by its name. Whatever goes wrong, there is an output, since Claude is waiting for one."""

    def __init__(self, *tools: Tool) -> None:
        self.specs = tuple(tool.spec for tool in tools)
        self.is_running = False
        self.watching: Watcher = lambda name, arguments: contextlib.nullcontext()
        self._tools = {tool.spec.name: tool for tool in tools}

    def preview(self, name: str, arguments: Json) -> Preview | None:
        """Raises TurnwiseError if the call could only fail."""
        return self._tools[name].preview(arguments) if name in self._tools else None

    def call(self, name: str, arguments: Json, area: OutputArea) -> ToolOutput:
        self.is_running = True
        try:
            with self.watching(name, arguments):
                return self._tools[name].call(arguments, area)
        except TurnwiseError as error:
            return ToolOutput(str(error), is_error=True)
        except KeyboardInterrupt:
            return ToolOutput("Interrupted by the user.", is_error=True)
        except Exception as error:
            return ToolOutput(f"{name} failed: {error!r}", is_error=True)
        finally:
            self.is_running = False
