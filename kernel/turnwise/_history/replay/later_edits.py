"""What Claude went on to change in recorded turns.

A replay does not repeat edits, so a file or a cell is found as the last of them left it. That is no change to a turn
which saw it earlier.
"""

from collections.abc import Iterable
from functools import cached_property

from turnwise._driver import events as e
from turnwise._driver import fields
from turnwise._history.replay.python_cells import source_digest
from turnwise._history.replay.turn import Turn
from turnwise._session.tool_names import EDIT_CELLS


class LaterEdits:
    """Those of one recorded turn, and of the ones that are yet to be replayed after it."""

    def __init__(self, turns: Iterable[Turn]) -> None:
        self._unread = turns

    def lead(self, path: str, start: str, end: str) -> bool:
        """Whether they take a file from one digest to another."""
        reached = {start}
        for edit in (edit for turn in self._turns for edit in turn.file_edits if edit.path == path):
            if edit.before in reached:
                reached.add(edit.after)
        return end in reached

    @cached_property
    def sources(self) -> dict[str, str]:
        """For the digest of each source that was written, the cell that it replaced, if any."""
        written = (edit for edit in self._cell_edits if "source" in edit)
        return {source_digest(fields.text(edit, "source")): fields.text(edit, "id") for edit in written}

    @cached_property
    def deleted(self) -> set[str]:
        return {fields.text(edit, "id") for edit in self._cell_edits if edit.get("op") == "delete"}

    @cached_property
    def _turns(self) -> list[Turn]:
        return list(self._unread)

    @cached_property
    def _cell_edits(self) -> list[e.Json]:
        done = {result.id for turn in self._turns for result in turn.all(e.ToolResult) if not result.is_error}
        calls = (call for turn in self._turns for call in turn.all(e.ToolCall) if call.name == EDIT_CELLS)
        return [edit for call in calls if call.id in done for edit in fields.objects(call.input, "edits")]
