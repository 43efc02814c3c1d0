"""`edit_cells`: a batch of changes to the notebook, made as one, and perhaps run under the same approval."""

import functools
from collections.abc import Callable, Collection
from dataclasses import dataclass

from msgspec import Struct
from msgspec.structs import replace

from turnwise._cli.tool_profiles import Reach, ToolProfile, View
from turnwise._driver import fields
from turnwise._driver.events import Json
from turnwise._errors import TurnwiseError
from turnwise._page.document import Document, PageState
from turnwise._record.cell_run import CellLog
from turnwise._record.facts.cells import CellWorkFacts
from turnwise._record.facts.kind import ADDED, CHANGED, DELETED
from turnwise._record.recorded import Fact
from turnwise._record.watching.notebook import NotebookWatcher
from turnwise._session.requests import Preview
from turnwise._session.tools import ToolOutput, ToolSpec
from turnwise._text import count
from turnwise._tools.batch import Batch, label
from turnwise._tools.cell_runner import CellRunner
from turnwise._tools.dependents import dependents
from turnwise._tools.known_sources import KnownSources
from turnwise._tools.tool import (
    ANY_PYTHON,
    NOT_SHARING,
    RANGE,
    CallPlan,
    Consent,
    OutputArea,
    Permission,
    PreviewedTool,
    has_range,
)

MAX_EDITS = 200
_EDITS = "edits to this notebook's cells"
_EDIT = {
    "type": "object",
    "properties": {
        "op": {"enum": ["patch", "replace", "insert", "delete", "move"]},
        "id": {"type": "string", "description": "The cell to patch, replace, delete or move"},
        "old": {"type": "string", "description": "For a patch: text that occurs exactly once in the cell"},
        "new": {"type": "string", "description": "For a patch: what takes its place"},
        "after": {"type": ["string", "null"], "description": "The cell to insert or move after. Null is the top"},
        "type": {"enum": ["code", "markdown"], "description": "Of an inserted cell"},
        "source": {"type": "string", "description": "The whole text of a replaced or inserted cell"},
    },
    "required": ["op"],
}


def _runs(arguments: Json) -> bool:
    return arguments.get("run") is True


class _Done(Struct, frozen=True):
    """What a call did, for its facts."""

    arguments: Json
    batch: Batch
    ran: list[str]


@dataclass
class EditCells(PreviewedTool):
    """Runs on the main thread, and is previewed on the worker."""

    spec = ToolSpec(
        "edit_cells",
        "Change the user's notebook, by edits that are made in order. Prefer a patch to a replace: it is short, and "
        "needs no earlier read, since `old` must match. Cells that are inserted after the same one keep their order. "
        "A changed cell loses its outputs. If one edit cannot be made, none is. The user may leave some cells out, "
        "and you are told which. Put all the edits of a job in one call, with `run`: the user is then asked once.",
        {
            "edits": {"type": "array", "items": _EDIT},
            "run": {
                "type": "boolean",
                "description": "Then run the code cells that were changed or added, from the top down, and stop at the "
                "first that fails. With `from` or `to`, the other Python cells in that range run too",
            },
            **RANGE,
        },
        required=("edits",),
        profile=ToolProfile(
            always=lambda arguments: (_EDITS, ANY_PYTHON) if _runs(arguments) else (_EDITS,),
            view=View.CELL_EDITS,
            sees_outside=False,
            changes=Reach.NOTEBOOK,
            runs_cells=_runs,
            cell_edits=lambda arguments: fields.objects(arguments, "edits"),
        ),
    )

    document: Document
    watcher: NotebookWatcher
    runner: CellRunner
    known: KnownSources
    log: CellLog
    has_tasks: Callable[[], bool]
    is_shared: Callable[[], bool]
    permission_to_run: Callable[[], Permission]  # a rule that allows edits must not let Python run
    prose: bool

    def __post_init__(self) -> None:
        self.fact_kinds, self._work = self.runner.fact_kinds, CellWorkFacts()
        self._done: _Done | None = None

    def plan(self, arguments: Json) -> CallPlan:
        self._check(arguments)
        batch = self._batch(arguments, before := self.document.read())
        run = self._to_run(arguments, batch)
        make = functools.partial(self._make, arguments, before, batch, run)
        rehearse = functools.partial(self.document.check_edit, batch.edits, before)
        return CallPlan(_preview(batch, run), functools.partial(make, Consent()), rehearse, make)

    def caution(self, arguments: Json) -> str:
        if not _runs(arguments):
            return ""
        batch = self._batch(arguments, self.document.read())
        return self.runner.caution(batch.cells[key] for key in self._to_run(arguments, batch))

    def facts(self, arguments: Json, output: ToolOutput) -> list[Fact]:
        if (done := self._done) is None or done.arguments is not arguments:
            return []
        before, cells, rewritten = done.batch.before, done.batch.cells, done.batch.rewritten
        return [
            self._work.capture(CHANGED, (cells[key] for key in rewritten if key in before)),
            self._work.capture(ADDED, (cells[key] for key in rewritten if key not in before)),
            self._work.capture(DELETED, (cell for id, cell in before.items() if id not in cells)),
            *(self.runner.facts(done.ran, failed=output.is_error) if done.ran else ()),
        ]

    def _check(self, arguments: Json) -> None:
        if not isinstance(given := arguments.get("edits"), list) or not 0 < len(given) <= MAX_EDITS:
            raise TurnwiseError(f"This tool needs `edits` as a list of 1 to {MAX_EDITS}. Nothing was changed.")
        if not isinstance(arguments.get("run", False), bool) or (has_range(arguments) and not _runs(arguments)):
            raise TurnwiseError("`run` is true or false, and `from` and `to` need it to be true. Nothing was changed.")
        has_patch = any(it.get("op") == "patch" for it in fields.objects(arguments, "edits"))
        if (has_patch or _runs(arguments)) and not self.is_shared():
            raise TurnwiseError(NOT_SHARING)
        if _runs(arguments) and self.permission_to_run() is Permission.RESTRICTED:
            raise TurnwiseError(
                "A rule in the settings restricts running cells, so leave out `run`. Nothing was changed."
            )

    def _batch(self, arguments: Json, before: PageState, without: Collection[int] = ()) -> Batch:
        batch = Batch(before.cells, self.known, self.log.withheld, prose=self.prose)
        for number, edit in enumerate(arguments["edits"], 1):
            if number not in without:
                batch.add(number, edit)
        batch.check_no_secret_is_lost()
        if any(it["op"] == "move" and before.cells[it["id"]].outputs for it in batch.edits) and self.has_tasks():
            raise TurnwiseError("A cell with outputs cannot be moved while background work may write to it.")
        return batch

    def _to_run(self, arguments: Json, batch: Batch) -> list[str]:
        """Their keys, from the top down."""
        if not _runs(arguments):
            return []
        after, written = batch.after, {key for key, it in zip(batch.keys, batch.edits, strict=True) if "source" in it}
        in_range = {it.id for it in self.runner.in_range(arguments, after)} if has_range(arguments) else set()
        run = [key for key, it in after.items() if it.id in in_range or (key in written and self.runner.python_of(it))]
        self.runner.check(after[key] for key in run)
        return run

    def _make(
        self, arguments: Json, before: PageState, whole: Batch, run: list[str], consent: Consent, area: OutputArea
    ) -> ToolOutput:
        numbers = [number for number, key in enumerate(whole.keys, 1) if key in consent.left_out]
        batch = self._batch(arguments, before, numbers) if numbers else whole
        if batch.edits:
            self.watcher.edit_cells(batch.edits, since=before)
        self._note_known(arguments, batch, numbers)
        lines = [f"Made {count(len(batch.edits), 'edit')}."]
        if new := [batch.cells[key].name for key in batch.keys if key not in before.cells]:
            lines.append(f"The new cells are {', '.join(new)}.")
        if numbers:
            names = (_edit_name(whole, number) for number in numbers)
            lines.append(f"The user left out {', '.join(names)}. Do not make those again unless they ask.")
            held = self._dependents(whole, consent.left_out) - consent.left_out
            if names_held := [batch.cells[key].name for key in run if key in held]:
                lines.append(f"Not run, since they depend on what was left out: {', '.join(names_held)}.")
            run = [key for key in run if key not in held | consent.left_out]
        if run and not (consent.was_asked or self.permission_to_run() is Permission.GIVEN):
            lines.append("Nothing was run, since the user has allowed edits alone. Use run_cells.")
            run = []
        elif _runs(arguments) and not run:
            lines.append("Nothing was run.")
        self._done = _Done(arguments, batch, [batch.cells[key].id for key in run])
        if not run:
            return ToolOutput(" ".join(lines))
        output = self.runner.run([batch.cells[key] for key in run], area)
        return replace(output, text=f"{' '.join(lines)} The run gave:\n\n{output.text}")

    def _note_known(self, arguments: Json, batch: Batch, left_out: Collection[int]) -> None:
        """A patch does not show Claude what the user has changed in the rest of its cell."""
        given = [it for number, it in enumerate(arguments["edits"], 1) if number not in left_out]
        whole = {key for key, it in zip(batch.keys, given, strict=True) if it["op"] != "patch"}
        seen = (key for key in batch.rewritten if key in whole or self.known.has_read(batch.before[key]))
        self.known.note_all([batch.cells[key] for key in seen])

    def _dependents(self, whole: Batch, left_out: Collection[str]) -> set[str]:
        old, new = (
            {key: self.runner.python_of(cell) or "" for key, cell in cells.items()}
            for cells in (whole.before, whole.cells)
        )
        first = [key for key, it in zip(whole.keys, whole.edits, strict=True) if it["op"] == "move" and key in left_out]
        cells = {key: new.get(key, "") for key in (*first, *whole.order)}
        return dependents(cells, {key: (old.get(key, ""), new.get(key, "")) for key in left_out})


def _preview(batch: Batch, run: list[str]) -> Preview:
    parts = tuple(batch.parts(run))
    lines = []
    for cell in (batch.cells[key] for key in run if key not in batch.keys):
        lines += [f"@ Run {label(cell)}", *(f" {line}" for line in cell.source.split("\n"))]
    rest = "\n".join(lines)
    text = "\n".join(filter(None, [*(f"@ {it.title}\n{it.diff}".rstrip("\n") for it in parts), rest]))
    summary = f"It changes {count(len(parts), 'cell')}, and runs {len(run)}." if run else ""
    return Preview(text, is_diff=True, parts=parts, rest=rest, summary=summary)


def _edit_name(batch: Batch, number: int) -> str:
    key = batch.keys[number - 1]
    return f"edit {number} ({f'of cell {batch.before[key].name}' if key in batch.before else 'a new cell'})"
