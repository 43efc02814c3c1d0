"""Requests for the user's consent, and what "always" has come to cover."""

import json
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from turnwise._driver.events import Json, PermissionAsked
from turnwise._driver.wire import objects

QUESTION, PLAN = "AskUserQuestion", "ExitPlanMode"
SERVER = "turnwise"
RUN_PYTHON = f"mcp__{SERVER}__run_python"
NOBODY = "since nobody can be asked here"
EDITS = ("Edit", "Write", "NotebookEdit")


@dataclass(frozen=True)
class Decision:
    allowed: bool
    note: str  # for the transcript
    message: str = ""  # for Claude, when it is denied
    always: bool = False
    answers: dict[str, str] | None = None

    @classmethod
    def allow(cls, *, always: bool = False) -> "Decision":
        return cls(True, "Allowed by you" + (", always in this conversation" if always else ""), always=always)

    @classmethod
    def deny(cls, reason: str = "") -> "Decision":
        because = f": {reason.strip()}" if reason.strip() else ""
        return cls(False, f"Denied by you{because}", f"The user denied this{because or '.'}")

    @classmethod
    def answer(cls, answers: dict[str, str]) -> "Decision":
        return cls(True, "You answered: " + "; ".join(answers.values()), answers=answers)

    @classmethod
    def nobody_to_ask(cls, tool: str) -> "Decision":
        if tool in (QUESTION, PLAN):
            mend = " Set permission_mode to something other than plan." if tool == PLAN else ""
            return cls(False, f"Not answered, {NOBODY}.{mend}", "Nobody is here to answer.")
        note = f'Denied, {NOBODY}. To allow it, add "{short_name(tool)}" to allowed_tools.'
        return cls(False, note, note)


COVERED = Decision(True, "Allowed by your earlier “always”")
WITHDRAWN = Decision(False, "The request was withdrawn", "The request was withdrawn.")


@dataclass(frozen=True)
class Question:
    text: str
    options: dict[str, str]  # the label, and its description
    multiple: bool

    def numbered(self) -> str:
        lines = (f"{number}. {label}: {about}" for number, (label, about) in enumerate(self.options.items(), 1))
        return "\n".join(line.removesuffix(": ") for line in lines)


def questions(arguments: Json) -> list[Question]:
    return [
        Question(
            str(item.get("question")),
            {str(option.get("label")): str(option.get("description", "")) for option in objects(item, "options")},
            item.get("multiSelect") is True,
        )
        for item in objects(arguments, "questions")
    ]


def short_name(tool: str) -> str:
    return tool.removeprefix(f"mcp__{SERVER}__")


def edited_path(tool: str, arguments: Json) -> Path | None:
    path = arguments.get("file_path") or arguments.get("notebook_path")
    return Path(path) if tool in EDITS and isinstance(path, str) and "\0" not in path else None


class Request:
    """One thing that waits for a decision. Any thread may settle it, and the first to do so wins."""

    def __init__(self, asked: PermissionAsked, folder: Path) -> None:
        self.asked = asked
        self.scope = _scope(asked, folder) if asked.may_remember else None  # what "always" would cover, in words
        self.questions = questions(asked.input) if asked.tool == QUESTION else []
        self.warning = ""
        self.decision: Decision | None = None
        self._lock = threading.Lock()
        self._callbacks: list[Callable[[Decision], None]] = []

    def when_settled(self, callback: Callable[[Decision], None]) -> None:
        """Later callbacks run first, so that a view has gone before the CLI hears the decision."""
        with self._lock:
            if (decision := self.decision) is None:
                self._callbacks.insert(0, callback)
                return
        callback(decision)

    def settle(self, decision: Decision) -> None:
        with self._lock:
            if self.decision is not None:
                return
            self.decision, callbacks, self._callbacks = decision, self._callbacks, []
        for callback in callbacks:
            callback(decision)

    def reply(self, decision: Decision) -> Json:
        """The CLI's `permission_suggestions` are never sent back: they write settings files and switch modes."""
        if not decision.allowed:
            return {"behavior": "deny", "message": decision.message}
        answers = {} if decision.answers is None else {"answers": decision.answers}
        return {"behavior": "allow", "updatedInput": self.asked.input | answers}


def _scope(asked: PermissionAsked, folder: Path) -> str | None:
    """Two requests with the same scope are covered by one "always"."""
    tool, arguments = asked.tool, asked.input
    if tool in (QUESTION, PLAN):
        return None
    if tool == RUN_PYTHON:
        return "any Python in this kernel"
    if path := edited_path(tool, arguments):
        target = (folder / path).resolve()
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
