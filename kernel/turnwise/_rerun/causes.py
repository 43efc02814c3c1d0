"""Which run most likely made a variable differ. Running the code shows that it does; reading it only suggests why."""

import ast
import builtins
import itertools
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from msgspec import Struct

from turnwise._record.names import ANYTHING, names_in, parse_cell, reached_through, words_in


class _Effect(Struct, frozen=True):
    """Of one top-level statement."""

    replaces: set[str]  # so that earlier values no longer count, unless it reads them
    changes: set[str]
    reads: set[str]
    may_change: set[str]  # through a call, as `rng.random()` does
    defines: str = ""  # a function or a class


@dataclass(frozen=True, eq=False)
class Piece:
    """A cell of the notebook, or one run in this kernel."""

    label: str  # for the report
    python: str
    cell: "Piece | None" = None  # of a run: its cell, if the notebook still has it
    oddity: str = ""  # of a run: why the notebook would not do the same
    changed: Sequence[str] = ()  # of a run of Claude's: what it was seen to change

    @cached_property
    def effects(self) -> list[_Effect]:
        try:
            effects = list(map(_effect, parse_cell(self.python).body))
        except (SyntaxError, ValueError, RecursionError):
            effects = [_Effect(set(), set(), set(), words_in(self.python))]
        unseen = set(self.changed).difference(*(it.changes for it in effects))
        return [*effects, _Effect(set(), unseen, set(), set())]


def _effect(statement: ast.stmt) -> _Effect:
    names, nodes = names_in(statement), list(ast.walk(statement))
    reads = names.reads | names.sets_when_called
    if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return _Effect(names.binds, names.binds, reads, set(), statement.name)
    is_sure = isinstance(statement, ast.Assign | ast.AnnAssign | ast.Import | ast.ImportFrom)
    may_change = reads - vars(builtins).keys() if any(isinstance(it, ast.Call) for it in nodes) else set()
    if names.imports_all or ANYTHING in names.changes:
        may_change.add(ANYTHING)
    return _Effect(names.binds if is_sure else set(), names.changes | names.binds | names.deletes, reads, may_change)


class Causes:
    """Compares the runs that went into a variable here with the cells that go into it from the top."""

    def __init__(self, runs: Sequence[Piece], cells: Sequence[Piece]) -> None:
        self._runs, self._cells = runs, cells
        effects = (effect for piece in (*cells, *runs) for effect in piece.effects)
        self._used_by = {it.defines: it.reads for it in effects if it.defines}

    def of(self, name: str, *, guess: bool = True) -> str:
        """Empty if none is found. What the code plainly changes comes before what a call in it may."""
        cause = next(self._found(name, lambda it: it.changes), "")
        return cause or (next(self._found(name, self._reached), "") if guess else "")

    def _found(self, name: str, touched: Callable[[_Effect], set[str]]) -> Iterator[str]:
        runs, cells = _behind(name, self._runs, touched), _behind(name, self._cells, touched)
        times = Counter(run.cell for run in runs if not run.oddity)
        for run in runs:
            if run.oddity:
                yield f"{run.label} {run.oddity}"
            elif times[run.cell] > 1:
                yield f"{run.label} ran {'twice' if times[run.cell] == 2 else f'{times[run.cell]} times'}"
        last_runs = {run.cell: run for run in self._runs}
        for cell in cells:
            if cell not in last_runs:
                yield f"{cell.label} has not run in this kernel"
            elif last_runs[cell].oddity:
                yield f"{cell.label} {last_runs[cell].oddity}"
        involved = {*cells, *(run.cell for run in runs)}
        order = {cell: index for index, cell in enumerate(self._cells) if cell in involved}
        ran = [run.cell for run in self._runs if run.cell in order and last_runs[run.cell] is run]
        for earlier, later in itertools.pairwise(ran):
            if order[earlier] > order[later]:
                yield f"{earlier.label} ran before {later.label}, which is above it"

    def _reached(self, effect: _Effect) -> set[str]:
        return reached_through(effect.may_change, self._used_by) | effect.changes


def _behind(name: str, pieces: Sequence[Piece], touched: Callable[[_Effect], set[str]]) -> list[Piece]:
    """Those that the variable's last value comes from, latest first."""
    needed, found = {name}, dict[Piece, None]()
    for piece in reversed(pieces):
        for effect in reversed(piece.effects):
            if (names := touched(effect)) & needed or (ANYTHING in names and name in needed):
                found[piece] = None
                needed = (needed - effect.replaces) | effect.reads
    return list(found)
