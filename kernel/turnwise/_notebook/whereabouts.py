"""What a message says of where it is: its cell, the nearest cells above, and the versions of the libraries in use.

It goes with the message and not in the system prompt, so the cached start of the conversation never changes.
"""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from turnwise._namespace.notebook_cells import NotebookCell, short_id
from turnwise._page.document import Document
from turnwise._record.cell_run import without_header, without_set_up
from turnwise._record.outgoing import Outgoing
from turnwise._record.record import Record
from turnwise._secrets import mask
from turnwise._session.exchange import TEXT_ONLY, Origin, remembered
from turnwise._text import count
from turnwise._tools.known_sources import KnownSources

MAX_CELLS, MAX_CHARACTERS = 4, 1200
_LOOKED_AT = 40  # cells, since messages and empty ones are passed over
_FARTHER_CHARACTERS = 100
_LIBRARIES = (
    *("pandas", "polars", "numpy", "scipy", "matplotlib", "seaborn", "plotly", "altair", "sklearn", "statsmodels"),
    *("torch", "tensorflow", "jax", "xgboost", "lightgbm", "xarray", "duckdb", "sqlalchemy", "pyspark", "geopandas"),
)
_MAX_LIBRARIES = 10


class Whereabouts:
    """Called from a cell. What Claude was told is kept by cell number, so a rewind or a clear forgets it."""

    def __init__(
        self, record: Record, document: Document, known: KnownSources, python_in: Callable[[str], str | None]
    ) -> None:
        self._record, self._log, self._document = record, record.cells, document
        self._known, self._python_in = known, python_in
        self._told: defaultdict[int, set[object]] = defaultdict(set)

    def add_to(self, message: Outgoing, origin: Origin, *, is_shared: bool, after_commands: bool) -> None:
        """A command that goes ahead of the message may clear the conversation."""
        id = message.place.cell_id if message.place else origin.cell
        is_needed = message.place is not None  # a message from the box is about that cell
        cells = self._document.down_to(id, _LOOKED_AT, is_needed=is_needed) if is_shared and id else []
        imported = _versions()
        if not (cells or imported):
            return
        numbers = [] if after_commands else list(self._remembered_numbers())
        told, telling = set().union(*(self._told.get(it, ()) for it in numbers)), self._told[origin.number]
        if versions := [it for it in imported if it not in told]:
            message.notes.append(f"Imported in the kernel: {', '.join(versions)}.")
            telling.update(versions)
        if not (id and cells):
            return
        if message.place is None:
            lines, cells = [f"This message is in cell {short_id(id)}."], cells[:-1]
        else:
            lines = [f"This message is in no cell. The user's cursor is in cell {short_id(id)}."]
        nearest = [it for it in cells if self._text(it)][-MAX_CELLS:]
        if nearest:
            which = "That cell and the nearest above it" if message.place else "The nearest cells above it"
            lines[0] += f" {which}, from the top down, without messages and empty cells:"
        headings = [self._log.described(it, self._python_in).heading for it in nearest]
        room = MAX_CHARACTERS - len(lines[0]) - sum(len(it) + 40 for it in headings)
        for cell, heading in zip(nearest, headings, strict=True):
            limit = room if cell is nearest[-1] else min(_FARTHER_CHARACTERS, room // MAX_CELLS)
            shown = self._start(cell, limit, message, told, telling, numbers)
            lines.append(f"── {heading}\n{shown}")
            room -= min(len(shown), limit)
        message.notes.append("\n".join(lines))
        message.nearby = [it for it in nearest if not self._log.withheld.covers(it.id, it.source)]

    def _start(
        self,
        cell: NotebookCell,
        limit: int,
        message: Outgoing,
        told: set[object],
        telling: set[object],
        numbers: Sequence[int],
    ) -> str:
        text = self._text(cell)
        if any((run.id, run.text) == (cell.id, cell.source) for run in message.cells_given_whole()):
            self._note_shown(cell, text, len(text), telling)
            return "(its text is below)"
        if self._known.was_shown(cell, numbers) or _key(cell, text, limit) in told:
            return "(as you last saw it)"
        self._note_shown(cell, text, limit, telling)
        if len(text) <= limit:
            return text
        return f"{text[:limit]}… ({count(len(text) - limit, 'more character')})"

    def _note_shown(self, cell: NotebookCell, text: str, limit: int, telling: set[object]) -> None:
        telling.update(_key(cell, text, it) for it in (limit, min(limit, _FARTHER_CHARACTERS)))
        self._known.note_new([cell])
        if len(text) <= limit and text == mask(without_header(cell.source)):
            self._known.note(cell.id, cell.source)

    def _text(self, cell: NotebookCell) -> str:
        """As Claude may see it. It is empty for a message, which the conversation has, or has forgotten on purpose."""
        if cell.type == "code" and not without_set_up(self._python_in(cell.source) or ""):
            return ""
        source = without_header(self._log.withheld.screened(cell).source)
        return mask(without_set_up(source) if cell.type == "code" else source)

    def _remembered_numbers(self) -> Iterator[int]:
        """Of the cells whose turns Claude still has whole."""
        for exchange in remembered(self._record.conversation.head):
            if exchange.has_compacted or (exchange.kind == "command" and exchange.prompt.startswith("/compact")):
                return
            if exchange.origin and self._record.turns.is_ours(exchange.origin) and exchange.checkpoint != TEXT_ONLY:
                yield exchange.origin.number


def _key(cell: NotebookCell, text: str, limit: int) -> int:
    """The room for the nearest cell differs a little from one message to the next, which is no reason to repeat it."""
    return hash((cell.id, text, len(text) <= limit or limit > _FARTHER_CHARACTERS))


def _versions() -> list[str]:
    found = ((name, getattr(sys.modules.get(name), "__version__", None)) for name in _LIBRARIES)
    return [f"{name} {version[:12]}" for name, version in found if isinstance(version, str)][:_MAX_LIBRARIES]
