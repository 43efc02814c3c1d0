"""Writing each move of the conversation to the notebook's journal, off the cell's path."""

import contextlib
from collections.abc import Callable
from pathlib import Path

from turnwise._cell.cell import Cell
from turnwise._errors import TurnwiseError
from turnwise._history.journal import Entry, Journal
from turnwise._history.replay.location import beside
from turnwise._page.document import Document
from turnwise._page.pages import Pages
from turnwise._session.conversation import Conversation
from turnwise._session.subscriptions import Moved
from turnwise._views import markup


class JournalKeeper:
    """A cell chooses the journal, and the subscriber's thread writes to it."""

    def __init__(
        self,
        conversation: Conversation,
        notebook_path: Callable[[], Path | None],
        pages: Pages,
        document: Document,
        move_recording: Callable[[Path, Path], None],
    ) -> None:
        self.journal: Journal | None = None
        self.left_by_last_kernel: Entry | None = None
        self._notebook_path, self._pages, self._document = notebook_path, pages, document
        self._move_recording = move_recording
        pages.on_move(self._notebook_moved)
        self._latest_cell: Cell | None = None
        self._has_warned = False
        self._mailbox = conversation.subscribe(Moved, self._record)

    def follow(self, cell: Cell) -> None:
        """Call this before a cell moves the conversation. The notebook's path can come late, or change."""
        self._latest_cell, path = cell, self._notebook_path()
        if path != (self.journal.notebook if self.journal else None):
            self.journal, self.left_by_last_kernel = Journal(path) if path else None, None
            if (journal := self.journal) is not None:  # now, since a batch run hears nothing once its cell has ended
                self._try(journal, lambda: self._open(journal, cell))
        if self.journal is not None and (page := self._pages.current()) and page.first_cell:
            self.journal.cells = tuple(dict.fromkeys(filter(None, [page.first_cell, cell.outputs.cell_id])))

    async def caught_up(self, cell: Cell) -> Journal | None:
        """The journal, once all that has happened is in it."""
        self.follow(cell)
        await cell.until_called_back(self._mailbox.after_posted)
        return self.journal

    def close(self) -> None:
        self._mailbox.close()

    def _notebook_moved(self, old: Path, new: Path) -> None:
        journal = self.journal if self.journal and self.journal.notebook == old else Journal(old)
        self._try(journal, lambda: journal.follow_notebook_to(new))
        if not beside(old).exists() and beside(new).exists():
            with contextlib.suppress(OSError, TurnwiseError):  # then it is not known whose that one is
                self._set_aside_unless_own(journal, new)
        self._move_recording(old, new)

    def _set_aside_unless_own(self, journal: Journal, notebook: Path) -> None:
        """A recording under the new name is a deleted notebook's, or this one's that the user has moved by hand.

        This can be on the control thread, where the page cannot be asked for its cells.
        """
        from turnwise._history.replay import moving

        saved = {cell.id for cell in (self._document.saved() or {}).values() if cell.has_own_id}
        asked_in = {id for entry in journal.read() if entry for id in (entry.cell, *entry.cells)}
        if saved and (recorded := moving.cells_in(beside(notebook))) and recorded.isdisjoint(saved | asked_in):
            moving.set_aside(notebook)

    def _begin_afresh(self, journal: Journal, cell: Cell) -> None:
        """The journal is that of an earlier notebook of this name. The user may have put this one's recording here."""
        from turnwise._history.replay import moving

        newest = journal.conversations()[0].session
        said = f"An earlier notebook of this name had conversations. To go on with its last: %resume {newest}"
        journal.set_aside()
        if moving.cells_in(beside(journal.notebook)).isdisjoint(self._document.ids() or ()):
            self._move_recording(journal.notebook, earlier := moving.earlier_name(journal.notebook))
            said += f"\nAny recording of its is now {beside(earlier).name}."
        cell.say(said)

    def _open(self, journal: Journal, cell: Cell) -> None:
        if journal.is_anothers(self._document.ids):
            self._begin_afresh(journal, cell)
        if not journal.path.exists() and self._pages.current() and (old := journal.earlier_path(self._document.ids)):
            self._notebook_moved(old, journal.notebook)
        self.left_by_last_kernel = journal.last_entry()
        journal.create()

    def _record(self, moved: Moved) -> None:
        if (journal := self.journal) is not None:
            self._try(journal, lambda: journal.record(moved.head))

    def _try(self, journal: Journal, write: Callable[[], None]) -> None:
        try:
            write()
        except OSError as error:
            if self._latest_cell is not None and not self._has_warned:
                self._has_warned = True
                text = f"This conversation cannot be saved for %resume: {journal.path}: {error.strerror}."
                self._latest_cell.say(text, markup.AMBER)
