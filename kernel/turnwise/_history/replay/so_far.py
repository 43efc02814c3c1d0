"""What this kernel knows of each turn of the conversation, since `%replay`."""

from collections.abc import Iterator

from msgspec import Struct

from turnwise._history.replay.turn import ToldCell, Turn
from turnwise._session.exchange import TEXT_ONLY, Exchange, lineage, remembered


class Step(Struct, frozen=True):
    """A turn that was answered or replayed here."""

    turn: Turn
    cells: tuple[ToldCell, ...]  # the Python cells that ran here ahead of it, or in it
    is_live: bool
    is_stored: bool = True
    has_its_cells: bool = True  # up to here, the cells that ran are exactly those in the recording


class Position(Struct, frozen=True):
    """The turns that Claude has seen, in the form that a recording stores."""

    after: str | None
    then: tuple[str, ...]
    has_its_cells: bool

    def is_that_of(self, turn: Turn) -> bool:
        return (self.after, self.then) == (turn.after, turn.then)


class SoFar:
    """Written by cells and by the delivery thread, each for its own turns."""

    def __init__(self) -> None:
        self._steps: dict[str, Step | None] = {}  # by id. A turn that failed counts for nothing

    def __contains__(self, turn: Turn) -> bool:
        """Even if the conversation has left it since."""
        return turn.id in self._steps

    def note(self, id: str, step: Step | None) -> None:
        self._steps[id] = step

    def position(self, head: Exchange | None) -> Position:
        then: list[str] = []
        for exchange, step in self._remembered(head):
            if step and step.is_stored and exchange.checkpoint != TEXT_ONLY:
                return Position(exchange.id, tuple(reversed(then)), step.has_its_cells and not then)
            then.append(step.turn.gist if step else exchange.id)
        return Position(None, tuple(reversed(then)), not then)

    def history(self, head: Exchange | None) -> list[tuple[Exchange, Step | None]]:
        """Oldest first. A turn has no step if it was resumed, or has only just ended."""
        return list(self._remembered(head))[::-1]

    def cells(self, head: Exchange | None) -> list[ToldCell]:
        return [cell for _, step in self.history(head) if step for cell in step.cells]

    def last_answered(self, head: Exchange | None) -> str | None:
        """Across clears, which is how format 1 files a turn."""
        return next((it.id for it in lineage(head) if self._counts(it)), None)

    def has_only_replayed(self, start: Exchange | None, head: Exchange | None) -> bool:
        """Whether that is all that lies between these, as when several threads replay at once."""
        for exchange in lineage(head):
            if exchange is start:
                return True
            if self._counts(exchange) and ((step := self._steps.get(exchange.id)) is None or step.is_live):
                return False
        return start is None

    def _remembered(self, head: Exchange | None) -> Iterator[tuple[Exchange, Step | None]]:
        return ((it, self._steps.get(it.id)) for it in remembered(head) if self._counts(it))

    def _counts(self, exchange: Exchange) -> bool:
        return self._steps.get(exchange.id, True) is not None
