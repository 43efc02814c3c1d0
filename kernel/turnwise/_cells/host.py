"""The notebook as its conversation sees it. All of this runs on other threads, so it only leaves word."""

import contextlib
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from turnwise._driver.events import Json
from turnwise._namespace import server
from turnwise._namespace.tools import SYSTEM_PROMPT
from turnwise._session.approvals import Decision, Request, edited_path
from turnwise._session.exchange import Exchange
from turnwise._session.host import Host

if TYPE_CHECKING:
    from turnwise._cells.notebook import Notebook


class NotebookHost(Host):
    free_tools = server.FREE_TOOLS

    def __init__(self, notebook: "Notebook") -> None:
        self._notebook = notebook

    def system_prompt(self) -> str:
        path = self._notebook.path()
        return SYSTEM_PROMPT.format(path=f" ({path})" if path else "")

    def changed(self) -> None:
        self._notebook.desk.wake()
        self._notebook.board.refresh()

    def commands_changed(self) -> None:
        for callback in self._notebook.on_commands:
            callback()

    def moved(self, head: Exchange | None) -> None:
        self._notebook.past.remember(head)
        self._notebook.replay.moved(head)

    def review(self, request: Request) -> None:
        notebook = self._notebook
        if (path := notebook.path()) is not None and _touches(request, path, notebook.conversation.folder):
            request.warning = "This touches the open notebook. Jupyter will overwrite any change when it next saves."
            request.scope = None

    def decide(self, request: Request) -> None:
        """Where somebody can be asked, it stays pending, for a waiting cell or the status widget to show."""
        if not self._notebook.frontend.can_ask:
            request.settle(Decision.nobody_to_ask(request.asked.tool))

    def serve(self, message: Json, respond: Callable[[Json], None]) -> None:
        server.serve(message, respond, self._notebook.desk.leave_job, lambda id: self._cancel(lambda job: job.id == id))

    def cli_gone(self) -> None:
        self._cancel(lambda job: True)

    def _cancel(self, unwanted: Callable[[server.Job], bool]) -> None:
        if self._notebook.desk.cancel(unwanted):
            self._notebook.interrupts.break_in()


def _touches(request: Request, notebook: Path, folder: Path) -> bool:
    if (edited := edited_path(request.asked.tool, request.asked.input)) is not None:
        with contextlib.suppress(OSError):
            return (folder / edited).resolve() == notebook
    code = request.asked.input.get("command") or request.asked.input.get("code")
    return re.search(rf"(?<![\w.-]){re.escape(notebook.name)}", str(code)) is not None
