"""`propose_cell`: a cell for the user to read, and perhaps run."""

from uuid import uuid4

from turnwise._cli.tool_profiles import Reach, ToolProfile, View
from turnwise._driver.events import Json
from turnwise._jupyter.frontend import Frontend
from turnwise._page.document import Document
from turnwise._page.pages import NoPage
from turnwise._record.watching.notebook import NotebookWatcher
from turnwise._session.tools import ToolOutput, ToolSpec
from turnwise._tools.tool import CODE, OutputArea, Tool, as_python_cell, text_argument


class ProposeCell(Tool):
    """Runs on the main thread. With no page, the new cell travels in the reply of the cell that is waiting."""

    spec = ToolSpec(
        "propose_cell",
        "Put code in a new cell below, for the user to read and run. It is not run, and needs no approval.",
        {**CODE, "type": {"enum": ["code", "markdown"], "description": "By default, code"}},
        required=("code",),
        profile=ToolProfile(
            needs_approval=False,
            view=View.CODE,
            sees_outside=False,
            changes=Reach.NOTEBOOK,
            cell_edits=lambda _: [{"op": "insert"}],
        ),
    )

    def __init__(self, frontend: Frontend, document: Document, watcher: NotebookWatcher) -> None:
        self._frontend, self._document, self._watcher = frontend, document, watcher
        self._last: tuple[object, str] = (None, "")  # the request that it was proposed in, and its id

    def call(self, arguments: Json, area: OutputArea) -> ToolOutput:
        text, is_markdown = text_argument(arguments, "code").strip("\n"), arguments.get("type") == "markdown"
        try:
            before = self._document.read()
        except NoPage:
            self._frontend.propose("\n".join(f"# {line}" for line in text.splitlines()) if is_markdown else text)
            return ToolOutput("The user has the code. It has not been run.")
        request, id = self._frontend.current_request().get("msg_id"), str(uuid4())
        anchors = [self._last[1] if self._last[0] == request else None, self._frontend.cell_id, *reversed(before.cells)]
        insert = {
            "op": "insert",
            "id": id,
            "after": next((anchor for anchor in anchors if anchor in before.cells), None),
            "type": "markdown" if is_markdown else "code",
            "source": text if is_markdown else as_python_cell(text, prose=self._frontend.reads_prose),
        }
        self._watcher.edit_cells([insert], since=before)
        self._last = request, id
        return ToolOutput(f"The user has it, as cell {id}. It has not been run.")
