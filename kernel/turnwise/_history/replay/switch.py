"""`%replay` itself. Until it has run, the rest of this package is not even imported."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from turnwise._cell.cell import Cell
from turnwise._errors import TurnwiseError
from turnwise._history.jump import stop_with_consent
from turnwise._history.replay.location import SUFFIX, beside, rows_beside
from turnwise._jupyter.frontend import Frontend
from turnwise._jupyter.shell import FinishedCell, Shell
from turnwise._namespace.cell_log import CellLog
from turnwise._page.document import Document
from turnwise._session.conversation import Conversation
from turnwise._session.mailbox import Mailbox
from turnwise._session.reply import Move
from turnwise._session.tools import ToolOutput, ToolUse
from turnwise._text import count
from turnwise._tools.output_history import OutputHistory

if TYPE_CHECKING:
    from turnwise._history.replay.replayer import Replayer


@dataclass
class Replay:
    """Called from a cell."""

    conversation: Conversation
    shell: Shell
    frontend: Frontend
    log: CellLog
    history: OutputHistory
    document: Document
    notebook_path: Callable[[], Path | None]
    python_in: Callable[[str], str | None]

    def __post_init__(self) -> None:
        self._replayer: Replayer | None = None
        self._mailbox: Mailbox | None = None
        self._strict = False

    def is_on(self) -> bool:
        return self._replayer is not None

    @property
    def is_strict(self) -> bool:
        return self._strict

    def replayer(self) -> "Replayer | None":
        """For a cell that is about to send something."""
        if self._strict and self._replayer is None:
            raise TurnwiseError("--strict forbids calling the model, and %replay has no recording. Nothing was sent.")
        return self._replayer

    async def begin(self, cell: Cell, file: str | None, *, strict: bool, allow_stale: bool) -> None:
        path, action = self._path_to_open(file, strict=strict), "Replaying from the top"
        await stop_with_consent(cell, self.conversation, action)
        await self.until_saved(cell)
        was_used = self.is_on() or self.conversation.head is not None
        self._replayer, self._strict = None, strict  # so that nothing is added to a recording that cannot be read
        replayer = self._open(path, cell.number, allow_stale=allow_stale)
        if (head := self.conversation.head) is not None:
            await cell.perform(Move(action, head, None))
        if was_used:  # this is Run All in a kernel that has run the notebook before
            self.log.begin_again(cell.number)
        self._replayer = replayer
        kept = " A stale answer is kept, with a warning." if allow_stale else ""
        rest = "A changed cell is an error." if strict else "Changed cells go to Claude, and are recorded."
        fresh = " The conversation starts afresh." if head else ""
        turns = count(len(replayer.recording.ids), "turn")
        cell.say(f"Replaying from {path.name}, which holds {turns}. {rest}{kept}{fresh}")

    def tool_ran(self, use: ToolUse, output: ToolOutput) -> None:
        if self._replayer is not None:
            self._replayer.tool_ran(use, output, self.frontend.cell_id)

    def cell_ended(self, cell: FinishedCell | None) -> None:
        if cell is not None and self._replayer is not None and self._replayer.pending:
            self.frontend.flush()  # so that its last prints are in the history
            self._replayer.check_output(cell.number)

    async def until_saved(self, cell: Cell) -> None:
        if self._mailbox is not None:
            await cell.until_called_back(self._mailbox.after_posted)

    def notebook_moved(self, old: Path, new: Path) -> None:
        """The recording goes along, unless it cannot be moved."""
        from turnwise._history.replay import moving

        source, target = beside(old), beside(new)
        recording = self._replayer.recording if self._replayer else None
        in_use = list(recording.ids) if recording and recording.path in (source, target) else []
        with contextlib.suppress(OSError):  # then this kernel goes on recording where it was
            moving.move(old, new, in_use)
        if recording is not None and recording.path == source and not source.exists():
            recording.path = target

    def close(self) -> None:
        if self._mailbox is not None:
            self._mailbox.close()

    def _open(self, path: Path, cell_number: int, *, allow_stale: bool) -> "Replayer":
        from turnwise._history.replay.cell_outputs import CellOutputs
        from turnwise._history.replay.finder import Finder
        from turnwise._history.replay.recorder import Recorder
        from turnwise._history.replay.recording import Recording
        from turnwise._history.replay.replayer import Replayer
        from turnwise._history.replay.saved import Saved
        from turnwise._history.replay.so_far import SoFar
        from turnwise._history.replay.witness import Witness

        recording, so_far, saved = Recording(path), SoFar(), Saved()
        with contextlib.suppress(TurnwiseError):  # it only helps to choose between recorded answers
            saved = Saved((self.document.saved() or {}).values())
        outputs = CellOutputs(self.log, self.history, cell_number)
        witness = Witness(self.conversation, self.shell, self.log, outputs, self.document, self.python_in)
        self._mailbox = self._mailbox or Mailbox("recorder")
        finder = Finder(recording, so_far, saved, witness, cell_number, self._could_allow)
        recorder = Recorder(recording, so_far, witness, self._mailbox)
        return Replayer(self.conversation, finder, recorder, strict=self._strict, allow_stale=allow_stale)

    def _could_allow(self, tool: str) -> bool:
        return not self._strict and (self.frontend.can_ask or tool in self.conversation.options.allowed_tools)

    def _path_to_open(self, file: str | None, *, strict: bool) -> Path:
        try:
            path = self._path(file)
            if strict and not (path.exists() or rows_beside(path).exists()):
                raise TurnwiseError(f"--strict needs a recording, and {path} does not exist.")
        except Exception:
            if strict:  # later cells must not call the model, nor go on with the recording that was in use
                self._replayer, self._strict = None, True
            raise
        return path

    def _path(self, file: str | None) -> Path:
        if file is not None:
            return self.conversation.folder / Path(file).expanduser()
        if (path := self.notebook_path()) is None:
            raise TurnwiseError(
                f"This front end does not say which notebook this is. Name the file, as in %replay NAME{SUFFIX}, "
                "or set TURNWISE_NOTEBOOK."
            )
        return beside(path)
