"""The Python cells that the user has run, for telling Claude what just happened."""

import re
import traceback
from collections import deque
from collections.abc import Iterable

from msgspec import Struct

from turnwise._errors import TurnwiseError
from turnwise._secrets import mask
from turnwise._text import count, cut_middle, uncoloured

NOTED_CELLS, NOTED_CHARACTERS = 8, 600
_KEPT_CELLS, _KEPT_CHARACTERS = 2000, 20_000
_SET_UP = re.compile(r"^[ \t]*%(?:load_ext|reload_ext|config|env|set_env|replay|rewind)\b.*\n?", re.MULTILINE)


class PythonCell(Struct, frozen=True):
    """One run of a Python cell."""

    number: int
    id: str | None
    source: str
    error: str = ""
    traceback: str = ""

    @classmethod
    def of(cls, number: int, id: str | None, source: str, error: BaseException | None) -> "PythonCell":
        if error is None:
            return cls(number, id, source)
        summary = cut_middle(traceback.format_exception_only(error)[-1].strip(), NOTED_CHARACTERS)
        return cls(number, id, source, summary, format_error(error))


class CellLog:
    """The newest cells, and how far Claude has been told of them."""

    def __init__(self) -> None:
        self.cells: deque[PythonCell] = deque(maxlen=_KEPT_CELLS)
        self._told = 0  # the number of the last cell that Claude has heard of
        self._failures: dict[str | None, PythonCell] = {}  # by cell id
        self.last_failure: PythonCell | None = None

    @property
    def told(self) -> int:
        return self._told

    def mark_told(self, number: int) -> None:
        self._told = number

    def tell_again(self, after: int) -> None:
        """The message that carried the later cells was not answered. Called on the delivery thread."""
        self._told = min(self._told, after)

    def add(self, number: int, id: str | None, source: str, error: BaseException | None) -> None:
        if not (source := _SET_UP.sub("", source.replace("\r\n", "\n")).strip()):
            return
        source = cut_middle(source, _KEPT_CHARACTERS)
        self.cells.append(cell := PythonCell.of(number, id, source, error))
        self.note_run(cell)
        if error is not None and not isinstance(error, KeyboardInterrupt | TurnwiseError):
            self.last_failure = cell

    def note_run(self, cell: PythonCell) -> None:
        """Also for a cell that Claude ran, which needs no telling."""
        self._failures.pop(cell.id, None)
        if cell.error:
            self._failures[cell.id] = cell

    def failure_of(self, cell_id: str) -> PythonCell | None:
        """The last run of that cell, if it failed."""
        return self._failures.get(cell_id)

    def untold(self) -> list[PythonCell]:
        cells = []
        for cell in reversed(self.cells):
            if cell.number <= self._told:
                break
            cells.append(cell)
        return cells[::-1]


def note(cells: list[PythonCell]) -> str:
    if not cells:
        return ""
    earlier = [f"({count(len(cells) - NOTED_CELLS, 'earlier cell')} left out)"] * (len(cells) > NOTED_CELLS)
    shown = (
        f"[{cell.number}]\n{cut_middle(mask(cell.source), NOTED_CHARACTERS)}"
        + (f"\nraised {mask(cell.error)}" if cell.error else "")
        for cell in cells[-NOTED_CELLS:]
    )
    body = "\n\n".join([*earlier, *shown])
    return f"<notebook-activity>\nSince the last message, the user ran these cells.\n\n{body}\n</notebook-activity>"


def with_outputs(cell: PythonCell, texts: Iterable[str]) -> str:
    shown = cut_middle(uncoloured("\n".join(filter(None, [*texts, cell.traceback]))), 3000)
    return mask(f"[{cell.number}]\n{cut_middle(cell.source, 3000)}\noutput:\n{shown or '(none)'}")


def format_error(error: BaseException) -> str:
    """A traceback without the frames that only run the user's code."""
    report = traceback.TracebackException.from_exception(error)
    runners = re.compile(r"[/\\](?:IPython[/\\]core|turnwise|asyncio)[/\\]|nest_asyncio")
    while report.stack and runners.search(report.stack[0].filename):
        del report.stack[0]
    return cut_middle("".join(report.format()), 6000)
