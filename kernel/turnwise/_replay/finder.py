"""Looking for a recorded turn that answers a question, and checking all that can be checked before anything runs."""

import itertools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

from turnwise._cli.tool_profiles import ToolProfiles, short_name
from turnwise._driver import events as e
from turnwise._record.cell_run import CellLog
from turnwise._record.facts.inputs import InputFacts
from turnwise._record.facts.kind import ABSENT, TOO_OLD, UNCHECKED, FactKind, LaterEdits, Recheck
from turnwise._record.recorded import UNPROMPTED, Fact, RecordedTurn
from turnwise._record.stored import format_1
from turnwise._record.stored.recording import Recording
from turnwise._replay.context import Context, Query, ReplayHistory
from turnwise._replay.ranking import SavedNotebook, ranked
from turnwise._session.exchange import Exchange, lineage
from turnwise._text import one_line

_DOES_NOT_FIT = "the recorded answer does not fit its type"


@dataclass
class Found:
    """A recorded turn, and those that the CLI started straight after it, each with its check."""

    checks: list[Recheck]
    head: Exchange | None  # of the conversation that they were checked against
    change: str | None = None  # the first that is known
    late: list[Fact] = field(default_factory=list)  # can be checked only once the calls before them have run again
    remarks: list[str] = field(default_factory=list)
    has_same_cells: bool = False

    @property
    def turn(self) -> RecordedTurn:
        return self.checks[0].turn

    @property
    def is_too_old(self) -> bool:
        """Nothing is known against it but that, so playing it records it anew."""
        return self.change == TOO_OLD or (self.change is None and any(it.has_outdated_facts for it in self.checks))


@dataclass(frozen=True)
class TurnFinder:
    """Called from a cell."""

    recording: Recording
    history: ReplayHistory
    saved: SavedNotebook
    cell_log: CellLog
    profiles: ToolProfiles
    kinds: Mapping[str, FactKind]  # by what they are about
    could_allow: Callable[[str], bool]  # a tool that was denied because nobody could be asked

    def find(self, question: Query, head: Exchange | None, taken: set[str]) -> Found | None:
        """The best one that is unchanged, or else the best one."""
        used = taken | {it.id for it in lineage(head)}
        unused = [it for it in self.recording.answers_to(question.digest) if it.id not in used]
        best = None
        for turn in ranked(unused, question.origin, self.history.position(head), self.recording, self.saved):
            if (found := self._checked(turn, question, head, used)).change is None:
                return found
            if best is None or not question.fits(best.turn.answer):
                best = found
        return best or self._in_format_1(question, head)

    def why_not_found(self, question: Query, *, is_message: bool) -> str | None:
        if old := [it for it in self.recording.in_format_1() if format_1.is_prompt_of(it, question.text)]:
            return TOO_OLD if any(question.fits(it.answer) for it in old) else _DOES_NOT_FIT
        cell, turns = question.origin.cell, self.recording.since()
        if is_message and cell and any(it.cell == cell and it not in self.history for it in turns):
            return "its text, or the type that it asks for, has changed"
        return None

    def change(self, fact: Fact, recheck: Recheck) -> str | None:
        """A fact of a kind that is not known here counts as changed."""
        if fact.about == UNCHECKED:
            return None
        if fact.about not in self.kinds:
            return f"it rests on a kind of fact that cannot be checked here, “{fact.about}”"
        if (change := self.kinds[fact.about].check(fact, recheck)) == TOO_OLD:
            recheck.has_outdated_facts = True
        return change

    def is_outdated(self, fact: Fact) -> bool:
        return fact.about in self.kinds and self.kinds[fact.about].is_outdated(fact)

    def calls_to_run(self, turn: RecordedTurn) -> set[str]:
        answered = {it.id for it in turn.all(e.ToolResult)}
        return {it.id for it in turn.allowed_calls() if self.profiles.of(it.name).runs_again} & answered

    def _checked(self, turn: RecordedTurn, question: Query, head: Exchange | None, used: set[str]) -> Found:
        edits = LaterEdits((it for it in self.recording.since(turn) if it.id not in used), self.profiles)
        found = Found(self._checks(turn, edits, question), head)
        if turn.kind == "clear":  # which rests on nothing
            return found
        early, found.late = self._shown_by_calls(found.checks)
        context, check = Context(turn, question, head, self.recording, self.history), found.checks[0]
        changes = itertools.chain(
            (self.change(fact, check) for fact in _with_message(turn, question)),
            context.changes(lambda: edits.sources),
            (change for gone in context.left_out() for change in self._changes_behind(gone, check)),
            self._other_changes(turn, question),
            itertools.starmap(self.change, early),
        )
        found.change = next((it for it in changes if it not in (None, TOO_OLD)), None)
        if found.is_too_old:
            found.change = TOO_OLD
        found.remarks, found.has_same_cells = list(context.remarks()), context.has_same_cells
        return found

    def _shown_by_calls(self, checks: list[Recheck]) -> tuple[list[tuple[Fact, Recheck]], list[Fact]]:
        """The facts that can be checked at once, and the rest. Why a call was denied never depends on another."""
        early, late, has_run = [], [], False
        for check in checks:
            to_run, allowed = self.calls_to_run(check.turn), {it.id for it in check.turn.allowed_calls()}
            for fact in (it for it in check.turn.facts if it.call):
                has_run = has_run or fact.call in to_run
                if has_run and fact.call in allowed:
                    late.append(fact)
                else:
                    early.append((fact, check))
        return early, late

    def _changes_behind(self, left_out: RecordedTurn, check: Recheck) -> Iterator[str | None]:
        """Its calls cannot run again, so they count as changed unless it is known what they read."""
        yield from (self.kinds[it.about].change_behind(it, check) for it in left_out.facts if it.about in self.kinds)
        if self.calls_to_run(left_out) - {it.call for it in left_out.facts if it.about == InputFacts.about}:
            yield f"“{one_line(left_out.prompt, 40)}” is gone, and what Claude's Python read there is not known"

    def _other_changes(self, turn: RecordedTurn, question: Query) -> Iterator[str]:
        tools = {it.id: short_name(it.name) for it in turn.all(e.ToolCall)}
        for denied in (tools.get(it.call_id, "") for it in turn.all(e.Decided) if it.by is e.Decider.NOBODY):
            if self.could_allow(denied):
                yield f"a {denied} call that was denied could be allowed now"
        if not question.fits(turn.answer):
            yield _DOES_NOT_FIT

    def _in_format_1(self, question: Query, head: Exchange | None) -> Found | None:
        """The newest with this text after the same turn, or after the one that was asked again in its place."""
        last = self.history.last_answered(head)
        places = {last, self.recording.ids[last].replaces or last} if last in self.recording.ids else {last}
        for turn in reversed(self.recording.in_format_1()):
            if turn.after in places and format_1.is_prompt_of(turn, question.text) and question.fits(turn.answer):
                return Found(self._checks(turn, LaterEdits((), self.profiles), question), head, TOO_OLD)
        return None

    def _checks(self, turn: RecordedTurn, edits: LaterEdits, question: Query) -> list[Recheck]:
        turns, unprompted = [turn], {it.after: it for it in self.recording.answers_to(UNPROMPTED) if not it.then}
        while later := unprompted.pop(turns[-1].id, None):
            turns.append(later)
        return [Recheck(it, edits, self.cell_log, self.history.replay_cell, question.facts) for it in turns]


def _with_message(turn: RecordedTurn, question: Query) -> list[Fact]:
    """What came with it then. What comes only now was absent."""
    then = {(it.about, it.subject): it for it in turn.facts if not it.call}
    new = (Fact(it.about, it.subject, ABSENT) for it in question.facts if (it.about, it.subject) not in then)
    return [*then.values(), *new]
