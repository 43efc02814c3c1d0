"""Putting together undo and export. Both are imported when first used, to keep them off the kernel's start-up."""

import contextlib
import functools
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from turnwise._driver.events import Json
from turnwise._history.export.history import History
from turnwise._history.export.parts import Said
from turnwise._history.timeline import Timeline
from turnwise._history.undo.budget import Budget
from turnwise._history.undo.call_watcher import CallWatcher
from turnwise._history.undo.ledger import Ledger
from turnwise._jupyter.frontend import Frontend
from turnwise._jupyter.interrupts import Interrupts
from turnwise._jupyter.shell import FinishedCell, Shell
from turnwise._jupyter.user_code import UserCode
from turnwise._namespace.cell_log import CellLog
from turnwise._notebook.reading import Call, Message, Python
from turnwise._notebook.vocabulary import Vocabulary
from turnwise._page.document import Document
from turnwise._session.conversation import Conversation

if TYPE_CHECKING:
    from turnwise._history.export.command import Export
    from turnwise._history.undo.command import Undo
    from turnwise._history.undo.python_watcher import PythonWatcher


class Afterwards:
    """What can be done with a turn once it is over, and the watching that makes that possible."""

    def __init__(
        self,
        conversation: Conversation,
        shell: Shell,
        frontend: Frontend,
        interrupts: Interrupts,
        log: CellLog,
        document: Document,
        vocabulary: Vocabulary,
        timeline: Timeline,
        notebook_path: Callable[[], Path | None],
        megabytes: Callable[[], float],
    ) -> None:
        self._conversation, self._frontend, self._interrupts, self._log = conversation, frontend, interrupts, log
        self._document, self._vocabulary, self._notebook_path = document, vocabulary, notebook_path
        self._timeline, self._code, self._budget = timeline, UserCode(shell), Budget(megabytes)
        self._history = History(self._code)
        self.ledger = Ledger(lambda: conversation.head, self._code.namespace, self._budget)
        self.calls = CallWatcher(self.ledger, self._budget, conversation.folder)
        self.ledger.listeners.append(self.calls.hear)
        document.on_edit = lambda edits, since: self.python.cells_edited(edits, since)

    def cell_ended(self, cell: FinishedCell | None) -> None:
        self._history.add(cell)
        self._budget.review()
        if self.ledger.open and (status := self._conversation.status()).at_rest and not status.tasks:
            self._conversation.after_delivery(self.ledger.close_unfinished)  # or the next turn would get the blame

    def watching(self, tool: str, arguments: Json) -> contextlib.AbstractContextManager[None]:
        return self.python.watching(tool, arguments)

    @functools.cached_property
    def python(self) -> "PythonWatcher":
        from turnwise._history.undo.python_watcher import PythonWatcher

        return PythonWatcher(
            self.ledger,
            self._budget,
            self._code,
            self._frontend,
            self._interrupts,
            self._document,
            self._vocabulary.python_in,
            self._timeline.latest_cell,
            self._conversation.folder,
        )

    @functools.cached_property
    def undo(self) -> "Undo":
        from turnwise._history.undo.command import Undo

        return Undo(self._conversation, self.ledger, self.calls, self._code, self._document, self._log)

    @functools.cached_property
    def export(self) -> "Export":
        from turnwise._history.export.command import Export

        return Export(
            self._conversation,
            self.ledger,
            self._history,
            self._code,
            self._document,
            self._notebook_path,
            self._steps,
            lambda name: (names := self._vocabulary.names()).is_ours(name) and name not in names.ipython_lines,
        )

    def _steps(self, text: str) -> list[str | Said]:
        if isinstance(meaning := self._vocabulary.read(text), Python):
            return [meaning.source]
        steps: list[str | Said] = []
        for step in meaning:
            match step:
                case Python(source):
                    steps.append(source)
                case Message(said):
                    steps.append(Said("You", said))
                case Call(name, line, body) if name.lower() in ("ask", "fix"):
                    steps.append(Said("You", f"{line}\n{body or ''}".strip() or f"%{name}"))
                case Call(name) if name.lower() not in self._vocabulary.magics:
                    steps.append(Said("You", ""))  # a command
        return steps
