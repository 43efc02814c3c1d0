"""`%rewind`: going back within this kernel."""

from collections.abc import Callable

from turnwise._cell.cell import Cell
from turnwise._history.jump import jump, stop_with_consent
from turnwise._history.timeline import Timeline, turns_lost
from turnwise._jupyter.frontend import Frontend
from turnwise._namespace.cell_log import CellLog
from turnwise._session.conversation import Conversation
from turnwise._text import count


class Rewind:
    """Called from a cell."""

    def __init__(
        self,
        conversation: Conversation,
        timeline: Timeline,
        log: CellLog,
        frontend: Frontend,
        is_replaying: Callable[[], bool],
        keeps_branches: Callable[[], bool],
    ) -> None:
        self._conversation, self._timeline, self._log, self._frontend = conversation, timeline, log, frontend
        self._is_replaying, self._keeps_branches = is_replaying, keeps_branches
        self._is_automatic: bool | None = None  # until it is set, only while replaying

    async def to_before(self, cell: Cell, number: int, where: str = "") -> None:
        moment = self._timeline.before(number)
        await stop_with_consent(cell, self._conversation, "Rewinding")
        lost = turns_lost(self._conversation.head, moment.head)
        await jump(cell, moment.head, "Rewinding")
        self._log.mark_told(moment.told)
        cell.say(
            f"Rewound to just before {where or [number]}: {count(lost, 'turn')} went. "
            "Files and variables were not rolled back."
            + (" %conversations still has the other branch." if lost and self._keeps_branches() else "")
        )

    def set_automatic(self, cell: Cell, *, on: bool) -> None:
        self._is_automatic = on
        effect = "replaces its turn and those after it" if on else "sends a new message"
        unable = on and self._frontend.cell_id is None
        cell.say(f"Running a message cell again now {effect}." + " This front end gives no cell ids, though." * unable)

    async def if_run_again(self, cell: Cell) -> None:
        """Call this as a cell is about to send a message."""
        if (cell_id := self._frontend.cell_id) is None:
            return
        earlier = self._timeline.sends_message(cell_id, cell.number)
        is_on = self._is_replaying() if self._is_automatic is None else self._is_automatic
        if is_on and earlier and self._timeline.still_counts(earlier, self._conversation.head):
            await self.to_before(cell, earlier, "this cell last ran")
