"""Whether the messages and the Python cells before a recorded turn are as they were.

A message that has a new answer changes all that follows it. One that was only deleted, or run out of order, does not.
"""

from collections.abc import Iterator

from turnwise._history.replay import python_cells
from turnwise._history.replay.checker import Checker
from turnwise._history.replay.later_edits import LaterEdits
from turnwise._history.replay.recording import Recording
from turnwise._history.replay.so_far import SoFar
from turnwise._history.replay.turn import Question, Turn
from turnwise._session.exchange import Exchange
from turnwise._text import count, one_line


class Context:
    """One recorded turn's, beside the conversation at `head`."""

    def __init__(
        self, turn: Turn, question: Question, head: Exchange | None, recording: Recording, so_far: SoFar
    ) -> None:
        self._turn, self._question, self._head = turn, question, head
        self._recording, self._so_far, position = recording, so_far, so_far.position(head)
        self._has_same_ids = bool(question.origin.cell) and question.origin.cell == _cell(turn)
        self.is_same_history = position.is_that_of(turn)
        self.has_same_cells = (
            self.is_same_history
            and position.has_its_cells
            and not turn.told_is_all
            and [it.digest for it in turn.told] == [it.digest for it in question.told]
        )
        seen = [] if self.is_same_history else recording.history(turn)
        now = [] if self.is_same_history else so_far.history(head)
        seen_gists, present = set(seen), {step.turn.gist for _, step in now if step}
        self._gone = [recording.gists.get(gist) for gist in seen if gist not in present]
        self._new = [(it, step) for it, step in now if not step or step.turn.gist not in seen_gists]

    def changes(self, checker: Checker, edits: LaterEdits) -> Iterator[str]:
        yield from self._message_changes(checker)
        if not self.has_same_cells:
            seen, now = self._recording.cells_seen(self._turn), [*self._so_far.cells(self._head), *self._question.told]
            yield from python_cells.changes(seen, now, self._question.text, edits.sources, same_ids=self._has_same_ids)

    def remarks(self) -> Iterator[str]:
        if gone := sum(not _in_one_run(it, self._turn) for it in self._gone):
            yield f"When this was recorded, Claude had also seen {count(gone, 'message')} not above it now."
        if new := sum(not (step and _in_one_run(step.turn, self._turn)) for _, step in self._new):
            yield f"When this was recorded, Claude had not seen {count(new, 'message')} now above it."

    def _message_changes(self, checker: Checker) -> Iterator[str]:
        for exchange, step in self._new:
            if step is None or step.is_live:
                yield f"“{one_line(exchange.prompt, 40)}”, before it, has a new answer"
            elif any(self._may_replace(step.turn, gone) for gone in self._gone):
                yield f"“{one_line(exchange.prompt, 40)}”, before it, has changed"
        for gone in self._gone:
            if gone is None:
                yield "a turn before it is not in the recording"
            elif not _in_one_run(gone, self._turn):
                if gone in self._so_far:
                    yield f"“{one_line(gone.prompt, 40)}” has been taken out of the conversation"
                yield from checker.changes_behind(gone)

    def _may_replace(self, new: Turn, old: Turn | None) -> bool:
        if old is None or _in_one_run(new, old):
            return False
        return not (self._has_same_ids and _cell(new) and _cell(old)) or _cell(new) == _cell(old)


def _cell(turn: Turn) -> str | None:
    return turn.origin.cell if turn.origin else None


def _in_one_run(first: Turn | None, second: Turn) -> bool:
    """Calls from one cell's threads come in any order."""
    return first is not None and first.origin is not None and first.origin == second.origin
