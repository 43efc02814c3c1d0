"""Which cells and turns go into an export, and in what order."""

import re
from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from turnwise._export.caveats import Caveats
from turnwise._export.outputs import CellOutputs
from turnwise._export.parts import Code, ExportEntry, Notes, Part, Said, Steps, quoted
from turnwise._export.source import Sources
from turnwise._export.turns import TurnWriter
from turnwise._namespace.notebook_cells import NotebookCell
from turnwise._record.cell_run import CellRun
from turnwise._record.changes.plan import grouped
from turnwise._record.turn import Turn
from turnwise._text import count

_ONLY_MAGICS = re.compile(r"(?:[ \t]*(?:[%#].*)?(?:\n|$))*+")


def shown_on_page(history: Sequence[CellRun], turns: Sequence[Turn], cell_ids: Collection[str]) -> list[Turn]:
    """The turns of each cell's last run. A rewind takes one from Claude, but its answer and its variables stay."""
    last_runs = {it.id: it.number for it in history if it.id in cell_ids}
    return [turn for turn in turns if not turn.is_undone and last_runs.get(turn.cell_id) == turn.cell_number]


@dataclass(frozen=True)
class ExportContents:
    """`shown` are those of the `turns` whose messages and Python may go in."""

    history: Sequence[CellRun]
    turns: Sequence[Turn]
    shown: Collection[Turn]
    read: Callable[[str], Steps]
    sources: Sources
    outputs: CellOutputs
    is_clean: bool = False  # with no messages or answers

    def of_history(self) -> tuple[list[Part], Caveats]:
        by_number = grouped(self.turns, lambda it: it.cell_number)
        entries = [ExportEntry(it, it.number, it.failure, by_number.get(it.number, [])) for it in self.history]
        parts, caveats = self._written(entries, in_their_cells=())
        self.sources.warnings += caveats.left_out_of_history()
        return parts, caveats

    def of_page(self, cells: Mapping[str, NotebookCell]) -> tuple[list[Part], Caveats]:
        by_id, last_runs = grouped(self.turns, lambda it: it.cell_id), {it.id: it for it in self.history}
        entries, latest_above = list[ExportEntry | Notes](), 0
        for cell in cells.values():
            if cell.type != "code":
                entries.append(Notes(cell.source, cell.type))
                continue
            entries.append(entry := self._entry(cell, last_runs.get(cell.id), by_id.get(cell.id, []), latest_above))
            if entry.number is not None and self._has_code(entry):
                latest_above = max(latest_above, entry.number)
        return self._written(entries, in_their_cells=cells)

    def _entry(self, cell: NotebookCell, ran: CellRun | None, turns: list[Turn], latest_above: int) -> ExportEntry:
        """What the cell says now, with its last run. A failure counts only while the text is the same."""
        before_loading = (it for it in self.history if it.id is None and it.text.strip() == cell.source.strip())
        entry = ExportEntry(cell)
        if ran := ran or next((it for it in before_loading if it.number == cell.number), None):
            entry.number, entry.turns = ran.number, [turn for turn in turns if turn.cell_number == ran.number]
            # A cell above that has run since may have started the work afresh.
            earlier = (turn for turn in turns if latest_above < turn.cell_number < ran.number)
            standing = (turn for turn in earlier if turn in self.shown)
            entry.earlier = [turn for turn in standing if turn.binds or any(it.changed for it in turn.changes.runs)]
            entry.has_stale_outputs = entry.is_edited = ran.text.strip() != cell.source.strip()
            if not entry.is_edited:
                entry.failure = ran.failure
            elif entry.turns:
                self._warn(f"{quoted(entry.turns[0])} is exported as it was sent. Its cell has been edited since.")
        for run in self._runs() if cell.number is None else ():  # a cell that Claude ran has no number
            entry.failure = run.failure if run.id == cell.id and run.source in cell.source else entry.failure
        if any(run.id == cell.id and run.source in cell.source for run in self._runs()):
            entry.has_stale_outputs = False
        return entry

    def _has_code(self, entry: ExportEntry) -> bool:
        steps = self.read(entry.text)
        return any(turn.changes.runs or turn.binds for turn in entry.turns) or any(
            isinstance(step, str) and not _ONLY_MAGICS.fullmatch(step) for step in steps
        )

    def _runs(self) -> Iterator[CellRun]:
        return (run for turn in self.turns if turn in self.shown for run in turn.changes.runs)

    def _written(
        self, entries: Sequence[ExportEntry | Notes], in_their_cells: Collection[str]
    ) -> tuple[list[Part], Caveats]:
        by_number = {it.number: it for it in entries if isinstance(it, ExportEntry)}
        kept = (turn for it in by_number.values() for turn in it.turns if turn in self.shown)
        elsewhere = {id(run) for run in self._runs() if run.id in in_their_cells}
        for turn in kept:
            for run in turn.changes.runs:
                if id(run) not in elsewhere and run.number != turn.cell_number and run.number in by_number:
                    by_number[run.number].waited_for.append(run)
                    elsewhere.add(id(run))
        writer = TurnWriter(self.sources, self.shown, elsewhere, is_clean=self.is_clean)
        parts, unanswered = list[Part](), 0
        for entry in entries:
            if isinstance(entry, Notes):
                parts.append(entry)
                continue
            steps = self.read(entry.text)
            if entry.number is None or (entry.is_edited and not entry.turns):
                parts += (asked := [step for step in steps if isinstance(step, Said) and step.text])
                unanswered += len(asked)
            parts += self._ended(entry, list(_cell(entry, steps, writer)))
        if unanswered := unanswered + writer.unanswered:
            self._warn(
                f"No answer or Python is known for {count(unanswered, 'message')} that this kernel did not send. "
                "Run the notebook first. With %replay that calls no model."
            )
        if self.is_clean:
            parts = [part for part in parts if not isinstance(part, Said)]
        code_cells = [it for it in entries if isinstance(it, ExportEntry)]
        return parts, Caveats(self.turns, code_cells, writer, self.read, self.sources)

    def _ended(self, entry: ExportEntry, parts: list[Part]) -> list[Part]:
        """The cell's outputs go with the last of the user's code in it."""
        for index, part in reversed(list(enumerate(parts))):
            if isinstance(part, Code) and part.is_users:
                source = self.sources.ending_a_cell(part.source, self.outputs.as_it_ran(entry))
                outputs = () if self.sources.is_for_script else self.outputs.of(entry, self._warn)
                parts[index] = replace(part, source=source, outputs=outputs)
                break
        return parts

    def _warn(self, warning: str) -> None:
        self.sources.warnings.append(warning)


def _cell(entry: ExportEntry, steps: Steps, writer: TurnWriter) -> Iterator[Part]:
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
