"""What a replayed turn did when it was recorded. A replay shows it without doing it, so nothing is kept to put back."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from turnwise._driver import events as e
from turnwise._driver import fields
from turnwise._history.undo import files
from turnwise._history.undo.call_watcher import lasting_effect
from turnwise._history.undo.changes import Lasting, Recorded
from turnwise._session.tool_names import EDIT_CELLS, PROPOSE_CELL, edited_path


def recorded_in(contents: Sequence[e.Content], folder: Path) -> Recorded:
    """An edit that failed changed nothing. A command that failed may have."""
    denied = {it.call_id for it in contents if isinstance(it, e.Decided) and not it.allowed}
    failed = {it.id for it in contents if isinstance(it, e.ToolResult) and it.is_error}
    calls = [it for it in contents if isinstance(it, e.ToolCall) and it.id not in denied]
    done = [it for it in calls if it.id not in failed]
    paths = (folder / path for it in done if (path := edited_path(it.name, it.input)))
    return Recorded(
        files=[files.shown(path, folder) for path in paths],
        calls=list(_lasting(calls)),
        cell_edits=sum(map(_cell_edits, done)),
    )


def _lasting(calls: Sequence[e.ToolCall]) -> Iterator[Lasting]:
    return filter(None, (lasting_effect(it.name, it.input) for it in calls))


def _cell_edits(call: e.ToolCall) -> int:
    return len(fields.objects(call.input, "edits")) if call.name == EDIT_CELLS else int(call.name == PROPOSE_CELL)
