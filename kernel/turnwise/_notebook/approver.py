"""Who decides in a notebook, and its one rule of its own: the open notebook's file is never changed unasked."""

import fnmatch
import functools
import os
import re
from collections.abc import Callable
from pathlib import Path

from turnwise._cli import project
from turnwise._cli.tool_profiles import Reach, full_name, short_name
from turnwise._driver import fields
from turnwise._driver.events import Decider, Json
from turnwise._errors import TurnwiseError
from turnwise._jupyter.frontend import Frontend
from turnwise._record.watching.calls import CallWatcher
from turnwise._session.approvals import Approver
from turnwise._session.conversation import Conversation
from turnwise._session.requests import Decision, Request, ToolRequest
from turnwise._tools.tool import Consent, Permission
from turnwise._tools.toolbox import Toolbox

# The shell commands that `acceptEdits` allows, and other usual ways to write a file.
_WRITES = re.compile(r"\b(?:cp|mv|rm|sed|tee|touch|truncate)\b|>")
_GLOBS = re.compile(r"(?<!\S)(?:\./)?([\w.-]*\*[\w.*-]*)(?!\S)")  # in the folder itself, such as *.ipynb


class NotebookApprover(Approver):
    """Called on the worker."""

    watches_calls = True

    def __init__(
        self,
        frontend: Frontend,
        folder: Path,
        notebook_path: Callable[[], Path | None],
        toolbox: Toolbox,
        calls: CallWatcher,
    ) -> None:
        self._frontend, self._folder, self._notebook_path = frontend, folder, notebook_path
        self._toolbox, self._calls = toolbox, calls

    def before_call(self, call_id: str, tool: str, arguments: Json, *, by_hook: bool) -> None:
        self._calls.before_call(call_id, tool, arguments, by_hook=by_hook)

    def call_failed(self, call_id: str) -> None:
        self._calls.call_failed(call_id)

    def warning(self, tool: str, arguments: Json) -> str:
        if not self._touches_notebook(tool, arguments):
            return ""
        return "This touches the open notebook. Jupyter will overwrite any change when it next saves."

    def must_ask(self, tool: str, arguments: Json) -> bool:
        """In a batch run, no editor has the notebook open."""
        profile, command = self._toolbox.profiles.of(tool), fields.text(arguments, "command")
        writes = profile.changes is Reach.FILE or (profile.is_shell and _WRITES.search(command) is not None)
        return writes and self._frontend.can_ask and self._touches_notebook(tool, arguments)

    def follow(self, request: Request) -> None:
        if isinstance(request, ToolRequest) and short_name(request.tool) in self._toolbox:
            request.when_settled(functools.partial(self._hold_to_preview, request))

    def decide(self, request: Request) -> None:
        """Where somebody can be asked, it stays pending, for a waiting cell or the status widget to show."""
        if isinstance(request, ToolRequest):
            try:
                request.preview = self._toolbox.preview(short_name(request.tool), request.arguments, request.call_id)
                request.warnings += filter(None, [self._toolbox.caution(short_name(request.tool), request.arguments)])
            except TurnwiseError as error:
                request.settle(Decision(False, str(error), str(error), Decider.TOOL))
        if not self._frontend.can_ask:
            super().decide(request)

    def _hold_to_preview(self, request: ToolRequest, decision: Decision) -> None:
        if decision.allowed:
            self._toolbox.hold_to(request.call_id, Consent(True, request.preview, decision.left_out))

    def _touches_notebook(self, tool: str, arguments: Json) -> bool:
        if (notebook := self._notebook_path()) is None:
            return False
        profile = self._toolbox.profiles.of(tool)
        if (edited := profile.edited_path(arguments)) is not None:
            return os.path.realpath(self._folder / os.path.expanduser(edited)) == str(notebook)  # noqa: PTH111
        code = fields.text(arguments, "command") or fields.text(arguments, "code")
        if profile.is_shell and any(fnmatch.fnmatch(notebook.name, glob) for glob in _GLOBS.findall(code)):
            return True
        return re.search(rf"(?<![\w.-]){re.escape(notebook.name)}", code.replace("\\ ", " ")) is not None


def permission_for(tool: str, conversation: Conversation) -> Permission:
    """For one of ours, whose work another tool is about to do."""
    name, options = full_name(tool), conversation.options
    if project.restriction(name, conversation.folder, conversation.env):
        return Permission.RESTRICTED
    is_named = any(rule == tool or project.could_cover(rule, name, {}) for rule in options.allowed_tools)
    return Permission.GIVEN if is_named or options.permission_mode == "bypassPermissions" else Permission.ASKED_FOR
