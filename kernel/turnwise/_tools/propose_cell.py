"""`propose_cell`: code for the user to run."""

from turnwise._driver.events import Json
from turnwise._jupyter.frontend import Frontend
from turnwise._session.tools import ToolOutput, ToolSpec
from turnwise._tools.tool import CODE, OutputArea, text_argument


class ProposeCell:
    """Runs on the main thread, because the new cell travels in the reply of the cell that is waiting."""

    spec = ToolSpec(
        "propose_cell", "Put code in a new cell below, for the user to read and run. It is not run.", CODE, ("code",)
    )

    def __init__(self, frontend: Frontend) -> None:
        self._frontend = frontend

    def call(self, arguments: Json, area: OutputArea) -> ToolOutput:
        self._frontend.propose(text_argument(arguments, "code"))
        return ToolOutput("The user has the code. It has not been run.")
