"""Carrying out what a cell was read as."""

from turnwise._cells.cell import Cell
from turnwise._cells.notebook import Notebook
from turnwise._cells.outgoing import Outgoing
from turnwise._cells.reading import Call, Message, Python, Step


async def run(notebook: Notebook, cell: Cell, steps: list[Step]) -> object:
    """Neighbouring commands, and the message after them, are submitted at once. Returns what the last magic did."""
    if not any(isinstance(step, Python) for step in steps):  # which could define a magic
        for step in steps:
            if isinstance(step, Call) and not await _is_magic(notebook, cell, step):
                await _command(notebook, cell, step)  # an unknown one stops the cell before anything has happened
    batch: list[Outgoing] = []
    value = None
    for step in steps:
        if isinstance(step, Call) and step.body is None and _has_become_ipythons(notebook, step):
            step = Python(f"%{step.name} {step.line}")
        match step:
            case Message(text):
                batch.append(notebook.sender.message(text))
            case Call() if not await _is_magic(notebook, cell, step):
                batch.append(await _command(notebook, cell, step))
            case Call(name, line, body):
                await _flush(notebook, cell, batch)
                value = await notebook.magics[name.lower()].run(notebook, cell, line, body)
            case Python(source):
                await _flush(notebook, cell, batch)
                cell.page.fence()
                with notebook.interruptible():
                    notebook.shell.ex(notebook.shell.transform_cell(source))
                notebook.frontend.flush()
    await _flush(notebook, cell, batch)
    return value


async def _is_magic(notebook: Notebook, cell: Cell, call: Call) -> bool:
    if call.name.lower() not in notebook.magics:
        return False
    if call.slash:
        await cell.until(lambda: not notebook.conversation.starting())
    return not (call.slash and call.name.lower() in (notebook.names().commands or ()))


def _has_become_ipythons(notebook: Notebook, call: Call) -> bool:
    names = notebook.names()
    return call.name in names.ipython_lines and not names.is_ours(call.name)


async def _command(notebook: Notebook, cell: Cell, call: Call) -> Outgoing:
    return await notebook.sender.command(cell, call.name, "\n".join(filter(None, [call.line.strip(), call.body])))


async def _flush(notebook: Notebook, cell: Cell, batch: list[Outgoing]) -> None:
    if batch:
        await notebook.sender.send(cell, batch[:])
        batch.clear()
