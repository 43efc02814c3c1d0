"""Where the conversation stood as each cell began."""

from uuid import uuid4

from msgspec import Struct

from turnwise._errors import TurnwiseError
from turnwise._session.exchange import Exchange, Origin, lineage


class Moment(Struct):
    """The start of one cell."""

    head: Exchange | None
    told: int  # the last Python cell that Claude had heard of
    first_turn: Exchange | None = None  # of those that the cell went on to make


class Timeline:
    """Cells are noted on the main thread, and their turns on the delivery thread."""

    def __init__(self) -> None:
        self._moments: dict[int, Moment] = {}
        self._latest = 0
        self._kernel = uuid4().hex[:8]

    def cell_began(self, number: int, head: Exchange | None, told: int) -> None:
        self._moments[number], self._latest = Moment(head, told), number

    def latest_cell(self) -> int:
        """The number of the one that is running, or else of the last that ran."""
        return self._latest

    def went_back(self, number: int, told: int) -> None:
        """The cell has rewound, so Claude has heard of less than when it began."""
        if (moment := self._moments.get(number)) is not None:
            moment.told = min(moment.told, told)

    def turn_finished(self, number: int, exchange: Exchange) -> None:
        """Turns of earlier cells may have finished since this cell began, and they belong before it."""
        if (moment := self._moments.get(number)) is not None and moment.first_turn is None:
            moment.head, moment.first_turn = exchange.previous, exchange

    def before(self, number: int) -> Moment:
        if number not in self._moments:
            known = f"[{min(self._moments)}] to [{max(self._moments)}]" if self._moments else "no cells"
            raise TurnwiseError(f"There is no cell [{number}] to go back to: this kernel knows {known}.")
        return self._moments[number]

    def origin(self, number: int, cell_id: str | None) -> Origin:
        return Origin(cell_id, self._kernel, number)

    def told_before(self, origin: Origin | None) -> int:
        """The last Python cell that Claude had heard of when a turn was asked for."""
        moment = self._moments.get(origin.number) if origin and origin.kernel == self._kernel else None
        return moment.told if moment else 0


def turns_lost(head: Exchange | None, target: Exchange | None) -> int:
    kept = set(lineage(target))
    return sum(exchange not in kept for exchange in lineage(head))
