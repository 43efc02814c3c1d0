"""The Python cells that the user has run, for telling Claude what just happened."""

import asyncio
import re
import traceback
from collections import deque
from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from turnwise._errors import TurnwiseError
from turnwise._namespace.withheld import Withheld
from turnwise._secrets import mask
from turnwise._text import count, cut_middle, uncoloured

NOTED_CELLS, NOTED_CHARACTERS = 8, 600
_KEPT_CELLS, _KEPT_CHARACTERS = 2000, 20_000
_SET_UP = re.compile(r"^[ \t]*%(?:load_ext|reload_ext|config|env|set_env|replay|rewind)\b.*\n?", re.MULTILINE)


class PythonCell(Struct, frozen=True):
    """One run of a Python cell, as typed. It is masked when it is sent."""

    number: int
    id: str | None
    source: str
    error: str = ""
    traceback: str = ""
    is_from_before_load: bool = False

    @classmethod
    def of(cls, number: int, id: str | None, source: str, error: BaseException | None) -> "PythonCell":
        if error is None:
            return cls(number, id, source)
        summary = cut_middle(traceback.format_exception_only(error)[-1].strip(), NOTED_CHARACTERS)
        return cls(number, id, source, summary, format_error(error))


class UnsharedFailure(Struct, frozen=True):
    """Stands for a cell that failed while `share_cells` was off."""


Failure = PythonCell | UnsharedFailure


class CellLog:
    """The newest cells, and how far Claude has been told of them. A cell that is not to be shared is never in it."""

    def __init__(self) -> None:
        self.cells: deque[PythonCell] = deque(maxlen=_KEPT_CELLS)
        self._told = 0  # the number of the last cell that Claude has heard of
        self._failures: dict[str | None, Failure] = {}  # by cell id
        self.last_failure: Failure | None = None
        self.withheld = Withheld()
        self.newest = 0  # the number of the last cell of any kind
        self._fixing = 0  # the number of the last cell that asked for a fix

    @property
    def told(self) -> int:
        return self._told

    def mark_told(self, number: int) -> None:
        self._told = number

    def begin_again(self, number: int) -> None:
        """The notebook is being run from the top, so what ran before this cell no longer counts."""
        self._told, self.last_failure = number - 1, None
        self._failures.clear()

    def tell_again(self, after: int) -> None:
        """The message that carried the later cells was not answered. Called on the delivery thread."""
        self._told = min(self._told, after)

    def add(self, number: int, id: str | None, source: str, error: BaseException | None) -> None:
        """A Python cell."""
        told = without_set_up(source)
        cell = PythonCell.of(number, id, told or _kept(source), error)
        if told:
            self.cells.append(cell)
        self._ended(number, id, cell, error)

    def add_ours(self, number: int, id: str | None, text: str, error: BaseException | None) -> None:
        """A message, a command or one of our magics. Claude needs no telling, but its error can be fixed."""
        self._ended(number, id, PythonCell.of(number, id, _kept(text), error), error)

    def add_unshared(self, number: int, id: str | None, text: str, error: BaseException | None) -> None:
        self.withheld.add(id, text)
        self._ended(number, id, UnsharedFailure(), error)

    def add_earlier(self, cell: PythonCell) -> None:
        """A cell from before the extension was loaded."""
        told = without_set_up(cell.source)
        cell = replace(cell, source=told or _kept(cell.source), is_from_before_load=True)
        if told:
            self.cells.append(cell)
        if cell.error:
            self.last_failure = cell

    def continue_from(self, earlier: "CellLog") -> None:
        """The extension has been loaded again. What was withheld must stay so."""
        self.cells.extend(replace(cell, is_from_before_load=True) for cell in earlier.cells)
        self._failures, self.last_failure = earlier._failures, earlier.last_failure  # noqa: SLF001 - our own class
        self.withheld.take_over(earlier.withheld)
        self.newest = earlier.newest

    def note_run(self, cell: PythonCell) -> None:
        """A cell that Claude ran, which needs no telling."""
        self._failures.pop(cell.id, None)
        if cell.error:
            self._failures[cell.id] = self.last_failure = cell

    def note_fixing(self, number: int) -> None:
        """If this cell gets no answer, the next `%fix` still means the error before it."""
        self._fixing = number

    def _ended(self, number: int, id: str | None, cell: Failure, error: BaseException | None) -> None:
        self.newest = number
        self._failures.pop(id, None)
        if error is not None:
            self._failures[id] = cell
            is_interrupt = isinstance(error, KeyboardInterrupt | asyncio.CancelledError)
            if not (is_interrupt or (number == self._fixing and isinstance(error, TurnwiseError))):
                self.last_failure = cell

    def failure_of(self, cell_id: str) -> Failure | None:
        """The last run of that cell, if it failed."""
        return self._failures.get(cell_id)

    def untold(self) -> list[PythonCell]:
        cells = []
        for cell in reversed(self.cells):
            if cell.number <= self._told:
                break
            cells.append(cell)
        return cells[::-1]


def _kept(source: str) -> str:
    return cut_middle(source.replace("\r\n", "\n").strip(), _KEPT_CHARACTERS)


def without_set_up(source: str) -> str:
    """Claude is not told of the magics that set Turnwise and the environment up."""
    return _kept(_SET_UP.sub("", source.replace("\r\n", "\n")))


def note(cells: list[PythonCell]) -> str:
    if not cells:
        return ""
    earlier = [f"({count(len(cells) - NOTED_CELLS, 'earlier cell')} left out)"] * (len(cells) > NOTED_CELLS)
    shown = (
        f"[{cell.number}]\n{cut_middle(mask(cell.source), NOTED_CHARACTERS)}"
        + (f"\nraised {cell.error}" if cell.error else "")
        for cell in cells[-NOTED_CELLS:]
    )
    body = "\n\n".join([*earlier, *shown])
    return f"<notebook-activity>\nSince the last message, the user ran these cells.\n\n{body}\n</notebook-activity>"


def with_outputs(cell: PythonCell, texts: Iterable[str]) -> str:
    outputs = cut_middle(uncoloured("\n".join(filter(None, [*texts, cell.traceback]))), _KEPT_CHARACTERS)
    source, shown = (cut_middle(mask(text), 3000) for text in (cell.source, outputs))  # a cut could split a secret
    return f"[{cell.number}]\n{source}\noutput:\n{shown or '(none)'}"


def format_error(error: BaseException) -> str:
    """A traceback without the frames that only run the user's code."""
    if isinstance(error, TurnwiseError):  # the user sees none either
        return cut_middle(f"{type(error).__name__}: {error}", 6000)
    report = traceback.TracebackException.from_exception(error)
    runners = re.compile(r"[/\\](?:IPython[/\\]core|turnwise|asyncio)[/\\]|nest_asyncio")
    while report.stack and runners.search(report.stack[0].filename):
        del report.stack[0]
    return cut_middle("".join(report.format()), 6000)
