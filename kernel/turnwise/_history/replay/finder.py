"""Looking for a recorded turn that answers a question, and checking all that can be checked before anything runs."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from turnwise._cell.outgoing import Outgoing
from turnwise._driver import events as e
from turnwise._history.replay.checker import Checker
from turnwise._history.replay.context import Context
from turnwise._history.replay.format_1.fingerprint import fingerprint
from turnwise._history.replay.later_edits import LaterEdits
from turnwise._history.replay.ranking import ranked
from turnwise._history.replay.recording import Recording
from turnwise._history.replay.saved import Saved
from turnwise._history.replay.so_far import SoFar
from turnwise._history.replay.turn import UNPROMPTED, About, Fact, Question, Turn
from turnwise._history.replay.witness import Witness
from turnwise._session.exchange import Exchange, lineage
from turnwise._session.tool_names import short_name


@dataclass
class Found:
    """A recorded turn, and those that the CLI started straight after it."""

    turns: list[Turn]
    checker: Checker
    head: Exchange | None  # of the conversation that they were checked against
    change: str | None = None  # the first that is known
    late: list[Fact] = field(default_factory=list)  # can be checked only once the Python before them has run again
    remarks: list[str] = field(default_factory=list)
    has_same_cells: bool = False


@dataclass(frozen=True)
class Finder:
    """Called from a cell."""

    recording: Recording
    so_far: SoFar
    saved: Saved
    witness: Witness
    replay_cell: int  # the number of the one with `%replay`
    could_allow: Callable[[str], bool]  # a tool that was denied because nobody could be asked

    def find(self, outgoing: Outgoing, question: Question, head: Exchange | None, taken: set[str]) -> Found | None:
        """The best one that is unchanged, or else the best one."""
        used = taken | {it.id for it in lineage(head)}
        unused = [it for it in self.recording.answers_to(question.digest) if it.id not in used]
        best = None
        for turn in ranked(unused, question.origin, self.so_far.position(head), self.recording, self.saved):
            if (found := self._checked(turn, question, head, used)).change is None:
                return found
            best = best or found
        return self._in_format_1(outgoing, head) or best

    def has_other_text(self, question: Question) -> bool:
        """Whether the cell that asks was recorded with another question."""
        cell, turns = question.origin.cell, self.recording.since()
        return bool(cell) and any(it.origin and it.origin.cell == cell and it not in self.so_far for it in turns)

    def _checked(self, turn: Turn, question: Question, head: Exchange | None, used: set[str]) -> Found:
        edits = LaterEdits(it for it in self.recording.since(turn) if it.id not in used)
        found = Found(self._with_followers(turn), Checker(self.witness, edits), head)
        if turn.kind == "clear":  # which rests on nothing
            return found
        shown = [(turn, fact) for turn in found.turns for fact in turn.facts if fact.call]
        early = list(itertools.takewhile(lambda it: it[1].about is not About.PYTHON, shown))
        early += [it for it in shown[len(early) :] if it[1].about is About.RULES]
        context = Context(turn, question, head, self.recording, self.so_far)
        changes = itertools.chain(
            found.checker.message_changes(turn, question.facts),
            context.changes(found.checker, edits),
            self._other_changes(turn, question.fits),
            filter(None, itertools.starmap(found.checker.change, early)),
        )
        found.change, found.remarks = next(changes, None), list(context.remarks())
        found.late, found.has_same_cells = [it[1] for it in shown if it not in early], context.has_same_cells
        return found

    def _in_format_1(self, outgoing: Outgoing, head: Exchange | None) -> Found | None:
        after = self.so_far.last_answered(head)
        if after not in self.recording.followed_in_format_1:
            return None
        turns = [it for it in self.recording.answers_to(fingerprint(outgoing, self.replay_cell)) if it.after == after]
        if not turns:
            return None
        change = next(self._other_changes(turns[-1], lambda _: True), None)
        return Found(self._with_followers(turns[-1]), Checker(self.witness, LaterEdits(())), head, change)

    def _other_changes(self, turn: Turn, fits: Callable[[str], bool]) -> Iterator[str]:
        tools = {it.id: short_name(it.name) for it in turn.all(e.ToolCall)}
        for denied in (tools.get(it.call_id, "") for it in turn.all(e.Decided) if it.by is e.Decider.NOBODY):
            if self.could_allow(denied):
                yield f"a {denied} call that was denied could be allowed now"
        if not fits(turn.answer):
            yield "the recorded answer does not fit its type"

    def _with_followers(self, turn: Turn) -> list[Turn]:
        turns, unprompted = [turn], {it.after: it for it in self.recording.answers_to(UNPROMPTED) if not it.then}
        while later := unprompted.pop(turns[-1].id, None):
            turns.append(later)
        return turns
