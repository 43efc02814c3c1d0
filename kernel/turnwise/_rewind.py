"""`%rewind`: going back within this kernel, to before a cell or to the turns above it."""

import threading
from collections.abc import Iterable, Mapping, Sequence, Set
from concurrent.futures import Future

from msgspec import Struct

from turnwise._cell.cell import Cell
from turnwise._errors import TurnwiseError
from turnwise._jupyter.frontend import Frontend
from turnwise._page.document import Document
from turnwise._record.record import Record
from turnwise._record.turn import SetAside
from turnwise._session.conversation import Conversation
from turnwise._session.exchange import Exchange, Origin, lineage, remembered
from turnwise._session.reply import Jump
from turnwise._text import count

_ACTION = "Rewinding"


class Rewind:
    """Called from a cell."""

    def __init__(self, conversation: Conversation, record: Record, frontend: Frontend, document: Document) -> None:
        self._conversation, self._record, self._frontend = conversation, record, frontend
        self._is_automatic: bool | None = None  # until it is set, only while replaying
        self._document, self._lock = document, threading.Lock()
        self._first_runs: dict[str, None] = {}  # the ids of the cells that have sent a message
        self._arranging: tuple[Origin | None, Future[None]] = None, Future()

    async def to_before(self, cell: Cell, number: int) -> None:
        starts = self._record.cells.starts
        if number not in starts:
            known = f"[{min(starts)}] to [{max(starts)}]" if starts else "no cells"
            raise TurnwiseError(f"There is no cell [{number}] to go back to: this kernel knows {known}.")
        await cell.stop_with_consent(_ACTION)
        # Turns of earlier cells may have finished since that cell began, and they belong before it.
        head = first.previous if (first := self._record.turns.first_of(number)) else starts[number].head
        lost = len({*lineage(self._conversation.head)} - {*lineage(head)})
        await cell.perform(Jump(_ACTION, head, cell.transcript()))
        self._record.cells.go_back(starts[number].told, cell.number)
        self._record.turns.set_aside = SetAside()
        cell.say(f"Rewound to just before [{number}]: {count(lost, 'turn')} went.{self._aftermath(bool(lost))}")

    def set_automatic(self, cell: Cell, *, on: bool) -> None:
        self._is_automatic = on
        effect = "replaces its turn, and Claude has only the turns above it" if on else "sends a new message"
        caveat = " This front end gives no cell ids, though." if on and self._frontend.cell_id is None else ""
        cell.say(f"Running a message cell again now {effect}.{caveat}")

    async def if_automatic(self, cell: Cell, origin: Origin) -> None:
        """Call this as a cell is about to send a message. It leaves Claude with the turns above the cell."""
        if origin.cell is None:
            return
        if self._conversation.head is None:  # as in Run All, which shows the order afresh
            self._first_runs = {}
        self._first_runs[origin.cell] = None
        if not (self._record.archive.recording if self._is_automatic is None else self._is_automatic):
            return
        with self._lock:  # a cell can ask from several threads, and none may go ahead of the first
            if is_first := self._arranging[0] != origin:
                self._arranging = origin, Future()
            arranged = self._arranging[1]
        if is_first:
            try:
                await self._go_to_turns_above(cell, origin)
            except BaseException:
                self._arranging = None, arranged
                raise
            finally:
                arranged.set_result(None)
        elif not arranged.done():
            await cell.until_called_back(arranged.add_done_callback)

    async def _go_to_turns_above(self, cell: Cell, origin: Origin) -> None:
        head, order = self._conversation.head, self._order_on_the_page(origin)
        set_aside = () if order is None else self._record.turns.set_aside.at(head)
        outlived = self._outlived([*lineage(head), *set_aside])
        if order is None:  # the order in which cells first ran is all that is known
            resumed = [cell_of(it) for it in lineage(head) if it.origin and it.origin.kernel != origin.kernel]
            self._first_runs = dict.fromkeys([*filter(None, reversed(resumed)), *self._first_runs])
            order = list(self._first_runs)
        if (arrangement := arrange(head, set_aside, outlived, origin, order)).head is not head:
            await cell.stop_with_consent(_ACTION)
        if self._conversation.head is not head:  # a turn has ended meanwhile
            head = self._conversation.head
            arrangement = arrange(head, set_aside, outlived, origin, order)
        if arrangement.head is not head:
            await cell.perform(Jump(_ACTION, arrangement.head, cell.transcript()))
            told = (self._told_before(it.origin) for it in arrangement.gone)
            self._record.cells.go_back(min([self._record.cells.told, *told]), cell.number)
            back = f", and {arrangement.back} came back" if arrangement.back else ""
            went = f"{count(len(arrangement.gone), 'turn')} went{back}"
            cell.say(f"Claude now has the turns above this cell: {went}.{self._aftermath(bool(arrangement.gone))}")
        self._record.turns.set_aside = SetAside(arrangement.set_aside, arrangement.head, origin)

    def _told_before(self, origin: Origin | None) -> int:
        """The last Python cell that Claude had heard of when a turn was asked for. Later ones must be told again."""
        start = self._record.cells.starts.get(origin.number) if origin and self._record.turns.is_ours(origin) else None
        return start.told if start else 0

    def _order_on_the_page(self, origin: Origin) -> list[str] | None:
        order = self._document.order()
        return order if order and origin.cell in order else None

    def _outlived(self, turns: Iterable[Exchange]) -> set[Exchange]:
        """Those whose cell has since been made into Python, and has run as that."""
        last_runs = {run.id: run for run in self._record.cells.runs if run.id}

        def is_outlived(origin: Origin | None) -> bool:
            if origin is None or (run := last_runs.get(origin.cell or "")) is None or not run.source:
                return False
            return not self._record.turns.is_ours(origin) or run.number > origin.number

        return {turn for turn in turns if is_outlived(turn.origin)}

    def _aftermath(self, lost_any: bool) -> str:
        branch = " %conversations still has the other branch." if lost_any and self._record.archive.journal else ""
        return f" Files and variables were not rolled back.{branch}"


class Arrangement(Struct, frozen=True):
    """A new head for the conversation, and how it differs from the old one."""

    head: Exchange | None
    gone: list[Exchange]  # oldest first
    back: int  # how many that were set aside have returned
    set_aside: list[Exchange]  # the turns that other cells still show


def arrange(
    head: Exchange | None, set_aside: Sequence[Exchange], outlived: Set[Exchange], cell: Origin, order: Sequence[str]
) -> Arrangement:
    """`order` has the ids of all cells. A turn from no cell stays. An `outlived` one goes, as if its cell had."""
    places = {id: place for place, id in enumerate(order)}
    here, turns = places[cell.cell or ""], list(lineage(head))[::-1]

    def stays(turn: Exchange) -> bool:
        if (id := cell_of(turn)) is None or turn.origin == cell:
            return True
        # Deleting a `%clear` must not bring back what it cleared.
        return places[id] < here if id in places and turn not in outlived else turn.kind in ("clear", "command")

    kept, gone = list(filter(stays, turns)), [turn for turn in turns if not stays(turn)]
    start = next((index + 1 for index in reversed(range(len(kept))) if kept[index].kind == "clear"), 0)
    without_turn = places.keys() - {cell.cell, *map(cell_of, turns)}
    waiting = [turn for turn in set_aside if cell_of(turn) in without_turn and turn not in outlived]
    below_clear = places.get(cell_of(kept[start - 1]) or "", here) if start else -1
    back = [turn for turn in waiting if below_clear < places[cell_of(turn) or ""] < here]
    wanted = [*kept[:start], *_in_order([*kept[start:], *back], places)]
    aside = [
        turn for turn in (*waiting, *gone) if turn not in back and turn not in outlived and cell_of(turn) != cell.cell
    ]
    return Arrangement(_linked(wanted), gone, len(back), aside)


def cell_of(turn: Exchange) -> str | None:
    return turn.origin.cell if turn.origin else None


def _in_order(turns: list[Exchange], places: Mapping[str, int]) -> list[Exchange]:
    place, placed = -1, []
    for turn in turns:
        placed.append((place := places.get(cell_of(turn) or "", place), turn))
    return [turn for _, turn in sorted(placed, key=lambda it: it[0])]


def _linked(turns: list[Exchange]) -> Exchange | None:
    head = None
    for turn in turns:
        if turn.previous is not head:
            turn = turn.placed_after(head, same_history=_ids(turn.previous) == _ids(head))
        head = turn
    return head


def _ids(head: Exchange | None) -> list[str]:
    return [turn.id for turn in remembered(head)]
