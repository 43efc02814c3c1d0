"""The text of each cell as Claude, or the user who approved a call, last saw it."""

from collections.abc import Iterable

from turnwise._errors import TurnwiseError
from turnwise._namespace.notebook_cells import NotebookCell


class KnownSources:
    """A turn's calls come one after another, so only one thread at a time uses it."""

    def __init__(self) -> None:
        self._sources: dict[str, str] = {}

    def note(self, id: str, source: str) -> None:
        self._sources[id] = source

    def note_all(self, cells: Iterable[NotebookCell]) -> None:
        self._sources |= {cell.id: cell.source for cell in cells}

    def check(self, cell: NotebookCell) -> None:
        """A cell that is new to us is known from here on."""
        if self._sources.setdefault(cell.id, cell.source) != cell.source:
            raise TurnwiseError(f"The user has changed cell {cell.id} meanwhile, so nothing was done. Read it again.")

    def note_new(self, cells: Iterable[NotebookCell]) -> None:
        """An outline shows too little of a cell to count as having seen a change to it."""
        self._sources = {cell.id: cell.source for cell in cells} | self._sources
