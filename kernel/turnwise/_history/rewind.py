"""`%rewind`: going back within this kernel."""

import threading
from collections.abc import Callable
from concurrent.futures import Future

from turnwise._cell.cell import Cell
from turnwise._history.jump import jump, stop_with_consent
from turnwise._history.timeline import Timeline, turns_lost
from turnwise._history.turns_above import arrange, cell_of
from turnwise._jupyter.frontend import Frontend
from turnwise._namespace.cell_log import CellLog
from turnwise._page.document import Document
from turnwise._session.conversation import Conversation
from turnwise._session.exchange import Exchange, Origin, lineage
from turnwise._text import count


class Rewind:
    """Called from a cell."""

    def __init__(
        self,
        conversation: Conversation,
        timeline: Timeline,
        log: CellLog,
        frontend: Frontend,
        document: Document,
        is_replaying: Callable[[], bool],
        keeps_branches: Callable[[], bool],
    ) -> None:
        self._conversation, self._timeline, self._log, self._frontend = conversation, timeline, log, frontend
        self._is_replaying, self._keeps_branches = is_replaying, keeps_branches
        self._is_automatic: bool | None = None  # until it is set, only while replaying
        self._document, self._lock = document, threading.Lock()
        self._first_runs: dict[str, None] = {}  # the ids of the cells that have sent a message
        self._arranging: tuple[Origin | None, Future[None]] = None, Future()
        self._arranged: tuple[Origin | None, Exchange | None] = None, None  # for which cell, and to which head
        self._set_aside: list[Exchange] = []

    async def to_before(self, cell: Cell, number: int) -> None:
        moment = self._timeline.before(number)
        await stop_with_consent(cell, self._conversation, "Rewinding")
        lost = turns_lost(self._conversation.head, moment.head)
        await jump(cell, moment.head, "Rewinding")
        self._go_back_to(moment.told, cell)
        self._set_aside = []
        cell.say(f"Rewound to just before [{number}]: {count(lost, 'turn')} went.{self._aftermath(bool(lost))}")

    def set_automatic(self, cell: Cell, *, on: bool) -> None:
        self._is_automatic = on
        effect = "replaces its turn, and Claude has only the turns above it" if on else "sends a new message"
        unable = on and self._frontend.cell_id is None
        cell.say(f"Running a message cell again now {effect}." + " This front end gives no cell ids, though." * unable)

    async def if_automatic(self, cell: Cell, origin: Origin) -> None:
        """Call this as a cell is about to send a message. It leaves Claude with the turns above the cell."""
        if origin.cell is None:
            return
        if self._conversation.head is None:  # as in Run All, which shows the order afresh
            self._first_runs = {}
        self._first_runs[origin.cell] = None
        if not (self._is_replaying() if self._is_automatic is None else self._is_automatic):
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
        if order is None or not self._set_aside_still_belongs(head):
            self._set_aside = []
        if order is None:  # the order in which cells first ran is all that is known
            resumed = [cell_of(it) for it in lineage(head) if it.origin and it.origin.kernel != origin.kernel]
            self._first_runs = dict.fromkeys([*filter(None, reversed(resumed)), *self._first_runs])
            order = list(self._first_runs)
        if (arrangement := arrange(head, self._set_aside, origin, order)).head is not head:
            await stop_with_consent(cell, self._conversation, "Rewinding")
        if self._conversation.head is not head:  # a turn has ended meanwhile
            head = self._conversation.head
            arrangement = arrange(head, self._set_aside, origin, order)
        if arrangement.head is not head:
            await jump(cell, arrangement.head, "Rewinding")
            told = (self._timeline.told_before(it.origin) for it in arrangement.gone)
            self._go_back_to(min([self._log.told, *told]), cell)
            back = f", and {arrangement.back} came back" if arrangement.back else ""
            went = f"{count(len(arrangement.gone), 'turn')} went{back}"
            cell.say(f"Claude now has the turns above this cell: {went}.{self._aftermath(bool(arrangement.gone))}")
        self._set_aside, self._arranged = arrangement.set_aside, (origin, arrangement.head)

    def _go_back_to(self, told: int, cell: Cell) -> None:
        """The Python cells after `told` went with turns that are gone, so the next message carries them again."""
        self._log.mark_told(told)
        self._timeline.went_back(cell.number, told)

    def _order_on_the_page(self, origin: Origin) -> list[str] | None:
        order = self._document.order()
        return order if order and origin.cell in order else None

    def _set_aside_still_belongs(self, head: Exchange | None) -> bool:
        """Not once the user has taken the conversation elsewhere, or cleared it."""
        origin, arranged_head = self._arranged
        for turn in lineage(head):
            if turn is arranged_head or turn.origin == origin or turn.kind == "clear":
                return turn.origin == origin or (turn is arranged_head and head is turn)
        return head is arranged_head

    def _aftermath(self, lost_any: bool) -> str:
        branch = " %conversations still has the other branch." if lost_any and self._keeps_branches() else ""
        return f" Files and variables were not rolled back.{branch}"
