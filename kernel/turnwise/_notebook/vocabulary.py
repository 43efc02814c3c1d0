"""The names that a cell can use: our magics, the CLI's commands, and IPython's magics."""

from collections.abc import Callable, Coroutine
from typing import Any

from msgspec import Struct

from turnwise._cell.cell import Cell
from turnwise._export.parts import Said, Steps
from turnwise._jupyter.magic_table import MagicTable
from turnwise._notebook.reading import KnownCommands, Message, NamedStep, Python, Step, read
from turnwise._session.conversation import Conversation


class Magic(Struct, frozen=True):
    """One of our own magics. `run` gets the cell, the line and the body."""

    run: Callable[[Cell, str, str | None], Coroutine[Any, Any, object]]
    usage: str
    help: str
    choices: tuple[str, ...] = ()  # for Tab


class Vocabulary:
    """Cells are read on the main thread."""

    def __init__(self, conversation: Conversation, table: MagicTable, *, prose: bool) -> None:
        """With `prose`, plain text is a message."""
        self.prose = prose
        self.magics: dict[str, Magic] = {}
        self._conversation, self._table = conversation, table
        self._last_read: tuple[str, Python | list[Step]] | None = None

    def names(self) -> KnownCommands:
        commands = self._conversation.commands or None
        return KnownCommands(self.magics, commands, self._table.others("line"), self._table.others("cell"))

    def read(self, text: str, *, is_users: bool = True) -> Python | list[Step]:
        self._last_read = text, (meaning := read(text, self.names(), prose=self.prose and is_users))
        return meaning

    def python_in(self, text: str) -> str | None:
        """The source of a cell that has run, if it was Python. It may have changed the names that it was read by."""
        if not isinstance(meaning := self._as_read(text), Python):
            return None
        return meaning.source.partition("\n")[2] if meaning.source.startswith("# %%py") else meaning.source

    def has_python(self, text: str) -> bool:
        """Whether a cell that has run, or is running, is Python in whole or in part."""
        meaning = self._as_read(text)
        return isinstance(meaning, Python) or any(isinstance(step, Python) for step in meaning)

    def steps(self, text: str) -> Steps:
        """A cell as an export reads it."""
        if isinstance(meaning := self.read(text), Python):
            return [meaning.source]
        steps: Steps = []
        for step in meaning:
            match step:
                case Python(source):
                    steps.append(source)
                case Message(said):
                    steps.append(Said("You", said))
                case NamedStep(name, line, body) if name.lower() in ("ask", "fix"):
                    steps.append(Said("You", f"{line}\n{body or ''}".strip() or f"%{name}"))
                case NamedStep(name) if name.lower() not in self.magics:
                    steps.append(Said("You", ""))  # a command
        return steps

    def python_of(self, text: str) -> list[str]:
        """What is left of a cell without its messages, commands and our magics. An unknown name stays, and so fails."""
        if isinstance(meaning := self.read(text), Python):
            return [meaning.source]
        names, pieces = self.names(), list[str]()
        for step in meaning:
            if isinstance(step, Python):
                pieces.append(step.source)
            elif isinstance(step, NamedStep) and names.commands and not names.is_ours(step.name):
                line = f"%{step.name} {step.line}"
                pieces.append(line if step.body is None else f"%{line}\n{step.body}")
        return pieces

    def ours_alone(self) -> list[str]:
        """The names of the magics that IPython would not have without us."""
        return sorted({*self.magics, *self._table.ours})

    def is_ours_alone(self, magic: str) -> bool:
        return (names := self.names()).is_ours(magic) and magic not in names.ipython_lines

    def _as_read(self, text: str) -> Python | list[Step]:
        if self._last_read and self._last_read[0] == text:
            return self._last_read[1]
        return read(text, self.names(), prose=self.prose)
