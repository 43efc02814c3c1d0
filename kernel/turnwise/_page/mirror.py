"""Keeping the outputs of the cells that use the conversation, for a page that was not there to get them.

JupyterLab routes a cell's output only to the page that ran it, and only until that page is reloaded or the cell is
cut and pasted. A server that runs cells stops listening when the cell ends.
"""

import threading
import time
from collections import OrderedDict

from msgspec import Struct, field

from turnwise._driver import fields
from turnwise._driver.events import Json
from turnwise._jupyter.cell_outputs import OUTPUTS
from turnwise._jupyter.server_runs import is_run_by_server
from turnwise._page.cell_record import CellRecord
from turnwise._page.pages import Page, Pages
from turnwise._page.unlinked import UnlinkedCell
from turnwise._session.alarm import Alarm

MAX_CELLS = 200
MAX_CHARACTERS = 30_000_000
_PAINT_SECONDS = 0.1
_MEND_SECONDS = 5  # for what two writers wrote to reach both
_SAVE_SECONDS = 2  # what changed this long before a save ended may not be in the file


class _Kept(Struct, eq=False):
    """A cell, and what the pages have of it."""

    request_id: str
    record: CellRecord
    sources: dict[str, str]  # by id, the text of each cell that shows it: the one that ran, and its copies
    unlinked: set[str] = set()  # those of them that even the page that ran it must be sent
    blank: set[str] = set()  # unlinked and empty, perhaps on purpose, so left alone until more is written
    written_at: float = 0  # the last change to anything but the status line
    path: str = ""  # of its notebook, where a page ran it
    changed_at: float = field(default_factory=time.monotonic)
    size: int = 0
    unsent: set[int] = set()
    is_known: bool = False  # the other pages have had the whole of it
    was_missed: bool = False  # it changed after another front end had connected
    has_rival: bool = False  # another front end has connected since it ran
    by_server: bool = False
    has_late_output: bool = False  # it has changed since its cell ended
    had_two_writers: bool = False  # its owner was taken to have left a shared document, and was only slow


class Missed(Struct, frozen=True):
    """Output that its cell's page may not have got. Where it `was_certainly` missed, that page had been replaced."""

    count: int | None
    outputs: list[Json]
    was_certainly: bool


class Mirror:
    """Observes on whichever thread sends a message, and repaints on the clock's."""

    def __init__(self, pages: Pages) -> None:
        self._pages = pages
        self._lock = threading.RLock()  # a signal handler may print
        self._kept: OrderedDict[str, _Kept] = OrderedDict()  # by request
        self._latest: _Kept | None = None  # followed from its start, in case it is kept
        self._request_by_cell: dict[str, str] = {}
        self._by_display: dict[str, _Kept] = {}
        self._maybe_missed: set[_Kept] = set()  # they changed after their owners were last heard from
        self._changed: dict[_Kept, None] = {}
        self._saved_at: dict[str, float] = {}  # by path
        self._size = 0
        self._alarm, self._mending = Alarm(self._repaint), Alarm(self._mend)
        pages.on("hello", self._greet)
        pages.on("left", self._hand_over)
        pages.on("returned", self._note_return)
        pages.on("saved", self._note_save)
        pages.on("renamed", self._note_rename)
        pages.on("unlinked", self._adopt)

    def keep(self) -> None:
        """The running cell uses the conversation."""
        with self._lock:
            if (cell := self._latest) is None or cell.request_id in self._kept:
                return
            self._kept[cell.request_id], cell.path = cell, page.path if (page := self._pages.current()) else ""
            self._request_by_cell |= dict.fromkeys(cell.sources, cell.request_id)
            self._by_display |= dict.fromkeys(cell.record.displays, cell)
            self._note_change(cell, [])
            while len(self._kept) > MAX_CELLS or (self._size > MAX_CHARACTERS and len(self._kept) > 1):
                self._forget(next(iter(self._kept)))

    def observe(self, kind: str, content: Json, request: Json) -> None:
        with self._lock:
            if kind in OUTPUTS:
                self._take_output(kind, content, request.get("msg_id", ""))
            elif kind == "execute_input":
                self._begin(content, request)
            elif kind == "status" and content.get("execution_state") == "idle":
                self._take_idle(request)

    def take_missed(self, session: str) -> list[Missed]:
        """For a front end with no page of ours. Each cell is given once, unless it changes again."""
        with self._lock:
            cells = {cell for cell in self._maybe_missed if cell.record.owner != session}
            if not cells:
                return []
            self._maybe_missed -= cells
            missed = []
            for cell in self._kept.values():  # in the order that they ran
                if cell in cells:
                    missed.append(Missed(cell.record.count, list(cell.record.outputs), cell.was_missed))
                    cell.was_missed = False
            return missed

    def _begin(self, content: Json, request: Json) -> None:
        session = request["header"].get("session", "")
        cell_id = fields.text(fields.mapping(request, "metadata"), "cellId")
        self._maybe_missed = {cell for cell in self._maybe_missed if cell.record.owner != session}
        self._release(cell_id)  # running it again clears it
        record = CellRecord(session, cell_id, content["code"], content.get("execution_count"))
        cell = _Kept(request["msg_id"], record, {cell_id: record.source}, by_server=is_run_by_server(request))
        self._latest = cell if cell_id else None

    def _take_output(self, kind: str, content: Json, request_id: str) -> None:
        display_id = (content.get("transient") or {}).get("display_id", "")
        kept = self._by_display.get(display_id) if kind == "update_display_data" else None
        if (kept := kept or self._kept.get(request_id)) is not None:
            self._note_change(kept, kept.record.take(kind, content))
            if display_id in kept.record.displays:
                self._by_display[display_id] = kept
        elif self._latest is not None and self._latest.request_id == request_id:
            self._latest.record.take(kind, content)

    def _take_idle(self, request: Json) -> None:
        if request.get("msg_type") == "kernel_info_request":  # which every new connection sends
            for kept in self._kept.values():
                kept.has_rival |= kept.record.owner != request["header"].get("session")
        elif (cell := self._kept.get(request.get("msg_id", ""))) is not None:
            cell.record.running = False
            if cell.had_two_writers:
                self._mending.set(_MEND_SECONDS)
            self._size, cell.size = self._size - cell.size + (size := cell.record.size), size
            self._note_change(cell, [])
        elif self._latest is not None and self._latest.request_id == request.get("msg_id"):
            self._latest = None

    def _note_change(self, cell: _Kept, indexes: list[int]) -> None:
        cell.changed_at = time.monotonic()
        if indexes and not cell.path:
            self._maybe_missed.add(cell)
        cell.has_late_output |= bool(indexes) and not cell.record.running
        cell.was_missed |= bool(indexes) and cell.has_rival
        if not all(_is_status(cell.record.outputs[index]) for index in indexes):
            cell.written_at = cell.changed_at
            if cell.blank:
                cell.unlinked, cell.blank, cell.is_known = cell.unlinked | cell.blank, set(), False
        if cell.path and (cell.unlinked or any(page.id != cell.record.owner for page in self._pages.all())):
            cell.unsent.update(indexes)
            self._changed[cell] = None
            self._alarm.set(_PAINT_SECONDS)

    def _adopt(self, page: Page, data: Json) -> None:
        """Take over the painting of a cell that JupyterLab no longer routes output to."""
        unlinked = UnlinkedCell.of(data)
        with self._lock:
            if (cell := self._origin_of(unlinked, page)) is None:
                return
            if unlinked.id not in cell.sources:
                self._release(unlinked.id)
            cell.sources[unlinked.id] = unlinked.source
            if cell.request_id in self._kept:
                self._request_by_cell[unlinked.id] = cell.request_id
            has_missed_some = cell.record.running or cell.written_at > unlinked.unlinked_at
            if unlinked.is_blank and not has_missed_some:
                cell.unlinked.discard(unlinked.id)
                cell.blank.add(unlinked.id)
                return
            cell.unlinked.add(unlinked.id)
            cell.is_known = False
            if cell.path and not unlinked.is_up_to_date(cell.record):
                self._changed[cell] = None
                self._alarm.set(0)

    def _origin_of(self, unlinked: UnlinkedCell, page: Page) -> _Kept | None:
        """The run of that very cell, or else the newest that fits."""
        cells = [cell for cell in self._kept.values() if cell.path == page.path]
        if self._latest is not None and self._latest.record.owner == page.id:
            cells.append(self._latest)
        fitting = [cell for cell in reversed(cells) if unlinked.came_from(cell.record)]
        return max(fitting, key=lambda cell: unlinked.id in cell.sources, default=None)

    def _release(self, cell_id: str) -> None:
        """That cell no longer shows the run that it did. A copy of it still may."""
        if (request_id := self._request_by_cell.pop(cell_id, None)) is None:
            return
        cell = self._kept[request_id]
        del cell.sources[cell_id]
        cell.unlinked.discard(cell_id)
        cell.blank.discard(cell_id)
        if not cell.sources:
            self._forget(request_id)

    def _forget(self, request_id: str) -> None:
        cell = self._kept.pop(request_id)
        self._size -= cell.size
        self._changed.pop(cell, None)
        self._maybe_missed.discard(cell)
        for cell_id in cell.sources:
            del self._request_by_cell[cell_id]
        for display_id in cell.record.displays:
            self._by_display.pop(display_id, None)

    def _greet(self, _page: Page, _data: Json) -> None:
        with self._lock:
            for cell in self._kept.values():
                cell.is_known = False
                if cell.path and (
                    cell.record.running or cell.changed_at > self._saved_at.get(cell.path, 0) - _SAVE_SECONDS
                ):
                    self._changed[cell] = None
        self._alarm.set(0)

    def _hand_over(self, page: Page, data: Json) -> None:
        """A shared document has all that came before this page left. The next writer needs the rest."""
        if page.is_shared:
            self._saved_at[page.path] = time.monotonic() - data["silent_for"]
            self._greet(page, data)

    def _note_return(self, page: Page, _: Json) -> None:
        with self._lock:
            for cell in self._kept.values():
                if (
                    page.is_shared
                    and cell.record.owner == page.id
                    and cell.changed_at > self._saved_at.get(page.path, 0)
                ):
                    cell.had_two_writers, cell.unlinked = True, set(cell.sources)
                    self._mending.set(_MEND_SECONDS)

    def _mend(self) -> None:
        with self._lock:
            for cell in self._kept.values():
                if cell.had_two_writers:
                    cell.is_known, cell.had_two_writers, self._changed[cell] = False, cell.record.running, None
        self._alarm.set(0)

    def _note_save(self, page: Page, _: Json) -> None:
        self._saved_at[page.path] = time.monotonic()

    def _note_rename(self, page: Page, data: Json) -> None:
        if (before := data["before"]) is None:
            return
        with self._lock:
            self._saved_at[page.path] = self._saved_at.get(before.path, 0)
            for cell in self._kept.values():
                if cell.path == before.path:
                    cell.path = page.path

    def _repaint(self) -> None:
        with self._lock:
            messages = [message for cell in self._changed for message in self._repaint_messages(cell)]
            self._changed = {}
        for message in messages:
            self._pages.broadcast("repaint", **message)
        if messages and sum(page.is_shared for page in self._pages.all()) > 1:
            self._pages.call_the_roll()  # the one that should be writing may have been closed

    def _repaint_messages(self, cell: _Kept) -> list[Json]:
        record = cell.record
        indexes = [index for index in range(len(record.outputs)) if index in cell.unsent or not cell.is_known]
        is_whole, cell.unsent, cell.is_known = not cell.is_known, set(), True
        run = {
            "run": cell.request_id,
            "path": cell.path,
            "source": record.source,
            "is_whole": is_whole,
            "writer": self._pages.writer(record.owner, cell.path),
            "by_server": cell.by_server,
            "has_late_output": cell.has_late_output,
            "count": record.count,
            "running": record.running,
            "length": len(record.outputs),
            "outputs": {str(index): record.outputs[index] for index in indexes},
        }
        return [
            run | {"cell": id, "pasted_source": source, "owner": "" if id in cell.unlinked else record.owner}
            for id, source in cell.sources.items()
        ]


def _is_status(output: Json) -> bool:
    return fields.mapping(output, "metadata").get("turnwise") == "status"
