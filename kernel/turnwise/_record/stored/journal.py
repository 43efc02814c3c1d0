"""Where each of a notebook's conversations has got to. The CLI keeps what was said."""

import contextlib
import os
import time
import weakref
from collections import deque
from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec import Struct, convert
from msgspec.structs import asdict

from turnwise import _jsonl as jsonl
from turnwise._driver.events import Json
from turnwise._files import stamp
from turnwise._secrets import mask
from turnwise._session.exchange import TEXT_ONLY, Exchange, remembered
from turnwise._storage import data_file, make_room
from turnwise._text import one_line

VERSION = 1
_LOCK_SECONDS = 0.25  # a cell waits for its turn to be written, so not for long
_MAX_SEARCHED, _TAIL_BYTES = 200, 2**15


class JournalEntry(Struct, frozen=True):
    """A finished turn, and what is needed to list its conversation."""

    session: str
    message: str
    after: str | None  # the message of the entry that this one goes on from
    title: str  # the first message
    last: str  # and the latest
    cost: float  # of the conversation up to here
    time: float
    notebook: str = ""  # where it was
    cells: tuple[str, ...] = ()  # some of the notebook's cell ids, which tell it from another of the same name
    cell: str | None = None  # the id of the one that asked
    inode: int = 0  # of the notebook's file, which tells it from a copy
    as_text: tuple[str, ...] = ()  # the messages of the turns since `after` of which the CLI has only the text
    set_aside: tuple[str, ...] = ()  # and of those that `%rewind auto` had taken out


class Journal:
    """One notebook's file. The worker writes it, and any thread may read it."""

    def __init__(self, notebook: Path) -> None:
        self.notebook = notebook
        self.path = data_file("conversations", notebook, ".jsonl")
        self.cells: tuple[str, ...] = ()  # for the entries from here on
        self._entries: weakref.WeakKeyDictionary[Exchange, JournalEntry] = weakref.WeakKeyDictionary()
        self._messages: dict[str, str] = {}  # by the id of an exchange, which keeps that when it is moved
        self._newest: JournalEntry | object | None = object()
        self._unwritten: deque[JournalEntry | None] = deque()

    def read(self) -> list[JournalEntry | None]:
        """Oldest first. None stands for a clear. A line that this release cannot read is passed over, and kept."""
        try:
            data = self.path.read_bytes()
        except OSError:
            return []
        return _FORMAT.readable(data)

    def last_entry(self) -> JournalEntry | None:
        return next(reversed(self.read()), None)

    def is_anothers(self, cell_ids: Callable[[], set[str] | None]) -> bool:
        """Whether it is known to be that of an earlier notebook at this path."""
        ours = {id for entry in self.read() if entry for id in entry.cells}
        return bool(ours) and (present := cell_ids()) is not None and ours.isdisjoint(present)

    def earlier_path(self, cell_ids: Callable[[], set[str] | None]) -> Path | None:
        """Where this notebook was before, if it was moved while no kernel was there to follow it.

        A copy has the same cell ids, so it must be the same file too.
        """
        present, inode = None, _inode(self.notebook)
        for file in sorted(self.path.parent.glob("?" * 32 + ".jsonl"), key=os.path.getmtime)[::-1][:_MAX_SEARCHED]:
            entry = _last_entry_in(file)
            if entry is None or file == self.path or Journal(old := Path(entry.notebook)).path != file:
                continue
            if (entry.inode == inode != _inode(old)) if entry.inode else not old.exists():
                present = (cell_ids() or set()) if present is None else present
                if not present.isdisjoint(entry.cells):
                    return old
        return None

    def owner_elsewhere(self) -> Path | None:
        """The notebook that this journal is about, if that has another name now, and a copy has taken its place."""
        entry = _last_entry_in(self.path) if self.path.exists() else None
        if entry is None or entry.inode in (0, _inode(self.notebook)):
            return None
        owner = next((it for it in self.notebook.parent.glob("*.ipynb") if _inode(it) == entry.inode), None)
        text = owner.read_bytes() if owner else b""  # since a new file can get a deleted one's inode
        return owner if any(id.encode() in text for id in entry.cells) else None

    def set_aside(self) -> None:
        """Nothing is deleted. Raises OSError."""
        with contextlib.suppress(FileNotFoundError):
            self.path.rename(self.path.with_suffix(f".{time.time_ns()}.jsonl"))

    def follow_notebook_to(self, notebook: Path) -> None:
        """Raises OSError."""
        (there := Journal(notebook)).set_aside()
        with contextlib.suppress(FileNotFoundError):
            self.path.rename(there.path)
        self.notebook, self.path = notebook, there.path

    def create(self) -> None:
        """Raises OSError if it cannot be written."""
        make_room(self.path)
        self.path.open("ab").close()

    def conversations(self) -> list[JournalEntry]:
        """The end of every branch, newest first."""
        entries = [entry for entry in self.read() if entry is not None]
        continued = {entry.after for entry in entries}
        ends = sorted((it for it in entries if it.message not in continued), key=lambda it: it.time)
        return sorted({it.session: it for it in ends}.values(), key=lambda it: -it.time)

    def by_message(self) -> dict[str, JournalEntry]:
        return {entry.message: entry for entry in self.read() if entry}

    def leading_to(self, last: JournalEntry) -> list[JournalEntry]:
        """The turns of its conversation, oldest first."""
        earlier, entries = self.by_message(), [last]
        while (entry := earlier.pop(entries[-1].after or "", None)) is not None:
            entries.append(entry)
        return entries[::-1]

    def add(self, head: Exchange | None, set_aside: Sequence[Exchange]) -> None:
        """It is written by the next `flush`."""
        entry = self._entry(head, set_aside)
        # A turn that left nothing behind, such as one that failed, must not hide the last kernel's conversation.
        if entry != self._newest and (entry or head is None or head.kind == "clear"):
            self._unwritten.append(entry)
            self._newest = entry

    def flush(self) -> None:
        """Raises OSError, and keeps what it could not write."""
        while self._unwritten:
            if not self.path.exists():
                make_room(self.path)
            line = asdict(entry) if (entry := self._unwritten[0]) else {"cleared": True}
            jsonl.append(self.path, {"version": VERSION} | line, _LOCK_SECONDS)
            self._unwritten.popleft()

    def _entry(self, head: Exchange | None, set_aside: Sequence[Exchange]) -> JournalEntry | None:
        entry, unseen = None, []
        for exchange in remembered(head):
            if (entry := self._entries.get(exchange)) is not None:
                break
            if not exchange.was_cut_short:  # as by a restart
                unseen.append(exchange)
        as_text: list[Exchange] = []
        for exchange in reversed(unseen):
            assert exchange.checkpoint is not None
            if exchange.checkpoint == TEXT_ONLY:
                as_text.append(exchange)
                continue
            self._messages[exchange.id] = exchange.checkpoint.message_id
            said = one_line(mask(exchange.prompt[:1000]))
            self._entries[exchange] = entry = JournalEntry(
                exchange.checkpoint.session_id,
                exchange.checkpoint.message_id,
                after=entry.message if entry else None,
                title=entry.title if entry else said,
                last=said or (entry.last if entry else ""),
                cost=(entry.cost if entry else 0) + exchange.cost,
                time=exchange.time,
                notebook=str(self.notebook),
                cells=self.cells,
                cell=exchange.origin.cell if exchange.origin else None,
                inode=_inode(self.notebook),
                as_text=tuple(map(self._message, as_text)),
                set_aside=tuple(map(self._message, set_aside)),
            )
            as_text = []
        return entry

    def _message(self, exchange: Exchange) -> str:
        """A resumed turn has its message for an id."""
        return self._messages.get(exchange.id, exchange.id)


def _inode(notebook: Path) -> int:
    return found.inode if (found := stamp(notebook)) else 0


def _last_entry_in(file: Path) -> JournalEntry | None:
    with file.open("rb") as lines:
        lines.seek(max(file.stat().st_size - _TAIL_BYTES, 0))
        return next((it for it in reversed(_FORMAT.readable(lines.read())) if it and it.notebook and it.cells), None)


def _decode(line: Json) -> JournalEntry | None:
    return None if line.get("cleared") is True else convert(line, JournalEntry)


_FORMAT = jsonl.LineFormat("a finished turn", {VERSION: _decode})
