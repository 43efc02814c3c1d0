"""Which cells and turns go into an export, and in what order."""

from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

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

Steps = list[str | Said]
"""A cell as it is read: its Python, and each message or command that it sends."""


@dataclass
class Entry:
    """One cell of the export's source, with what came of it."""

    text: str
    number: int | None = None  # of the run that `turns` are from
    failure: Failure | None = None
    turns: list[Turn] = field(default_factory=list)
    earlier: list[Turn] = field(default_factory=list)  # from when the cell said something else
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
        entries = [
            self._entry(it, last_runs.get(it.id), by_id.get(it.id, []))
            if it.type == "code"
            else Notes(it.source, it.type)
            for it in cells.values()
        ]
        for turn in self.turns:
            names = dict.fromkeys(name for run in turn.changes.runs for name in run.changed)
            if names and turn in self.standing and turn.cell_id not in cells:
                self.sources.warnings.append(
                    f"“{one_line(turn.prompt, 40)}” is in no cell of this notebook, so its Python is left out. "
                    f"It changed {one_line(', '.join(names))}."
                )
        return self._written(entries, in_their_cells=cells)

    def _entry(self, cell: NotebookCell, ran: RanCell | None, turns: list[Turn]) -> Entry:
        """What the cell says now, with its last run. A failure counts only while the text is the same."""
        ran = ran or next((it for it in self.history if it.id is None and it.number == cell.number), None)
        entry = Entry(cell.source, ran.number if ran else None)
        entry.failure = ran.failure if ran and ran.text.strip() == cell.source.strip() else None
        for run in self._runs() if cell.number is None else ():  # a cell that Claude ran has no number
            entry.failure = run.failure if run.own_cell_id == cell.id and run.source in cell.source else entry.failure
        entry.turns = [turn for turn in turns if turn.cell_number == entry.number]
        said = {turn.prompt for turn in entry.turns if turn in self.standing}
        others = {it.prompt: it for it in turns if it in self.standing and it.prompt not in said and it.changes.runs}
        entry.earlier = [turn for turn in others.values() if any(run.changed for run in turn.changes.runs)]
        return entry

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
            if not entry.turns and in_their_cells and entry.number is None:
                parts += (asked := [step for step in steps if isinstance(step, Said) and step.text])
                unanswered += len(asked)
            parts += _cell(entry, steps, writer)
        if unanswered:
            self.sources.warnings.append(
                f"{count(unanswered, 'message')} not run in this kernel: no answer or Python of Claude's is known. "
                "Run the notebook first. %replay does that without calling the model."
            )
        return parts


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
