"""The answers that this kernel has had, in a form that another process can be given."""

import contextlib
import pickle
from collections.abc import Callable, Iterator
from typing import TypeVar

from msgspec import Struct

from turnwise._errors import RowsError

T = TypeVar("T")


class ShownAnswer(str):
    """An answer that is in the cell already: `x = %ask …` binds it, and IPython does not print it again."""

    def _ipython_display_(self) -> None:
        pass


class KeptAnswer(Struct, frozen=True):
    """A typed answer goes as its text, and is read again by the class that the fresh process defines."""

    cell_number: int
    prompt: str
    text: str | None = None  # None if the turn failed
    rows: bytes | None = None  # for `ask_each`: its pickled result or error, or empty if that cannot be pickled


class RowAnswers:
    """What `ask_each` returned in the last run of each cell. It is pickled at once, since the user may change it."""

    def __init__(self, running_cell: Callable[[], tuple[str | None, int]]) -> None:
        """`running_cell` gives an id and a number."""
        self._running_cell = running_cell
        self._by_cell: dict[str | int, list[KeptAnswer]] = {}

    def all(self) -> list[KeptAnswer]:
        return [answer for answers in list(self._by_cell.values()) for answer in answers]

    @contextlib.contextmanager
    def keeping(self, prompt: str) -> Iterator[Callable[[T], T]]:
        """Pass the results through what it yields."""
        try:
            yield lambda results: self._keep(prompt, results)
        except RowsError as error:
            self._keep(prompt, error)
            raise

    def _keep(self, prompt: str, outcome: T) -> T:
        (id, number), rows = self._running_cell(), b""
        with contextlib.suppress(Exception):  # such as a class that was made inside a function
            rows = pickle.dumps(outcome)
        answers = self._by_cell.setdefault(id or number, [])
        if answers and answers[0].cell_number != number:
            answers.clear()
        answers.append(KeptAnswer(number, prompt, rows=rows))
        return outcome
