"""`%replay`: answering unchanged cells from a recording, and recording the rest."""

import dataclasses
import threading
from pathlib import Path
from typing import TYPE_CHECKING
from uuid import uuid4

from turnwise._cells.cell import Cell
from turnwise._cells.outgoing import Outgoing
from turnwise._driver import events as e
from turnwise._errors import TurnwiseError
from turnwise._history.fingerprint import steady
from turnwise._history.recorder import UNPROMPTED, Recorder
from turnwise._history.recording import SUFFIX, Recording, Turn
from turnwise._secrets import MASK, mask
from turnwise._session.approvals import NOBODY, RUN_PYTHON, WITHDRAWN, Request, short_name
from turnwise._session.exchange import Exchange
from turnwise._session.reply import Finished, Reply
from turnwise._text import count, one_line
from turnwise._views.transcript import Transcript

if TYPE_CHECKING:
    from turnwise._cells.notebook import Notebook


class Replay:
    def __init__(self, notebook: "Notebook") -> None:
        self._notebook = notebook
        self._recorder: Recorder | None = None
        self._strict = False

    @property
    def is_on(self) -> bool:
        return self._recorder is not None

    async def begin(self, cell: Cell, file: str | None, *, strict: bool) -> None:
        notebook, conversation = self._notebook, self._notebook.conversation
        path = self._path(file)
        if strict and not path.exists():
            self._strict = True
            raise TurnwiseError(f"--strict needs a recording, and {path} does not exist.")
        self._recorder, self._strict = None, strict
        recording = Recording(path)
        await notebook.past.come_to_rest(cell, "Replaying from the top")
        self._recorder, was_under_way = Recorder(recording), conversation.head is not None
        if was_under_way:
            conversation.adopt(None)
        notebook.log.told = cell.number
        rest = "A changed cell is an error." if strict else "Changed cells go to Claude, and are recorded."
        fresh = " The conversation starts afresh." if was_under_way else ""
        cell.say(f"Replaying from {path.name}, which holds {count(len(recording.ids), 'turn')}. {rest}{fresh}")

    def find(self, outgoing: Outgoing) -> Turn | None:
        conversation, recorder, turn = self._notebook.conversation, self._recorder, None
        if recorder is not None and conversation.at_rest():
            after = recorder.last_recorded(conversation.head)
            turn = recorder.recording.find(after, outgoing.fingerprint(conversation.folder))
        if turn is not None and not self._strict and self._could_go_better(turn):
            return None
        if turn is None and self._strict:
            raise TurnwiseError(
                f"“{one_line(outgoing.text, 40)}” is not in the recording, and --strict forbids calling the model. "
                "This cell, what it attaches, or a cell before it has changed. Run without --strict to record it."
            )
        return turn

    async def play(self, cell: Cell, turn: Turn, outgoing: Outgoing, transcript: Transcript) -> Exchange:
        """Also plays the turns that the CLI started straight after it."""
        assert self._recorder is not None
        conversation, turns = self._notebook.conversation, [turn]
        while (next_turn := self._recorder.recording.find(turns[-1].id, UNPROMPTED)) and next_turn not in turns:
            turns.append(next_turn)
        previous = conversation.head
        conversation.adopt(exchange := turn.as_exchange(previous, outgoing.kind, outgoing.text))
        for later in turns[1:]:  # all before any waiting, so that gathered calls keep their order
            conversation.adopt(later.as_exchange(conversation.head, None, ""))
        transcript.replayed = True
        try:
            for each in turns:
                await self._show(cell, each, transcript)
        except BaseException:
            conversation.adopt(previous)
            transcript(Finished())
            raise
        return exchange

    async def _show(self, cell: Cell, turn: Turn, transcript: Transcript) -> None:
        results = {it.id: it for it in turn.contents if isinstance(it, e.ToolResult)}
        denied = {it.call_id for it in turn.contents if isinstance(it, e.Decided) and not it.allowed}
        rerun = set()
        for content in turn.contents:
            match content:
                case e.Decided(call_id) | e.ToolResult(call_id) if call_id in rerun:
                    pass
                case e.Decided(text=text):
                    transcript(dataclasses.replace(content, text=f"When recorded: {text}"))
                case e.ToolCall(id, name) if name == RUN_PYTHON and id in results.keys() - denied:
                    transcript(content)
                    rerun.add(id)
                    await self._run_again(cell, content, results[id], transcript)
                case _:
                    transcript(content)
        transcript(turn.usage)

    def record(self, reply: Reply, outgoing: Outgoing) -> None:
        if self._recorder is not None:
            self._recorder.follow(reply, outgoing.fingerprint(self._notebook.conversation.folder))

    def note_run(self, call_id: str) -> None:
        if self._recorder is not None:
            self._recorder.ran.add(call_id)

    def moved(self, head: Exchange | None) -> None:
        if self._recorder is not None and head is not None:
            self._recorder.turn_finished(head)

    def _path(self, file: str | None) -> Path:
        if file is not None:
            return self._notebook.conversation.folder / Path(file).expanduser()
        if (path := self._notebook.path()) is None:
            raise TurnwiseError(
                f"This front end does not say which notebook this is. Name the file, as in %replay NAME{SUFFIX}, "
                "or set TURNWISE_NOTEBOOK."
            )
        return path.with_name(path.stem + SUFFIX)

    def _could_go_better(self, turn: Turn) -> bool:
        """A tool was denied for want of anybody to ask, and now it would not be."""
        allowed = self._notebook.conversation.options.allowed_tools
        calls = {it.id: short_name(it.name) for it in turn.contents if isinstance(it, e.ToolCall)}
        unasked = [it.call_id for it in turn.contents if isinstance(it, e.Decided) and NOBODY in it.text]
        return any(self._notebook.frontend.can_ask or calls.get(id) in allowed for id in unasked)

    async def _run_again(self, cell: Cell, call: e.ToolCall, recorded: e.ToolResult, transcript: Transcript) -> None:
        is_masked = MASK in str(call.input.get("code"))
        if is_masked or not await self._approved(cell, call, transcript):
            why = ", since a secret in it was masked" if is_masked else ""
            transcript(e.Notice(f"This Python was not run again{why}. Its variables are missing.", warning=True))
            return
        output = cell.run_tool("run_python", call.input)
        transcript(e.ToolResult(call.id, output.text, output.is_error, parent=call.parent))
        await cell.until(lambda: True)  # raises if it was interrupted
        if output.is_error != recorded.is_error or steady(mask(output.text)).strip() != steady(recorded.text).strip():
            transcript(e.Notice("This gave other output when it was recorded, so the answer may be stale.", True))

    async def _approved(self, cell: Cell, call: e.ToolCall, transcript: Transcript) -> bool:
        """The CLI is not asked during a replay, so its rules for this one tool are applied here."""
        conversation = self._notebook.conversation
        options = conversation.options
        if options.permission_mode == "bypassPermissions" or {"run_python", RUN_PYTHON} & set(options.allowed_tools):
            return True
        if options.permission_mode in ("dontAsk", "plan"):
            transcript(e.Decided(call.id, False, f"Denied by the {options.permission_mode} mode"))
            return False
        request = Request(e.PermissionAsked(str(uuid4()), call.id, call.name, call.input), conversation.folder)
        told = threading.Event()
        request.when_settled(lambda _: told.set())
        request.when_settled(lambda _: self._notebook.desk.wake())
        conversation.consents.ask(request, transcript)
        try:
            cell.page.paint()
            await cell.until(told.is_set)
        finally:
            request.settle(WITHDRAWN)
        return request.decision is not None and request.decision.allowed
