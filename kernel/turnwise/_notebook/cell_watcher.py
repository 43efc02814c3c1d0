"""Telling the parts that a cell has begun or ended, whoever's cell it is."""

from dataclasses import dataclass

from msgspec.structs import replace

from turnwise._jupyter.failures import FailedStatement
from turnwise._jupyter.frontend import Frontend
from turnwise._jupyter.interrupts import Interrupts, on_main_thread
from turnwise._jupyter.shell import EarlierCell, FinishedCell, Shell
from turnwise._namespace.secret_search import SecretSearch
from turnwise._notebook.settings import Turnwise
from turnwise._notebook.status_display import StatusDisplay
from turnwise._notebook.vocabulary import Vocabulary
from turnwise._record.cell_run import CellRun, without_set_up
from turnwise._record.record import Record
from turnwise._record.watching.looks import LookWatch
from turnwise._secrets import set_masking
from turnwise._session.conversation import Conversation
from turnwise._text import cut_middle, one_line, uncoloured


@dataclass
class CellWatcher:
    """Called by IPython, on the main thread."""

    conversation: Conversation
    shell: Shell
    frontend: Frontend
    interrupts: Interrupts
    settings: Turnwise
    status: StatusDisplay
    record: Record
    secrets: SecretSearch
    vocabulary: Vocabulary

    def __post_init__(self) -> None:
        self.log = self.record.cells
        self._looks: LookWatch | None = None
        self._is_shared: bool = self.settings.share_cells  # all the while that this cell has run
        self.settings.observe(lambda change: self._note_sharing(change.new), "share_cells")
        set_masking(self.settings.mask_secrets)
        self.settings.observe(lambda change: set_masking(change.new), "mask_secrets")
        if (earlier_log := self.shell.exchange("cell_log", self.log)) is not None:
            self.log.continue_from(earlier_log)
        self._catch_up()
        self._may_have_missed_one = not on_main_thread()  # it was loaded beside a cell, which may have ended just then
        self.log.withheld.keep_on_disk()

    def before(self, is_users: bool) -> None:
        self.interrupts.forget()
        self.frontend.cell_began(is_users=is_users)
        self.settings.follow(self.conversation.options)
        if self.shell.running_cell and self.vocabulary.has_python(self.shell.running_cell[1]):
            self.shell.before_python()
        if is_users:
            self._catch_up_once_more()
            self._is_shared = True
            self._note_sharing(self.settings.share_cells)
            self.status.cell_began()
            self.log.began(self.shell.cell_number, self.conversation.head)
            self._looks = None
            if self.record.turns.takes_facts and (cell := self.shell.running_cell):
                self._looks = LookWatch(self.vocabulary.python_in(cell[1]) or "", self.record.notebook.code.namespace)

    def after(self, cell: FinishedCell | None) -> None:
        self.status.cell_ended()
        self.frontend.cell_ended()
        if cell is None or self.vocabulary.has_python(cell.text):
            self.secrets.python_ran(cell.text if cell else "")
        if cell is not None:
            self._catch_up_once_more()
            source = without_set_up(self.vocabulary.python_in(cell.text) or "")
            looked_at = self._looks.only_looked_at() if self._looks else frozenset()
            run = CellRun(cell.number, cell.id, cell.text, source, is_shared=self._is_shared, only_looked_at=looked_at)
            if self._is_shared:
                self.log.withheld.release(cell.id, cell.text)
            self.log.add(run.raising(cell.error, self.shell), cell.error)
        self.record.cell_ended()

    def _note_sharing(self, is_on: bool) -> None:
        """A cell is withheld at once, since it may turn sharing on and ask, or never end."""
        if not is_on:
            self._is_shared = False
            if self.shell.running_cell:
                self.log.withheld.add(*self.shell.running_cell)

    def _catch_up_once_more(self) -> None:
        if self._may_have_missed_one:
            self._may_have_missed_one = False
            self._catch_up()

    def _catch_up(self) -> None:
        """Take in the cells that ran before `%load_ext`."""
        cells = self.shell.earlier_cells(after=self.log.runs[-1].number if self.log.runs else 0)
        for cell in cells:
            self.log.add(self._as_run(cell), cell.error)
        if cells:
            self.secrets.python_ran("\n".join(cell.text for cell in cells))

    def _as_run(self, cell: EarlierCell) -> CellRun:
        """The line that failed is not known."""
        run = CellRun(cell.number, None, cell.text, without_set_up(cell.text), is_shared=self._is_shared)
        if cell.error is None and (text := uncoloured(cell.traceback).strip()):
            run = replace(run, error=one_line(text.rpartition("\n")[2], 600), traceback=cut_middle(text, 6000))
        failure = FailedStatement(cell.error_name, None) if cell.error_name else None
        return replace(run.raising(cell.error, self.shell), failure=failure)
