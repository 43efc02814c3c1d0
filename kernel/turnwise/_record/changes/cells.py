"""Changes to the notebook's cells."""

import functools
import itertools
from collections.abc import Mapping, Sequence

from msgspec import Struct

from turnwise._driver import fields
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
    stored: Json | None = None  # all of the cell as the batch found it, if it lost more than text and is not too large


def losing_more_than_text(edits: Sequence[Json], since: PageState) -> set[str]:
    """The ids of the cells that are deleted, and of those whose outputs or number an edit clears."""
    found = ((it["op"], since.cells[it["id"]]) for it in edits if it["id"] in since.cells)
    return {cell.id for op, cell in found if op == "delete" or (op == "replace" and _shows_a_run(cell))}


def changes_by(edits: Sequence[Json], since: PageState, stored: Mapping[str, Json | None]) -> list[CellChange]:
    order, sources = list(since.cells), {id: cell.source for id, cell in since.cells.items()}
    left = sources | {it["id"]: it.get("source") for it in edits if it["op"] != "move"}
    return [
        CellChange(it["id"], it["op"], since.cells.get(it["id"]), left[it["id"]], order, stored.get(it["id"]))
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
        plan.reset_cells[id] = None
        return [{"op": "delete", "id": id}]
    if present is not None and source == before.source and (_shows_a_run(present) or not _shows_a_run(before)):
        return []
    run, plan.reset_cells[id] = _first_run(own), before.number
    if present is None and own[-1].stored is None:
        plan.cannot.append(f"any outputs, attachments or tags of {name}, which comes back as text alone")
    elif before.outputs and not run:
        plan.cannot.append(f"the outputs of {name}, which were too large to keep. Run it to get them again")
    return [] if present is None else [{"op": "replace", "id": id, "source": before.source, "run": run}]


def _placings(groups: Sequence[Sequence[CellChange]], now: Mapping[str, NotebookCell]) -> list[Json]:
    """Each cell that was moved or is missing goes after the nearest one that was above it, from the top down."""
    added = {own[0].id for own in groups if own[0].before is None}
    moved = {own[0].id for own in groups if any(it.op == "move" for it in own)}
    missing = {own[0].id for own in groups if own[0].id not in now and _verb(own) != "moved"}
    astray = {own[0].id: own[0] for own in groups if own[0].id in ((moved & now.keys()) | missing) - added}
    rest = {own[0].id: _rest(own) for own in groups if own[0].id in astray}
    earliest, settled = groups[0][0].order, now.keys() - added - astray.keys()
    edits = []
    for id in sorted(astray, key=lambda id: earliest.index(id) if id in earliest else len(earliest)):
        order, cell = earliest if id in earliest else astray[id].order, astray[id].before
        assert cell is not None
        after = next((it for it in reversed(order[: order.index(id)]) if it in settled), None)
        insert = {"op": "insert", "type": cell.type, "source": cell.source, "rest": rest[id]}
        edits.append({"id": id, "after": after} | ({"op": "move"} if id in now else insert))
        settled.add(id)
    return edits


def _rest(own: Sequence[CellChange]) -> Json:
    """All but the text of a deleted cell. Outputs from a later text would pass for the first one's."""
    if (last := own[-1].stored) is None or last.get("cell_type") != "code":
        return last or {}
    run = _first_run(own) or {"outputs": [], "execution_count": None, "trusted": False}
    metadata = fields.mapping(last, "metadata") | {"trusted": run.pop("trusted")}
    return last | run | {"metadata": metadata}


def _first_run(own: Sequence[CellChange]) -> Json | None:
    """What a code cell showed before Claude changed its text, and whether the page trusted that."""
    before, stored = own[0].before, next((it.stored for it in own if it.op != "move"), None)
    if not (before and stored) or before.type != "code" or joined(stored.get("source")) != before.source:
        return None
    is_trusted = fields.mapping(stored, "metadata").get("trusted") is True
    return {"outputs": stored.get("outputs"), "execution_count": stored.get("execution_count"), "trusted": is_trusted}


def _shows_a_run(cell: NotebookCell) -> bool:
    return bool(cell.outputs) or cell.number is not None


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
