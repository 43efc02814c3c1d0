"""`%replay`: answering unchanged cells from a recording, and recording the rest."""

import contextlib
from collections.abc import Callable
from pathlib import Path

from msgspec import Struct

from turnwise._cell.cell import Cell
from turnwise._cell.outgoing import Outgoing
from turnwise._driver import events as e
from turnwise._driver.effects import Outcome
from turnwise._errors import TurnwiseError
from turnwise._history.fingerprint import fingerprint
from turnwise._history.jump import stop_with_consent
from turnwise._history.playback import Playback
from turnwise._history.recorder import Recorder
from turnwise._history.recording import SUFFIX, Recording
from turnwise._history.turn import UNPROMPTED, Turn
from turnwise._jupyter.frontend import Frontend
from turnwise._namespace.cell_log import CellLog
from turnwise._session.content import Finished, Listener
from turnwise._session.conversation import Conversation
from turnwise._session.exchange import Exchange
from turnwise._session.mailbox import Mailbox
from turnwise._session.reply import Move, Reply
from turnwise._session.tool_names import short_name
from turnwise._text import count, one_line
from turnwise._views.transcript import Transcript


class Hit(Struct, frozen=True):
    """Recorded turns that the conversation has moved past, and that have yet to be shown."""

    turns: list[Turn]  # the one that was asked for, and those that the CLI started straight after it
    move: Move

    @property
    def exchange(self) -> Exchange:
        assert self.move.steps[0] is not None
        return self.move.steps[0]


class Replay:
    """Called from a cell."""

    def __init__(
        self, conversation: Conversation, log: CellLog, frontend: Frontend, notebook_path: Callable[[], Path | None]
    ) -> None:
        self._conversation, self._log, self._frontend, self._notebook_path = conversation, log, frontend, notebook_path
        self._recorder: Recorder | None = None
        self._mailbox: Mailbox | None = None
        self._strict = False

    def is_on(self) -> bool:
        return self._recorder is not None

    async def begin(self, cell: Cell, file: str | None, *, strict: bool) -> None:
        path, action = self._path(file), "Replaying from the top"
        if strict and not path.exists():
            self._strict = True
            raise TurnwiseError(f"--strict needs a recording, and {path} does not exist.")
        await stop_with_consent(cell, self._conversation, action)
        await self.until_saved(cell)
        self._recorder, self._strict = None, strict  # so that nothing is added to a recording that cannot be read
        recording = Recording(path)
        if (head := self._conversation.head) is not None:
            await cell.perform(Move(action, head, None))
        self._mailbox = self._mailbox or Mailbox("recorder")
        self._recorder = Recorder(recording, self._mailbox)
        self._log.mark_told(cell.number)
        rest = "A changed cell is an error." if strict else "Changed cells go to Claude, and are recorded."
        fresh = " The conversation starts afresh." if head else ""
        cell.say(f"Replaying from {path.name}, which holds {count(len(recording.ids), 'turn')}. {rest}{fresh}")

    async def take(self, cell: Cell, outgoing: Outgoing) -> Hit | None:
        """If this was recorded, move the conversation past it.

        At rest that happens before any waiting, so gathered calls keep their order.
        """
        if (hit := self._find(outgoing)) is not None:
            self._conversation.submit(hit.move)
            if hit.move.outcome is None:  # the CLI has just started a turn of its own
                await cell.finish([hit.move])
            if hit.move.outcome is Outcome.ANSWERED:
                return hit
            if self._strict or hit.move.outcome is Outcome.WITHDRAWN:
                hit.move.answer()
        if self._strict:
            raise TurnwiseError(
                f"“{one_line(outgoing.text, 40)}” is not in the recording, and --strict forbids calling the model. "
                "This cell, what it attaches, or a cell before it has changed. Run without --strict to record it."
            )
        return None

    async def play(self, cell: Cell, hit: Hit, transcript: Transcript) -> None:
        transcript.replayed = True
        playback = Playback(self._conversation, cell, transcript)
        try:
            for turn in hit.turns:
                await playback.play(turn)
        except BaseException:
            self._conversation.submit(Move("Undoing a replay", hit.move.steps[-1], hit.move.start))
            transcript(Finished())
            raise

    def record(self, reply: Reply, outgoing: Outgoing, show: Listener) -> None:
        if self._recorder is not None:
            self._recorder.follow(reply, fingerprint(outgoing), show)

    async def until_saved(self, cell: Cell) -> None:
        if self._mailbox is not None:
            await cell.until_called_back(self._mailbox.after_posted)

    def notebook_moved(self, old: Path, new: Path) -> None:
        """The recording goes along, unless one is there already or it cannot be moved."""
        source, target = _beside(old), _beside(new)
        if source.exists() and not target.exists():
            with contextlib.suppress(OSError):  # then this kernel goes on recording where it was
                source.rename(target)
        if self._recorder is not None and self._recorder.recording.path == source and not source.exists():
            self._recorder.recording.path = target

    def close(self) -> None:
        if self._mailbox is not None:
            self._mailbox.close()

    def _find(self, outgoing: Outgoing) -> Hit | None:
        # With a live turn under way, the conversation has left the recording. Waiting for it would block `--bg`.
        if self._recorder is None or not self._conversation.at_rest():
            return None
        recording, head = self._recorder.recording, self._conversation.head
        turn = recording.find(self._recorder.last_recorded(head), fingerprint(outgoing))
        if turn is None or (not self._strict and self._could_go_better(turn)):
            return None
        turns, steps = [turn], [turn.as_exchange(head, outgoing.kind, outgoing.text)]
        while (later := recording.find(turns[-1].id, UNPROMPTED)) and later not in turns:
            turns.append(later)
            steps.append(later.as_exchange(steps[-1], None, ""))
        return Hit(turns, Move("Replaying", head, *steps))

    def _path(self, file: str | None) -> Path:
        if file is not None:
            return self._conversation.folder / Path(file).expanduser()
        if (path := self._notebook_path()) is None:
            raise TurnwiseError(
                f"This front end does not say which notebook this is. Name the file, as in %replay NAME{SUFFIX}, "
                "or set TURNWISE_NOTEBOOK."
            )
        return _beside(path)

    def _could_go_better(self, turn: Turn) -> bool:
        """A tool was denied because nobody could be asked, and now it would not be."""
        allowed = self._conversation.options.allowed_tools
        calls = {it.id: short_name(it.name) for it in turn.contents if isinstance(it, e.ToolCall)}
        unasked = [it.call_id for it in turn.contents if isinstance(it, e.Decided) and it.by is e.Decider.NOBODY]
        return any(self._frontend.can_ask or calls.get(id) in allowed for id in unasked)


def _beside(notebook: Path) -> Path:
    return notebook.with_name(notebook.stem + SUFFIX)
