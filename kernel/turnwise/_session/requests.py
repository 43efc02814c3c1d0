"""Things that wait for the user's decision, and the decisions."""

import contextlib
import json
import os
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from urllib.parse import urlsplit
from uuid import uuid4

from msgspec import Struct

from turnwise._driver.events import Decider, Json, PermissionAsked
from turnwise._session.questions import Question, asked_by_claude
from turnwise._session.tool_names import EDIT_CELLS, PLAN, QUESTION, RUN_CELLS, RUN_PYTHON, edited_path, short_name

NOBODY = "since nobody can be asked here"


class Decision(Struct, frozen=True):
    """How a request was settled."""

    allowed: bool
    note: str  # for the transcript
    message: str = ""  # for Claude, when it is denied
    by: Decider = Decider.USER
    always: bool = False
    answers: Json | None = None

    @classmethod
    def allow(cls, *, always: bool = False) -> "Decision":
        return cls(True, "Allowed by you" + (", always in this conversation" if always else ""), always=always)

    @classmethod
    def deny(cls, reason: str = "") -> "Decision":
        because = f": {reason.strip()}" if reason.strip() else ""
        return cls(False, f"Denied by you{because}", f"The user denied this{because or '.'}")

    @classmethod
    def answer(cls, values: Json) -> "Decision":
        answers = {key: value for key, value in values.items() if value is not None}
        return cls(True, "You answered: " + ("; ".join(map(str, answers.values())) or "nothing"), answers=answers)

    @classmethod
    def broken(cls, error: Exception) -> "Decision":
        note = f"Denied, because the request could not be shown: {error!r}"
        return cls(False, note, note, Decider.NOBODY)


class Preview(Struct, frozen=True):
    """What a call would do, where its arguments alone do not show that."""

    text: str
    is_diff: bool = False


COVERED = Decision(True, "Allowed by your earlier “always”", by=Decider.ALWAYS)
WITHDRAWN = Decision(False, "The request was withdrawn", "The request was withdrawn.", Decider.WITHDRAWN)


class Request:
    """One thing that waits for a decision. Any thread may settle it, and the first to do so wins."""

    scope: str | None = None  # what "always" would cover, in words
    questions: Sequence[Question] = ()

    def __init__(self, id: str, call_id: str) -> None:
        self.id, self.call_id = id, call_id
        self.decision: Decision | None = None
        self._lock = threading.Lock()
        self._callbacks: list[Callable[[Decision], object]] = []

    def when_settled(self, callback: Callable[[Decision], object]) -> None:
        """Later callbacks run first, so that a view has gone before the CLI hears the decision."""
        with self._lock:
            if (decision := self.decision) is None:
                self._callbacks.append(callback)
                return
        callback(decision)

    def settle(self, decision: Decision) -> None:
        with self._lock:
            if self.decision is not None:
                return
            self.decision, callbacks, self._callbacks = decision, self._callbacks, []
        with contextlib.ExitStack() as stack:  # the CLI must hear even if a view raises
            for callback in callbacks:
                stack.callback(callback, decision)

    def with_nobody_to_ask(self) -> Decision:
        raise NotImplementedError

    def reply(self, decision: Decision) -> Json | None:
        """What the CLI is told, if anything."""
        raise NotImplementedError


class ToolRequest(Request):
    """May this tool run? Claude's questions and plans come this way too."""

    def __init__(self, asked: PermissionAsked, folder: Path, warning: str = "") -> None:
        """With a `warning`, it is never covered by an "always"."""
        super().__init__(asked.id, asked.call_id)
        self.tool, self.arguments = asked.tool, asked.input
        self.preview: Preview | None = None
        self.warnings = list(dict.fromkeys(filter(None, [warning, asked.reason])))
        self.scope = _scope(asked.tool, asked.input, folder) if asked.may_remember and not warning else None
        self.questions = asked_by_claude(asked.input) if asked.tool == QUESTION else ()

    def with_nobody_to_ask(self) -> Decision:
        if self.tool in (QUESTION, PLAN):
            fix = " Set permission_mode to something other than plan." if self.tool == PLAN else ""
            return Decision(False, f"Not answered, {NOBODY}.{fix}", "Nobody is here to answer.", Decider.NOBODY)
        note = f'Denied, {NOBODY}. To allow it, add "{short_name(self.tool)}" to allowed_tools.'
        if self.scope is None and self.warnings:  # a rule or a hook asks, and would ask whatever was allowed
            note = f"Denied, {NOBODY}. {' '.join(self.warnings)}"
        return Decision(False, note, note, Decider.NOBODY)

    def reply(self, decision: Decision) -> Json | None:
        """The CLI's `permission_suggestions` are never sent back: they write settings files and switch modes."""
        if decision.by is Decider.WITHDRAWN:
            return None
        if not decision.allowed:
            return {"behavior": "deny", "message": decision.message}
        answers = {} if decision.answers is None else {"answers": decision.answers}
        return {"behavior": "allow", "updatedInput": self.arguments | answers}


class Confirmation(Request):
    """Turnwise's own question, to be answered with yes or no."""

    def __init__(self, question: str) -> None:
        super().__init__(id := str(uuid4()), id)
        self.question = question

    def with_nobody_to_ask(self) -> Decision:
        return Decision(False, f"Not answered, {NOBODY}.", by=Decider.NOBODY)


def _scope(tool: str, arguments: Json, folder: Path) -> str | None:
    """Two requests with the same scope are covered by one "always"."""
    if tool in (QUESTION, PLAN):
        return None
    if tool in (RUN_PYTHON, RUN_CELLS):
        return "any Python in this kernel"
    if tool == EDIT_CELLS:
        return "edits to this notebook's cells"
    if path := edited_path(tool, arguments):
        target = Path(os.path.realpath(folder / path))  # unlike `resolve`, it never raises
        return f"edits to files in {folder}" if target.is_relative_to(folder) else f"edits to {target}"
    if tool == "WebFetch":
        try:
            return f"pages from {urlsplit(str(arguments.get('url'))).netloc}"
        except ValueError:
            return None
    if tool.startswith("mcp__"):
        return f"any use of {tool}"
    exact = {key: value for key, value in arguments.items() if key not in ("description", "timeout")}
    shown = exact["command"] if list(exact) == ["command"] else json.dumps(exact, sort_keys=True, ensure_ascii=False)
    return f"this same {tool} call: {shown}"
