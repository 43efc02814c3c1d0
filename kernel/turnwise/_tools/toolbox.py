"""The notebook's tools as a set, and the prompt that introduces them."""

from pathlib import Path

from turnwise._driver.events import Json
from turnwise._errors import TurnwiseError
from turnwise._session.requests import Preview
from turnwise._session.tools import ToolOutput
from turnwise._tools.tool import OutputArea, Tool

_SYSTEM_PROMPT = """\
You are inside a Jupyter notebook, through Turnwise. Each message is a cell, and your reply is shown under it as \
Markdown, with $...$ and $$...$$ for math. Raw HTML and image links are not rendered.
The user's variables are live in the notebook's Python. Look at them with list_variables and describe_variable, and \
compute or plot with run_python, rather than loading data again or starting another Python. Do not rebind or change \
the user's variables unless asked.
What run_python does is gone at the next restart, so work that should last goes in cells. read_cells shows the \
notebook, edit_cells changes it, and run_cells runs cells where they stand. Use propose_cell for a cell that the user \
should read and run themselves, and where those tools say that there is no page.
Never edit the open notebook's file{path}: Jupyter would overwrite your change when it next saves."""


def system_prompt(notebook: Path | None) -> str:
    return _SYSTEM_PROMPT.format(path=f" ({notebook})" if notebook else "")


class Toolbox:
    """Calls a tool by its name. Whatever goes wrong, there is an output, since Claude is waiting for one."""

    def __init__(self, *tools: Tool) -> None:
        self.specs = tuple(tool.spec for tool in tools)
        self.is_running = False
        self._tools = {tool.spec.name: tool for tool in tools}

    def preview(self, name: str, arguments: Json) -> Preview | None:
        """Raises TurnwiseError if the call could only fail."""
        return self._tools[name].preview(arguments) if name in self._tools else None

    def call(self, name: str, arguments: Json, area: OutputArea) -> ToolOutput:
        self.is_running = True
        try:
            return self._tools[name].call(arguments, area)
        except TurnwiseError as error:
            return ToolOutput(str(error), is_error=True)
        except KeyboardInterrupt:
            return ToolOutput("Interrupted by the user.", is_error=True)
        except Exception as error:
            return ToolOutput(f"{name} failed: {error!r}", is_error=True)
        finally:
            self.is_running = False
