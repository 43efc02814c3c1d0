"""This kernel's runs, each matched to the cell that would repeat it."""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence

from msgspec.structs import replace

from turnwise._namespace.notebook_cells import NotebookCell
from turnwise._record.cell_run import CellRun
from turnwise._record.changes.plan import grouped
from turnwise._record.record import Record
from turnwise._record.turn import Turn
from turnwise._rerun.causes import Causes, Piece
from turnwise._rerun.effects import OUTSIDE, CodeEffect, EffectReader
from turnwise._secrets import mask
from turnwise._text import one_line

Step = NotebookCell | CellRun | Turn
"""Something that runs from the top: a cell as it stands, a run's code, or the binding of a turn's answer by `--out`."""

_UNDONE = "was undone, but may have left a change in a library, a file or a connection"


class RunHistory:
    """`cells` are the notebook's, by what to call them. `python_of` gives the pieces of Python in a cell's text."""

    def __init__(
        self,
        record: Record,
        cells: Mapping[str, NotebookCell],
        python_of: Callable[[str], list[str]],
        reader: EffectReader,
    ) -> None:
        self._log, self._python_of, self._reader = record.cells, functools.cache(python_of), reader
        self._turns, self._unfinished = record.turns.turns[:], record.turns.open.runs[:]
        self._bound_in = grouped((it for it in self._turns if it.binds), lambda it: it.cell_number)
        self._by_id = {cell.id: cell for cell in cells.values()}
        self._by_text = {cell.source.strip(): cell for cell in reversed(list(cells.values()))}
        self._last_runs = {cell.id: run for run in self._log.runs if (cell := self._cell_of(run))}
        self.labels = {cell.id: self._quoting(name, cell.id, cell.source) for name, cell in cells.items()}

    def number_of(self, cell: NotebookCell) -> int | None:
        """Of its last run, unless it has been edited since."""
        run = self._last_runs.get(cell.id)
        return run.number if run is not None and run.text.strip() == cell.source.strip() else None

    def answers_bound_by(self, cell: NotebookCell) -> list[Turn]:
        return self._bound_in.get(self.number_of(cell) or -1, [])

    def causes(self, steps: Sequence[Step], *, left_out: str = "is in no cell", with_queued: bool = False) -> Causes:
        """`left_out` is said of Claude's Python and answers that are not among the steps.

        `with_queued` counts the cells that are running or queued as having run.
        """
        cells = {_key(step): Piece(self._label(step), self._effects(step)) for step in steps}
        # Run All gives a message the same Python again, or binds the same name.
        sent_again = {
            (turn.cell_id, self._meaning(it)): cells[id(it)] for turn, it in self._claudes() if id(it) in cells
        }
        runs = [(it.number, self._run(it, cells)) for it in self._unfinished]
        for turn, step in self._claudes():
            if turn.is_undone:
                run = self._undone(turn, step)
            elif (run := self._run(step, cells)).cell is None and getattr(step, "id", None) is None:
                cell = sent_again.get((turn.cell_id, self._meaning(step))) if turn.cell_id else None
                run = Piece(run.label, run.effects, cell, "" if cell else left_out)
            runs.append((step.number if isinstance(step, CellRun) else turn.cell_number, run))
        runs += ((it.number, self._run(it, cells)) for it in self._log.runs)
        in_order = [run for _, run in sorted(runs, key=lambda it: it[0]) if run.effects or run.cell]
        queued = (cells[it.id] for it in steps if with_queued and isinstance(it, NotebookCell) and it.is_busy)
        in_order += (Piece(it.label, it.effects, it) for it in queued)
        return Causes(in_order, list(cells.values()), self._reader.is_immutable)

    def _claudes(self) -> Iterator[tuple[Turn, CellRun | Turn]]:
        for turn in self._turns:
            yield from ((turn, run) for run in turn.changes.runs)
            if turn.binds:
                yield turn, turn

    def _run(self, run: CellRun | Turn, cells: Mapping[object, Piece]) -> Piece:
        effects = self._effects(run)
        if isinstance(run, Turn) or id(run) in cells:
            return Piece(self._label(run), effects, cells.get(id(run)))
        if (found := self._cell_of(run)) is None or (cell := cells.get(found.id)) is None:
            oddity = "was deleted" if run.id else "is in no cell" if run.by_claude else "was edited or deleted"
            return Piece(self._label(run), effects, None, oddity)
        is_edited = _work(self._reader.of(self._python(run))) != _work(cell.effects)
        return Piece(cell.label, effects, cell, "was edited after it ran" if is_edited else "")

    def _undone(self, turn: Turn, run: CellRun | Turn) -> Piece:
        """What the undo left of it."""
        kept = {it.name for it in turn.changes.variables if it.is_unchecked or it.unkept or not it.is_restored}
        is_outside = any(OUTSIDE in it.may_change for it in self._effects(run))
        return Piece(
            self._label(run), [CodeEffect(changes=kept, may_change={OUTSIDE} if is_outside else set())], None, _UNDONE
        )

    def _effects(self, step: Step) -> list[CodeEffect]:
        effects = self._reader.of(self._python(step))
        if not isinstance(step, CellRun):
            return effects
        if step.failure is not None:  # how far it got is not certain, unless none of it ran
            effects = [replace(it, replaces=set(), sets_column=None) for it in effects if step.failure.line != 0]
        unseen = set(step.changed).difference(*(it.plainly_sets for it in effects))
        return [*effects, CodeEffect(changes=unseen)] if unseen else effects

    def _python(self, step: Step) -> str:
        if isinstance(step, Turn):
            return binding(step)
        if isinstance(step, CellRun) and step.by_claude:
            return step.source
        return "\n".join(self._python_of(step.text if isinstance(step, CellRun) else step.source))

    def _meaning(self, step: CellRun | Turn) -> object:
        return step.binds if isinstance(step, Turn) else step.source

    def _cell_of(self, run: CellRun) -> NotebookCell | None:
        """By its text if it has no id, as before Turnwise was loaded, or if it was cut and pasted."""
        if run.by_claude and run.id is None:
            return None
        return self._by_id.get(run.id or "") or self._by_text.get(run.text.strip())

    def _label(self, step: Step) -> str:
        if isinstance(step, NotebookCell):
            return self.labels[step.id]
        if isinstance(step, Turn):
            return self._quoting(f"the message that set {step.bound_to}", step.cell_id, step.prompt)
        if not step.by_claude:
            name = f"cell [{step.number}]"
            return self._quoting(name, step.id, step.text) if step.is_shared else name
        return self._quoting("the cell" if step.id else "Claude's Python", step.id, step.text)

    def _quoting(self, name: str, cell_id: str | None, text: str) -> str:
        if self._log.withheld.covers(cell_id or "", text):
            return name
        lines = (it for it in mask(text).splitlines() if it.strip() and not it.lstrip().startswith(("#", "%%py")))
        return f"{name} (“{one_line(' ↵ '.join(lines) or mask(text), 50)}”)"


def binding(turn: Turn) -> str:
    return f"{turn.binds} = {turn.answer!r}"


def _key(step: Step) -> object:
    return step.id if isinstance(step, NotebookCell) else id(step)


def _work(effects: Sequence[CodeEffect]) -> list[str]:
    """An edit to a comment, or to a line that only looks, is none to this."""
    return [it.code for it in effects if not it.only_looks]
