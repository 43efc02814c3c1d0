"""One shell's conversation, and the parts that serve it. This file only puts them together."""

import atexit
import contextlib
from pathlib import Path

from turnwise._cell.cells import Cells
from turnwise._cell.main_thread_queue import MainThreadQueue
from turnwise._cell.waiting_cells import WaitingCells
from turnwise._history.journal_keeper import JournalKeeper
from turnwise._history.replay.switch import Replay
from turnwise._history.resume import Resume
from turnwise._history.rewind import Rewind
from turnwise._history.timeline import Timeline
from turnwise._jupyter import input_hooks
from turnwise._jupyter.frontend import Frontend
from turnwise._jupyter.interrupts import Interrupts
from turnwise._jupyter.iopub import Iopub
from turnwise._jupyter.magic_table import MagicTable
from turnwise._jupyter.shell import Shell
from turnwise._namespace.cell_log import CellLog
from turnwise._namespace.secret_search import SecretSearch
from turnwise._notebook.afterwards import Afterwards
from turnwise._notebook.approver import NotebookApprover
from turnwise._notebook.cell_watcher import CellWatcher
from turnwise._notebook.completion import Completer
from turnwise._notebook.composer import Composer
from turnwise._notebook.configurator import Configurator
from turnwise._notebook.dispatcher import Dispatcher
from turnwise._notebook.interpreter import Interpreter
from turnwise._notebook.preload import preload
from turnwise._notebook.privacy import NotebookPrivacy
from turnwise._notebook.sender import Sender
from turnwise._notebook.settings import Turnwise
from turnwise._notebook.status_display import StatusDisplay
from turnwise._notebook.toolset import build_toolbox
from turnwise._notebook.vocabulary import Vocabulary
from turnwise._page.document import Document
from turnwise._page.mirror import Mirror
from turnwise._page.pages import Pages
from turnwise._page.toolbar import Toolbar
from turnwise._session.conversation import Conversation
from turnwise._session.subscriptions import CommandsListed, StatusChanged
from turnwise._tools.output_history import OutputHistory
from turnwise._tools.system_prompt import system_prompt

notebooks: dict[object, "Notebook"] = {}  # by IPython shell


class Notebook:
    """No part is given this object. Its attributes are for the magics and for `turnwise.ask`."""

    def __init__(self, shell: Shell) -> None:
        folder, frontend, log, timeline = Path.cwd().resolve(), Frontend(shell), CellLog(), Timeline()
        settings, waiting = Turnwise(shell.ipython, folder), WaitingCells()
        interrupts, iopub = Interrupts(waiting.wake), Iopub(shell)
        pages = Pages(iopub.send_to_pages, lambda: frontend.session)
        mirror = Mirror(pages)
        iopub.observers += (mirror.observe, frontend.tap.observe)
        iopub.on_page_message = pages.receive

        def path() -> Path | None:
            return frontend.notebook_path(settings.notebook, folder, pages.notebook_file())

        document, history = Document(pages, path), OutputHistory(shell.text_outputs)
        frontend.tap.observers.append(history.observe)
        self.secrets = secrets = SecretSearch(shell.namespace, folder)
        toolbox = build_toolbox(
            shell,
            frontend,
            interrupts,
            log,
            history,
            document,
            settings,
            secrets,
            has_tasks=lambda: bool(self.conversation.status().tasks),
            python_in=lambda text: self.vocabulary.python_in(text),
        )
        queue = MainThreadQueue(toolbox.specs, waiting.wake, interrupts.break_in)
        approver = NotebookApprover(frontend, folder, path, toolbox)
        privacy = NotebookPrivacy(log.withheld, path, lambda: settings.share_cells)
        conversation = Conversation(
            settings.options(), folder, approver, queue, lambda: system_prompt(path()), privacy=privacy
        )
        conversation.subscribe(CommandsListed, lambda _: preload(with_widgets=frontend.has_kernel))

        self.shell, self.conversation, self.magic_table = shell, conversation, MagicTable(shell)
        self.settings = settings
        toolbar = Toolbar(conversation, pages, lambda: queue.has_consumer)
        self.status = StatusDisplay(
            conversation, frontend, lambda: queue.has_consumer, lambda: toolbar.has_page, waiting.wake
        )
        conversation.subscribe(StatusChanged, waiting.wake, toolbar.status_changed, lambda _: self.status.refresh())
        self.cells = Cells(
            conversation,
            shell,
            frontend,
            interrupts,
            waiting,
            queue,
            toolbox,
            {},
            toolbar,
            mirror,
            self.status.refresh,
        )
        self.configurator = Configurator(conversation, settings, self.cells)

        self.vocabulary = vocabulary = Vocabulary(conversation, self.magic_table, prose=frontend.reads_prose)
        self.replay = Replay(conversation, shell, frontend, log, history, document, path, vocabulary.python_in)
        queue.observers.append(self.replay.tool_ran)
        self.journal = journal = JournalKeeper(conversation, path, pages, document, self.replay.notebook_moved)
        self.resume = Resume(conversation, journal)
        self.rewind = Rewind(
            conversation, timeline, log, frontend, document, self.replay.is_on, lambda: bool(journal.journal)
        )

        self.composer = Composer(conversation, shell, interrupts, log, vocabulary, secrets)
        self.afterwards = afterwards = Afterwards(
            conversation,
            shell,
            frontend,
            interrupts,
            log,
            document,
            vocabulary,
            timeline,
            path,
            lambda: settings.undo_memory_mb,
        )
        approver.on_call, toolbox.watching = afterwards.calls.before_call, afterwards.watching
        self.sender = Sender(
            conversation,
            settings,
            log,
            self.status,
            toolbar,
            journal,
            timeline,
            self.resume,
            self.rewind,
            self.replay,
            afterwards.ledger,
        )
        interpreter = Interpreter(conversation, vocabulary, self.composer, self.sender, shell, frontend, interrupts)
        self.dispatcher = Dispatcher(conversation, vocabulary, self.magic_table, self.cells, interrupts, interpreter)
        watcher = CellWatcher(
            conversation, shell, frontend, interrupts, settings, self.status, timeline, log, secrets, vocabulary
        )

        self._undo = undo = contextlib.ExitStack()
        for closing in (self.magic_table, frontend, pages, self.status, self.replay, conversation):
            undo.callback(closing.close)
        for writer in (journal, self.replay):  # whose threads would not outlive the kernel
            atexit.register(writer.close)
            undo.callback(atexit.unregister, writer.close)
        undo.enter_context(shell.listing(settings))
        undo.enter_context(shell.watching_cells(watcher.before, watcher.after))
        undo.enter_context(shell.watching_cells(lambda _: None, afterwards.cell_ended))
        undo.enter_context(shell.watching_cells(lambda _: None, self.replay.cell_ended))
        undo.enter_context(input_hooks.keeping_prose_as_typed(shell, self.magic_table))
        if frontend.has_kernel:
            undo.enter_context(iopub.tapped(frontend.current_request()))
            undo.enter_context(input_hooks.taking_cells(shell, frontend, self.dispatcher.claim))
            undo.enter_context(input_hooks.completing(shell, Completer(conversation, vocabulary, shell)))

    def close(self) -> None:
        self._undo.close()
