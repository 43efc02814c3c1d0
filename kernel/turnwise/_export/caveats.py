"""Warnings of the ways in which an export is not what happened in this kernel."""

import ast
import itertools
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from turnwise._driver.effects import Kind
from turnwise._export import provenance
from turnwise._export.magics import magic_in
from turnwise._export.parts import ExportEntry, Steps, names_changed_by, quoted
from turnwise._export.source import Sources
from turnwise._export.turns import TurnWriter
from turnwise._jupyter.failures import FailedStatement
from turnwise._namespace.notebook_cells import NotebookCell
from turnwise._record.cell_run import CellRun
from turnwise._record.changes.plan import grouped, some
from turnwise._record.names import names_in, words_in
from turnwise._record.turn import Turn
from turnwise._secrets import mask
from turnwise._text import count, one_line

_FILE_NAME = re.compile(r"(?<![\w-])[\w-]++\.\w+")


@dataclass(frozen=True)
class Caveats:
    """Ask it once the `writer` has written all the `entries`."""

    history: Sequence[CellRun]
    turns: Sequence[Turn]
    entries: Sequence[ExportEntry]
    writer: TurnWriter
    read: Callable[[str], Steps]
    sources: Sources

    def of_history(self) -> Iterator[str]:
        yield from self._python_left_out(lambda turn, run: id(run) in self.writer.written, "was rewound")
        yield from self._work_on_undone_turns()
        yield from self._work_before_an_answer()
        yield from self._files_left_by_an_undo()

    def of_page(self, cells: Collection[NotebookCell]) -> Iterator[str]:
        ids = {cell.id for cell in cells}
        written = [(it.cell_id, run) for it in self.turns for run in it.changes.runs if id(run) in self.writer.written]
        in_cell, anywhere = {(id, run.source) for id, run in written}, {run.source for _, run in written}

        def is_there(turn: Turn, run: CellRun) -> bool:
            """Run All gives a cell the same Python again. Whether that matters is for the provenance to say."""
            return run.id in ids or (turn.cell_id, run.source) in in_cell

        why = "was sent again, or its cell has gone"
        yield from self._cells_not_run(cells)
        yield from self._python_left_out(is_there, why)
        yield from self._answers_left_out(why)
        yield from self._work_on_undone_turns()
        yield from self._work_before_an_answer()
        yield from self._files_left_by_an_undo()
        unseen = self._unseen_changes()
        ran = self._as_ran(lambda run: run.source in anywhere or run.id in ids, unseen)
        yield from provenance.differences(ran, self._as_exported(unseen))

    def left_out_of_history(self) -> Iterator[str]:
        """One that was sent again is not missed. A call of `ask` still gives its value."""
        messages = [it for it in self.turns if it.kind is Kind.MESSAGE and not (it.is_undone or it.is_call)]
        shown = {it.prompt for it in messages if self.writer.shows(it)}
        last_runs = {it.cell_id: it.cell_number for it in messages}
        latest = (it for it in messages if it.cell_id is None or last_runs[it.cell_id] == it.cell_number)
        if missing := list(dict.fromkeys(quoted(it) for it in latest if it.prompt not in shown)):
            yield f"Messages that were rewound are left out, with their answers: {some(missing, 5)}."

    def _python_left_out(self, is_there: Callable[[Turn, CellRun], bool], why: str) -> Iterator[str]:
        """A turn that was rewound, or whose cell was deleted, has still changed this kernel's variables."""
        for turn in self.turns:
            runs = [run for run in turn.changes.runs if not is_there(turn, run)]
            if not turn.is_undone and (names := names_changed_by(runs)):
                yield f"{quoted(turn)} {why}, so its Python is left out. It changed {one_line(names)}."

    def _answers_left_out(self, why: str) -> Iterator[str]:
        """Only the last `--out` of each name. The provenance says where an earlier one was used."""
        exported = {turn for it in self.entries for turn in (*it.earlier, *it.turns)}
        for name, turn in {it.binds: it for it in self.turns if it.binds}.items():
            if turn not in exported:
                yield f"{quoted(turn)} {why}, so its answer is left out. It set {name}."

    def _cells_not_run(self, cells: Iterable[NotebookCell]) -> Iterator[str]:
        """The provenance misses what only a function or a library reads, such as a global or a seed."""
        claudes = [run for turn in self.turns if not turn.is_undone for run in turn.changes.runs if run.id]
        users = ((it.number, it.id, self._python(it.text)) for it in self.history if it.id)
        runs = sorted([*users, *((it.number, it.id, [it.source]) for it in claudes)], key=lambda r: r[0])
        last_run = {id: python for _, id, python in runs}
        without_id = {self._meaning(self._python(it.text)) for it in self.history if it.id is None}
        not_run = []
        for cell in cells:
            if cell.type != "code" or cell.is_busy:  # a busy cell is this one, or one that is about to run
                continue
            meaning = self._meaning(self._python(cell.source))
            if meaning not in ({self._meaning(last_run[cell.id])} if cell.id in last_run else without_id | {""}):
                start = next((it for it in cell.source.splitlines() if it.strip() and not it.startswith("%%py")), "")
                not_run.append(f"“{one_line(mask(start), 40)}”")
        if not_run:
            yield (
                f"This kernel has not run {count(len(not_run), 'cell')} as the notebook now has "
                f"{'them' if not_run[1:] else 'it'}, so the results may differ: {some(not_run, 5)}."
            )

    def _python(self, text: str) -> list[str]:
        return [step for step in self.read(text) if isinstance(step, str)]

    def _statements(self, entry: ExportEntry) -> Iterator[ast.stmt]:
        return (it for step in self._python(entry.text) for it in self.sources.completed(step, None))

    def _meaning(self, python: Sequence[str]) -> str:
        return "".join(map(self.sources.meaning, python))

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

    def _files_left_by_an_undo(self) -> Iterator[str]:
        """An undo does not take back what Python or a command wrote, so the export works only where that still is."""
        code = "\n".join(step for it in self.entries for step in self._python(it.text))
        names = set(_FILE_NAME.findall(code))
        for turn in (it for it in self.turns if it.is_undone):
            for effect in turn.changes.side_effects:
                if used := names.intersection(_FILE_NAME.findall(effect.what)):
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

    def _unseen_changes(self) -> dict[str, set[str]]:
        """By the text of Claude's Python: the variables that it was found to change, which that text does not show."""
        runs = (run for turn in self.turns for run in turn.changes.runs if run.id is None)
        return {
            source: provenance.unseen(self.sources.completed(source, None), {it for run in same for it in run.changed})
            for source, same in grouped(runs, lambda it: it.source).items()
        }

    def _as_ran(self, counts: Callable[[CellRun], bool], unseen: dict[str, set[str]]) -> Iterator[provenance.CodeRun]:
        turns = [turn for turn in self.turns if not turn.is_undone]
        runs_in = grouped((run for it in turns for run in it.changes.runs if counts(run)), lambda it: it.number)
        turns_in = grouped(turns, lambda it: it.cell_number)
        for cell in self.history:
            yield from self._by_claude(runs_in.get(cell.number, []), turns_in.get(cell.number, []), unseen)
            yield from self._by_user(cell.text, cell.failure)

    def _as_exported(self, unseen: dict[str, set[str]]) -> Iterator[provenance.CodeRun]:
        for entry in self.entries:
            for turn in entry.earlier:
                yield from self._by_claude(self.writer.runs_of(turn), [turn], unseen)
            runs = [*entry.waited_for, *(run for turn in entry.turns for run in self.writer.runs_of(turn))]
            yield from self._by_claude(runs, entry.turns, unseen)
            yield from self._by_user(entry.text, entry.failure)

    def _by_claude(
        self, runs: Sequence[CellRun], turns: Sequence[Turn], unseen: dict[str, set[str]]
    ) -> Iterator[provenance.CodeRun]:
        for run in runs:
            yield from map(provenance.of_statement, self.sources.completed(run.source, run.failure))
            for name in sorted(unseen.get(run.source, ())) if run.id is None else ():
                yield provenance.CodeRun(run.source, sets=(name,), reads=(name,))
        yield from (provenance.CodeRun(f"{it.binds} = {it.answer!r}", sets=(it.binds,)) for it in turns if it.binds)

    def _by_user(self, text: str, failure: FailedStatement | None) -> Iterator[provenance.CodeRun]:
        for step in (steps := self.read(text)):
            if isinstance(step, str):
                statements = self.sources.completed(step, failure if len(steps) == 1 else None)
                yield from map(provenance.of_statement, statements)


def _used_by(statements: Iterable[ast.stmt]) -> set[str]:
    """The words of a message are not code."""
    return names_in(*(it for it in statements if not _runs_magic(it, "ask"))).uses


def _runs_magic(statement: ast.stmt, name: str) -> bool:
    return any(magic and magic.name.lower() == name for magic in map(magic_in, ast.walk(statement)))
