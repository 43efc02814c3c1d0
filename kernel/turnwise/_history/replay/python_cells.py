"""The Python cells that Claude heard of, and whether the ones that have run now tell the same story.

They need not be the same cells in the same order. A scratch cell may be gone, and one may have run early or late.
"""

import ast
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from turnwise._history.replay.turn import ToldCell, short_digest
from turnwise._namespace.cell_log import PythonCell, without_set_up
from turnwise._record.names import ANYTHING, names_in, parse_cell, words_in
from turnwise._secrets import mask

_ALSO_WORDS = {"a", "i"}


def source_digest(source: str) -> str:
    """The same for a cell as the notebook has it and as it ran."""
    lines = without_set_up(re.sub(r"\A\s*%%py\w*", "", source)).splitlines()
    return short_digest(mask("\n".join(line.rstrip() for line in lines if line.strip())))


def told_cell(cell: PythonCell, id: str | None) -> ToldCell:
    binds = {} if cell.error else bindings(mask(cell.source))
    return ToldCell(source_digest(cell.source), id, binds, bool(cell.error))


def changes(
    seen: Sequence[ToldCell], now: Sequence[ToldCell], question: str, rewritten: Mapping[str, str], *, same_ids: bool
) -> Iterator[str]:
    """`rewritten` has a cell id for each source that Claude wrote later. With `same_ids`, ids can be compared."""
    seen, now = _latest(seen), _latest(now)
    known = {cell.digest: cell for cell in seen if not cell.failed}
    if any(cell.failed and cell.digest in known for cell in now):
        yield "a Python cell that it was told of fails now"
    seen, now = list(known.values()), _as_before([cell for cell in now if not cell.failed], known, rewritten)
    present = {cell.digest for cell in now}
    gone, new = [cell for cell in seen if cell.digest not in present], [it for it in now if it.digest not in known]
    then, later, words = _last_bindings(seen), _last_bindings(now), words_in(question) - _ALSO_WORDS
    differing = (name for name in then | later if then.get(name) != later.get(name))
    if names := [name for name in differing if (name in then and name in later) or name in words or name == ANYTHING]:
        yield "the Python cells have changed" if ANYTHING in names else f"the Python that sets `{names[0]}` has changed"
    elif any(not (same_ids and old.id and it.id) or old.id == it.id for old in gone for it in new):
        yield "a Python cell that it was told of has changed"


def _latest(cells: Iterable[ToldCell]) -> list[ToldCell]:
    """The last run of each, in the order of those runs."""
    latest: dict[str, ToldCell] = {}
    for cell in cells:
        latest.pop(key := cell.id or cell.digest, None)
        latest[key] = cell
    return list(latest.values())


def _as_before(now: list[ToldCell], known: Mapping[str, ToldCell], rewritten: Mapping[str, str]) -> list[ToldCell]:
    """Without Claude's own later edits, which are a part of what was recorded."""
    by_id = {cell.id: cell for cell in known.values()}
    claudes = rewritten.keys() - known
    return list(filter(None, (by_id.get(rewritten[it.digest]) if it.digest in claudes else it for it in now)))


def _last_bindings(cells: Iterable[ToldCell]) -> dict[str, str]:
    return {name: statements for cell in cells for name, statements in cell.binds.items()}


def bindings(source: str) -> dict[str, str]:
    try:
        tree = parse_cell(source)
    except (SyntaxError, ValueError, RecursionError):
        return {ANYTHING: short_digest(source)}
    bound: dict[str, str] = {}
    for statement in tree.body:
        if names := names_in(statement).changes:
            text = ast.unparse(statement)
            bound |= {name: short_digest(bound.get(name), text) for name in sorted(names)}
    return bound
