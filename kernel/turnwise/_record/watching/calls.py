"""Noting what each call of a tool showed Claude, and what it changed outside the notebook, by its profile alone.

The CLI waits for the worker before each call, so a file is always looked at before the next call can change it.
"""

import os
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from turnwise._cli.tool_profiles import Reach, ToolProfile, ToolProfiles
from turnwise._driver import events as e
from turnwise._files import FileVersion, version
from turnwise._record.changes import files
from turnwise._record.changes.budget import Budget
from turnwise._record.changes.changes import SideEffect
from turnwise._record.changes.files import FileChange
from turnwise._record.facts.folder import FileFacts, RuleFacts
from turnwise._record.facts.kind import ABSENT, unchecked
from turnwise._record.recorded import Fact, FileEdit
from turnwise._record.turn import Turn, TurnLog
from turnwise._session.content import Asked, Finished


class CallWatcher:
    """Runs on the worker."""

    def __init__(self, log: TurnLog, budget: Budget, profiles: ToolProfiles, folder: Path, rules: RuleFacts) -> None:
        self.rules, self.facts = rules, CallFacts(log, profiles, FileFacts(folder), rules)
        self._log, self._budget, self._profiles, self._folder = log, budget, profiles, folder
        self._running: dict[str, FileChange | SideEffect] = {}  # by call id
        self._effects: dict[str, SideEffect] = {}  # of the calls with no result yet, whether or not they have begun
        self._asked: set[str] = set()
        self._has_run: dict[str, bool] = {}  # where a hook or a denial has said
        self._are_hooks_on = False  # one has been heard in this turn. Under `--bare` none is

    def before_call(self, call_id: str, tool: str, arguments: e.Json, *, by_hook: bool) -> None:
        """It may yet be denied. If it waits for approval, this is called again, since the file may have changed."""
        self._are_hooks_on |= by_hook
        profile = self._profiles.of(tool)
        if (edited := profile.edited_path(arguments)) is not None:
            path = Path(os.path.realpath(self._folder / os.path.expanduser(edited)))  # noqa: PTH111 - never raises
            self._running[call_id] = files.before_edit(path, files.shown(path, self._folder))
        elif effect := SideEffect.of_call(tool, arguments, profile):
            self._running[call_id] = effect

    def call_failed(self, call_id: str) -> None:
        self._has_run[call_id] = True

    def hear(self, turn: Turn, content: e.Content) -> None:
        match content:
            case e.Thinking(text, parent=None) if e.is_progress_update(text):
                turn.updates.append(content)
            case e.Retracted(uuids):
                turn.updates = [it for it in turn.updates if it.uuid not in uuids]
            case e.ToolCall(id, name, arguments):
                self._log.sent_together.hear(content, edits_cells=bool(self._profiles.of(name).cell_edits(arguments)))
                if effect := SideEffect.of_call(name, arguments, self._profiles.of(name)):
                    self._effects[id] = effect
            case Asked(id):
                self._asked.add(id)
            case e.Decided(id, allowed):
                self._asked.discard(id)
                if not allowed:
                    self._has_run.setdefault(id, False)
                    self._running.pop(id, None)
            case e.ToolResult(id) if self._never_ran(content):
                self._running.pop(id, None)
                self._end(id)
                self.facts.note_never_ran(id)
            case e.ToolResult(id):
                if effect := self._effects.get(id):
                    self._running.setdefault(id, effect)
                self._end(id)
            case Finished(goes_on=False):
                self.catch_up()
                self._are_hooks_on = False
        if self._log.takes_facts:
            self.facts.hear(turn, content)

    def catch_up(self) -> None:
        """A call that was cut short has no result, and may have done its work all the same."""
        for id, call in list(self._running.items()):
            if id not in self._asked and (isinstance(call, SideEffect) or call.is_made()):
                self._end(id)

    def _never_ran(self, result: e.ToolResult) -> bool:
        """Of a call that could change anything. It counts as run unless it is known not to have."""
        if result.id not in self._effects or not result.is_error:
            return False
        if result.id in self._has_run:
            return not self._has_run[result.id]
        if self._are_hooks_on:  # so a failure would have been heard, but not an interrupt
            return not (result.was_stopped and result.id in self._running)
        return result.was_invalid

    def _end(self, id: str) -> None:
        call = self._running.pop(id, None)
        self._effects.pop(id, None)
        self._has_run.pop(id, None)
        if isinstance(call, SideEffect):
            self._log.open.side_effects.append(call)
        elif call is not None and call.is_made():
            self._log.open.files.append(call)
            self._budget.keep(call)


class _OpenCall(Struct):
    """One that has no result yet."""

    call: e.ToolCall
    profile: ToolProfile
    files: dict[Path, tuple[FileVersion, str]]  # those that it names, as they were before it, each with its digest
    denial: e.Decided | None = None
    never_ran: bool = False


class CallFacts:
    """Keeps a turn's transcript, and takes down what its calls showed. One thread at a time may call `hear`."""

    def __init__(self, log: TurnLog, profiles: ToolProfiles, files: FileFacts, rules: RuleFacts) -> None:
        self._log, self._profiles, self._files, self._rules = log, profiles, files, rules
        self._open: dict[str, _OpenCall] = {}

    def note_never_ran(self, call_id: str) -> None:
        if call_id in self._open:
            self._open[call_id].never_ran = True

    def hear(self, turn: Turn, content: e.Content) -> None:
        match content:
            case e.Retracted(uuids):
                turn.contents = [it for it in turn.contents if it.uuid not in uuids]
            case e.ToolCall(id):
                self._open[id] = self._begin(content)
            case e.Decided(id, False) if id in self._open:
                self._open[id].denial = self._open[id].denial or content
            case e.ToolResult(id) if id in self._open:
                turn.facts += (replace(it, call=id) for it in self._facts(turn, self._open.pop(id), content))
        turn.contents.append(content)

    def _begin(self, call: e.ToolCall) -> _OpenCall:
        profile = self._profiles.of(call.name)
        named = [] if profile.changes is Reach.NOTHING else self._files.named_by(call, profile)
        before = {path: version(path) for path in named}
        return _OpenCall(call, profile, {path: (it, self._files.digest(path, it)) for path, it in before.items()})

    def _facts(self, turn: Turn, it: _OpenCall, result: e.ToolResult) -> Iterator[Fact]:
        call, profile, denial = it.call, it.profile, it.denial
        if call.id in self._log.shown_by_our_tools:
            yield from self._log.shown_by_our_tools.pop(call.id)
            return
        if (profile.runs_again or it.never_ran) and denial is None:  # a hook can block a call with no word to us
            turn.contents.append(e.Decided(call.id, False, "This did not run", e.Decider.RULE))
        rules = self._rules.capture(call) if result.is_error else None
        if rules and (denial or "deny" in rules.parts.values()):
            # Code that the user has read and refused stays refused.
            if not (denial and denial.by is e.Decider.USER and profile.runs_python(call.input)):
                yield rules
            return
        for path in dict.fromkeys([*it.files, *self._files.named_by(call, profile)]):
            earlier, then = it.files.get(path, (None, ABSENT))
            now = self._files.capture(path, earlier)
            if profile.changes is Reach.NOTHING or now.digest == then:
                yield now
            else:
                turn.file_edits.append(FileEdit(now.subject, then, now.digest))
        if profile.sees_outside:
            yield unchecked(f"what {call.name} gave")
