"""Telling which cell a server is running. Its request names neither the cell nor the page, so the page tells us."""

import contextlib
import threading

from msgspec import Struct

from turnwise._driver import fields
from turnwise._driver.events import Json
from turnwise._jupyter.server_runs import HAS_PAGE
from turnwise._page.pages import Page, Pages

_WAIT_SECONDS = 1  # the page's word and the server's request come by different ways


class _Queued(Struct, frozen=True):
    page: Page
    source: str
    metadata: Json  # as JupyterLab would have sent it


class QueuedCells:
    """Pages add to it on the control thread, and the main thread takes from it."""

    def __init__(self, pages: Pages) -> None:
        self._pages = pages
        self._changed = threading.Condition()
        self._queued: dict[str, _Queued] = {}  # by cell id, oldest first
        self._unnamed: Json | None = None  # the latest request, if no page has spoken for it
        self._is_worth_waiting = True
        pages.on("queued", self._note)
        pages.on("hello", self._greet)

    def identify(self, request: Json) -> None:
        """Fills in the request, so that all else can treat it as a page's own."""
        # An interrupt that escaped from here would leave the request with no reply.
        with self._changed, contextlib.suppress(KeyboardInterrupt):
            self._unnamed = request
            for page in self._pages.all()[:1]:
                self._attribute(request, page)
            self._match()
            seconds = _WAIT_SECONDS if self._is_worth_waiting else 0
            self._is_worth_waiting = self._changed.wait_for(lambda: self._unnamed is None, seconds)

    def _greet(self, page: Page, _: Json) -> None:
        with self._changed:
            if self._unnamed is not None:
                self._attribute(self._unnamed, page)

    def _note(self, page: Page, data: Json) -> None:
        """With no source, the cell has been taken out of the queue."""
        id, source = fields.text(data, "cell"), fields.text(data, "source")
        with self._changed:
            self._queued.pop(id, None)
            if source:
                self._queued[id] = _Queued(page, source, fields.mapping(data, "metadata") | {"cellId": id})
                self._is_worth_waiting = True
                self._match()

    def _match(self) -> None:
        if (request := self._unnamed) is None:
            return
        for id, cell in self._queued.items():
            if cell.source == request["content"]["code"]:
                request["metadata"], self._unnamed = self._queued.pop(id).metadata, None
                self._attribute(request, cell.page)
                self._changed.notify_all()
                return

    def _attribute(self, request: Json, page: Page) -> None:
        request[HAS_PAGE] = True
        self._pages.note_queuer(request["header"]["session"], page)
