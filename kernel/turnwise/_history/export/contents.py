"""Which cells and turns go into an export, and in what order."""

import ast
import re
from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from turnwise._history.export import provenance
from turnwise._history.export.history import RanCell
from turnwise._history.export.parts import Notes, Part, Said
from turnwise._history.export.source import Sources
from turnwise._history.export.turns import TurnWriter
from turnwise._history.undo.changes import Run
from turnwise._history.undo.ledger import Turn
from turnwise._history.undo.plan import grouped
from turnwise._jupyter.failures import Failure
from turnwise._namespace.notebook_cells import NotebookCell
from turnwise._text import count, one_line

_ONLY_MAGICS = re.compile(r"(?:[ \t]*(?:[%#].*)?(?:\n|$))*+")

Steps = list[str | Said]
"""A cell as it is read: its Python, and each message or command that it sends."""


@dataclass
class Entry:
    """One cell of the export's source, with what came of it."""

    text: str
    number: int | None = None  # of the run that `turns` are from
    failure: Failure | None = None
    turns: list[Turn] = field(default_factory=list)
    earlier: list[Turn] = field(default_factory=list)  # from its earlier runs
    waited_for: list[Run] = field(default_factory=list)  # Python from another cell's turn, which ran during this one


@dataclass(frozen=True)
class Contents:
    """`standing` are those of the `turns` that have not been undone or rewound."""

    history: Sequence[RanCell]
    turns: Sequence[Turn]
    standing: Collection[Turn]
    read: Callable[[str], Steps]
    sources: Sources

    def of_history(self) -> list[Part]:
        by_number = grouped(self.turns, lambda it: it.cell_number)
        entries = [Entry(it.text, it.number, it.failure, by_number.get(it.number, [])) for it in self.history]
        return self._written(entries, in_their_cells=())

    def of_page(self, cells: Mapping[str, NotebookCell]) -> list[Part]:
        by_id, last_runs = grouped(self.turns, lambda it: it.cell_id), {it.id: it for it in self.history}
        entries, latest_above = list[Entry | Notes](), 0
        for cell in cells.values():
            if cell.type != "code":
                entries.append(Notes(cell.source, cell.type))
                continue
            entries.append(entry := self._entry(cell, last_runs.get(cell.id), by_id.get(cell.id, []), latest_above))
            if entry.number is not None and self._has_code(entry):
                if entry.number < latest_above:
                    self._warn("The cells last ran in another order, so the variables may differ from this kernel's.")
                latest_above = max(latest_above, entry.number)
        return self._written(entries, in_their_cells=cells)

    def _entry(self, cell: NotebookCell, ran: RanCell | None, turns: list[Turn], latest_above: int) -> Entry:
        """What the cell says now, with its last run. A failure counts only while the text is the same."""
        before_loading = (it for it in self.history if it.id is None and it.text.strip() == cell.source.strip())
        entry = Entry(cell.source)
        if ran := ran or next((it for it in before_loading if it.number == cell.number), None):
            entry.number, entry.turns = ran.number, [turn for turn in turns if turn.cell_number == ran.number]
            # A cell above that has run since may have started the work afresh.
            earlier = (turn for turn in turns if latest_above < turn.cell_number < ran.number)
            entry.earlier = [turn for turn in earlier if _changed_by(turn.changes.runs)]
            if ran.text.strip() == cell.source.strip():
                entry.failure = ran.failure
            elif entry.turns:
                self._warn(f"{_quoted(entry.turns[0])} is exported as it was sent. Its cell has been edited since.")
        for run in self._runs() if cell.number is None else ():  # a cell that Claude ran has no number
            entry.failure = run.failure if run.own_cell_id == cell.id and run.source in cell.source else entry.failure
        return entry

    def _has_code(self, entry: Entry) -> bool:
        steps = self.read(entry.text)
        return any(turn.changes.runs for turn in entry.turns) or any(
            isinstance(step, str) and not _ONLY_MAGICS.fullmatch(step) for step in steps
        )

    def _runs(self) -> Iterator[Run]:
        return (run for turn in self.turns if turn in self.standing for run in turn.changes.runs)

    def _written(self, entries: Sequence[Entry | Notes], in_their_cells: Collection[str]) -> list[Part]:
        by_number = {it.number: it for it in entries if isinstance(it, Entry)}
        kept = (turn for it in by_number.values() for turn in it.turns if turn in self.standing)
        elsewhere = {id(run) for run in self._runs() if run.own_cell_id in in_their_cells}
        for turn in kept:
            for run in turn.changes.runs:
                if id(run) not in elsewhere and run.cell_number != turn.cell_number and run.cell_number in by_number:
                    by_number[run.cell_number].waited_for.append(run)
                    elsewhere.add(id(run))
        writer, parts, unanswered = TurnWriter(self.sources, self.standing, elsewhere), list[Part](), 0
        for entry in entries:
            if isinstance(entry, Notes):
                parts.append(entry)
                continue
            steps = self.read(entry.text)
            if entry.number is None:
                parts += (asked := [step for step in steps if isinstance(step, Said) and step.text])
                unanswered += len(asked)
            parts += _cell(entry, steps, writer)
        if unanswered := unanswered + writer.unanswered:
            self._warn(
                f"No answer or Python is known for {count(unanswered, 'message')} that this kernel did not send. "
                "Run the notebook first. With %replay that calls no model."
            )
        self._name_what_is_left_out(writer.written, in_their_cells)
        code_cells = [it for it in entries if isinstance(it, Entry)]
        self._name_work_on_undone_turns(code_cells)
        if in_their_cells:
            ran = self._as_ran(lambda run: run.source in writer.written or run.own_cell_id in in_their_cells)
            self.sources.warnings += provenance.differences(ran, self._as_exported(code_cells, writer))
        return parts

    def _as_ran(self, counts: Callable[[Run], bool]) -> Iterator[ast.stmt]:
        runs = (run for turn in self.turns if not turn.is_undone for run in turn.changes.runs)
        by_number = grouped(filter(counts, runs), lambda it: it.cell_number)
        for cell in self.history:
            yield from self._statements(by_number.get(cell.number, []), cell.text, cell.failure)

    def _as_exported(self, entries: Sequence[Entry], writer: TurnWriter) -> Iterator[ast.stmt]:
        def runs(turns: Sequence[Turn]) -> list[Run]:
            return [run for turn in turns for run in writer.runs_of(turn)]

        for it in entries:
            yield from self._statements([*runs(it.earlier), *it.waited_for, *runs(it.turns)], it.text, it.failure)

    def _statements(self, runs: Sequence[Run], text: str, failure: Failure | None) -> Iterator[ast.stmt]:
        """Of one cell: Claude's Python, and then its own."""
        for run in runs:
            yield from self.sources.completed(run.source, run.failure)
        for step in (steps := self.read(text)):
            if isinstance(step, str):
                yield from self.sources.completed(step, failure if len(steps) == 1 else None)

    def _name_work_on_undone_turns(self, entries: Sequence[Entry]) -> None:
        """The user's code stays in, though it read what was undone, or was overwritten by the undo."""
        for turn in self.turns:
            if turn.undone_in is not None:
                between = (it for it in entries if turn.cell_number < (it.number or 0) < turn.undone_in)
                code = " ".join(step for it in between for step in self.read(it.text) if isinstance(step, str))
                if used := {it.name for it in turn.changes.variables}.intersection(re.findall(r"\w+", code)):
                    names = one_line(", ".join(sorted(used)))
                    self._warn(f"Your code used {names} before {_quoted(turn)} was undone, so its results may differ.")

    def _name_what_is_left_out(self, written: Collection[str], in_their_cells: Collection[str]) -> None:
        """A turn that was rewound, or whose cell was deleted, has still changed this kernel's variables."""
        for turn in self.turns:
            runs = [it for it in turn.changes.runs if it.source not in written and it.own_cell_id not in in_their_cells]
            if not turn.is_undone and (names := _changed_by(runs)):
                why = "was sent again, or its cell has gone" if turn in self.standing else "was rewound"
                self._warn(f"{_quoted(turn)} {why}, so its Python is left out. It changed {one_line(names)}.")

    def _warn(self, warning: str) -> None:
        self.sources.warnings.append(warning)


def _changed_by(runs: Sequence[Run]) -> str:
    return ", ".join(dict.fromkeys(name for run in runs for name in run.changed))


def _quoted(turn: Turn) -> str:
    return f"“{one_line(turn.prompt, 40)}”" if turn.prompt else "A turn that no message asked for"


def _cell(entry: Entry, steps: Steps, writer: TurnWriter) -> Iterator[Part]:
    waited_for = [part for run in entry.waited_for for part in writer.run(run)]
    yield from (part for turn in entry.earlier for part in writer.turn(turn))
    yield from waited_for if entry.turns else ()
    if len(steps) == 1 and isinstance(steps[0], str):
        yield from writer.python(steps[0], entry.failure, entry.turns)
    else:
        turns = deque(entry.turns)
        for step in steps:
            if isinstance(step, str):
                yield from writer.python(step, None, [])
            elif turns:
                yield from writer.turn(turns.popleft())
        yield from (part for turn in turns for part in writer.turn(turn))
    yield from () if entry.turns else waited_for
