"""One shell's conversation, and the parts that serve it. This file only puts them together."""

import atexit
import contextlib
from pathlib import Path

from turnwise._cell.cells import Cells
from turnwise._cell.main_thread_queue import MainThreadQueue
from turnwise._cell.waiting_cells import WaitingCells
from turnwise._check import Check, CheckNotebook
from turnwise._export.command import Export
from turnwise._export.literals import Literals
from turnwise._jupyter import input_hooks
from turnwise._jupyter.frontend import Frontend
from turnwise._jupyter.interrupts import Interrupts
from turnwise._jupyter.iopub import Iopub, IopubListeners
from turnwise._jupyter.magic_table import MagicTable
from turnwise._jupyter.shell import Shell
from turnwise._jupyter.user_code import UserCode
from turnwise._namespace.secret_search import SecretSearch
from turnwise._notebook.answered import AnsweredCells
from turnwise._notebook.approver import NotebookApprover, permission_for
from turnwise._notebook.box import BoxContext, BusyBox
from turnwise._notebook.cell_watcher import CellWatcher
from turnwise._notebook.completion import NotebookCompleter
from turnwise._notebook.composer import Composer
from turnwise._notebook.configurator import Configurator
from turnwise._notebook.dispatcher import Dispatcher
from turnwise._notebook.interpreter import Interpreter
from turnwise._notebook.preload import preload
from turnwise._notebook.privacy import NotebookPrivacy
from turnwise._notebook.sender import Sender
from turnwise._notebook.settings import Turnwise
from turnwise._notebook.status_display import StatusDisplay
from turnwise._notebook.vocabulary import Vocabulary
from turnwise._notebook.whereabouts import Whereabouts
from turnwise._page.document import Document
from turnwise._page.mirror import Mirror
from turnwise._page.pages import Pages
from turnwise._page.queued import QueuedCells
from turnwise._page.toolbar import Toolbar
from turnwise._page.uploads import Uploads
from turnwise._record.cell_run import CellLog
from turnwise._record.changes.budget import Budget
from turnwise._record.facts.cells import OutputFacts
from turnwise._record.facts.folder import RuleFacts
from turnwise._record.facts.inputs import InputFacts
from turnwise._record.output_history import OutputHistory
from turnwise._record.record import Record
from turnwise._record.stored.archive import Archive
from turnwise._record.turn import TurnLog
from turnwise._record.watching.calls import CallWatcher
from turnwise._record.watching.notebook import NotebookWatcher
from turnwise._replay.command import Replay
from turnwise._rerun.answers import RowAnswers
from turnwise._rerun.rerun import Rerun
from turnwise._resume import Resume
from turnwise._rewind import Rewind
from turnwise._session.conversation import Conversation
from turnwise._session.subscriptions import CommandsListed, StatusChanged
from turnwise._tools.cell_runner import CellRunner
from turnwise._tools.describe_variable import DescribeVariable
from turnwise._tools.edit_cells import EditCells
from turnwise._tools.known_sources import KnownSources
from turnwise._tools.list_variables import ListVariables
from turnwise._tools.propose_cell import ProposeCell
from turnwise._tools.read_cells import ReadCells
from turnwise._tools.run_cells import RunCells
from turnwise._tools.run_python import RunPython
from turnwise._tools.runner import Runner
from turnwise._tools.system_prompt import system_prompt
from turnwise._tools.toolbox import Toolbox
from turnwise._tools.user_function import UserFunctions
from turnwise._undo.command import Undo

notebooks: dict[object, "Notebook"] = {}  # by IPython shell


class Notebook:
    """No part is given this object. Its attributes are for the magics and for `turnwise.ask`."""

    def __init__(self, shell: Shell) -> None:
        # The kernel and its pages
        folder, frontend, code, waiting = Path.cwd().resolve(), Frontend(shell), UserCode(shell), WaitingCells()
        settings, interrupts, iopub = Turnwise(shell.ipython, folder), Interrupts(waiting.wake), Iopub(shell)
        pages = Pages(iopub.send_to_pages, lambda: frontend.session)
        mirror, history = Mirror(pages), OutputHistory(shell.text_outputs)
        listeners = IopubListeners((mirror.observe, frontend.tap.observe), pages.receive, QueuedCells(pages).identify)
        frontend.tap.observers.append(history.observe)

        def path() -> Path | None:
            return frontend.notebook_path(settings.notebook, folder, pages.notebook_file())

        document = Document(pages, path)
        self.shell, self.settings, self.magic_table = shell, settings, MagicTable(shell)
        self.secrets = secrets = SecretSearch(shell.namespace, folder)

        # The conversation, and the record of it
        turns, log = TurnLog(), CellLog()
        budget = Budget(lambda: settings.undo_memory_mb, lambda: settings.undo_disk_mb)
        self.toolbox = toolbox = Toolbox(turns)
        queue = MainThreadQueue(toolbox, waiting.wake, interrupts.break_in)
        rules = RuleFacts(folder, lambda: self.conversation.options, toolbox.profiles)
        calls = CallWatcher(turns, budget, toolbox.profiles, folder, rules)
        approver = NotebookApprover(frontend, folder, path, toolbox, calls)
        privacy = NotebookPrivacy(log.withheld, path, lambda: settings.share_cells)
        self.conversation: Conversation = Conversation(
            settings.options(), folder, approver, queue, lambda: system_prompt(path()), privacy=privacy
        )
        conversation = self.conversation
        self.vocabulary = vocabulary = Vocabulary(conversation, self.magic_table, prose=frontend.reads_prose)
        watcher = NotebookWatcher(turns, log, budget, code, frontend, interrupts, document, folder)
        archive = Archive(conversation, turns, path, pages, document)
        self.record = record = Record(conversation, turns, log, archive, budget, calls, watcher)

        # Claude's tools
        self.runner = runner = Runner(shell, interrupts, secrets, watcher)
        known, python_in = KnownSources(lambda: shell.cell_number), vocabulary.python_in
        outputs = OutputFacts(log, history, document, python_in)
        cell_runner = CellRunner(shell, document, runner, log, outputs, python_in)

        def is_shared() -> bool:
            return bool(settings.share_cells)

        toolbox.add(
            RunPython(runner, InputFacts(shell, folder)),
            ProposeCell(frontend, document, watcher),
            ListVariables(shell, interrupts),
            DescribeVariable(shell, interrupts),
            ReadCells(history, log, document, outputs, frontend, known, interrupts, python_in, is_shared),
            EditCells(
                document,
                watcher,
                cell_runner,
                known,
                log,
                has_tasks=lambda: bool(conversation.status().tasks),
                is_shared=is_shared,
                permission_to_run=lambda: permission_for(RunCells.spec.name, conversation),
                prose=frontend.reads_prose,
            ),
            RunCells(document, cell_runner, is_shared),
        )
        self.functions = UserFunctions(toolbox, runner, shell, Literals().of, conversation.end_always)

        # What reads the record
        self.replay = Replay(conversation, record, toolbox, outputs, shell, frontend, document, path)
        self.resume = Resume(record)
        self.rewind = Rewind(conversation, record, frontend, document)
        self.undo = Undo(conversation, record, code, document)
        self.row_answers = RowAnswers(lambda: (frontend.cell_id, shell.cell_number))
        rerun = Rerun(shell, record, self.row_answers, vocabulary.ours_alone, vocabulary.python_of)
        self.check = Check(record, document, rerun)
        toolbox.add(CheckNotebook(self.check, interrupts, lambda: settings.share_cells))
        self.export = Export(
            conversation, record, code, document, path, vocabulary.steps, vocabulary.is_ours_alone, history, rerun
        )

        # A cell's way down
        toolbar = Toolbar(conversation, pages, lambda: queue.has_consumer)
        self.status = status = StatusDisplay(
            conversation, frontend, lambda: queue.has_consumer, lambda: toolbar.has_page, waiting.wake
        )
        conversation.subscribe(StatusChanged, waiting.wake, toolbar.status_changed, lambda _: status.refresh())
        conversation.subscribe(CommandsListed, lambda _: preload(with_widgets=frontend.has_kernel))
        self.cells = Cells(
            conversation, shell, frontend, interrupts, waiting, queue, toolbox, {}, toolbar, mirror, status.refresh
        )
        self.configurator = Configurator(conversation, settings, self.cells)
        self.composer = Composer(conversation, shell, interrupts, log, vocabulary, secrets, Uploads(pages), known)
        whereabouts = Whereabouts(record, document, known, python_in)
        self.sender = Sender(record, settings, status, toolbar, self.resume, self.rewind, self.replay, whereabouts)
        interpreter = Interpreter(conversation, vocabulary, self.composer, self.sender, shell, frontend, interrupts)
        self.box = BoxContext(log, lambda: settings.share_cells)
        BusyBox(pages, frontend, self.cells, interpreter)
        self.dispatcher = Dispatcher(conversation, vocabulary, self.magic_table, self.cells, interrupts, interpreter)
        cell_watcher = CellWatcher(
            conversation, shell, frontend, interrupts, settings, status, record, secrets, vocabulary
        )

        self._closing = stack = contextlib.ExitStack()
        for closing in (self.magic_table, frontend, pages, status, archive, conversation):
            stack.callback(closing.close)
        atexit.register(archive.close)
        stack.callback(atexit.unregister, archive.close)
        stack.enter_context(shell.listing(settings))
        stack.enter_context(settings.changed_through(self.configurator.change_from_config))
        stack.enter_context(shell.watching_cells(cell_watcher.before, cell_watcher.after))
        stack.enter_context(shell.watching_cells(lambda _: None, self.replay.cell_ended))
        answered = AnsweredCells(record, pages, self.replay.is_on)
        stack.enter_context(shell.watching_cells(lambda _: None, answered.cell_ended))
        stack.enter_context(input_hooks.keeping_prose_as_typed(shell, self.magic_table))
        if frontend.has_kernel:
            stack.enter_context(iopub.tapped(frontend.current_request(), listeners))
            stack.enter_context(input_hooks.taking_cells(shell, frontend, self.dispatcher.claim))
            stack.enter_context(input_hooks.completing(shell, NotebookCompleter(conversation, vocabulary, shell)))

    def close(self) -> None:
        self._closing.close()
