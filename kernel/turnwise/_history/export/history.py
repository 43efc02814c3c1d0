"""Every cell that the user has run, whole. IPython's own history has neither ids nor the lines that failed."""

from msgspec import Struct

from turnwise._jupyter.failures import Failure, failure_of
from turnwise._jupyter.shell import FinishedCell
from turnwise._jupyter.user_code import UserCode


class RanCell(Struct, frozen=True):
    """One run of a cell."""

    number: int
    id: str | None
    text: str
    failure: Failure | None


class History:
    """For the main thread."""

    def __init__(self, code: UserCode) -> None:
        self._shell = code.shell
        self.cells = [RanCell(number, None, text, failure) for number, text, failure in code.earlier_cells()]

    def add(self, cell: FinishedCell | None) -> None:
        if cell is not None:
            failure = None if cell.error is None else failure_of(cell.error, self._shell)
            self.cells.append(RanCell(cell.number, cell.id, cell.text, failure))
