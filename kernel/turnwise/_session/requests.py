"""Things that wait for the user's decision, and the decisions."""

import contextlib
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from uuid import uuid4

from msgspec import Struct

from turnwise._cli.tool_profiles import ToolProfile, View, short_name
from turnwise._driver.events import Decider, Json, PermissionAsked
from turnwise._files import stamp
from turnwise._session.questions import Question, asked_by_claude
from turnwise._session.scopes import Scope, links_in, scope_of
from turnwise._text import count

NOBODY = "since nobody can be asked here"


class Decision(Struct, frozen=True):
    """How a request was settled."""

    allowed: bool
    note: str  # for the transcript
    message: str = ""  # for Claude, when it is denied
    by: Decider = Decider.USER
    always: bool = False
    answers: Json | None = None
    left_out: frozenset[str] = frozenset()  # the keys of those parts of its preview that are not allowed

    @classmethod
    def allow(cls, *, always: bool = False, left_out: frozenset[str] = frozenset()) -> "Decision":
        note = "Allowed by you" + (", always in this conversation" if always else "")
        note += f", with {count(len(left_out), 'cell')} left out" if left_out else ""
        return cls(True, note, always=always, left_out=left_out)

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


class PreviewPart(Struct, frozen=True):
    """The change to one cell, which the user can leave out."""

    key: str
    cell: str  # the id of the cell that it is shown in. For a new one, that is the cell above
    title: str
    diff: str


class Preview(Struct, frozen=True):
    """What a call would do, where its arguments alone do not show that."""

    text: str
    is_diff: bool = False
    parts: tuple[PreviewPart, ...] = ()  # with `rest`, the same as `text`, for a page
    rest: str = ""
    summary: str = ""  # of what may be out of sight in a long one


COVERED = Decision(True, "Allowed by your earlier “always”", by=Decider.ALWAYS)
WITHDRAWN = Decision(False, "The request was withdrawn", "The request was withdrawn.", Decider.WITHDRAWN)
OVERTAKEN = Decision(
    False,
    "Not run, because a file that it names changed while you were being asked",
    "A file that this call names has changed since the user was asked, so nothing was done. Look at it again.",
    Decider.TOOL,
)


class Request:
    """One thing that waits for a decision. Any thread may settle it, and the first to do so wins."""

    scope: Scope | None = None  # what "always" would cover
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

    def __init__(
        self, asked: PermissionAsked, profile: ToolProfile, folder: Path, warning: str = "", cwd: Path | None = None
    ) -> None:
        """With a `warning`, it is never covered by an "always". `cwd` is where the CLI would make the call."""
        super().__init__(asked.id, asked.call_id)
        self.tool, self.profile, self.arguments = asked.tool, profile, asked.input
        self.preview: Preview | None = None
        self.warnings = list(dict.fromkeys(filter(None, [warning, asked.reason])))
        self._is_asked_every_time = bool(warning) or not asked.may_remember
        self.scope = None if self._is_asked_every_time else scope_of(asked.tool, profile, asked.input, folder, cwd)
        self.questions = asked_by_claude(asked.input) if profile.view is View.QUESTIONS else ()
        self.other_folder = cwd if cwd != folder and "command" in asked.input else None  # where a command would run
        self._cwd = cwd or folder
        self._files_as_shown = self._files()

    def settle(self, decision: Decision) -> None:
        is_overtaken = decision.allowed and self._files() != self._files_as_shown
        super().settle(OVERTAKEN if is_overtaken else decision)

    def with_nobody_to_ask(self) -> Decision:
        if (view := self.profile.view) in (View.QUESTIONS, View.PLAN):
            fix = " Set permission_mode to something other than plan." if view is View.PLAN else ""
            return Decision(False, f"Not answered, {NOBODY}.{fix}", "Nobody is here to answer.", Decider.NOBODY)
        note = f'Denied, {NOBODY}. To allow it, add "{short_name(self.tool)}" to allowed_tools.'
        if self._is_asked_every_time and self.warnings:  # a rule or a hook asks, and would ask whatever was allowed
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

    def _files(self) -> object:
        """Where the call's paths lead, and the file that a Write is shown to replace. The CLI checks neither again."""
        replaced = self.profile.edited_path(self.arguments) if self.profile.view is View.WHOLE_FILE else None
        return links_in(self.arguments, self._cwd), replaced and stamp(self._cwd / replaced)


class Confirmation(Request):
    """Turnwise's own question, to be answered with yes or no."""

    def __init__(self, question: str) -> None:
        super().__init__(id := str(uuid4()), id)
        self.question = question

    def with_nobody_to_ask(self) -> Decision:
        return Decision(False, f"Not answered, {NOBODY}.", by=Decider.NOBODY)
