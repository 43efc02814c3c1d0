"""The pages that are connected, and calling one of them."""

import threading
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import Future, wait
from pathlib import Path
from uuid import uuid4

from msgspec import Struct

from turnwise._blocking import blocking, no_blocking
from turnwise._driver.events import Json
from turnwise._errors import TurnwiseError
from turnwise._session.alarm import Alarm

PROTOCOL = 1
CALL_SECONDS = 30  # a slow page must first draw all that was sent before
_GONE_SECONDS = 5  # for one that has left, and may be loading again
WORK_SECONDS = 120  # for a page that has said that it has begun
ROLL_CALL_SECONDS = 60  # long, since a slow page that is taken for gone makes two writers
_NEWS = ("stop", "ask", "answer", "saved", "unlinked", "queued", "upload")


class NoPage(TurnwiseError):
    """There is no page, or it did not answer."""


class Page(Struct, frozen=True):
    """One browser tab's view of a notebook."""

    id: str  # the session of its requests
    path: str  # as the server names it
    file: Path | None  # None if the kernel is on another machine
    first_cell: str  # empty if its cells get new ids at every load
    is_shared: bool = False  # all tabs write to one document, as with jupyter-collaboration


Handler = Callable[[Page, Json], None]


class Pages:
    """Handlers are called on the control thread, and must not block. Any other thread may call a page.

    A page can go without a word. So when one arrives, the others are forgotten until they answer a
    roll call. Besides what pages send, handlers can hear that one has `left`, and that it has `returned` after all.
    """

    def __init__(self, send: Callable[[Json], None], session_of_cell: Callable[[], str]) -> None:
        self._send, self._session_of_cell = send, session_of_cell
        self._pages: dict[str, Page] = {}  # replaced whole, so that any thread can read it
        self._paths: dict[str, str] = {}  # of every page that there has been
        self._handlers: defaultdict[str, list[Handler]] = defaultdict(list)
        self._calls: dict[str, Future[object]] = {}
        self._begun: set[str] = set()  # of those calls
        self._overdue: set[str] = set()  # the pages that have missed a deadline, and said nothing since
        self._queuers: dict[str, str] = {}  # by the session of a server that runs cells: the page that last asked it to
        self._lock = threading.Lock()  # for the next two
        self._unanswered: set[Page] | None = None  # during a roll call
        self._gone: set[str] = set()
        self._end_of_roll_call = Alarm(self._end_roll_call)

    def on(self, kind: str, handler: Handler) -> None:
        self._handlers[kind].append(handler)

    def on_move(self, callback: Callable[[Path, Path], None]) -> None:
        """A notebook has been renamed or moved. After Save As, the old one is still there, and keeps what it had."""

        def renamed(page: Page, data: Json) -> None:
            if (before := data["before"]) and before.file and page.file and not before.file.exists():
                callback(before.file, page.file)

        self.on("renamed", renamed)

    def notebook_file(self) -> Path | None:
        is_unknown = self._asker() not in self._paths
        page = next(iter(self._pages.values()), None) if is_unknown else self.current()
        return page.file if page else None

    def all(self) -> list[Page]:
        return list(self._pages.values())

    def current(self) -> Page | None:
        """The one that ran the latest cell or else the newest of the same notebook. A console's cell has none."""
        pages, session = self._pages, self._asker()
        return pages.get(session) or next((it for it in pages.values() if it.path == self._paths.get(session)), None)

    def note_queuer(self, server_session: str, page: Page) -> None:
        """The cell that the server is running counts as this page's."""
        self._queuers[server_session] = page.id

    def writer(self, owner: str, path: str) -> str:
        """The one page that may write a run's outputs to a shared document: its owner, or else the oldest."""
        present = [id for id, its_path in list(self._paths.items()) if its_path == path and id not in self._gone]
        return owner if owner in present else next(iter(present), "")

    def call_the_roll(self) -> None:
        """Unless that is under way. A page that has not answered in time has left."""
        with self._lock:
            if self._unanswered is not None:
                return
            self._unanswered = set(self._pages.values())
        self._end_of_roll_call.set(ROLL_CALL_SECONDS)
        self.broadcast("roll_call")

    def broadcast(self, kind: str, **fields: object) -> None:
        if self._pages:
            self._send({"kind": kind, **fields})

    def is_responsive(self) -> bool:
        """Whether there is a current page, and it has spoken since it last missed a deadline."""
        return (page := self.current()) is not None and page.id not in self._overdue

    @blocking
    def call(self, op: str, *, within: float = CALL_SECONDS, **arguments: object) -> object:
        """Blocks until the current page has answered. Raises TurnwiseError with what the page said."""
        if (page := self.current()) is None:
            raise NoPage("No notebook page is connected, as one is in JupyterLab and Notebook 7.")
        future = self._calls[id := uuid4().hex] = Future[object]()
        seconds = min(within, _GONE_SECONDS) if page.id in self._gone else within
        try:
            self.broadcast("call", page=page.id, id=id, op=op, arguments=arguments)
            wait([future], seconds)
            return future.result(WORK_SECONDS if id in self._begun else 0)
        except TimeoutError:
            self._overdue.add(page.id)
            seconds += WORK_SECONDS if id in self._begun else 0
            raise NoPage(f"The notebook's page did not answer within {seconds} s. It may be closed.") from None
        finally:
            self._calls.pop(id, None)
            self._begun.discard(id)

    def tell(self, op: str, **arguments: object) -> None:
        """A call whose reply nobody waits for."""
        if (page := self.current()) is not None:
            self.broadcast("call", page=page.id, id=uuid4().hex, op=op, arguments=arguments)

    @no_blocking("control")
    def receive(self, session: str, data: Json) -> None:
        self._overdue.discard(session)
        match data:
            case {"kind": "hello"} if data.get("protocol") != PROTOCOL:
                return  # it is treated as no page at all
            case {
                "kind": "hello" | "here" | "renamed" as kind,
                "root": str(root),
                "path": str(path),
                "first_cell": str(first_cell),
            } if kind == "hello" or session in self._paths:
                file = _file(root, path, is_paired=data.get("is_paired") is True)
                self._take_whereabouts(kind, Page(session, path, file, first_cell, data.get("is_shared") is True))
            case {"kind": "leaving"} if session in self._pages:
                self._note_leaving(self._pages[session], silent_for=0)
            case {"kind": "begun", "id": str(id)} if id in self._calls:
                self._begun.add(id)
            case {"kind": "reply", "id": str(id)} if future := self._calls.pop(id, None):
                if "error" in data:
                    future.set_exception(TurnwiseError(str(data["error"])))
                else:
                    future.set_result(data.get("value"))
            case {"kind": str(kind)} if kind in _NEWS and session in self._pages:
                self._dispatch(kind, self._pages[session], data)

    def close(self) -> None:
        self.broadcast("closed")
        self._pages = {}
        self._end_of_roll_call.cancel()

    def _asker(self) -> str:
        session = self._session_of_cell()
        return self._queuers.get(session, session)

    def _take_whereabouts(self, kind: str, page: Page) -> None:
        before = self._pages.get(page.id)
        with self._lock:
            was_gone = page.id in self._gone
            self._gone.discard(page.id)
            if kind == "hello":
                self._unanswered = {*(self._unanswered or ()), *self._pages.values()}
            if self._unanswered is not None:
                self._unanswered = {it for it in self._unanswered if it.id != page.id}
        self._paths[page.id] = page.path
        self._pages = {page.id: page} if kind == "hello" else self._pages | {page.id: page}
        if kind == "hello":
            self._end_of_roll_call.cancel()
            self._end_of_roll_call.set(ROLL_CALL_SECONDS)
            self.broadcast("roll_call")
        self._dispatch(kind, page, {"before": before})
        if was_gone:
            self._dispatch("returned", page, {})

    def _end_roll_call(self) -> None:
        with self._lock:
            silent, self._unanswered = self._unanswered or set(), None
        for page in silent:
            self._note_leaving(page, silent_for=ROLL_CALL_SECONDS)

    def _note_leaving(self, page: Page, *, silent_for: float) -> None:
        """It stays among the pages, so that a request waits for it to be opened again."""
        with self._lock:
            if page.id in self._gone:
                return
            self._gone.add(page.id)
        self._dispatch("left", page, {"silent_for": silent_for})

    def _dispatch(self, kind: str, page: Page, data: Json) -> None:
        for handler in self._handlers[kind]:
            handler(page, data)


def _file(root: str, path: str, *, is_paired: bool) -> Path | None:
    """With jupytext it may be a text file. A pair is one notebook, whichever of the two was opened."""
    try:
        file = (Path(root).expanduser() / path).resolve()
        if is_paired and file.with_suffix(".ipynb").is_file():
            file = file.with_suffix(".ipynb")
        return file if root and file.is_file() else None
    except (OSError, RuntimeError, ValueError):
        return None
