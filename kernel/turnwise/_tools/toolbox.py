"""The notebook's tools as a set."""

import contextlib
from collections.abc import Callable

from msgspec.structs import replace

from turnwise._driver.events import Json
from turnwise._errors import TurnwiseError
from turnwise._secrets import mask
from turnwise._session.requests import Preview
from turnwise._session.tools import ToolOutput
from turnwise._tools.tool import OutputArea, PreviewedTool, Tool

Watcher = Callable[[str, Json], contextlib.AbstractContextManager[None]]
"""Stands around each call, to see what it changes."""


class Toolbox:
    """Calls a tool by its name. Whatever goes wrong, there is an output, since Claude is waiting for one."""

    def __init__(self, *tools: Tool) -> None:
        self.specs = tuple(tool.spec for tool in tools)
        self.is_running = False
        self.watching: Watcher = lambda name, arguments: contextlib.nullcontext()
        self._tools = {tool.spec.name: tool for tool in tools}
        self._approved: dict[str, Preview] = {}  # by call id, from the approval until the call

    def preview(self, name: str, arguments: Json) -> Preview | None:
        """Raises TurnwiseError if the call could only fail."""
        tool = self._tools.get(name)
        return tool.plan(arguments).preview if isinstance(tool, PreviewedTool) else None

    def hold_to(self, call_id: str, preview: Preview) -> None:
        """The user has allowed this call on seeing `preview`, so it may do that and nothing else."""
        self._approved[call_id] = preview

    def call(self, name: str, arguments: Json, area: OutputArea, call_id: str = "") -> ToolOutput:
        """Every tool's text is masked here, so a tool need do that itself only before it cuts."""
        output = self._unmasked(name, arguments, area, self._approved.pop(call_id, None))
        return replace(output, text=mask(output.text))

    def _unmasked(self, name: str, arguments: Json, area: OutputArea, approved: Preview | None) -> ToolOutput:
        self.is_running = True
        try:
            with self.watching(name, arguments):
                return _call(self._tools[name], arguments, area, approved)
        except TurnwiseError as error:
            return ToolOutput(str(error), is_error=True)
        except KeyboardInterrupt:
            return ToolOutput("Interrupted by the user.", is_error=True)
        except Exception as error:
            return ToolOutput(f"{name} failed: {error!r}", is_error=True)
        finally:
            self.is_running = False


def _call(tool: Tool, arguments: Json, area: OutputArea, approved: Preview | None) -> ToolOutput:
    if approved is None or not isinstance(tool, PreviewedTool):
        return tool.call(arguments, area)
    if (plan := tool.plan(arguments)).preview != approved:
        raise TurnwiseError("A cell has changed since the user was asked, so nothing was done. Read the cells again.")
    return plan.run(area)
