"""Warnings of the ways in which an export is not what happened in this kernel."""

import ast
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from turnwise._driver.effects import Kind
from turnwise._export.magics import magic_in
from turnwise._export.parts import ExportEntry, Steps, quoted
from turnwise._export.source import Sources
from turnwise._export.turns import TurnWriter
from turnwise._record.changes.plan import some
from turnwise._record.names import names_in, words_in
from turnwise._record.turn import Turn
from turnwise._rerun.causes import files_named_in
from turnwise._rerun.history import Step
from turnwise._text import one_line


@dataclass(frozen=True)
class Caveats:
    """Ask it once the `writer` has written all the `entries`."""

    turns: Sequence[Turn]
    entries: Sequence[ExportEntry]
    writer: TurnWriter
    read: Callable[[str], Steps]
    sources: Sources

    def guesses(self) -> Iterator[str]:
        """Those of turns. `Causes.doubts` has those of cells."""
        yield from self._work_on_undone_turns()
        yield from self._work_before_an_answer()

    def steps(self) -> Iterator[Step]:
        """What the export runs, in order."""
        for entry in self.entries:
            yield from (step for turn in entry.earlier for step in self._steps_of(turn))
            yield from entry.waited_for
            yield from (step for turn in entry.turns for step in self._steps_of(turn))
            yield entry.origin

    def _steps_of(self, turn: Turn) -> list[Step]:
        return [*self.writer.runs_of(turn), *([turn] if turn.binds else [])]

    def left_out_of_history(self) -> Iterator[str]:
        """One that was sent again is not missed. A call of `ask` still gives its value."""
        messages = [it for it in self.turns if it.kind is Kind.MESSAGE and not (it.is_undone or it.is_call)]
        shown = {it.prompt for it in messages if self.writer.shows(it)}
        last_runs = {it.cell_id: it.cell_number for it in messages}
        latest = (it for it in messages if it.cell_id is None or last_runs[it.cell_id] == it.cell_number)
        if missing := list(dict.fromkeys(quoted(it) for it in latest if it.prompt not in shown)):
            yield f"Messages that were rewound are left out, with their answers: {some(missing, 5)}."

    def _python(self, text: str) -> list[str]:
        return [step for step in self.read(text) if isinstance(step, str)]

    def _statements(self, entry: ExportEntry) -> Iterator[ast.stmt]:
        return (it for step in self._python(entry.text) for it in self.sources.completed(step, None))

    def _work_on_undone_turns(self) -> Iterator[str]:
        """The user's code stays in, though it read what was undone, or was overwritten by the undo."""
        for turn in self.turns:
            if turn.undone_in is not None:
                between = (it for it in self.entries if turn.cell_number < (it.number or 0) < turn.undone_in)
                code = " ".join(step for it in between for step in self._python(it.text))
                used = {it.name for it in turn.changes.variables} & words_in(code)
                if used := used | self._answer_read_in_its_cell(turn):
                    names = one_line(", ".join(sorted(used)))
                    yield f"Your code used {names} before {quoted(turn)} was undone, so its results may differ."

    def files_left_by_an_undo(self) -> Iterator[str]:
        """An undo does not take back what Python or a command wrote, so the export works only where that still is."""
        code = "\n".join(step for it in self.entries for step in self._python(it.text))
        names = files_named_in(code)
        for turn in (it for it in self.turns if it.is_undone):
            for effect in turn.changes.side_effects:
                if used := names & files_named_in(effect.what):
                    yield f"Your code names {', '.join(sorted(used))}, from {quoted(turn)}, which was undone."

    def _answer_read_in_its_cell(self, turn: Turn) -> set[str]:
        own = (it for it in self.entries if turn.bound_to and turn in it.turns)
        return _used_by(it for entry in own for it in self._statements(entry)) & {turn.bound_to}

    def _work_before_an_answer(self) -> Iterator[str]:
        """The export binds the answer to `--bg --out` at once, where the kernel went on without it."""
        for turn in (turn for it in self.entries for turn in it.turns if turn.binds):
            if turn.binds in _used_by(self._ran_before_the_answer(turn)):
                yield f"Your code used {turn.binds} before {quoted(turn)} was answered, so its results may differ."

    def _ran_before_the_answer(self, turn: Turn) -> Iterator[ast.stmt]:
        """A statement that failed counts too, since with the answer it may succeed."""
        numbers = range(turn.cell_number, turn.bound_late_in + 1) if turn.bound_late_in else ()
        for entry in (it for it in self.entries if it.number in numbers):
            ran = self._statements(entry)
            if entry.number == turn.cell_number:
                ran = itertools.dropwhile(lambda it: not _runs_magic(it, "ask"), ran)
            yield from itertools.takewhile(lambda it: not _runs_magic(it, "wait"), ran)


def _runs_magic(statement: ast.stmt, name: str) -> bool:
    return any(magic and magic.name.lower() == name for magic in map(magic_in, ast.walk(statement)))


def _used_by(statements: Iterable[ast.stmt]) -> set[str]:
    """The words of a message are not code."""
    return names_in(*(it for it in statements if not _runs_magic(it, "ask"))).uses
