"""The ways in from IPython: a whole cell that is ours, and a magic inside other code."""

import functools
import re
import threading

from turnwise._cell.cells import Cells
from turnwise._jupyter.input_hooks import OurCell
from turnwise._jupyter.interrupts import Interrupts
from turnwise._jupyter.magic_table import MagicTable
from turnwise._notebook.interpreter import Interpreter
from turnwise._notebook.reading import NamedStep, Python
from turnwise._notebook.vocabulary import Vocabulary
from turnwise._rerun.answers import ShownAnswer
from turnwise._session.conversation import Conversation
from turnwise._session.subscriptions import CommandsListed

_COMMAND_LIST_SECONDS = 10


class Dispatcher:
    """Called from IPython. Its subscriber's thread makes a magic of each command that the CLI lists."""

    def __init__(
        self,
        conversation: Conversation,
        vocabulary: Vocabulary,
        table: MagicTable,
        cells: Cells,
        interrupts: Interrupts,
        interpreter: Interpreter,
    ) -> None:
        self._conversation, self._vocabulary, self._table = conversation, vocabulary, table
        self._cells, self._interrupts, self._interpreter = cells, interrupts, interpreter
        self._has_commands = threading.Event()
        self._add_command("clear", "Start a new conversation. Variables and files stay.")  # hides IPython's own
        conversation.subscribe(CommandsListed, self._add_commands)

    def claim(self, code: str, is_users: bool) -> OurCell | str:
        """Returns our cell, or else the Python to run."""
        steps = self._vocabulary.read(code, is_users=is_users)
        if isinstance(steps, Python) and self._waited_for_commands(code):
            steps = self._vocabulary.read(code, is_users=is_users)
        if isinstance(steps, Python):
            return steps.source
        self._interrupts.defer_for_this_request()
        operation = functools.partial(self._interpreter.run, steps=steps)
        return OurCell(lambda: self._cells.run_awaiting(operation), lambda: self._cells.run_blocking(operation))

    def call(self, name: str, line: str, body: str | None) -> str | None:
        """Run a magic or a command from inside other code, where it has to block."""
        value = self._cells.run_blocking(lambda cell: self._interpreter.run(cell, [NamedStep(name, line, body)]))
        return ShownAnswer(value) if isinstance(value, str) else None

    def _add_commands(self, _: CommandsListed) -> None:
        taken = self._table.ours | self._table.others("line") | self._table.others("cell")
        for name, command in self._conversation.commands.items():
            if name not in taken:
                self._add_command(name, command.description)
        self._has_commands.set()

    def _add_command(self, name: str, help: str) -> None:
        def magic(line: str, body: str | None = None) -> str | None:
            return self.call(name, line, body)

        magic.__doc__ = help
        self._table.add_function(name, magic)

    def _waited_for_commands(self, python: str) -> bool:
        """A magic that IPython does not know may be a command that the CLI is about to list."""
        if self._has_commands.is_set() or not (self._conversation.starting() or self._conversation.commands):
            return False
        used = set(re.findall(r"^[ \t]*%([a-z][\w-]*)", python, re.MULTILINE))
        is_unknown = bool(used - self._table.others("line") - self._table.ours)
        return is_unknown and self._has_commands.wait(_COMMAND_LIST_SECONDS)
