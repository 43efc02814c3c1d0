"""Carrying out what a cell was read as."""

from msgspec import Struct

from turnwise._cell.cell import Cell
from turnwise._jupyter.frontend import Frontend
from turnwise._jupyter.interrupts import Interrupts
from turnwise._jupyter.shell import Shell
from turnwise._notebook.composer import Composer
from turnwise._notebook.reading import Message, NamedStep, Python, Step
from turnwise._notebook.sender import Sender
from turnwise._notebook.vocabulary import Vocabulary
from turnwise._record.outgoing import Outgoing
from turnwise._session.conversation import Conversation


class Interpreter(Struct, frozen=True):
    """Called from a cell."""

    conversation: Conversation
    vocabulary: Vocabulary
    composer: Composer
    sender: Sender
    shell: Shell
    frontend: Frontend
    interrupts: Interrupts

    async def run(self, cell: Cell, steps: list[Step]) -> object:
        """Neighbouring commands, and the message after them, are submitted at once. Returns what the last magic did."""
        if not any(isinstance(step, Python) for step in steps):  # which could define a magic
            for step in steps:
                if isinstance(step, NamedStep) and not await self._is_magic(cell, step):
                    await self._command(cell, step)  # an unknown one stops the cell before anything has happened
        batch: list[Outgoing] = []
        value = None
        for step in steps:
            if isinstance(step, NamedStep) and step.body is None and self._has_become_ipythons(step):
                step = Python(f"%{step.name} {step.line}")
            match step:
                case Message(text):
                    batch.append(self.composer.message(text))
                case NamedStep() if not await self._is_magic(cell, step):
                    batch.append(await self._command(cell, step))
                case NamedStep(name, line, body):
                    await self._send(cell, batch)
                    value = await self.vocabulary.magics[name.lower()].run(cell, line, body)
                case Python(source):
                    await self._send(cell, batch)
                    cell.display.fence()
                    with self.interrupts.raising():
                        self.shell.run(source)
                    self.frontend.flush()
        await self._send(cell, batch)
        return value

    async def _is_magic(self, cell: Cell, call: NamedStep) -> bool:
        if call.name.lower() not in self.vocabulary.magics:
            return False
        if call.slash:
            await cell.until(lambda: not self.conversation.starting())
        return not (call.slash and call.name.lower() in self.conversation.commands)

    def _has_become_ipythons(self, call: NamedStep) -> bool:
        names = self.vocabulary.names()
        return call.name in names.ipython_lines and not names.is_ours(call.name)

    async def _command(self, cell: Cell, call: NamedStep) -> Outgoing:
        return await self.composer.command(cell, call.name, "\n".join(filter(None, [call.line.strip(), call.body])))

    async def _send(self, cell: Cell, batch: list[Outgoing]) -> None:
        if batch:
            await self.sender.send(cell, batch[:])
            batch.clear()
