"""Noting what Claude's tools on the notebook change."""

import ast
import contextlib
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath
from types import CodeType

import psutil

from turnwise._cell.outgoing import Outgoing
from turnwise._driver import fields
from turnwise._driver.events import Json
from turnwise._history.undo import cells, files, variables
from turnwise._history.undo.budget import Budget
from turnwise._history.undo.changes import Changes, Lasting, Run
from turnwise._history.undo.ledger import Ledger
from turnwise._history.undo.side_effects import SideEffects
from turnwise._history.undo.values.states import ABSENT
from turnwise._history.undo.values.usage import usage_of
from turnwise._jupyter import failures
from turnwise._jupyter.frontend import Frontend
from turnwise._jupyter.interrupts import Interrupts
from turnwise._jupyter.user_code import UserCode
from turnwise._page.document import Document, Snapshot
from turnwise._session.tool_names import RUN_CELLS, RUN_PYTHON, full_name

_SHELL_LINE = re.compile(r"^[ \t]*(?:[\w, ]+=\s*)?(!.+|%%?(?:bash|sh|sx|system|script|pip|conda|uv)\b.*)", re.MULTILINE)
_LONGEST_PATH = 1000


@dataclass(frozen=True)
class PythonWatcher:
    """Runs on the main thread, around a tool's call."""

    ledger: Ledger
    budget: Budget
    code: UserCode
    frontend: Frontend
    interrupts: Interrupts
    document: Document
    python_in: Callable[[str], str | None]
    latest_cell: Callable[[], int]
    folder: Path

    @contextlib.contextmanager
    def watching(self, tool: str, arguments: Json) -> Iterator[None]:
        if not (sources := self._sources(full_name(tool), arguments)):
            yield
            return
        changes = self.ledger.open  # a turn that is cut short can end before its call does
        compiled = [it for _, source in sources if (it := self._compiled(source))]
        with self.interrupts.raising():
            room = min(self.budget.limit, psutil.virtual_memory().available // 2)
            watch = variables.VariableWatch(
                self.code.namespace, self.code.hidden, compiled, room, self.code.cell_number
            )
            effects = SideEffects(self._likely_paths(compiled))
        with failures.of_executions(self.code.shell) as endings:
            try:
                with effects.listening():
                    yield
            finally:
                variables.record(found := watch.changes(), changes.variables, self.code.namespace, self.budget)
                changed = tuple(it.name for it in found)
                ran = list(zip(sources, endings[-len(sources) :], strict=False))
                self._note_effects(changes, effects, [source for (_, source), _ in ran])
                where = self.code.cell_number, self.frontend.cell_id
                changes.runs += (Run(source, failure, changed, *where, id) for (id, source), failure in ran)
                changes.show()

    def cells_edited(self, edits: Sequence[Json], since: Snapshot) -> None:
        self.ledger.open.cells += cells.changes_by(edits, since)

    def bind(self, message: Outgoing, name: str, answer: str, *, in_background: bool) -> None:
        """For `--out`, on whichever thread delivers the answer."""
        turn = self.ledger.turn_of(message)
        namespace, turn.bound_to = self.code.namespace, name
        change = variables.binding_change(name, namespace.get(name, ABSENT), answer, turn.cell_number)
        self.code.shell.bind(name, answer)
        turn.bound_late_in = self.latest_cell() if in_background else None
        variables.record([change], turn.changes.variables, namespace, self.budget)
        turn.changes.show()

    def _sources(self, tool: str, arguments: Json) -> list[tuple[str | None, str]]:
        """Each with its cell's id."""
        if tool == RUN_PYTHON:
            return [(None, fields.text(arguments, "code"))]
        if tool != RUN_CELLS:
            return []
        found = self.document.read().cells
        return [(id, self.python_in(found[id].source) or "") for id in fields.strings(arguments, "ids") if id in found]

    def _compiled(self, source: str) -> CodeType | None:
        """None for code that will not run either."""
        try:
            with warnings.catch_warnings(action="ignore"):  # running it will show them
                python = self.code.as_python(source)
                code: CodeType = compile(python, "<watched>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
        except (SyntaxError, ValueError):
            return None
        return code

    def _likely_paths(self, compiled: Sequence[CodeType]) -> Iterator[object]:
        """The code's strings and the paths that it reads from variables, alone and joined."""
        for usage in map(usage_of, compiled):
            named = [self.code.namespace.get(name) for name in usage.names]
            paths = [str(it) for it in named if isinstance(it, str | PurePath) and len(str(it)) < _LONGEST_PATH]
            words = [word for word in usage.words if "." in word and len(word) < _LONGEST_PATH]
            yield from (*paths, *words, *(PurePath(path, word.lstrip("/")) for path in paths for word in words))

    def _note_effects(self, changes: Changes, effects: SideEffects, sources: Sequence[str]) -> None:
        commands = [line.strip() for source in sources for line in _SHELL_LINE.findall(source)] or effects.commands
        changes.lasting += (Lasting("shell command", f"“{command}”", True) for command in commands)
        changes.lasting += (Lasting("file write", files.shown(path, self.folder), True) for path in effects.files())
