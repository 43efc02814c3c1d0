"""A notebook's stored files, which follow it when it is renamed."""

import contextlib
import threading
from collections.abc import Callable
from pathlib import Path

from turnwise._errors import TurnwiseError
from turnwise._page.document import Document
from turnwise._page.pages import Pages
from turnwise._record.stored import moving
from turnwise._record.stored.journal import Journal, JournalEntry
from turnwise._record.stored.recording import Recording, beside
from turnwise._record.turn import TurnLog
from turnwise._session.alarm import Alarm
from turnwise._session.conversation import Conversation
from turnwise._session.exchange import Exchange
from turnwise._views import markup

Say = Callable[[str, str], None]  # takes a text and a colour
_RETRY_SECONDS, _EXIT_SECONDS = 1, 2


class Archive:
    """Its methods leave the work to the worker, so wait for `Conversation.after_delivery` before reading `journal`."""

    def __init__(
        self,
        conversation: Conversation,
        turns: TurnLog,
        notebook_path: Callable[[], Path | None],
        pages: Pages,
        document: Document,
    ) -> None:
        self.journal: Journal | None = None
        self.left_by_last_kernel: JournalEntry | None = None
        self.recording: Recording | None = None  # the one in use
        self._conversation, self._notebook_path = conversation, notebook_path
        self._turns, self._pages, self._document = turns, pages, document
        self._say: Say = lambda text, colour: None  # in the latest cell
        self._has_warned = False
        self._retry = Alarm(lambda: conversation.offload(self._flush))
        conversation.on_move(self._note_move)
        pages.on_move(lambda old, new: conversation.offload(self._notebook_moved, old, new))

    def follow(self, cell_id: str | None, say: Say) -> None:
        """Call this before a cell moves the conversation. The notebook's path can come late, or change."""
        page = self._pages.current()
        cell_ids = tuple(dict.fromkeys(filter(None, [page.first_cell, cell_id]))) if page and page.first_cell else ()
        self._conversation.offload(self._follow, self._notebook_path(), cell_ids, say)

    def close(self) -> None:
        """For the kernel's exit, which the worker would not outlive. No cell waits for a turn in the background."""
        self._retry.cancel()
        self._conversation.after_delivery((written := threading.Event()).set)
        written.wait(_EXIT_SECONDS)

    # On the worker

    def _follow(self, path: Path | None, cell_ids: tuple[str, ...], say: Say) -> None:
        self._say = say
        if path != (self.journal.notebook if self.journal else None):
            self.journal, self.left_by_last_kernel = Journal(path) if path else None, None
            if (journal := self.journal) is not None:
                self._try(journal, lambda: self._open(journal))
        if self.journal is not None and cell_ids:
            self.journal.cells = cell_ids
        self._flush()

    def _note_move(self, head: Exchange | None) -> None:
        if self.journal is not None:
            self.journal.add(head, self._turns.set_aside.at(head))
            self._flush()

    def _flush(self) -> None:
        if self.journal is not None:
            self._try(self.journal, self.journal.flush)

    def _open(self, journal: Journal) -> None:
        here = journal.notebook
        if owner := journal.owner_elsewhere():
            self._hand_over(here, owner)
        if journal.is_anothers(self._document.ids):
            self._begin_afresh(journal)
        if not journal.path.exists() and self._pages.current() and (old := journal.earlier_path(self._document.ids)):
            self._notebook_moved(old, here)
        self.left_by_last_kernel = journal.last_entry()
        journal.create()

    def _hand_over(self, here: Path, owner: Path) -> None:
        """The files here are those of the notebook that is now `owner`. If the two have swapped names, so do these."""
        is_swap = Journal(owner).owner_elsewhere() == here
        spare = moving.earlier_name(here)
        for old, new in [(here, spare), (owner, here), (spare, owner)] if is_swap else [(here, owner)]:
            Journal(old).follow_notebook_to(new)
            self._move_recording(old, new)

    def _begin_afresh(self, journal: Journal) -> None:
        """The journal is that of an earlier notebook of this name. The user may have put this one's recording here."""
        newest = journal.conversations()[0].session
        said = f"An earlier notebook of this name had conversations. To go on with its last: %resume {newest}"
        journal.set_aside()
        if moving.cells_in(beside(journal.notebook)).isdisjoint(self._document.ids() or ()):
            self._move_recording(journal.notebook, earlier := moving.earlier_name(journal.notebook))
            said += f"\nAny recording of its is now {beside(earlier).name}."
        self._say(said, markup.GREY)

    def _notebook_moved(self, old: Path, new: Path) -> None:
        journal = self.journal if self.journal and self.journal.notebook == old else Journal(old)
        self._try(journal, lambda: journal.follow_notebook_to(new))
        if not beside(old).exists() and beside(new).exists():
            with contextlib.suppress(OSError, TurnwiseError):  # then it is not known whose that one is
                self._set_aside_unless_own(journal, new)
        self._move_recording(old, new)

    def _set_aside_unless_own(self, journal: Journal, notebook: Path) -> None:
        """A recording under the new name is a deleted notebook's, or this one's that the user has moved by hand."""
        saved = {cell.id for cell in (self._document.saved() or {}).values() if cell.has_own_id}
        asked_in = {id for entry in journal.read() if entry for id in (entry.cell, *entry.cells)}
        if saved and (recorded := moving.cells_in(beside(notebook))) and recorded.isdisjoint(saved | asked_in):
            moving.set_aside(notebook)

    def _move_recording(self, old: Path, new: Path) -> None:
        source, target, recording = beside(old), beside(new), self.recording
        in_use = list(recording.ids) if recording and recording.path in (source, target) else []
        with contextlib.suppress(OSError):  # then this kernel goes on recording where it was
            moving.move(old, new, in_use)
        if recording is not None and recording.path == source and not source.exists():
            recording.path = target

    def _try(self, journal: Journal, write: Callable[[], None]) -> None:
        try:
            write()
        except TimeoutError:
            self._retry.set(_RETRY_SECONDS)
            self._warn(f"This conversation is not saved for %resume until another program unlocks {journal.path}.")
        except OSError as error:
            self._warn(f"This conversation cannot be saved for %resume: {journal.path}: {error.strerror}.")

    def _warn(self, text: str) -> None:
        if not self._has_warned:
            self._has_warned = True
            self._say(text, markup.AMBER)
