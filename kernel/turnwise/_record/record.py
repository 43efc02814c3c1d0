"""The record as one object."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from turnwise._record.cell_run import CellLog
from turnwise._record.changes.budget import Budget
from turnwise._record.stored.archive import Archive
from turnwise._record.turn import Turn, TurnLog
from turnwise._record.watching.calls import CallWatcher
from turnwise._record.watching.notebook import NotebookWatcher
from turnwise._record.watching.transcript import TurnFollower
from turnwise._session.conversation import Conversation
from turnwise._session.reply import Reply


@dataclass(frozen=True)
class Record:
    """Called from a cell."""

    conversation: Conversation
    turns: TurnLog
    cells: CellLog
    archive: Archive
    budget: Budget  # for what is kept to be put back
    calls: CallWatcher
    notebook: NotebookWatcher

    def follow(self, turn: Turn, reply: Reply, on_finish: Sequence[Callable[[Turn], None]]) -> None:
        """Add a live turn, just before its reply is submitted."""
        follower = TurnFollower(self.conversation, self.turns, self.calls, turn, on_finish)
        self.turns.add(turn, self.conversation.head)
        reply.listeners.append(follower.hear)
        reply.on_end.append(follower.reply_ended)

    def close_unfinished(self) -> None:
        """Call this with nothing running, so that the next turn does not get the blame for work that was stopped."""
        self.conversation.offload(self.calls.catch_up)
        self.conversation.offload(self.turns.close_unfinished, self.conversation.head)

    def cell_ended(self) -> None:
        self.budget.review()
        if self.turns.open and (status := self.conversation.status()).at_rest and not status.tasks:
            self.close_unfinished()

    def mark_undone(self, turn: Turn, cell_number: int) -> None:
        turn.undone_in = cell_number
        self.budget.release([*turn.changes.variables, *turn.changes.files])
        if turn.told:
            self.cells.tell_again(turn.told[0].number - 1)
