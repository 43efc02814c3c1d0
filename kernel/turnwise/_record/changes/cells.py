"""Changes to the notebook's cells."""

import functools
import itertools
from collections.abc import Mapping, Sequence

from msgspec import Struct

from turnwise._driver.events import Json
from turnwise._errors import TurnwiseError
from turnwise._namespace.notebook_cells import NotebookCell
from turnwise._namespace.outputs.kept import joined
from turnwise._page.document import Document, PageState
from turnwise._record.changes.plan import UndoPlan, grouped
from turnwise._text import count, one_line


class CellChange(Struct, frozen=True):
    """What one edit did to one cell."""

    id: str
    op: str
    before: NotebookCell | None  # as the batch found it
    left: str | None  # its source, unless it was deleted
    order: Sequence[str]  # of all the cells, as the batch found them
    stored: Json | None = None  # all of a cell that was deleted


def changes_by(edits: Sequence[Json], since: PageState, deleted: Mapping[str, Json | None]) -> list[CellChange]:
    order, sources = list(since.cells), {id: cell.source for id, cell in since.cells.items()}
    left = sources | {it["id"]: it.get("source") for it in edits if it["op"] != "move"}
    return [
        CellChange(it["id"], it["op"], since.cells.get(it["id"]), left[it["id"]], order, deleted.get(it["id"]))
        for it in edits
    ]


def summary(changes: Sequence[CellChange]) -> list[str]:
    verbs = grouped(filter(None, map(_verb, grouped(changes, lambda it: it.id).values())), str)
    return [f"{count(len(cells), 'cell')} {verb}" for verb, cells in verbs.items()]


def add_to(plan: UndoPlan, changes: Sequence[CellChange], document: Document) -> None:
    groups = [own for own in grouped(changes, lambda it: it.id).values() if _verb(own)]
    if not groups:
        return
    try:
        now = document.read().cells
    except TurnwiseError as error:
        plan.cannot.append(f"{', '.join(summary(changes))}: {error}")
        return
    edits: list[Json] = []
    is_reordered = _is_reordered(groups[0][0].order, now)
    for own in groups:
        before, present = own[0].before, now.get(own[0].id)
        if why := _why_not_found(own, present, is_reordered=is_reordered):
            plan.cannot.append(f"{_name(own)}: {_verb(own)}, since {why}")
            continue
        if before is None and present is not None and present.is_busy:
            plan.cannot.append(f"{_name(own)}: added, since it is running or queued")
            continue
        plan.restores.append(f"{_name(own)}: {_verb(own)}")
        edits += _text_edits(own, present, plan)
    edits += _placings(groups, now)
    if edits:
        plan.steps.append(("the cells", functools.partial(_edit, document, edits, now)))


def _is_reordered(order: Sequence[str], now: Mapping[str, NotebookCell]) -> bool:
    common = now.keys() & order
    return [id for id in order if id in common] != [id for id in now if id in common]


def _why_not_found(own: Sequence[CellChange], present: NotebookCell | None, *, is_reordered: bool) -> str | None:
    """Claude's change may live on where this page cannot reach it, so its absence is no success."""
    before = own[0].before
    if present is None:
        is_lost = before is None or _verb(own) == "moved"
        return "it is not in this tab. It was deleted or merged, or is in another tab" if is_lost else None
    if before is None:
        return None
    is_moved = any(it.op == "move" for it in own)
    is_text_as_before = _verb(own) == "moved" or present.source == before.source
    was_changed = is_moved or own[-1].left != before.source
    if was_changed and is_text_as_before and not (is_moved and is_reordered):
        return "this tab does not show that change. It was taken back already, or is in another tab"
    return None


def _text_edits(own: Sequence[CellChange], present: NotebookCell | None, plan: UndoPlan) -> list[Json]:
    """All but putting a cell in its place."""
    before, id, name = own[0].before, own[0].id, _name(own)
    if _verb(own) == "moved":
        return []
    source = present and present.source
    if source not in (own[-1].left, before and before.source) or _was_edited_in_between(own):
        plan.overwrites.append(f"{name} has changed since, and that change will be lost")
    if before is None:
        return [{"op": "delete", "id": id}]
    stored = own[-1].stored
    if present is None and stored is None:
        plan.cannot.append(f"any outputs, attachments or tags of {name}, which comes back as text alone")
    elif before.outputs and (joined(stored.get("source")) if stored and not present else source) != before.source:
        plan.cannot.append(f"the outputs of {name}. Run it to get them again")
    return [{"op": "replace", "id": id, "source": before.source}] if source not in (None, before.source) else []


def _placings(groups: Sequence[Sequence[CellChange]], now: Mapping[str, NotebookCell]) -> list[Json]:
    """Each cell that was moved or is missing goes after the nearest one that was above it, from the top down."""
    added = {own[0].id for own in groups if own[0].before is None}
    moved = {own[0].id for own in groups if any(it.op == "move" for it in own)}
    missing = {own[0].id for own in groups if own[0].id not in now and _verb(own) != "moved"}
    astray = {own[0].id: own[0] for own in groups if own[0].id in ((moved & now.keys()) | missing) - added}
    stored = {own[0].id: own[-1].stored for own in groups}
    earliest, settled = groups[0][0].order, now.keys() - added - astray.keys()
    edits = []
    for id in sorted(astray, key=lambda id: earliest.index(id) if id in earliest else len(earliest)):
        order, cell = earliest if id in earliest else astray[id].order, astray[id].before
        assert cell is not None
        after = next((it for it in reversed(order[: order.index(id)]) if it in settled), None)
        insert = {"op": "insert", "type": cell.type, "source": cell.source, "rest": _rest(stored.get(id), cell)}
        edits.append({"id": id, "after": after} | ({"op": "move"} if id in now else insert))
        settled.add(id)
    return edits


def _rest(stored: Json | None, cell: NotebookCell) -> Json:
    """All but its text. Outputs from a later text would pass for this one's."""
    if stored is not None and cell.type == "code" and joined(stored.get("source")) != cell.source:
        return stored | {"outputs": [], "execution_count": None}
    return stored or {}


def _edit(document: Document, edits: list[Json], planned_for: Mapping[str, NotebookCell]) -> None:
    """The plan's own reading is too old for the page's deadline, but its sources are what the user agreed to lose."""
    document.edit(edits, since=PageState(dict(planned_for), document.read().page_time))


def _was_edited_in_between(own: Sequence[CellChange]) -> bool:
    batches = list({id(it.order): it for it in own}.values())
    return any(one.left != (next_.before and next_.before.source) for one, next_ in itertools.pairwise(batches))


def _verb(own: Sequence[CellChange]) -> str:
    """Empty for a cell that came and went."""
    if own[0].before is None:
        return "" if own[-1].left is None else "added"
    if own[-1].left is None:
        return "deleted"
    return "moved" if all(it.op == "move" for it in own) else "edited"


def _name(own: Sequence[CellChange]) -> str:
    source = own[0].before.source if own[0].before else own[-1].left or ""
    start = next((line for line in source.splitlines() if line.strip() and not line.startswith("%%py")), "")
    return f"the cell “{one_line(start, 40)}”"
