"""Showing a recorded turn again, and running its Python again."""

from collections.abc import Callable
from uuid import uuid4

from msgspec.structs import replace

from turnwise._cell.cell import Cell
from turnwise._cli import project
from turnwise._driver import events as e
from turnwise._history.fingerprint import steady
from turnwise._history.turn import Turn
from turnwise._secrets import MASK, mask
from turnwise._session.conversation import Conversation
from turnwise._session.requests import WITHDRAWN, ToolRequest
from turnwise._session.tool_names import RUN_PYTHON, short_name
from turnwise._views.transcript import Transcript


class Playback:
    """Plays turns into one transcript, in the cell that is waiting."""

    def __init__(self, conversation: Conversation, cell: Cell, transcript: Transcript) -> None:
        self._conversation, self._cell, self._show = conversation, cell, transcript

    async def play(self, turn: Turn) -> None:
        results = {it.id: it for it in turn.contents if isinstance(it, e.ToolResult)}
        denied = {it.call_id for it in turn.contents if isinstance(it, e.Decided) and not it.allowed}
        rerun = set()
        for content in turn.contents:
            match content:
                case e.Decided(call_id) | e.ToolResult(call_id) if call_id in rerun:
                    pass
                case e.Decided(text=text):
                    self._show(replace(content, text=f"When recorded: {text}"))
                case e.ToolCall(id, name) if name == RUN_PYTHON and id in results.keys() - denied:
                    self._show(content)
                    rerun.add(id)
                    await self._run_again(content, results[id])
                case _:
                    self._show(content)
        self._show(turn.usage)

    async def _run_again(self, call: e.ToolCall, recorded: e.ToolResult) -> None:
        is_masked = MASK in str(call.input.get("code"))
        if is_masked or not await self._approved(call):
            why = ", since a secret in it was masked" if is_masked else ""
            self._show(e.Notice(f"This Python was not run again{why}. Its variables are missing.", warning=True))
            return
        output = self._cell.run_tool(short_name(RUN_PYTHON), call.input)
        self._show(e.ToolResult(call.id, output.text, output.is_error, parent=call.parent))
        self._cell.raise_if_interrupted()
        if output.is_error != recorded.is_error or steady(mask(output.text)).strip() != steady(recorded.text).strip():
            self._show(e.Notice("This gave other output when it was recorded, so the answer may be stale.", True))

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

        def ask(when_settled: Callable[..., None]) -> None:
            request.when_settled(lambda _: conversation.after_delivery(when_settled))
            conversation.ask_user(request, self._show)

        try:
            self._cell.display.paint()
            await self._cell.until_called_back(ask)
        finally:
            request.settle(WITHDRAWN)
        return request.decision is not None and request.decision.allowed
