"""Showing a recorded turn again, making the calls that run again, and checking what those give."""

from collections.abc import Iterator
from dataclasses import dataclass
from uuid import uuid4

from msgspec.structs import replace

from turnwise._cell.cell import Cell
from turnwise._cli import project
from turnwise._cli.tool_profiles import short_name
from turnwise._driver import events as e
from turnwise._errors import TurnwiseError
from turnwise._record.facts.kind import UNCHECKED, Recheck, steady
from turnwise._record.turn import Turn
from turnwise._record.watching.calls import CallFacts
from turnwise._replay.finder import Found, TurnFinder
from turnwise._session.content import Listener
from turnwise._session.conversation import Conversation
from turnwise._session.requests import ToolRequest
from turnwise._session.tools import ToolOutput
from turnwise._tools.toolbox import Toolbox

_PROVISIONAL = "replayed"  # stands for the CLI's line, by which text can be taken back


@dataclass(frozen=True)
class Playback:
    """Plays turns into one transcript, in the cell that is waiting."""

    conversation: Conversation
    toolbox: Toolbox
    call_facts: CallFacts
    finder: TurnFinder
    cell: Cell
    show: Listener
    found: Found
    is_strict: bool
    allow_stale: bool

    async def play(self, turns: list[Turn]) -> str | None:
        """Each of `turns` stands for one that was found. Returns what has changed, if that stopped it."""
        for check, turn in zip(self.found.checks, turns, strict=True):
            if change := await self._play(check, turn):
                self.show(e.Retracted((_PROVISIONAL,)))
                turn.updates = []
                return change
            for notice in self._caveats(check):
                self.show(notice)
            self.show(check.turn.finished)
        return None

    async def _play(self, check: Recheck, turn: Turn) -> str | None:
        recorded, to_run = check.turn, self.finder.calls_to_run(check.turn)
        tried: set[str] = set()
        skipped: dict[str, str] = {}  # a variable that it would need, by call
        for content in recorded.contents:
            match content:
                case e.Decided(call_id) | e.ToolResult(call_id) if call_id in tried:
                    pass
                case e.Decided(text=text):
                    self.show(replace(content, text=f"When recorded: {text}"))
                case e.Notice(text) if recorded.kind == "message":  # such as that the CLI restarted
                    self.show(replace(content, text=f"When recorded: {text}", uuid=_PROVISIONAL))
                case e.ToolCall(id) if id in to_run:
                    self.show(content)
                    if names := check.missing_for(id, self.finder.profiles.of(content.name).python(content.input)):
                        skipped[id] = names[0]
                    else:
                        tried.add(id)
                        await self._run_again(content, check)
                case e.ToolResult(id) if id in skipped:
                    self.show(content)
                    self.show(_not_run(f", since Claude also ran a cell that sets `{skipped[id]}`"))
                case e.ToolResult():
                    self.show(content)
                case e.Thinking(text, parent=None) if e.is_progress_update(text):
                    turn.updates.append(content)
                    self.show(replace(content, uuid=_PROVISIONAL))
                case _:
                    self.show(replace(content, uuid=_PROVISIONAL))
            if self.found.is_too_old or any(map(self.finder.is_outdated, self.found.late)):
                self._take_facts(content, check, turn)
            for change in self._changes_after(content, check):
                if not self.allow_stale:
                    return change
                self.show(stale(change))
        return None

    def _changes_after(self, content: e.Content, check: Recheck) -> Iterator[str]:
        if isinstance(content, e.ToolResult):
            facts = (it for it in self.found.late if it.call == content.id)
            yield from filter(None, (self.finder.change(fact, check) for fact in facts))

    async def _run_again(self, call: e.ToolCall, check: Recheck) -> None:
        if not await self._approved(call):
            if self.is_strict and not self.allow_stale:
                raise TurnwiseError(
                    f"This answer rests on {short_name(call.name)}, which was not allowed to run again, so --strict "
                    "cannot check it. Put that in allowed_tools, or add --allow-stale to take the answer unchecked."
                )
            self.show(_not_run(""))
            return
        output = check.outputs[call.id] = self.cell.run_tool(short_name(call.name), call.input)
        self.show(e.ToolResult(call.id, output.text, output.is_error, parent=call.parent))
        await self.cell.raise_if_interrupted()

    def _take_facts(self, content: e.Content, check: Recheck, turn: Turn) -> None:
        """Today's, as if its calls had just been made. Format 1 has no fact to compare a call's output by."""
        if isinstance(content, e.ToolResult):
            call = next((it for it in check.turn.allowed_calls() if it.id == content.id), None)
            if call is not None and (name := short_name(call.name)) in self.toolbox:
                then = ToolOutput(content.text, content.images, content.is_error)
                now = check.outputs.get(call.id, then)
                if check.turn.version == 1 and steady(now.text).strip() != steady(then.text).strip():
                    self.show(stale("Claude's Python gave other output when it was recorded"))
                self.toolbox.note_facts(call.id, name, call.input, now)
        self.call_facts.hear(turn, content)

    def _caveats(self, check: Recheck) -> Iterator[e.Notice]:
        facts = check.turn.facts
        for fact in facts:
            if fact.unchecked:
                yield e.Notice(f"{fact.subject} is unchecked beyond its description: {fact.unchecked}.", warning=True)
        if others := dict.fromkeys(it.subject for it in facts if it.about == UNCHECKED):
            yield e.Notice(f"Not repeated, and so unchecked: {', '.join(others)}.")
        if check.turn is self.found.turn:
            yield from map(e.Notice, self.found.remarks)
        if edited := ", ".join(check.edited_since):
            yield e.Notice(f"This was recorded before Claude's edits to {edited}.")
        if names := ", ".join(check.out_of_step):
            yield e.Notice(f"Unchecked, because set by cells that Claude ran in this turn: {names}.", warning=True)
        if check.has_unchecked_outputs:
            yield e.Notice("Claude read a later cell's output, which is checked when that cell runs.")

    async def _approved(self, call: e.ToolCall) -> bool:
        """The CLI is not asked during a replay, so its rules for a whole tool are applied here."""
        conversation, options, profile = (
            self.conversation,
            self.conversation.options,
            self.finder.profiles.of(call.name),
        )
        rule, mode = project.restriction(call.name, conversation.folder, conversation.env), options.permission_mode
        is_named = not {call.name, short_name(call.name)}.isdisjoint(options.allowed_tools)
        if rule is None and (is_named or mode == "bypassPermissions" or not profile.needs_approval):
            return True
        if rule == "deny" or mode in ("dontAsk", "plan"):
            by = "a rule in the settings" if rule == "deny" else f"the {mode} mode"
            self.show(e.Decided(call.id, False, f"Denied by {by}", e.Decider.RULE))
            return False
        asked = e.PermissionAsked(str(uuid4()), call.id, call.name, call.input)
        warning = "A rule in the settings asks about this." if rule else ""
        return await self.cell.ask(ToolRequest(asked, profile, conversation.folder, warning), self.show)


def _not_run(why: str) -> e.Notice:
    text = f"This Python was not run again{why}. Its variables are missing, and its output is unchecked."
    return e.Notice(text, warning=True)


def stale(change: str) -> e.Notice:
    return e.Notice(f"This recorded answer may be stale: {change}.", warning=True)
