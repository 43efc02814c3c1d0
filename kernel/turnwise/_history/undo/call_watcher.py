"""Noting what the CLI's own tools change: files, which can be put back, and all else, which can only be named."""

import os
import threading
from pathlib import Path

from turnwise._driver import events as e
from turnwise._driver import fields
from turnwise._history.undo import files
from turnwise._history.undo.budget import Budget
from turnwise._history.undo.changes import Lasting
from turnwise._history.undo.files import FileChange
from turnwise._history.undo.ledger import Ledger
from turnwise._session.content import Asked, Finished
from turnwise._session.tool_names import EDITS, PLAN, QUESTION, edited_path, short_name

# These only read, or change only the conversation. A subagent's own calls are heard one by one.
_HARMLESS = frozenset(
    {*EDITS, PLAN, QUESTION, "Read", "Glob", "Grep", "LSP", "WebFetch", "WebSearch", "ToolSearch", "Skill"}
    | {"Agent", "Task", "SendMessage", "TaskOutput", "TaskStop", "EnterPlanMode", "CronList"}
    | {"TodoWrite", "TaskCreate", "TaskUpdate", "TaskList", "TaskGet", "ListMcpResourcesTool", "ReadMcpResourceTool"}
)


def lasting_effect(tool: str, arguments: e.Json) -> Lasting | None:
    """Of a call that is neither harmless, nor an edit, nor to one of our own tools."""
    if tool == "Bash":
        return Lasting("shell command", f"“{fields.text(arguments, 'command')}”")
    return Lasting("tool call", tool) if tool not in _HARMLESS and short_name(tool) == tool else None


class CallWatcher:
    """`before_call` is called while the CLI waits, by any thread. `hear` is called on the delivery thread."""

    def __init__(self, ledger: Ledger, budget: Budget, folder: Path) -> None:
        self._ledger, self._budget, self._folder = ledger, budget, folder
        self._lock = threading.Lock()
        self._running: dict[str, FileChange | Lasting] = {}  # by call id
        self._asked: set[str] = set()

    def before_call(self, call_id: str, tool: str, arguments: e.Json) -> None:
        """It may yet be denied. If it waits for approval, this is called again, since the file may have changed."""
        if (edited := edited_path(tool, arguments)) is not None:
            path = Path(os.path.realpath(self._folder / os.path.expanduser(edited)))  # noqa: PTH111 - never raises
            self._begin(call_id, files.before_edit(path, files.shown(path, self._folder)))
        elif tool == "Bash" and (command := lasting_effect(tool, arguments)):
            self._begin(call_id, command)

    def hear(self, content: e.Content) -> None:
        match content:
            case e.ToolCall(id, name, arguments) if name != "Bash" and (effect := lasting_effect(name, arguments)):
                self._begin(id, effect)
            case Asked(id):
                self._asked.add(id)
            case e.Decided(id, allowed):
                self._asked.discard(id)
                if not allowed:
                    self._running.pop(id, None)
            case e.ToolResult(id):
                self._end(id)
            case Finished(goes_on=False):
                self.catch_up()

    def catch_up(self) -> None:
        """A call that was cut short has no result, and may have done its work all the same."""
        for id, call in list(self._running.items()):
            if id not in self._asked and (isinstance(call, Lasting) or call.is_made()):
                self._end(id)

    def _begin(self, id: str, call: FileChange | Lasting) -> None:
        with self._lock:
            self._running[id] = call

    def _end(self, id: str) -> None:
        with self._lock:
            call = self._running.pop(id, None)
        if isinstance(call, Lasting):
            self._ledger.open.lasting.append(call)
        elif call is not None and call.is_made():
            self._ledger.open.files.append(call)
            self._budget.keep(call)
