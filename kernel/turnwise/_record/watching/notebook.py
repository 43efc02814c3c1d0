"""Noting what Claude changes in the notebook. Its tools run Python and edit cells through here."""

import ast
import contextlib
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath
from types import CodeType

from msgspec.structs import replace

from turnwise._driver.events import Json
from turnwise._jupyter.frontend import Frontend
from turnwise._jupyter.interrupts import Interrupts
from turnwise._jupyter.user_code import UserCode
from turnwise._page.document import Document, PageState
from turnwise._page.pages import NoPage
from turnwise._record.cell_run import CellLog, CellRun
from turnwise._record.changes import cells, files, variables
from turnwise._record.changes.budget import Budget
from turnwise._record.changes.changes import Changes, SideEffect
from turnwise._record.changes.process_state import ProcessWatch
from turnwise._record.names import names_of
from turnwise._record.turn import Turn, TurnLog
from turnwise._record.watching.audit import AuditListener

_SHELL_LINE = re.compile(r"^[ \t]*(?:[\w, ]+=\s*)?(!.+|%%?(?:bash|sh|sx|system|script|pip|conda|uv)\b.*)", re.MULTILINE)
_LONGEST_PATH = 1000


Ran = Callable[[str | None, str, BaseException | None, Sequence[Json]], None]
"""Takes the id of a cell that has run, if it is one of the notebook's, its Python, its error and its outputs."""


@dataclass(frozen=True)
class NotebookWatcher:
    """Its methods are for the main thread, but for `bind`."""

    turns: TurnLog
    cell_log: CellLog
    budget: Budget
    code: UserCode
    frontend: Frontend
    interrupts: Interrupts
    document: Document
    folder: Path

    @contextlib.contextmanager
    def running(self, sources: Sequence[str]) -> Iterator[Ran]:
        """Stands around the Python of one call. Tell what it yields of each piece that has run."""
        changes, number, runs = self.turns.open, self.code.cell_number, list[CellRun]()
        compiled = [code for source in sources for code in self._compiled(source)]

        def ran(cell_id: str | None, source: str, error: BaseException | None, outputs: Sequence[Json]) -> None:
            run = CellRun(number, cell_id, source, source, by_claude=True, outputs=outputs)
            runs.append(run := run.raising(error, self.code.shell))
            if cell_id is not None:
                self.cell_log.note_outcome(run)

        with self.interrupts.raising():
            watch = variables.VariableWatch(self.code.namespace, self.code.hidden, compiled, self.budget, number)
            audit = AuditListener(self._likely_paths(compiled), self.folder)
            process = ProcessWatch(set(re.findall(r"\w+", "\n".join(sources))), number)
        try:
            with audit.listening():
                yield ran
        finally:
            variables.record(found := watch.changes(), changes.variables, self.budget)
            self.budget.review()
            changes.process += process.changes()
            self._note_side_effects(changes, audit, "\n".join(run.source for run in runs))
            changes.cell_id = changes.cell_id or self.frontend.cell_id
            changes.runs += (replace(run, changed=tuple(it.name for it in found)) for run in runs)
            self.turns.changed_late(changes)

    def caution(self, sources: Sequence[str]) -> str:
        """For whoever is asked to allow this Python. Any thread may call it."""
        compiled = [code for source in sources for code in self._compiled(source)]
        names = variables.too_large_to_keep(self.code.namespace, self.code.hidden, compiled, self.budget)
        return f"Too large to keep, so %undo cannot take back a change: {', '.join(names)}." if names else ""

    def edit_cells(self, edits: Sequence[Json], since: PageState) -> None:
        """All or nothing. A page that did not answer may have made them."""
        stored = {id: self.document.stored_cell(id) for id in cells.losing_more_than_text(edits, since)}
        try:
            self.document.edit(edits, since)
        except NoPage:
            self.turns.open.cells += cells.changes_by(edits, since, stored)
            raise
        self.turns.open.cells += cells.changes_by(edits, since, stored)

    def bind(self, turn: Turn, name: str, *, in_background: bool) -> None:
        """For `--out`, on whichever thread finishes the turn."""
        namespace, turn.bound_to = self.code.namespace, name
        change = variables.binding_change(name, namespace, turn.answer, turn.cell_number)
        self.code.shell.bind(name, turn.answer)
        turn.bound_late_in = self.cell_log.latest_begun if in_background else None
        variables.record([change], turn.changes.variables, self.budget)
        turn.on_change(turn)

    def roll_back(self, cell_number: int) -> list[str]:
        """For the Python of a replayed turn that proved stale. Returns a phrase for each thing that stays."""
        return self.turns.open.roll_back(cell_number, self.budget)

    def _compiled(self, source: str) -> list[CodeType]:
        """Empty for code that will not run either."""
        try:
            with warnings.catch_warnings(action="ignore"):  # running it will show them
                return [compile(self.code.as_python(source), "<watched>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)]
        except (SyntaxError, ValueError):
            return []

    def _likely_paths(self, compiled: Sequence[CodeType]) -> Iterator[object]:
        """The code's strings and the paths that it reads from variables, alone and joined."""
        for names in map(names_of, compiled):
            named = [self.code.namespace.get(name) for name in names.reads]
            paths = [str(it) for it in named if isinstance(it, str | PurePath) and len(str(it)) < _LONGEST_PATH]
            words = [word for word in names.words if "." in word and len(word) < _LONGEST_PATH]
            yield from (*paths, *words, *(PurePath(path, word.lstrip("/")) for path in paths for word in words))

    def _note_side_effects(self, changes: Changes, audit: AuditListener, source: str) -> None:
        def effects(commands: Iterable[str]) -> list[SideEffect]:
            return list(filter(None, (SideEffect.of_command(it.strip(), is_pythons=True) for it in commands)))

        # IPython may start its shell in a way that raises no event. Where it does raise one, that would count twice.
        changes.side_effects += effects(_SHELL_LINE.findall(source)) or effects(audit.commands)
        changes.side_effects += (SideEffect("file write", files.shown(it, self.folder), True) for it in audit.files())
