"""The kernel's half of the box, where a message has no cell.

With the kernel idle, the page runs the message as a cell that is not in the notebook, and only its request's metadata
tells it apart. While a cell runs, the page sends it on the control channel, and it gets a thread of its own.
"""

import threading
from collections.abc import Callable
from typing import Any

from msgspec import Struct

from turnwise._cell.cells import Cells
from turnwise._driver import fields
from turnwise._driver.events import Json
from turnwise._errors import TurnwiseError
from turnwise._jupyter.frontend import Frontend, Outputs
from turnwise._notebook.interpreter import Interpreter
from turnwise._notebook.reading import NamedStep
from turnwise._page.cell_record import CellRecord
from turnwise._page.pages import Page, Pages
from turnwise._record.cell_run import CellLog, CellRun
from turnwise._record.outgoing import Attachment, Outgoing, Place
from turnwise._secrets import mask
from turnwise._text import cut_middle, uncoloured

_MAGICS = ("ask", "btw", "fix")
_MAX_KEPT, _MAX_CHARACTERS = 20, 6000


class BoxContext(Struct, frozen=True):
    """What the page said of where the user was. Nothing of a withheld cell is taken from it."""

    log: CellLog
    is_shared: Callable[[], bool]

    def add_to(self, message: Outgoing, outputs: Outputs) -> None:
        if not outputs.is_in_box:
            return
        id, source, selection = (fields.text(outputs.box, key) for key in ("cell", "source", "selection"))
        if selection in source and selection not in mask(source):
            selection = source  # a part of a secret, or one without its name, would not be found
        message.place = Place(id or None)
        if selection and self.is_shared() and not self.log.withheld.covers(id, source):
            selected = cut_middle(mask(selection), _MAX_CHARACTERS)  # as an attachment, so that the user sees it
            message.attachments = [*message.attachments, Attachment("the selected text", selected)]

    def note_failure(self, outputs: Outputs) -> None:
        """For an error that this kernel has not seen, as from before a restart."""
        box, id = outputs.box, outputs.cell_to_fix
        if id is None or not (traceback := uncoloured(fields.text(box, "traceback"))) or self.log.failure_of(id):
            return
        source = fields.text(box, "source")
        is_shared = self.is_shared() and not self.log.withheld.covers(id, source)
        run = CellRun(0, id, source, error="an error", traceback=traceback, is_shared=is_shared)
        self.log.note_outcome(run, is_worth_fixing=False)


class _SentToPages(Outputs, kw_only=True):
    """No request of the kernel's stands behind these, so no front end would know where they go."""

    record: CellRecord
    on_change: Callable[[list[int]], None]

    def at_end(self, callback: Callable[[], None]) -> None:
        callback()

    def show(self, display_id: str, bundle: Json, *, update: bool, metadata: Json | None = None) -> None:
        content = {"data": bundle, "metadata": metadata or {}, "transient": {"display_id": display_id}}
        self.count.used += not update
        self.on_change(self.record.take("update_display_data" if update else "display_data", content))

    def show_error(self, text: str) -> None:
        self.on_change(self.record.take("error", {"ename": "TurnwiseError", "evalue": text, "traceback": [text]}))


class BusyBox:
    """Hears pages on the control thread. It keeps its latest answers, for a page that is reloaded."""

    def __init__(self, pages: Pages, frontend: Frontend, cells: Cells, interpreter: Interpreter) -> None:
        self._pages, self._frontend, self._cells = pages, frontend, cells
        self._interpreter = interpreter
        self._kept: list[CellRecord] = []
        pages.on("ask", self._begin)
        pages.on("hello", self._send_all)

    def _begin(self, page: Page, data: Json) -> None:
        if (name := fields.text(data, "magic")) not in _MAGICS:
            return
        request: Any = {"metadata": fields.mapping(data, "metadata"), "msg_id": ""}
        record = CellRecord(page.id, fields.text(request["metadata"], "cellId"), "", None)
        self._kept = [*self._kept[-_MAX_KEPT:], record]
        outputs = _SentToPages(
            self._frontend, request, True, record=record, on_change=lambda it: self._send(record, it)
        )
        call = NamedStep(name, "", fields.text(data, "text"))
        threading.Thread(target=self._run, args=[call, outputs], name="turnwise-box", daemon=True).start()

    def _run(self, call: NamedStep, outputs: _SentToPages) -> None:
        try:
            self._cells.run_beside(lambda cell: self._interpreter.run(cell, [call]), outputs)
        except Exception as error:  # nobody else would hear of it
            outputs.show_error(str(error) if isinstance(error, TurnwiseError) else mask(repr(error)))
        finally:
            outputs.record.running = False
            self._send(outputs.record, [])

    def _send_all(self, _page: Page, _data: Json) -> None:
        for record in self._kept:
            self._send(record, list(range(len(record.outputs))))

    def _send(self, record: CellRecord, indexes: list[int]) -> None:
        outputs = {str(index): record.outputs[index] for index in indexes}
        self._pages.broadcast("box", cell=record.cell_id, running=record.running, outputs=outputs)
