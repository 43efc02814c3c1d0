"""Telling the parts that a cell has begun or ended, whoever's cell it is."""

from collections.abc import Callable
from dataclasses import dataclass

from turnwise._history.timeline import Timeline
from turnwise._jupyter.frontend import Frontend
from turnwise._jupyter.interrupts import Interrupts
from turnwise._jupyter.shell import FinishedCell, Shell
from turnwise._namespace.cell_log import CellLog
from turnwise._notebook.settings import Turnwise
from turnwise._notebook.status_display import StatusDisplay
from turnwise._session.conversation import Conversation


@dataclass(frozen=True)
class CellWatcher:
    """Called by IPython, on the main thread."""

    conversation: Conversation
    shell: Shell
    frontend: Frontend
    interrupts: Interrupts
    settings: Turnwise
    status: StatusDisplay
    timeline: Timeline
    log: CellLog
    python_in: Callable[[str], str | None]

    def before(self, is_users: bool) -> None:
        self.interrupts.forget()
        self.frontend.cell_began(is_users=is_users)
        self.settings.follow(self.conversation.options)
        if is_users:
            self.status.cell_began()
            self.timeline.cell_began(self.shell.cell_number, self.conversation.head, self.log.told)

    def after(self, cell: FinishedCell | None) -> None:
        self.status.cell_ended()
        self.frontend.cell_ended()
        if cell is not None and (source := self.python_in(cell.text)) is not None:
            self.log.add(cell.number, cell.id, source, cell.error)
