"""A batch of edits, as Claude wrote it, checked and tried on a copy of the notebook."""

import re
from collections.abc import Iterator, Mapping
from uuid import uuid4

from msgspec.structs import replace

from turnwise._diffs import diff_lines
from turnwise._driver.events import Json
from turnwise._errors import TurnwiseError
from turnwise._namespace.notebook_cells import NotebookCell
from turnwise._namespace.withheld import WithheldCells
from turnwise._secrets import MASK, holds_secret, mask
from turnwise._session.requests import PreviewPart
from turnwise._text import one_line
from turnwise._tools.known_sources import KnownSources
from turnwise._tools.tool import as_python_cell, cell_named

_CUT = " characters cut …"
_FORMS = (
    "patch takes id, old and new; replace, id and source; insert, after and source; delete, id; and move, id and after"
)


class Batch:
    """A cell's key is its id, or for a new cell the number of its edit, which is the same each time it is planned."""

    def __init__(
        self, before: Mapping[str, NotebookCell], known: KnownSources, withheld: WithheldCells, *, prose: bool
    ) -> None:
        self.before = before
        self.edits: list[Json] = []  # as the page takes them
        self.keys: list[str] = []  # of each edit's cell
        self.cells = dict(before)  # as the edits leave them, by key
        self.order = list(before)  # of the keys, with those of deleted cells
        self._known, self._withheld, self._prose = known, withheld, prose
        self._anchors: dict[str, str | None] = {}  # for each that is inserted or moved, the cell that it goes after
        self._last_inserted: dict[str | None, str] = {}  # by the cell that it was put after

    @property
    def after(self) -> dict[str, NotebookCell]:
        return {key: self.cells[key] for key in self.order if key in self.cells}

    @property
    def rewritten(self) -> list[str]:
        """The keys of the cells that are new or have other text."""
        return [key for key, it in self.after.items() if key not in self.before or it.source != self.before[key].source]

    def add(self, number: int, edit: object) -> None:
        try:
            self._add(number, edit)
        except TurnwiseError as error:
            raise TurnwiseError(f"Edit {number}: {error}") from None

    def check_no_secret_is_lost(self) -> None:
        """The mask may come back in the same cell, or in one that takes its place."""
        if any(MASK in edit.get("source", "") for edit in self.edits):
            for id in (edit["id"] for edit in self.edits if edit["op"] in ("replace", "delete")):
                if holds_secret(self.before[id].source):
                    raise TurnwiseError(f"Cell {id} holds a secret that this would overwrite. Ask the user to edit it.")

    def parts(self, run: list[str]) -> Iterator[PreviewPart]:
        """One for each cell that changes. A cell that will be run is shown whole."""
        for key in dict.fromkeys(self.keys):
            old, new, anchor = self.before.get(key), self.cells.get(key), self._anchors.get(key)
            place = f"after {label(self.before[anchor])}" if anchor else "at the top"
            if old is None:
                title = f"Insert a {self.cells[key].type} cell {place}"
            elif new is None:
                title = f"Delete {label(old)}"
            elif key in self._anchors:
                verb = "Move" if new.source == old.source else "Change and move"
                title = f"{verb} {label(old)} to {place.removeprefix('at ')}"
            else:
                title = f"Change {label(old)}"
            lines = diff_lines(old.source if old else "", new.source if new else "", whole=key in run)
            shown_in = key if old else anchor or next(iter(self.before), "")
            yield PreviewPart(key, shown_in, f"{title}, and run it" if key in run else title, "\n".join(lines))

    def _add(self, number: int, edit: object) -> None:
        match {"type": "code"} | edit if isinstance(edit, dict) else None:
            case {
                "op": "insert",
                "after": str() | None as at,
                "type": "code" | "markdown" as kind,
                "source": str(text),
            }:
                self._insert(f"new {number}", self._anchor(at), kind, text)
            case {"op": "patch", "id": str(id), "old": str(old), "new": str(new)}:
                self._withheld.refuse(self.before[(cell := self._existing(id)).id])
                self._rewrite(cell, _patched(cell, old, new))
            case {"op": "replace", "id": str(id), "source": str(text)}:
                self._withheld.refuse(self.before[(cell := self._as_known(id)).id])
                if _CUT in text and _CUT not in cell.source:  # the mark that stood for what Claude was not shown
                    raise TurnwiseError(f"You have seen only the ends of cell {cell.name}. Use a patch.")
                self._rewrite(cell, text)
            case {"op": "move", "id": str(id), "after": str() | None as at}:
                self._move(self._as_known(id), self._anchor(at))
            case {"op": "delete", "id": str(id)}:
                self._withheld.refuse(self.before[(cell := self._as_known(id)).id])
                del self.cells[cell.id]
                self._note(cell.id, {"op": "delete", "id": cell.id})
            case _:
                raise TurnwiseError(f"It does not fit the input schema: {_FORMS}. Nothing was changed.")

    def _insert(self, key: str, anchor: str | None, kind: str, text: str) -> None:
        source, after = (
            as_python_cell(text, prose=self._prose and kind == "code"),
            self._last_inserted.get(anchor, anchor),
        )
        self.cells[key] = cell = NotebookCell(str(uuid4()), kind, source, None, [], {}, is_busy=False)
        self._place(key, after)
        self._anchors[key], self._last_inserted[anchor] = anchor, key
        self._note(
            key,
            {"op": "insert", "id": cell.id, "after": after and self.cells[after].id, "type": kind, "source": source},
        )

    def _rewrite(self, cell: NotebookCell, text: str) -> None:
        source = as_python_cell(text, prose=self._prose and bool(re.match(r"\s*%%py", cell.source)))
        self.cells[cell.id] = replace(cell, source=source)
        self._note(cell.id, {"op": "replace", "id": cell.id, "source": source})

    def _move(self, cell: NotebookCell, anchor: str | None) -> None:
        if anchor == cell.id:
            raise TurnwiseError("A cell cannot go after itself. Nothing was changed.")
        self.order.remove(cell.id)
        self._place(cell.id, anchor)
        self._anchors[cell.id] = anchor
        self._last_inserted.pop(cell.id, None)  # what was inserted after it stays behind
        self._note(cell.id, {"op": "move", "id": cell.id, "after": anchor})

    def _place(self, key: str, after: str | None) -> None:
        self.order.insert(self.order.index(after) + 1 if after else 0, key)

    def _note(self, key: str, edit: Json) -> None:
        self.keys.append(key)
        self.edits.append(edit)

    def _existing(self, id: str) -> NotebookCell:
        return cell_named(id, {key: cell for key, cell in self.cells.items() if key in self.before})

    def _anchor(self, id: str | None) -> str | None:
        return None if id is None else self._existing(id).id

    def _as_known(self, id: str) -> NotebookCell:
        self._known.check(self.before[(cell := self._existing(id)).id])
        return cell


def label(cell: NotebookCell) -> str:
    """As the user can find it: by the number beside it, and by how it starts."""
    start = next((line for line in cell.source.splitlines() if line.strip() and not line.startswith("%%py")), "")
    return f"{f'cell [{cell.number}]' if cell.number else 'the cell'} “{one_line(start, 40)}”"


def _patched(cell: NotebookCell, old: str, new: str) -> str:
    """`old` is looked for in the text as Claude may see it, or a refusal would tell it whether a guess was a secret."""
    source, shown = cell.source, mask(cell.source)
    if "\r\n" in source and "\r" not in old:
        old, new = old.replace("\n", "\r\n"), new.replace("\n", "\r\n")
    if not old or old == new:
        raise TurnwiseError("`old` must be some of the cell's text, and differ from `new`. Nothing was changed.")
    if MASK in old and shown != source:
        raise TurnwiseError(f"Cell {cell.name} holds a secret. Patch only the text beside it. Nothing was changed.")
    if (start := shown.find(old)) < 0:
        raise TurnwiseError(f"`old` is not in cell {cell.name}, so nothing was changed. Read that cell.")
    if shown.find(old, start + 1) >= 0:
        raise TurnwiseError(
            f"`old` is in cell {cell.name} more than once, so nothing was changed. Give more of the text."
        )
    if shown != source:
        above, below = (".+?".join(map(re.escape, it.split(MASK))) for it in (shown[:start], shown[start + len(old) :]))
        if (found := re.fullmatch(f"{above}({re.escape(old)}){below}", source, re.DOTALL)) is None:
            raise TurnwiseError(f"Cell {cell.name} holds a secret that this would overwrite. Ask the user to edit it.")
        start = found.start(1)
    return source[:start] + new + source[start + len(old) :]
