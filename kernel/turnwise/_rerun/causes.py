"""Where this kernel's runs are not what the cells would do from the top.

That is read from the code, for two uses. Once a fresh run has shown that a variable differs, it suggests why. With no
fresh run, it names every such run that is not known to be harmless.
"""

import functools
import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass

from msgspec import Struct
from msgspec.structs import replace

from turnwise._record.names import ANYTHING, reached_through
from turnwise._rerun.effects import OUTSIDE, CodeEffect, Column

_FILE_NAME = re.compile(r"(?<![\w-])[\w-]++\.[a-zA-Z]\w*")


@dataclass(frozen=True, eq=False)
class Piece:
    """A cell of the notebook, or one run in this kernel."""

    label: str  # for the report
    effects: Sequence[CodeEffect]
    cell: "Piece | None" = None  # of a run: its cell, if the notebook still has it
    oddity: str = ""  # of a run: why the notebook would not do the same


class Doubt(Struct, frozen=True):
    """A reason why an export may not end as this kernel has."""

    text: str
    names: Collection[str] = ()  # of the variables in doubt, where those are known
    overwritten: Collection[str] = ()  # those that are shown or saved, and then changed, so the end proves nothing
    outcome: str = ""  # what an export does instead

    @property
    def for_an_export(self) -> str:
        return f"{self.text} The export {self.outcome}." if self.outcome else self.text

    @property
    def why_unsettled(self) -> str:
        names = ", ".join(sorted(self.overwritten))
        return f"The check cannot tell what was shown or saved of {names}, before a later change."


class Causes:
    """`cells` are in the order in which they would run. `immutable` says whether a variable's value is."""

    def __init__(
        self, runs: Sequence[Piece], cells: Sequence[Piece], immutable: Callable[[str], bool] = lambda _: False
    ) -> None:
        self._runs, self._cells, self._immutable = runs, cells, immutable
        self._place = {cell: index for index, cell in enumerate(cells)}
        self._last_runs = {run.cell: run for run in runs}
        self._effects = [effect for piece in (*cells, *runs) for effect in piece.effects]
        self._uses, self._holds, self._shares = (defaultdict[str, set[str]](set) for _ in range(3))
        rebound = {name for it in self._effects if not it.is_from_a_library for name in it.binds}
        self._libraries = {name for it in self._effects for name in it.binds} - rebound - {ANYTHING}
        self._read, self._changed = functools.cache(self._find_read), functools.cache(self._find_changed)
        for effect in self._effects:
            for name in effect.plainly_sets:
                self._uses[name] |= effect.when_called
                self._holds[name] |= effect.shares | effect.when_called
                for other in itertools.filterfalse(
                    immutable, () if effect.is_definition else effect.shares - self._libraries
                ):
                    self._shares[name].add(other)
                    self._shares[other].add(name)
        self._functions = {name for it in self._effects if it.is_definition and it.replaces for name in it.binds}

    # Why a variable differs

    def of(self, name: str, *, guess: bool = True) -> str:
        """Empty if none is found. What the code plainly changes comes before what a call in it may."""
        cause = next(self._found(name, lambda it: it.plainly_sets), "")
        return cause or (next(self._found(name, self._written), "") if guess else "")

    def _found(self, name: str, touched: Callable[[CodeEffect], set[str]]) -> Iterator[str]:
        runs, cells = self._behind(name, self._runs, touched), self._behind(name, self._cells, touched)
        times = Counter(run.cell for run in runs if not run.oddity)
        for run in runs:
            if run.oddity:
                yield f"{run.label} {run.oddity}"
            elif times[run.cell] > 1:
                yield _ran_again(run, times[run.cell])
        yield from filter(None, map(self._why_not_run, cells))
        involved = {*cells, *(run.cell for run in runs)}
        ran = [run.cell for run in self._runs if run.cell and run.cell in involved and self._last_runs[run.cell] is run]
        for earlier, later in itertools.pairwise(ran):
            if self._place[earlier] > self._place[later]:
                yield _ran_before(earlier, later)

    def _behind(self, name: str, pieces: Sequence[Piece], touched: Callable[[CodeEffect], set[str]]) -> list[Piece]:
        """Those that the variable's last value comes from, latest first."""
        needed, found = {name}, dict[Piece, None]()
        for piece in reversed(pieces):
            for effect in reversed(piece.effects):
                if (names := touched(effect)) & needed or (ANYTHING in names and name in needed):
                    found[piece] = None
                    needed = (needed - effect.replaces) | self._read(effect)
        return list(found)

    def _why_not_run(self, cell: Piece) -> str:
        run = self._last_runs.get(cell)
        return f"{cell.label} has not run in this kernel" if run is None else run.oddity and f"{run.label} {run.oddity}"

    # What a fresh run cannot show, since the files are still there

    def files_left(self) -> Iterator[str]:
        """Each that the cells name, and that code which is no longer among them may have written."""
        named = {cell: files_named_in(" ".join(it.code for it in cell.effects)) for cell in self._cells}
        unexplained = set().union(*named.values())
        for run in (it for it in reversed(self._runs) if it.oddity):
            files = files_named_in(" ".join(it.code for it in run.effects if OUTSIDE in it.may_change)) & unexplained
            if files := files - (named[run.cell] if run.cell else set()):
                unexplained -= files
                yield f"The code needs {', '.join(sorted(files))}, which may be from {run.label}. That {run.oddity}."

    # What an export does not repeat

    def doubts(self) -> list[Doubt]:
        """One for each cell whose runs an export does not repeat, unless they only looked or were overwritten."""
        found: dict[object, Doubt] = {}
        for piece, doubt in (*reversed(list(self._extra_runs())), *self._cells_not_run(), *self._out_of_order()):
            first = found.get(key := piece.cell or piece, doubt)
            overwritten = {*first.overwritten, *self._overwritten(piece)}
            found[key] = replace(first, names={*first.names, *doubt.names}, overwritten=overwritten)
        return list(found.values())

    def _overwritten(self, piece: Piece) -> set[str]:
        """Of the variables that it plainly sets, and those that are made from them. A cell shows only its last run."""
        if piece in self._place:
            later = [it for it in self._cells[self._place[piece] :] if it in self._last_runs]
        else:
            later = [
                it for it in self._runs[self._runs.index(piece) + 1 :] if it.cell and self._last_runs[it.cell] is it
            ]
        in_doubt = {name for it in piece.effects if not it.is_definition for name in it.plainly_sets}
        let_out, overwritten = set[str](), set[str]()
        for effect in (it for each in later for it in each.effects):
            read, written = self._read(effect) & in_doubt, effect.plainly_sets
            if not written or OUTSIDE in effect.may_change:
                let_out |= read
            overwritten |= written & let_out
            if read:
                in_doubt |= written
        return overwritten

    def _extra_runs(self) -> Iterator[tuple[Piece, Doubt]]:
        """From the last run back, with what the cells' own runs go on to need of the earlier ones."""
        needed = {name for cell in self._cells for it in cell.effects for name in (*it.binds, *self._read(it))}
        overwritten, times = set[Column](), Counter(run.cell for run in self._runs if not run.oddity)
        ran_later = set[Piece]()
        for run in reversed(self._runs):
            is_repeated, left = not run.oddity and self._last_runs[run.cell] is run, set[str]()
            for effect in reversed(run.effects):
                if not (is_repeated or effect.code in self._constant or effect.sets_column in overwritten):
                    written = self._written(effect)
                    is_reset = OUTSIDE in written and self._was_run_afresh(run, effect, ran_later)
                    left |= _overlap(written - {OUTSIDE} if is_reset else written, needed)
                needed -= effect.replaces
                if is_repeated:
                    needed |= self._read(effect)
                    overwritten = self._unread_by(effect, overwritten | set(filter(None, [effect.sets_column])))
            if is_repeated and run.cell:
                ran_later.add(run.cell)
            if left and run.oddity:
                outcome = "has only its new code" if run.cell else "leaves it out"
                yield run, _doubt(f"{run.label} {run.oddity}", outcome, left)
            elif left:
                yield run, _doubt(_ran_again(run, times[run.cell]), "runs it once", left)

    def _was_run_afresh(self, run: Piece, effect: CodeEffect, ran_later: set[Piece]) -> bool:
        """As by Run All: the statement ran again, and so did each cell above it that could set a seed or the like."""
        if effect.moves or run.cell not in ran_later or all(it.code != effect.code for it in run.cell.effects):
            return False
        return all(cell in ran_later for cell in self._reach_outside if self._place[cell] < self._place[run.cell])

    def _unread_by(self, effect: CodeEffect, columns: set[Column]) -> set[Column]:
        named = {name for name, _ in effect.reads_columns}
        read = self._read(effect) if columns else set()
        by_other_names = (read - named).union(*(self._with_shared({it}) - {it} for it in read))
        wholly = by_other_names | {name for name, key in effect.reads_columns if key is None}
        return {it for it in columns - effect.reads_columns if not _overlap({it[0]}, wholly)}

    def _cells_not_run(self) -> Iterator[tuple[Piece, Doubt]]:
        for cell in self._cells:
            if (why := self._why_not_run(cell)) and (names := set().union(*map(self._written, cell.effects))):
                outcome = "has only its new code" if cell in self._last_runs else "runs it"
                yield cell, _doubt(why, outcome, names)

    def _out_of_order(self) -> Iterator[tuple[Piece, Doubt]]:
        """Two cells may swap if neither touches what the other changes. One that only looks may run at any time."""
        earlier: list[tuple[Piece, set[str], set[str]]] = []
        for run in (it for it in self._runs if not it.oddity and self._last_runs[it.cell] is it):
            effects = [it for it in run.effects if not (it.only_looks or it.code in self._constant)]
            written, read = set().union(*map(self._written, effects)), set().union(*map(self._read, effects))
            assert run.cell is not None
            for cell, its_written, its_read in earlier:
                is_swapped = self._place[cell] > self._place[run.cell]
                if is_swapped and (_overlap(written, its_written | its_read) or _overlap(its_written, read)):
                    yield run, _doubt(_ran_before(cell, run), "runs them from the top", written | its_written)
                    break
            earlier += [(run.cell, written, read)] if effects else []

    @functools.cached_property
    def _reach_outside(self) -> list[Piece]:
        return [cell for cell in self._cells if any(OUTSIDE in self._changed(it) for it in cell.effects)]

    @functools.cached_property
    def _constant(self) -> set[str]:
        """The code of the statements that do the same however often they run, as `import os` and `limit = 5` do."""
        binders, changed = defaultdict[str, set[str]](set), set[str]()
        for effect in self._effects:
            changed |= self._changed(effect)
            for name in effect.binds - {ANYTHING}:
                binders[name].add(f"import {name}" if effect.code.startswith(f"import {name}.") else effect.code)
        statements, names = set[str](), set[str]()
        for effect in (it for cell in self._cells for it in cell.effects if not (it.changes or it.may_change)):
            is_alone = all(len(binders[name]) <= 1 for name in effect.binds)
            if is_alone and (effect.is_definition or (effect.reads <= names and not _overlap(effect.binds, changed))):
                statements.add(effect.code)
                names |= effect.binds
        return statements

    # Through functions, and other names for the same object

    def _find_read(self, effect: CodeEffect) -> set[str]:
        return effect.reads | self._used_through(effect.may_change)

    def _written(self, effect: CodeEffect) -> set[str]:
        return effect.binds | self._changed(effect)

    def _find_changed(self, effect: CodeEffect) -> set[str]:
        passed = itertools.filterfalse(self._immutable, effect.may_change)
        names = self._with_shared({*effect.changes, *passed, *self._used_through(effect.may_change)}) - self._functions
        return {OUTSIDE if it in self._libraries else it for it in names}  # as after `from matplotlib import rcParams`

    def _used_through(self, names: set[str]) -> set[str]:
        """What the functions that these hold use, the methods of an object's class included."""
        return {used for name in reached_through(names, self._holds) for used in self._uses.get(name, ())}

    def _with_shared(self, names: set[str]) -> set[str]:
        return reached_through(names, self._shares)


def files_named_in(code: str) -> set[str]:
    return set(_FILE_NAME.findall(code))


def _doubt(cause: str, outcome: str, names: set[str]) -> Doubt:
    return Doubt(f"{cause[0].upper()}{cause[1:]}.", names, outcome=outcome)


def _overlap(one: set[str], other: set[str]) -> set[str]:
    return (one & other) | (other if ANYTHING in one else set()) | (one if ANYTHING in other else set())


def _ran_again(run: Piece, times: int) -> str:
    return f"{run.label} ran {'twice' if times == 2 else f'{times} times'}"


def _ran_before(earlier: Piece, later: Piece) -> str:
    return f"{earlier.label} ran before {later.label}, which is above it"
