"""All that happened in one turn."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from msgspec import Struct

from turnwise._jupyter.failures import Failure
from turnwise._text import count, one_line

if TYPE_CHECKING:
    from turnwise._history.undo.cells import CellChange
    from turnwise._history.undo.files import FileChange
    from turnwise._history.undo.variables import VariableChange


class Run(Struct, frozen=True):
    """Python that Claude ran, and the user's cell that was waiting at the time."""

    source: str
    failure: Failure | None
    changed: tuple[str, ...]  # variables
    cell_number: int
    cell_id: str | None
    own_cell_id: str | None = None  # if it is one of the notebook's cells


class Lasting(Struct, frozen=True):
    """Something that cannot be taken back, such as a shell command."""

    kind: str
    what: str
    is_pythons: bool = False  # done by Claude's Python, not by a tool of the CLI's

    def __str__(self) -> str:
        return f"the {self.kind} {one_line(self.what, 200)}"


class Recorded(Struct, frozen=True):
    """What a replayed turn did when it was recorded, other than by Python, which runs again."""

    files: Sequence[str] = ()  # as they are shown
    calls: Sequence[Lasting] = ()
    cell_edits: int = 0

    def __bool__(self) -> bool:
        return bool(self.files or self.calls or self.cell_edits)

    def phrases(self) -> list[str]:
        cells = [f"{count(self.cell_edits, 'edit')} to the notebook's cells"] * bool(self.cell_edits)
        done = [*(f"the edit to {one_line(name, 200)}" for name in self.files), *cells, *map(str, self.calls)]
        return [f"{it}, from when the turn was recorded" for it in dict.fromkeys(done)]


class Changes(Struct, eq=False):
    """Each list is in order, and any thread may append to it."""

    variables: list["VariableChange"] = []
    files: list["FileChange"] = []
    cells: list["CellChange"] = []
    lasting: list[Lasting] = []
    runs: list[Run] = []
    recorded: Recorded = Recorded()
    show: Callable[[], None] = lambda: None  # call this after adding to a turn that may have ended

    def __bool__(self) -> bool:
        return bool(self.variables or self.files or self.cells or self.lasting or self.runs or self.recorded)
