"""The notebook's cells: from the page where there is one, and otherwise from the saved file."""

import contextlib
import json
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from msgspec import Struct

from turnwise._blocking import blocking
from turnwise._driver import fields
from turnwise._driver.events import Json
from turnwise._errors import TurnwiseError
from turnwise._namespace.notebook_cells import NotebookCell
from turnwise._page.pages import CALL_SECONDS, NoPage, Page, Pages

MAX_FILE_BYTES = 200 * 2**20
_GLANCE_SECONDS = 3


class PageState(Struct, frozen=True):
    """The page's cells at one moment."""

    cells: dict[str, NotebookCell]  # by id, in order
    page_time: float  # in milliseconds, by the page's own clock


class Document:
    """Its methods block for the page, within a limit. They are for a cell's thread, or the worker."""

    def __init__(self, pages: Pages, notebook_path: Callable[[], Path | None]) -> None:
        self._pages, self._notebook_path = pages, notebook_path
        self._silent_page: Page | None = None

    def read(self, whole: Collection[str] = ()) -> PageState:
        """Only the `whole` cells come with the contents of their outputs."""
        if not isinstance(reply := self._pages.call("cells", whole=list(whole)), dict):
            raise NoPage("The notebook's page gave an answer that cannot be read. Reload it.")
        return PageState(_cells(reply), fields.number(reply, "now"))

    def outputs(self, cell_id: str) -> list[Json]:
        """Whole, as they would be saved. They come in pieces, since one message could not hold them."""
        pieces: list[str] = []
        while isinstance(reply := self._pages.call("outputs", id=cell_id, piece=len(pieces)), dict):
            pieces.append(fields.text(reply, "text"))
            if reply.get("is_last"):
                return fields.objects({"outputs": json.loads("".join(pieces))}, "outputs")
        raise NoPage("The notebook's page gave an answer that cannot be read. Reload it.")

    def ids(self) -> set[str] | None:
        return None if (order := self.order()) is None else set(order)

    def order(self) -> list[str] | None:
        """The ids of all cells, where a page has ids that last. A page that was silent is not waited for again."""
        if (page := self._pages.current()) is self._silent_page:
            return None
        try:
            ids = self._pages.call("ids")
        except TurnwiseError:
            self._silent_page = page
            return None
        return list(map(str, ids)) if isinstance(ids, list) else None

    def down_to(self, id: str, most: int, *, is_needed: bool) -> list[NotebookCell]:
        """That cell and those just above it, if a page has it. Unless they are needed, a slow page is done without."""
        if not (is_needed or self._pages.is_responsive()):
            return []
        seconds = CALL_SECONDS if is_needed else _GLANCE_SECONDS
        try:
            reply = self._pages.call("cells", within=seconds, whole=[], down_to=id, most=most)
        except TurnwiseError:
            return []
        cells = _cells(reply) if isinstance(reply, dict) else {}
        return list(cells.values())[: list(cells).index(id) + 1][-most:] if id in cells else []

    def best_known(self, whole: Collection[str] = ()) -> dict[str, NotebookCell]:
        """The page's cells, or else the saved ones, or else none."""
        with contextlib.suppress(TurnwiseError):
            return self.read(whole).cells
        with contextlib.suppress(TurnwiseError):
            return self.saved() or {}
        return {}

    @blocking
    def saved(self) -> dict[str, NotebookCell] | None:
        if (path := self._notebook_path()) is None or path.suffix.lower() != ".ipynb":
            return None
        try:
            if path.stat().st_size > MAX_FILE_BYTES:
                raise TurnwiseError(f"{path} is over the limit of {MAX_FILE_BYTES >> 20} MB for reading.")
            notebook = json.loads(path.read_bytes())
        except FileNotFoundError:
            return None
        except (OSError, ValueError) as error:
            raise TurnwiseError(f"{path} cannot be read: {error}") from None
        return _cells(notebook) if isinstance(notebook, dict) else None

    def stored_cell(self, id: str) -> Json | None:
        """As the file would hold it, with its metadata, attachments and outputs. None if that is too large to send."""
        with contextlib.suppress(TurnwiseError):
            return cell if isinstance(cell := self._pages.call("stored_cell", id=id), dict) else None
        return None

    def edit(self, edits: Sequence[Json], since: PageState) -> None:
        """All or nothing. The page refuses if a cell has changed `since`, or if we may have given up waiting."""
        expected = _expected(edits, since)
        try:
            self._pages.call("edit", edits=edits, expected=expected, deadline=since.page_time + 1000 * CALL_SECONDS)
        except NoPage as error:
            raise NoPage(f"{error} It may have made the edits, so read the cells before trying again.") from None

    def check_edit(self, edits: Sequence[Json], since: PageState) -> None:
        """Raises what the page would refuse these with."""
        self._pages.call("check_edit", edits=edits, expected=_expected(edits, since))

    def show_running(self, cell: NotebookCell, *, kept: int, outputs: list[Json]) -> None:
        """These come after the first `kept` of those that were sent. It never waits, so any thread may call it."""
        self._pages.tell("show_running", id=cell.id, source=cell.source, kept=kept, outputs=outputs)

    def show_outputs(self, cell: NotebookCell, outputs: list[Json], number: int) -> None:
        self._pages.call("show_outputs", id=cell.id, source=cell.source, outputs=outputs, count=number)


def _expected(edits: Sequence[Json], since: PageState) -> dict[str, str]:
    return {edit["id"]: since.cells[edit["id"]].source for edit in edits if edit["id"] in since.cells}


def _cells(notebook: Json) -> dict[str, NotebookCell]:
    cells = (NotebookCell.of(it, f"cell-{index}") for index, it in enumerate(fields.objects(notebook, "cells"), 1))
    return {cell.id: cell for cell in cells}
