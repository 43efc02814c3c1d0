"""A cell as the export sees it: its text, its last run, and the turns that came of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from turnwise._export.parts import Said
from turnwise._jupyter.failures import Failure
from turnwise._namespace.notebook_cells import NotebookCell
from turnwise._record.cell_run import CellRun
from turnwise._record.turn import Turn
from turnwise._text import one_line

Steps = list[str | Said]
"""A cell as it is read: its Python, and each message or command that it sends."""


@dataclass
class Entry:
    """One cell of the export's source, with what came of it."""

    text: str
    number: int | None = None  # of the run that `turns` are from
    failure: Failure | None = None
    turns: list[Turn] = field(default_factory=list)
    earlier: list[Turn] = field(default_factory=list)  # from its earlier runs
    waited_for: list[CellRun] = field(
        default_factory=list
    )  # Python from another cell's turn, which ran during this one
    is_edited: bool = False  # since that run
    cell_id: str | None = None
    cell: NotebookCell | None = None  # as the page has it
    has_stale_outputs: bool = False  # they are of another text


def names_changed_by(runs: Sequence[CellRun]) -> str:
    return ", ".join(dict.fromkeys(name for run in runs for name in run.changed))


def quoted(turn: Turn) -> str:
    return f"“{one_line(turn.prompt, 40)}”" if turn.prompt else "A turn that no message asked for"
