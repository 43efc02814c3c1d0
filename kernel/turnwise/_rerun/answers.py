"""The answers that this kernel has had, in a form that another process can be given."""

from collections.abc import Callable, Mapping

from msgspec import Struct
from msgspec.structs import replace

from turnwise._errors import TurnwiseError


class ShownAnswer(str):
    """An answer that is in the cell already: `x = %ask …` binds it, and IPython does not print it again."""

    def _ipython_display_(self) -> None:
        pass


class KeptAnswer(Struct, frozen=True, eq=False):
    """A typed answer goes as its text, and is read again by the class that the fresh process defines."""

    cell_number: int
    prompt: str
    text: str | None  # None if the turn failed


class KeptRows(Struct, frozen=True, eq=False):
    """Those of one call of `ask_each`."""

    cell_number: int
    question: str
    outcomes: Mapping[str, str | TurnwiseError]  # by the digest of a row


class RowAnswers:
    """The calls of `ask_each` in the last run of each cell."""

    def __init__(self, running_cell: Callable[[], tuple[str | None, int]]) -> None:
        """`running_cell` gives an id and a number."""
        self._running_cell = running_cell
        self._by_cell: dict[str | int, list[KeptRows]] = {}

    def all(self) -> list[KeptRows]:
        """Oldest first, and copied, since a job may still be running."""
        calls = (replace(it, outcomes=dict(it.outcomes)) for own in list(self._by_cell.values()) for it in own)
        return sorted(calls, key=lambda it: it.cell_number)

    def keep(self, question: str, outcomes: Mapping[str, str | TurnwiseError]) -> None:
        id, number = self._running_cell()
        calls = self._by_cell.setdefault(id or number, [])
        if calls and calls[0].cell_number != number:
            calls.clear()
        calls.append(KeptRows(number, question, outcomes))
