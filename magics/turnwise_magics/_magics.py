"""Our own magics. Each reads its arguments and hands over. The first line of a docstring is the usage."""

import inspect
import keyword
import re
import shlex
from collections.abc import Callable, Coroutine
from typing import Any

from turnwise._cells import configuring, waiting
from turnwise._cells.cell import Cell
from turnwise._cells.notebook import Magic, Notebook
from turnwise._cells.outgoing import attach_failure
from turnwise._cli.options import MODES
from turnwise._errors import TurnwiseError
from turnwise._views.blocks import Preformatted

Run = Callable[[Notebook, Cell, str, str | None], Coroutine[Any, Any, object]]
MAGICS: dict[str, Magic] = {}
_ASK_FLAG = re.compile(r"\s*(?:--bg|--out(?:=|\s+)(\S+))(?:\s+|$)")


def _magic(*choices: str) -> Callable[[Run], Run]:
    def register(run: Run) -> Run:
        usage, _, help = (inspect.getdoc(run) or "").partition("\n\n")
        MAGICS[run.__name__] = Magic(run, usage, help, choices)
        return run

    return register


def _words(name: str, line: str, body: str | None, *allowed: str) -> str:
    """The argument, which must be one of `allowed`, or absent."""
    word = f"{line} {body or ''}".partition("#")[0].strip().lower()
    if word and not any(re.fullmatch(pattern, word) for pattern in allowed):
        raise TurnwiseError(f"%{name} does not take “{word}”. Usage: {MAGICS[name].usage}")
    return word


@_magic("--bg", "--out")
async def ask(notebook: Notebook, cell: Cell, line: str, body: str | None) -> str:
    """%ask TEXT, %%ask [--bg] [--out NAME]

    Send a message. --bg returns at once, and --out binds the answer."""
    background, name = False, None
    while flag := _ASK_FLAG.match(line):
        background, name, line = background or flag[1] is None, flag[1] or name, line[flag.end() :]
    if body is not None and line.lstrip().startswith("--"):
        raise TurnwiseError(f"%%ask does not take “{line.strip()}”. Nothing was sent. Usage: {MAGICS['ask'].usage}")
    if name is not None and (not name.isidentifier() or keyword.iskeyword(name)):
        raise TurnwiseError(f"--out needs a variable's name, not “{name}”. Nothing was sent.")
    message = notebook.sender.message("\n".join(filter(None, [line if line.strip() else "", body])))
    if name is not None:
        message.on_answer.append(lambda answer: notebook.shell.user_ns.update({name: answer}))
    return await notebook.sender.send(cell, [message], wait=not background)


@_magic()
async def fix(notebook: Notebook, cell: Cell, line: str, body: str | None) -> str:
    """%fix [HINT]

    Ask about the last Python error, with its cell and traceback."""
    if (failure := notebook.log.last_failure) is None:
        raise TurnwiseError("No Python cell has failed, so there is nothing to fix.")
    hint = "\n".join(filter(None, [line.strip(), body]))
    text = f"The attached cell failed. Say why, and fix it.\n\n{hint}".strip()
    return await notebook.sender.send(cell, [notebook.sender.message(text, [attach_failure(failure)])])


@_magic()
async def wait(notebook: Notebook, cell: Cell, line: str, body: str | None) -> None:
    """%wait

    Wait for all that is running or held, and answer its requests."""
    _words("wait", line, body)
    await waiting.wait(notebook, cell)


@_magic()
async def stop(notebook: Notebook, cell: Cell, line: str, body: str | None) -> None:
    """%stop

    Interrupt the turn, withdraw what is held, end background tasks."""
    _words("stop", line, body)
    await waiting.stop(notebook, cell)


@_magic()
async def status(notebook: Notebook, cell: Cell, line: str, body: str | None) -> None:
    """%status

    Show the status widget here."""
    _words("status", line, body)
    cell.page.fence()
    notebook.board.show(cell.outputs)


@_magic()
async def events(notebook: Notebook, cell: Cell, line: str, body: str | None) -> None:
    """%events

    Print what the driver has done, one event a line."""
    _words("events", line, body)
    cell.page.fence()
    with notebook.conversation.lock:
        lines = notebook.conversation.trace.lines()
    print("\n".join(lines), flush=True)


@_magic(*MODES)
async def permissions(notebook: Notebook, cell: Cell, line: str, body: str | None) -> None:
    """%permissions [MODE]

    Show or set when tools need your approval."""
    if mode := _words("permissions", line, body, ".+"):
        await configuring.change(notebook, cell, "permission_mode", mode)
        return
    options = notebook.conversation.options
    rows = [f"{'▶' if mode == options.permission_mode else ' '} {mode:<18} {about}" for mode, about in MODES.items()]
    allowed = [*options.allowed_tools, *sorted(notebook.conversation.consents.always)]
    cell.page.add(Preformatted("\n".join([*rows, "", f"Allowed without asking: {'; '.join(allowed) or 'nothing'}"])))


@_magic("show", "off")
async def trust(notebook: Notebook, cell: Cell, line: str, body: str | None) -> None:
    """%trust [show|off]

    List this folder's own .claude/ and .mcp.json, and load them."""
    await configuring.change_trust(notebook, cell, _words("trust", line, body, "show", "off"))


@_magic()
async def resume(notebook: Notebook, cell: Cell, line: str, body: str | None) -> None:
    """%resume [ID]

    Continue this notebook's last conversation, or another."""
    await notebook.past.resume(cell, _words("resume", line, body, r"\S+"))


@_magic()
async def conversations(notebook: Notebook, cell: Cell, line: str, body: str | None) -> None:
    """%conversations

    List this notebook's conversations."""
    _words("conversations", line, body)
    notebook.past.list_conversations(cell)


@_magic("auto", "off")
async def rewind(notebook: Notebook, cell: Cell, line: str, body: str | None) -> None:
    """%rewind N|auto|off

    Go back to before cell [N]. auto does so when a cell is run again."""
    word = _words("rewind", line, body, "auto", "off", r"\[?\d{1,9}\]?")
    if not word:
        raise TurnwiseError(f"Say where to. Usage: {MAGICS['rewind'].usage}")
    if word not in ("auto", "off"):
        await notebook.past.rewind(cell, int(word.strip("[]")))
        return
    notebook.past.rewinds_automatically = word == "auto"
    effect = "replaces its turn and those after it" if word == "auto" else "sends a new message"
    unable = word == "auto" and notebook.frontend.cell_id is None
    cell.say(f"Running a message cell again now {effect}." + " This front end gives no cell ids, though." * unable)


@_magic("--strict")
async def replay(notebook: Notebook, cell: Cell, line: str, body: str | None) -> None:
    """%replay [FILE] [--strict]

    Answer unchanged cells from a recording, and record the rest."""
    try:
        words = [word.strip("'\"") for word in shlex.split(f"{line} {body or ''}", comments=True, posix=False)]
    except ValueError:
        words = line.split()  # an apostrophe in a name
    files = [word for word in words if word.lower() != "--strict"]
    if any(file.startswith("--") for file in files):
        raise TurnwiseError(f"%replay does not take “{line.strip()}”. Usage: {MAGICS['replay'].usage}")
    await notebook.replay.begin(cell, " ".join(files) or None, strict=len(files) < len(words))


@_magic()
async def help(notebook: Notebook, cell: Cell, line: str, body: str | None) -> None:
    """%help

    Show this. Tab lists every command, and Shift-Tab explains one."""
    _words("help", line, body)
    rows = [("plain text", "A message to Claude."), ("%%python", "Python, which Claude can see.")] * notebook.prose
    rows += [
        ("@df, @data.csv", "In a message: attach a variable or a file."),
        ("%clear, %compact, %model NAME, …", "The CLI's commands and your skills. /name works too."),
        *((magic.usage, magic.help) for magic in MAGICS.values()),
        ("%config Turnwise", "List the settings."),
    ]
    cell.page.add(Preformatted("\n".join(f"{usage:<38}{about}" for usage, about in rows)))
