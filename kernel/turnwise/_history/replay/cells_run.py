"""The variables that a recorded turn saw in another state because Claude ran cells in it.

A replay leaves cells to Run All. So a cell above that Claude repaired has run in its new form before the turn begins,
and one that Claude added below has not run when the turn ends.
"""

import re
from collections.abc import Callable, Iterable

from turnwise._driver import events as e
from turnwise._driver import fields
from turnwise._history.replay.later_edits import LaterEdits
from turnwise._history.replay.python_cells import bindings
from turnwise._history.replay.turn import ToldCell, Turn
from turnwise._session.tool_names import RUN_CELLS


class CellsRun:
    """Those of one turn. `has_run` says of a source's digest whether it has run in this kernel."""

    def __init__(self, turn: Turn, has_run: Callable[[str], bool]) -> None:
        self._calls, self._has_run = list(turn.all(e.ToolCall)), has_run
        self._cells, self._written = {it.id: it for it in turn.ran}, LaterEdits([turn]).sources

    def out_of_step(self, call_id: str) -> set[str]:
        """The variables that cannot be as that call saw them. With no id, as the message did."""
        before, after = self._around(call_id)
        missing = (it for it in before if not self._has_run(it.digest))
        written = (it for it in after if it.digest in self._written)
        early = (it for it in written if self._written[it.digest] or self._has_run(it.digest))
        return _set_by(missing) | _set_by(early)

    def needed_by(self, python: e.ToolCall) -> list[str]:
        """The variables because of which this Python would not do what it did."""
        code, (_, after) = fields.text(python.input, "code"), self._around(python.id)
        set_again = _set_by(it for it in after if self._has_run(it.digest))
        return sorted(self.out_of_step(python.id) & set(re.findall(r"\w+", code)) | set_again & bindings(code).keys())

    def _around(self, call_id: str) -> tuple[list[ToldCell], list[ToldCell]]:
        place = next((place for place, it in enumerate(self._calls) if it.id == call_id), 0)
        return self._run_by(self._calls[:place]), self._run_by(self._calls[place:])

    def _run_by(self, calls: list[e.ToolCall]) -> list[ToldCell]:
        ids = (id for it in calls if it.name == RUN_CELLS for id in fields.strings(it.input, "ids"))
        return [self._cells[id] for id in ids if id in self._cells]


def _set_by(cells: Iterable[ToldCell]) -> set[str]:
    return {name for cell in cells for name in cell.binds}
