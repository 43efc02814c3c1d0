"""The pages that are connected, and calling one of them."""

from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from uuid import uuid4

from msgspec import Struct

from turnwise._blocking import blocking, no_blocking
from turnwise._driver.events import Json
from turnwise._errors import TurnwiseError

PROTOCOL = 1
CALL_SECONDS = 5


class NoPage(TurnwiseError):
    """There is no page, or it did not answer."""


class Page(Struct, frozen=True):
    """One browser tab's view of a notebook."""

    id: str  # the session of its requests
    path: str  # as the server names it
    file: Path | None  # None if the kernel is on another machine
    first_cell: str  # empty if its cells get new ids at every load


Handler = Callable[[Page, Json], None]


class Pages:
    """Handlers are called on the control thread, and must not block. Any other thread may call a page.

    A page that is closed or reloaded says nothing. So when one arrives, the others are forgotten until they answer a
    roll call.
    """

    def __init__(self, send: Callable[[Json], None], session_of_cell: Callable[[], str]) -> None:
        self._send, self._session_of_cell = send, session_of_cell
        self._pages: dict[str, Page] = {}  # replaced whole, so that any thread can read it
        self._paths: dict[str, str] = {}  # of every page that there has been
        self._handlers: defaultdict[str, list[Handler]] = defaultdict(list)
        self._calls: dict[str, Future[object]] = {}

    def on(self, kind: str, handler: Handler) -> None:
        self._handlers[kind].append(handler)

    def on_move(self, callback: Callable[[Path, Path], None]) -> None:
        """A notebook has been renamed or moved. After Save As, the old one is still there, and keeps what it had."""

        def renamed(page: Page, data: Json) -> None:
            if (before := data["before"]) and before.file and page.file and not before.file.exists():
                callback(before.file, page.file)

        self.on("renamed", renamed)

    def notebook_file(self) -> Path | None:
        is_unknown = self._session_of_cell() not in self._paths
        page = next(iter(self._pages.values()), None) if is_unknown else self.current()
        return page.file if page else None

    def all(self) -> list[Page]:
        return list(self._pages.values())

    def current(self) -> Page | None:
        """The one that ran the latest cell or else the newest of the same notebook. A console's cell has none."""
        pages, session = self._pages, self._session_of_cell()
        return pages.get(session) or next((it for it in pages.values() if it.path == self._paths.get(session)), None)

    def broadcast(self, kind: str, **fields: object) -> None:
        if self._pages:
            self._send({"kind": kind, **fields})

    @blocking
    def call(self, op: str, **arguments: object) -> object:
        """Blocks until the current page has answered. Raises TurnwiseError with what the page said."""
        if (page := self.current()) is None:
            raise NoPage("No notebook page is connected, as one is in JupyterLab and Notebook 7.")
        future = self._calls[id := uuid4().hex] = Future[object]()
        try:
            self.broadcast("call", page=page.id, id=id, op=op, arguments=arguments)
            return future.result(CALL_SECONDS)
        except TimeoutError:
            raise NoPage(f"The notebook's page did not answer within {CALL_SECONDS} s. It may be closed.") from None
        finally:
            self._calls.pop(id, None)

    @no_blocking("control")
    def receive(self, session: str, data: Json) -> None:
        match data:
            case {"kind": "hello"} if data.get("protocol") != PROTOCOL:
                return  # it is treated as no page at all
            case {
                "kind": "hello" | "here" | "renamed" as kind,
                "root": str(root),
                "path": str(path),
                "first_cell": str(first_cell),
            } if kind == "hello" or session in self._paths:
                page = Page(session, path, _file(root, path), first_cell)
                before = self._pages.get(session)
                self._paths[session] = path
                self._pages = {session: page} if kind == "hello" else self._pages | {session: page}
                if kind == "hello":
                    self.broadcast("roll_call")
                self._dispatch(kind, page, {"before": before})
            case {"kind": "reply", "id": str(id)} if future := self._calls.pop(id, None):
                if "error" in data:
                    future.set_exception(TurnwiseError(str(data["error"])))
                else:
                    future.set_result(data.get("value"))
            case {"kind": "stop" | "answer" | "seen" | "saved" | "unlinked" as kind} if session in self._pages:
                self._dispatch(kind, self._pages[session], data)

    def close(self) -> None:
        self.broadcast("closed")
        self._pages = {}

    def _dispatch(self, kind: str, page: Page, data: Json) -> None:
        for handler in self._handlers[kind]:
            handler(page, data)


def _file(root: str, path: str) -> Path | None:
    try:
        file = (Path(root).expanduser() / path).resolve()
        return file if root and file.suffix.lower() == ".ipynb" and file.is_file() else None
    except (OSError, RuntimeError, ValueError):
        return None
