"""`edit_cells`: a batch of changes to the notebook, made whole or not at all."""

import re
from collections.abc import Callable, Iterator
from uuid import uuid4

from turnwise._diffs import diff_lines
from turnwise._driver import fields
from turnwise._driver.events import Json
from turnwise._errors import TurnwiseError
from turnwise._namespace.notebook_cells import NotebookCell
from turnwise._page.document import Document, Snapshot
from turnwise._record.cell_run import CellLog
from turnwise._record.watching.notebook import NotebookWatcher
from turnwise._secrets import MASK, holds_secret
from turnwise._session.requests import Preview
from turnwise._session.tool_profiles import Reach, ToolProfile, View
from turnwise._session.tools import ToolOutput, ToolSpec
from turnwise._text import count, one_line
from turnwise._tools.known_sources import KnownSources
from turnwise._tools.tool import CallPlan, PreviewedTool, as_python_cell, cells_named

MAX_EDITS = 200
_CUT = " characters cut …"
_EDIT = {
    "type": "object",
    "properties": {
        "op": {"enum": ["replace", "insert", "delete", "move"]},
        "id": {"type": "string", "description": "The cell to replace, delete or move"},
        "after": {"type": ["string", "null"], "description": "The cell to insert or move after. Null is the top"},
        "type": {"enum": ["code", "markdown"], "description": "Of an inserted cell"},
        "source": {"type": "string", "description": "The whole text of a replaced or inserted cell"},
    },
    "required": ["op"],
}


class EditCells(PreviewedTool):
    """Runs on the main thread, and is previewed on the worker. Both only wait for the page."""

    spec = ToolSpec(
        "edit_cells",
        "Replace, insert, delete or move cells in the user's notebook, in order, and all or none. Cells that are "
        "inserted after the same one keep their order. Nothing is run, and a replaced cell loses its outputs.",
        {"edits": {"type": "array", "items": _EDIT}},
        required=("edits",),
        profile=ToolProfile(
            always="edits to this notebook's cells",
            view=View.CELL_EDITS,
            sees_outside=False,
            changes=Reach.NOTEBOOK,
            cell_edits=lambda arguments: fields.objects(arguments, "edits"),
        ),
    )

    def __init__(
        self,
        document: Document,
        watcher: NotebookWatcher,
        known: KnownSources,
        log: CellLog,
        has_tasks: Callable[[], bool],
        *,
        prose: bool,
    ) -> None:
        self._document, self._watcher, self._known, self._log = document, watcher, known, log
        self._has_tasks, self._prose = has_tasks, prose

    def plan(self, arguments: Json) -> CallPlan:
        edits = self._checked(arguments, before := self._document.read())
        return CallPlan(Preview("\n".join(_diff(edits, before)), is_diff=True), lambda _: self._make(edits, before))

    def _make(self, edits: list[Json], before: Snapshot) -> ToolOutput:
        self._watcher.edit_cells(edits, since=before)
        for edit in edits:
            if "source" in edit:
                self._known.note(edit["id"], edit["source"])
        text = f"Made {count(len(edits), 'edit')}."
        if new := [edit["id"] for edit in edits if edit["op"] == "insert"]:
            text += f" The new cells are {', '.join(new)}."
        return ToolOutput(text)

    def _checked(self, arguments: Json, before: Snapshot) -> list[Json]:
        """The edits as the page takes them."""
        given, edits = arguments.get("edits"), []
        if not isinstance(given, list) or not 0 < len(given) <= MAX_EDITS:
            raise TurnwiseError(f"This tool needs `edits` as a list of 1 to {MAX_EDITS}. Nothing was changed.")
        present, last_inserted = dict(before.cells), dict[str | None, str]()  # by the cell that it was put after
        for number, raw in enumerate(given, 1):
            edits.append(edit := self._parsed(raw, number, present))
            if edit["op"] != "insert":
                self._known.check(*cells_named([edit["id"]], present))
            if edit["op"] in ("replace", "delete"):
                self._log.withheld.refuse(present[edit["id"]])
            cells_named(filter(None, [after := edit.get("after")]), present)
            if edit["op"] == "insert":
                edit["after"], last_inserted[after] = last_inserted.get(after, after), edit["id"]
            elif edit["op"] == "delete":
                del present[edit["id"]]
            elif edit["op"] == "move":
                last_inserted.pop(edit["id"], None)  # what was inserted after it stays behind
                if present[edit["id"]].outputs and self._has_tasks():
                    raise TurnwiseError("A cell with outputs cannot be moved while background work may write to it.")
        _check_no_secret_is_lost(edits, before)
        return edits

    def _parsed(self, edit: object, number: int, cells: dict[str, NotebookCell]) -> Json:
        match {"type": "code"} | edit if isinstance(edit, dict) else None:
            case {
                "op": "insert",
                "after": str() | None as after,
                "type": "code" | "markdown" as kind,
                "source": str(text),
            }:
                source = as_python_cell(text, prose=self._prose and kind == "code")
                return {"op": "insert", "id": str(uuid4()), "after": after, "type": kind, "source": source}
            case {"op": "replace", "id": str(id), "source": str(text)}:
                return {"op": "replace", "id": id, "source": self._replacement(cells_named([id], cells)[0], text)}
            case {"op": "move", "id": str(id), "after": str() | None as after} if after != id:
                return {"op": "move", "id": id, "after": after}
            case {"op": "delete", "id": str(id)}:
                return {"op": "delete", "id": id}
        raise TurnwiseError(f"Edit {number} does not fit the input schema. Nothing was changed.")

    def _replacement(self, cell: NotebookCell, text: str) -> str:
        """Claude must not write back the mark that stood for what it was not shown."""
        if _CUT in text and _CUT not in cell.source:
            raise TurnwiseError(f"You have seen only the ends of cell {cell.id}. Read it alone first.")
        return as_python_cell(text, prose=self._prose and bool(re.match(r"\s*%%py", cell.source)))


def _check_no_secret_is_lost(edits: list[Json], before: Snapshot) -> None:
    """The mask may come back in the same cell, or in one that takes its place."""
    if any(MASK in edit.get("source", "") for edit in edits):
        for id in (edit["id"] for edit in edits if edit["op"] in ("replace", "delete")):
            if id in before.cells and holds_secret(before.cells[id].source):
                raise TurnwiseError(f"Cell {id} holds a secret that this would overwrite. Ask the user to edit it.")


def _diff(edits: list[Json], before: Snapshot) -> Iterator[str]:
    names = {cell.id: _name(cell) for cell in before.cells.values()}
    sources = {id: cell.source for id, cell in before.cells.items()}
    for edit in edits:
        id, after = edit["id"], fields.text(edit, "after")
        where = f"after {names.get(after, 'the one above')}" if after else "at the top"
        yield {
            "insert": f"@ Insert a {edit.get('type')} cell {where}",
            "replace": f"@ Change {names.get(id)}",
            "delete": f"@ Delete {names.get(id)}",
            "move": f"@ Move {names.get(id)} to {where.removeprefix('at ')}",
        }[edit["op"]]
        if edit["op"] != "move":
            yield from diff_lines(sources.get(id, ""), edit.get("source", ""))
            sources[id] = edit.get("source", "")


def _name(cell: NotebookCell) -> str:
    """As the user can find it: by the number beside it, and by how it starts."""
    start = next((line for line in cell.source.splitlines() if line.strip() and not line.startswith("%%py")), "")
    return f"{f'cell [{cell.number}]' if cell.number else 'the cell'} “{one_line(start, 40)}”"
