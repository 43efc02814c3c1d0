"""The text of each cell as Claude last saw it."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from turnwise._errors import TurnwiseError
from turnwise._namespace.notebook_cells import NotebookCell
from turnwise._record.cell_run import without_header


class KnownSources:
    """A turn's calls come one after another, so only one thread at a time uses it."""

    def __init__(self, cell_number: Callable[[], int]) -> None:
        """`cell_number` gives that of the cell whose turn it is."""
        self._cell_number = cell_number
        self._sources: dict[str, str] = {}
        self._read: set[str] = set()  # the ids of those that Claude was shown whole
        self._shown: defaultdict[int, set[int]] = defaultdict(set)  # hashes of ids with their text, by cell number

    def note(self, id: str, source: str) -> None:
        self._sources[id] = text = without_header(source)
        self._read.add(id)
        self._shown[self._cell_number()].add(hash((id, text)))

    def note_all(self, cells: Iterable[NotebookCell]) -> None:
        for cell in cells:
            self.note(cell.id, cell.source)

    def note_new(self, cells: Iterable[NotebookCell]) -> None:
        """An outline shows too little of a cell to count as having seen a change to it."""
        self._sources = {cell.id: without_header(cell.source) for cell in cells} | self._sources

    def has_read(self, cell: NotebookCell) -> bool:
        return cell.id in self._read and self._sources[cell.id] == without_header(cell.source)

    def was_shown(self, cell: NotebookCell, cell_numbers: Iterable[int]) -> bool:
        """Whether Claude saw it whole, as it is now, in the turns of one of those cells."""
        key = hash((cell.id, without_header(cell.source)))
        return any(key in self._shown.get(number, ()) for number in cell_numbers)

    def check(self, cell: NotebookCell) -> None:
        """A cell that is new to us is known from here on."""
        if self._sources.setdefault(cell.id, text := without_header(cell.source)) != text:
            raise TurnwiseError(f"The user has changed cell {cell.name} meanwhile, so nothing was done. Read it again.")
