"""Showing a recorded turn again, running its Python again, and checking what that gives."""

from collections.abc import Iterator
from uuid import uuid4

from msgspec.structs import replace

from turnwise._cell.cell import Cell
from turnwise._cli import project
from turnwise._driver import events as e
from turnwise._history.replay.finder import Found
from turnwise._history.replay.format_1 import python as format_1
from turnwise._history.replay.turn import About, Turn
from turnwise._history.replay.witness import python_output
from turnwise._session.content import Listener
from turnwise._session.conversation import Conversation
from turnwise._session.requests import ToolRequest
from turnwise._session.tool_names import RUN_PYTHON, short_name

_PROVISIONAL = "replayed"  # stands for the CLI's line, by which text can be taken back


class Playback:
    """Plays turns into one transcript, in the cell that is waiting."""

    def __init__(self, conversation: Conversation, cell: Cell, show: Listener, found: Found) -> None:
        self._conversation, self._cell, self._show, self._found = conversation, cell, show, found

    async def play(self, *, allow_stale: bool) -> str | None:
        """Returns what has changed, if that stopped it."""
        for turn in self._found.turns:
            if change := await self._play(turn, allow_stale):
                self._show(e.Retracted((_PROVISIONAL,)))
                return change
            for notice in self._caveats(turn):
                self._show(notice)
            self._show(turn.usage)
        return None

    async def _play(self, turn: Turn, allow_stale: bool) -> str | None:
        results = {it.id: it for it in turn.all(e.ToolResult)}
        denied = {it.call_id for it in turn.all(e.Decided) if not it.allowed}
        late, rerun = [it for it in self._found.late if it in turn.facts], set()
        skipped: dict[str, str] = {}  # why, by call
        for content in turn.contents:
            changes: list[str | None] = []
            match content:
                case e.Decided(call_id) | e.ToolResult(call_id) if call_id in rerun:
                    pass
                case e.Decided(text=text):
                    self._show(replace(content, text=f"When recorded: {text}"))
                case e.Notice(text) if turn.kind == "message":  # such as that the CLI restarted, which is not so now
                    self._show(replace(content, text=f"When recorded: {text}", uuid=_PROVISIONAL))
                case e.ToolCall(id, name) if name == RUN_PYTHON and id in results.keys() - denied:
                    self._show(content)
                    if names := self._found.checker.cells_run(turn).needed_by(content):
                        skipped[id] = f", since Claude also ran a cell that sets `{names[0]}`"
                    else:
                        rerun.add(id)
                        changes = [await self._run_again(turn, content, results[id])]
                case e.ToolResult(id) if id in skipped:
                    self._show(content)
                    self._show(_not_run(skipped[id]))
                case e.ToolResult(id):
                    self._show(content)
                    changes = [self._found.checker.change(turn, fact) for fact in late if fact.call == id]
                case _:
                    self._show(replace(content, uuid=_PROVISIONAL))
            for change in filter(None, changes):
                if not allow_stale:
                    return change
                self._show(stale(change))
        return None

    async def _run_again(self, turn: Turn, call: e.ToolCall, recorded: e.ToolResult) -> str | None:
        is_masked = turn.version == 1 and format_1.is_masked(call)
        if is_masked or not await self._approved(call):
            self._show(_not_run(", since a secret in it was masked" if is_masked else ""))
            return None
        output = self._cell.run_tool(short_name(RUN_PYTHON), call.input)
        self._show(e.ToolResult(call.id, output.text, output.is_error, parent=call.parent))
        await self._cell.raise_if_interrupted()
        if turn.version == 1:
            if format_1.differs(output, recorded):
                self._show(e.Notice("This gave other output when it was recorded, so the answer may be stale.", True))
            return None
        is_same = replace(python_output(output), call=call.id) in turn.facts
        return None if is_same else "Claude's Python gives other output now"

    def _caveats(self, turn: Turn) -> Iterator[e.Notice]:
        for fact in turn.facts:
            if fact.unchecked:
                yield e.Notice(f"{fact.subject} is unchecked beyond its description: {fact.unchecked}.", warning=True)
        if others := dict.fromkeys(it.subject for it in turn.facts if it.about is About.OTHER):
            yield e.Notice(f"Not repeated, and so unchecked: {', '.join(others)}.")
        if turn is self._found.turns[0]:
            yield from map(e.Notice, self._found.remarks)
            if edited := self._found.checker.edited_since:
                yield e.Notice(f"This was recorded before Claude's edits to {', '.join(edited)}.")
            if names := ", ".join(self._found.checker.out_of_step):
                yield e.Notice(f"Unchecked, because set by cells that Claude ran in this turn: {names}.", warning=True)
            if self._found.checker.has_unchecked_outputs:
                yield e.Notice("Claude read a later cell's output, which is checked when that cell runs.")

    async def _approved(self, call: e.ToolCall) -> bool:
        """The CLI is not asked during a replay, so its rules for this one tool are applied here."""
        conversation, options = self._conversation, self._conversation.options
        rule, mode = project.restriction(RUN_PYTHON, conversation.folder, conversation.env), options.permission_mode
        is_allowed = mode == "bypassPermissions" or {short_name(RUN_PYTHON), RUN_PYTHON} & set(options.allowed_tools)
        if is_allowed and rule is None:
            return True
        if rule == "deny" or mode in ("dontAsk", "plan"):
            by = "a rule in the settings" if rule == "deny" else f"the {mode} mode"
            self._show(e.Decided(call.id, False, f"Denied by {by}", e.Decider.RULE))
            return False
        asked = e.PermissionAsked(str(uuid4()), call.id, call.name, call.input)
        request = ToolRequest(asked, conversation.folder, "A rule in the settings asks about this." if rule else "")
        return await self._cell.ask(request, self._show)


def _not_run(why: str) -> e.Notice:
    text = f"This Python was not run again{why}. Its variables are missing, and its output is unchecked."
    return e.Notice(text, warning=True)


def stale(change: str) -> e.Notice:
    return e.Notice(f"This recorded answer may be stale: {change}.", warning=True)
