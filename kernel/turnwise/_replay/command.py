"""`%replay` itself."""

import contextlib
from collections import ChainMap
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from turnwise._cell.cell import Cell
from turnwise._errors import TurnwiseError
from turnwise._jupyter.frontend import Frontend
from turnwise._jupyter.shell import FinishedCell, Shell
from turnwise._page.document import Document
from turnwise._record.facts.cells import OutputFacts
from turnwise._record.facts.folder import FileFacts, SettingFacts
from turnwise._record.facts.kind import FactKind
from turnwise._record.facts.variables import AttachmentFacts
from turnwise._record.record import Record
from turnwise._record.recorded import SUFFIX
from turnwise._record.stored.recording import Recording, beside, rows_beside
from turnwise._replay.context import ReplayHistory
from turnwise._replay.finder import TurnFinder
from turnwise._replay.ranking import SavedNotebook
from turnwise._replay.replayer import MessageFacts, Replayer
from turnwise._session.conversation import Conversation
from turnwise._session.reply import Advance
from turnwise._text import count
from turnwise._tools.toolbox import Toolbox


@dataclass
class Replay:
    """Called from a cell."""

    conversation: Conversation
    record: Record
    toolbox: Toolbox
    outputs: OutputFacts
    shell: Shell
    frontend: Frontend
    document: Document
    notebook_path: Callable[[], Path | None]

    def __post_init__(self) -> None:
        self._use(None, strict=False)

    def is_on(self) -> bool:
        return self._replayer is not None

    def replayer(self) -> Replayer | None:
        """For a cell that is about to send something."""
        if self.is_strict and self._replayer is None:
            raise TurnwiseError("--strict forbids calling the model, and %replay has no recording. Nothing was sent.")
        return self._replayer

    async def begin(self, cell: Cell, file: str | None, *, strict: bool, allow_stale: bool) -> None:
        self.record.archive.follow(cell.outputs.cell_id, cell.say)
        await cell.catch_up()  # which brings the recording along, if the notebook has been moved
        path, action = self._path_to_open(file, strict=strict), "Replaying from the top"
        await cell.stop_with_consent(action)
        was_used = self.is_on() or self.conversation.head is not None
        self._use(None, strict=strict)  # so that nothing is added to a recording that cannot be read
        replayer = self._open(path, cell.number, allow_stale=allow_stale)
        if (head := self.conversation.head) is not None:
            await cell.perform(Advance(action, head, None))
        if was_used:  # this is Run All in a kernel that has run the notebook before
            self.record.cells.begin_again(cell.number)
        self._use(replayer, strict=strict)
        kept = " A stale answer is kept, with a warning." if allow_stale else ""
        rest = "A changed cell is an error." if strict else "Changed cells go to Claude, and are recorded."
        fresh = " The conversation starts afresh." if head else ""
        turns = count(len(replayer.recording.ids), "turn")
        cell.say(f"Replaying from {path.name}, which holds {turns}. {rest}{kept}{fresh}")

    def cell_ended(self, cell: FinishedCell | None) -> None:
        if cell is not None and self._replayer is not None and self._replayer.awaits_outputs:
            self.frontend.flush()  # so that its last prints are in the history
            self._replayer.check_output(cell.number)

    def _use(self, replayer: Replayer | None, *, strict: bool) -> None:
        self._replayer, self.is_strict = replayer, strict
        self.record.archive.recording = replayer.recording if replayer else None
        self.record.turns.takes_facts = replayer is not None

    def _open(self, path: Path, cell_number: int, *, allow_stale: bool) -> Replayer:
        record, folder, recording, saved = self.record, self.conversation.folder, Recording(path), SavedNotebook()
        with contextlib.suppress(TurnwiseError):  # it only helps to choose between recorded answers
            saved = SavedNotebook((self.document.saved() or {}).values())
        facts = MessageFacts(
            SettingFacts(folder, self.conversation.env), AttachmentFacts(self.shell), FileFacts(folder)
        )
        own: list[FactKind] = [facts.settings, facts.attachments, facts.files, record.calls.rules]
        kinds = ChainMap({kind.about: kind for kind in own}, self.toolbox.fact_kinds)  # a tool may be added later
        history = ReplayHistory(record.turns, cell_number)
        finder = TurnFinder(recording, history, saved, record.cells, self.toolbox.profiles, kinds, self._could_allow)
        return Replayer(
            record, self.toolbox, finder, facts, self.outputs, strict=self.is_strict, allow_stale=allow_stale
        )

    def _could_allow(self, tool: str) -> bool:
        return not self.is_strict and (self.frontend.can_ask or tool in self.conversation.options.allowed_tools)

    def _path_to_open(self, file: str | None, *, strict: bool) -> Path:
        try:
            path = self._path(file)
            if strict and not (path.exists() or rows_beside(path).exists()):
                raise TurnwiseError(f"--strict needs a recording, and {path} does not exist.")
        except Exception:
            if strict:  # later cells must not call the model, nor go on with the recording that was in use
                self._use(None, strict=True)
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
