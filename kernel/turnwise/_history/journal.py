"""Where each of a notebook's conversations has got to. The CLI keeps what was said."""

import dataclasses
import json
import weakref
from dataclasses import dataclass
from pathlib import Path

from turnwise._history import jsonl
from turnwise._secrets import mask
from turnwise._session.exchange import Checkpoint, Exchange, remembered
from turnwise._storage import data_file, make_room
from turnwise._text import one_line

VERSION = 1


@dataclass(frozen=True)
class Entry:
    session: str
    message: str
    after: str | None  # the message of the entry that this one goes on from
    title: str  # the first message
    last: str  # and the latest
    cost: float  # of the conversation up to here
    time: float

    def as_exchange(self) -> Exchange:
        return Exchange(None, "message", self.title, "", Checkpoint(self.session, self.message), self.cost, self.time)


class Journal:
    def __init__(self, notebook: Path) -> None:
        self.notebook = notebook
        self.path = data_file("conversations", notebook, ".jsonl")
        self._entries: weakref.WeakKeyDictionary[Exchange, Entry] = weakref.WeakKeyDictionary()
        self._written: Entry | object | None = object()

    def read(self) -> list[Entry | None]:
        """Oldest first. None stands for a clear. A line that this release cannot read is passed over, and kept."""
        try:
            data = self.path.read_bytes()
        except OSError:
            return []
        entries: list[Entry | None] = []
        for _, line in jsonl.lines(data):
            try:
                fields = json.loads(line)
            except ValueError:
                continue
            match fields:
                case {"version": 1, "cleared": True}:
                    entries.append(None)
                case {
                    "version": 1,
                    "session": str(session),
                    "message": str(message),
                    "after": str() | None as after,
                    "title": str(title),
                    "last": str(last),
                    "cost": float() | int() as cost,
                    "time": float() | int() as time,
                }:
                    entries.append(Entry(session, message, after, title, last, cost, time))
        return entries

    def conversations(self) -> list[Entry]:
        """The end of every branch, newest first."""
        entries = [entry for entry in self.read() if entry is not None]
        continued = {entry.after for entry in entries}
        newest = {entry.session: entry for entry in sorted(entries, key=lambda entry: entry.time)}
        return sorted((it for it in newest.values() if it.message not in continued), key=lambda entry: -entry.time)

    def record(self, head: Exchange | None) -> None:
        """Raises OSError."""
        entry = self._entry(head)
        # A turn that left nothing behind, such as one that failed, must not hide the last kernel's conversation.
        if entry != self._written and (entry or head is None or head.kind == "clear"):
            if not self.path.exists():
                make_room(self.path)
            jsonl.append(self.path, {"version": VERSION} | (dataclasses.asdict(entry) if entry else {"cleared": True}))
            self._written = entry

    def _entry(self, head: Exchange | None) -> Entry | None:
        entry, unseen = None, []
        for exchange in remembered(head):
            if (entry := self._entries.get(exchange)) is not None:
                break
            unseen.append(exchange)
        for exchange in reversed(unseen):
            assert exchange.checkpoint is not None
            said = one_line(mask(exchange.prompt[:1000]))
            self._entries[exchange] = entry = Entry(
                exchange.checkpoint.session_id,
                exchange.checkpoint.message_id,
                after=entry.message if entry else None,
                title=entry.title if entry else said,
                last=said or (entry.last if entry else ""),
                cost=(entry.cost if entry else 0) + exchange.cost,
                time=exchange.time,
            )
        return entry
