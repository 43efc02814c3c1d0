"""`%replay`: answering unchanged cells from a recording, and recording the rest."""

import dataclasses
import threading
from pathlib import Path
from typing import TYPE_CHECKING
from uuid import uuid4

from turnwise._cells.cell import Cell
from turnwise._cells.outgoing import Outgoing
from turnwise._driver import events as e
from turnwise._driver.effects import Outcome
from turnwise._errors import TurnwiseError
from turnwise._history.fingerprint import steady
from turnwise._history.recording import SUFFIX, Recording, Turn
from turnwise._secrets import mask
from turnwise._session.approvals import RUN_PYTHON, WITHDRAWN, Request
from turnwise._session.exchange import Exchange, lineage
from turnwise._session.reply import Decided, Finished, Reply, Unprompted
from turnwise._text import count, one_line
from turnwise._views.transcript import Transcript

if TYPE_CHECKING:
    from turnwise._cells.notebook import Notebook

_NOT_RUN = ("The user doesn't want to proceed", "No cell is waiting", "Interrupted by the user")


class Replay:
    def __init__(self, notebook: "Notebook") -> None:
        self._notebook = notebook
        self._recording: Recording | None = None
        self._strict = False

    @property
    def is_on(self) -> bool:
        return self._recording is not None

    async def begin(self, cell: Cell, file: str | None, *, strict: bool) -> None:
        notebook, conversation = self._notebook, self._notebook.conversation
        path = self._path(file)
        if strict and not path.exists():
            self._strict = True
            raise TurnwiseError(f"--strict needs a recording, and {path} does not exist.")
        self._recording, self._strict = None, strict
        recording = Recording(path)
        await notebook.past.come_to_rest(cell, "Replaying from the top")
        self._recording, was_under_way = recording, conversation.head is not None
        if was_under_way:
            conversation.adopt(None)
        notebook.log.told = cell.number
        rest = "A changed cell is an error." if strict else "Changed cells go to Claude, and are recorded."
        fresh = " The conversation starts afresh." if was_under_way else ""
        cell.say(f"Replaying from {path.name}, which holds {count(len(recording.ids), 'turn')}. {rest}{fresh}")

    def find(self, outgoing: Outgoing) -> Turn | None:
        conversation, turn = self._notebook.conversation, None
        if self._recording is not None and conversation.at_rest():
            turn = self._recording.find(
                self._last_recorded(conversation.head), outgoing.fingerprint(conversation.folder)
            )
        if turn is None and self._strict:
            raise TurnwiseError(
                f"“{one_line(outgoing.text, 40)}” is not in the recording, and --strict forbids calling the model. "
                "This cell, what it attaches, or a cell before it has changed. Run without --strict to record it."
            )
        return turn

    async def play(self, cell: Cell, turn: Turn, transcript: Transcript) -> Exchange:
        conversation = self._notebook.conversation
        previous = conversation.head
        conversation.adopt(exchange := turn.as_exchange(previous))  # first, so that gathered calls keep their order
        transcript.replayed = True
        results = {it.id: it for it in turn.contents if isinstance(it, e.ToolResult)}
        denied = {it.call_id for it in turn.contents if isinstance(it, Decided) and not it.allowed}
        rerun = set()
        try:
            for content in turn.contents:
                match content:
                    case Decided(call_id) | e.ToolResult(call_id) if call_id in rerun:
                        pass
                    case Decided(text=text):
                        transcript(dataclasses.replace(content, text=f"When recorded: {text}"))
                    case e.ToolCall(id, name) if name == RUN_PYTHON and id in results.keys() - denied:
                        transcript(content)
                        if not results[id].text.startswith(_NOT_RUN):
                            rerun.add(id)
                            await self._run_again(cell, content, results[id], transcript)
                    case _:
                        transcript(content)
        except BaseException:
            conversation.adopt(previous)
            raise
        finally:
            transcript(turn.usage)
        return exchange

    def record(self, reply: Reply, outgoing: Outgoing) -> None:
        """Arrange for this reply to be recorded, if it is answered."""
        if (recording := self._recording) is None:
            return
        fingerprint, show = outgoing.fingerprint(self._notebook.conversation.folder), reply.listener
        contents: list[e.Content] = []
        usage, listening = Finished(), True

        def listen(content: e.Content) -> None:
            nonlocal usage, listening
            listening &= not isinstance(content, Unprompted)
            if listening and isinstance(content, Finished):
                usage = content
            elif listening and not isinstance(content, e.TextDelta | e.ThinkingDelta):
                contents.append(content)
            show(content)

        def save(reply: Reply) -> None:
            nonlocal listening
            kept, listening = tuple(contents), False
            contents.clear()
            if reply.outcome is not Outcome.ANSWERED or (it := reply.exchange) is None:
                return
            after = self._last_recorded(it.previous)
            try:
                recording.add(
                    Turn(it.id, after, fingerprint, it.kind, it.prompt, reply.text, it.checkpoint, usage, kept)
                )
            except OSError as error:
                show(e.Notice(f"This turn was not recorded: {recording.path}: {error.strerror}.", warning=True))

        reply.listener = listen
        reply.on_end.append(save)

    def _path(self, file: str | None) -> Path:
        if file is not None:
            return self._notebook.conversation.folder / Path(file).expanduser()
        if (path := self._notebook.path()) is None:
            raise TurnwiseError(
                f"This front end does not say which notebook this is. Name the file, as in %replay NAME{SUFFIX}, "
                "or set TURNWISE_NOTEBOOK."
            )
        return path.with_name(path.stem + SUFFIX)

    def _last_recorded(self, head: Exchange | None) -> str | None:
        """Failed turns, and those that the CLI started, are in the conversation but not in the recording."""
        ids = self._recording.ids if self._recording else ()
        return next((exchange.id for exchange in lineage(head) if exchange.id in ids), None)

    async def _run_again(self, cell: Cell, call: e.ToolCall, recorded: e.ToolResult, transcript: Transcript) -> None:
        if not await self._approved(cell, call, transcript):
            transcript(e.Notice("This Python was not run again, so its variables are missing.", warning=True))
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
            transcript(Decided(call.id, False, f"Denied by the {options.permission_mode} mode"))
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
