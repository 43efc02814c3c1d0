"""The cells that ran while `share_cells` was off. They stay on this machine after it is turned on again.

Their outputs are saved with the notebook, so this must outlast the kernel. Format 1 is a folder with an empty file for
each cell, named by the SHA-256 of its id. An id stays with its cell when the notebook is renamed or copied.
"""

import contextlib
import hashlib
import os
from pathlib import Path

from jupyter_core.paths import jupyter_data_dir
from msgspec.structs import replace

from turnwise._errors import TurnwiseError
from turnwise._namespace.notebook_cells import NotebookCell
from turnwise._storage import make_room

NOT_SHARED = "(Not shared: it ran while share_cells was off. Leave it as it is.)"


class WithheldCells:
    """Written on the main thread. Any thread may ask."""

    def __init__(self) -> None:
        self._ids: set[str] = set()
        self._texts: set[str] = set()  # for a copy of a cell, and for a front end that sends no ids
        self._folder: Path | None = None

    def keep_on_disk(self) -> None:
        self._folder = Path(jupyter_data_dir(), "turnwise", "withheld-1")

    def take_over(self, earlier: "WithheldCells") -> None:
        self._ids, self._texts = earlier._ids, earlier._texts  # noqa: SLF001 - our own class

    def add(self, cell_id: str | None, text: str) -> None:
        self._texts.add(_text_digest(text))
        if cell_id and cell_id not in self._ids:
            self._ids.add(cell_id)
            if marker := self._marker(cell_id):
                with contextlib.suppress(OSError):  # it is still withheld for as long as this kernel runs
                    make_room(marker)
                    marker.touch()

    def release(self, cell_id: str | None, text: str) -> None:
        """The user has run it again with sharing on, which replaces its outputs too."""
        if self._texts:
            self._texts.discard(_text_digest(text))
        if cell_id:
            self._ids.discard(cell_id)
            if marker := self._marker(cell_id):
                with contextlib.suppress(OSError):
                    marker.unlink()

    def is_empty(self) -> bool:
        """Whether no cell of any notebook is withheld."""
        return not (self._ids or self._texts or (self._folder and any(self._folder.glob("*"))))

    def has_any_here(self) -> bool:
        """Whether one has run in this kernel."""
        return bool(self._texts)

    def covers(self, cell_id: str, text: str) -> bool:
        if cell_id in self._ids or (self._texts and text.strip() and _text_digest(text) in self._texts):
            return True
        return (marker := self._marker(cell_id)) is not None and os.path.exists(marker)  # noqa: PTH110 - never raises

    def screened(self, cell: NotebookCell) -> NotebookCell:
        """As Claude may see it. One that is withheld keeps only its place."""
        is_withheld = self.covers(cell.id, cell.source)
        return replace(cell, source=NOT_SHARED, outputs=[], attachments={}) if is_withheld else cell

    def refuse(self, cell: NotebookCell) -> None:
        """Claude may not run, replace or delete what it cannot read."""
        if self.covers(cell.id, cell.source):
            raise TurnwiseError(f"Cell {cell.id} ran while share_cells was off, so it is the user's. Nothing was done.")

    def _marker(self, cell_id: str) -> Path | None:
        return self._folder and self._folder / _digest(cell_id)


def _text_digest(text: str) -> str:
    return _digest("".join(text.split()))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()
