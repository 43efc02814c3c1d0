"""Our own magics. Each reads its arguments and hands over to a part of the notebook."""

import keyword
from argparse import Namespace

from IPython.core.interactiveshell import InteractiveShell
from IPython.core.magic import Magics, magics_class
from IPython.core.magic_arguments import argument

from turnwise._cell.cell import Cell
from turnwise._cli import project
from turnwise._cli.options import MODES
from turnwise._errors import TurnwiseError
from turnwise._notebook import side_question, waiting
from turnwise._notebook.notebook import Notebook
from turnwise._text import ASK_OPTIONS
from turnwise._views.blocks import Glossary
from turnwise_magics._declaring import Declaration, magic


def _options_then_prose(line: str, body: str | None) -> tuple[str, str]:
    """On the line of `%ask`, any other word begins the message. Above a body, an unknown option is a mistake."""
    end = options.end() if (options := ASK_OPTIONS.match(line)) else 0
    if body is not None and line[end:].lstrip().startswith("--"):
        end = len(line)
    return line[:end].strip(), "\n".join(filter(None, [line[end:] if line[end:].strip() else "", body]))


def _only_prose(line: str, body: str | None) -> tuple[str, str]:
    return "", "\n".join(filter(None, [line.strip(), body]))


def _unquoted(word: str) -> str:
    return word.strip("'\"")


def _rewind_target(word: str) -> str | int:
    return word.lower() if word.lower() in ("auto", "off") else int(word.strip("[]"))


@magics_class
class TurnwiseMagics(Magics):
    """The magics of one notebook."""

    def __init__(self, shell: InteractiveShell, notebook: Notebook) -> None:
        super().__init__(shell)
        self.notebook = notebook
        for name, it in self.declared().items():
            notebook.vocabulary.magics[name] = it.bound_to(self)

    @classmethod
    def declared(cls) -> dict[str, Declaration]:
        return {name: it.declaration for name, it in vars(cls).items() if hasattr(it, "declaration")}

    @magic(
        "%ask TEXT, %%ask [--bg] [--out NAME]",
        argument("--bg", action="store_true"),
        argument("--out"),
        choices=["--bg", "--out"],
        split=_options_then_prose,
    )
    async def ask(self, cell: Cell, arguments: Namespace) -> str:
        """Send a message. --bg returns at once, and --out binds the answer."""
        if (name := arguments.out) is not None and (not name.isidentifier() or keyword.iskeyword(name)):
            raise TurnwiseError(f"--out needs a variable's name, not “{name}”. Nothing was sent.")
        message = self.notebook.composer.message(arguments.text)
        message.out = name
        self.notebook.box.add_to(message, cell.outputs)
        return await self.notebook.sender.send(cell, [message], wait=not arguments.bg)

    @magic("%fix [HINT]", split=_only_prose)
    async def fix(self, cell: Cell, arguments: Namespace) -> str:
        """Ask about the last Python error, with its cell and traceback."""
        self.notebook.box.note_failure(cell.outputs)
        composer, cell_id = self.notebook.composer, cell.outputs.cell_to_fix
        if self.notebook.replay.is_on() and composer.failure(cell_id) is None:  # Run All must get past it
            cell.say("The error that this was for is gone, so there is nothing to fix.")
            return ""
        return await self.notebook.sender.send(cell, [composer.about_failure(cell_id, arguments.text)])

    @magic("%btw TEXT", split=_only_prose)
    async def btw(self, cell: Cell, arguments: Namespace) -> None:
        """Ask a side question, even during a turn. Claude does not remember it."""
        await side_question.ask(cell, self.notebook.conversation, self.notebook.replay, arguments.text)

    @magic("%wait")
    async def wait(self, cell: Cell, _: Namespace) -> None:
        """Wait for all that is running or held, and answer its requests."""
        self.notebook.status.move_to(cell.outputs)
        self.notebook.status.refresh()
        await waiting.wait(cell, self.notebook.conversation)

    @magic("%stop")
    async def stop(self, cell: Cell, _: Namespace) -> None:
        """Interrupt the turn, withdraw what is held, end background tasks."""
        await waiting.stop(cell, self.notebook.conversation)

    @magic("%status")
    async def status(self, cell: Cell, _: Namespace) -> None:
        """Show the status widget here."""
        cell.display.fence()
        self.notebook.status.show(cell.outputs)

    @magic("%events")
    async def events(self, cell: Cell, _: Namespace) -> None:
        """Print what the driver has done, one event a line."""
        cell.display.fence()
        print("\n".join(self.notebook.conversation.events()), flush=True)

    @magic("%permissions [MODE]", argument("mode", nargs="*"), choices=MODES)
    async def permissions(self, cell: Cell, arguments: Namespace) -> None:
        """Show or set when tools need your approval."""
        if arguments.mode:
            await self.notebook.configurator.change(cell, "permission_mode", " ".join(arguments.mode))
        else:
            self.notebook.configurator.show_permissions(cell)

    @magic(
        "%trust [show|off]",
        argument("action", nargs="?", type=str.lower, choices=["show", "off"]),
        choices=["show", "off"],
    )
    async def trust(self, cell: Cell, arguments: Namespace) -> None:
        """List this folder's hooks, servers and skills, and load them."""
        if arguments.action == "show":
            self.notebook.configurator.show_trust(cell)
        else:
            change = project.revoke_trust if arguments.action == "off" else project.grant_trust
            await self.notebook.configurator.change_trust(cell, change)

    @magic("%resume [ID]", argument("id", nargs="?", type=_unquoted, default=""))
    async def resume(self, cell: Cell, arguments: Namespace) -> None:
        """Continue this notebook's last conversation, or another."""
        await self.notebook.resume.resume(cell, arguments.id.lower())

    @magic("%conversations")
    async def conversations(self, cell: Cell, _: Namespace) -> None:
        """List this notebook's conversations."""
        await self.notebook.resume.list_conversations(cell)

    @magic("%rewind N|auto|off", argument("target", nargs="?", type=_rewind_target), choices=["auto", "off"])
    async def rewind(self, cell: Cell, arguments: Namespace) -> None:
        """Go back to before cell [N]. auto does so when a cell is run again."""
        if arguments.target is None:
            raise TurnwiseError(f"Say where to. Usage: {self.declared()['rewind'].usage}")
        if isinstance(arguments.target, int):
            await self.notebook.rewind.to_before(cell, arguments.target)
        else:
            self.notebook.rewind.set_automatic(cell, on=arguments.target == "auto")

    @magic(
        "%replay [FILE] [--strict] [--allow-stale]",
        argument("file", nargs="*", type=_unquoted),
        argument("--strict", action="store_true"),
        argument("--allow-stale", action="store_true"),
        choices=["--strict", "--allow-stale"],
    )
    async def replay(self, cell: Cell, arguments: Namespace) -> None:
        """Answer unchanged cells from a recording, and record the rest."""
        await self.notebook.replay.begin(
            cell, " ".join(arguments.file) or None, strict=arguments.strict, allow_stale=arguments.allow_stale
        )

    @magic("%undo [--yes]", argument("--yes", action="store_true"), choices=["--yes"])
    async def undo(self, cell: Cell, arguments: Namespace) -> None:
        """Take back the last turn, with its files, cells and variables."""
        await self.notebook.undo.last_turn(cell, is_agreed=arguments.yes)

    @magic("%check")
    async def check(self, cell: Cell, _: Namespace) -> None:
        """Run the notebook's Python in a fresh kernel, and say what fails or differs."""
        self.notebook.secrets.catch_up(is_python_running=True)
        await self.notebook.check.show(cell)

    @magic(
        "%export FILE [--clean] [--check]",
        argument("file", nargs="*", type=_unquoted),
        argument("--clean", action="store_true"),
        argument("--check", action="store_true"),
        choices=["--clean", "--check"],
    )
    async def export(self, cell: Cell, arguments: Namespace) -> None:
        """Write a .ipynb or .py that runs without Turnwise. --clean has no messages, and --check runs it."""
        self.notebook.secrets.catch_up(is_python_running=True)
        await self.notebook.export.to(cell, " ".join(arguments.file), is_clean=arguments.clean, check=arguments.check)

    @magic("%help")
    async def help(self, cell: Cell, _: Namespace) -> None:
        """Show this. Tab lists every command, and Shift-Tab explains one."""
        rows = [("plain text", "A message to Claude."), ("%%python", "Python, which Claude can see.")]
        rows = [
            *(rows if self.notebook.vocabulary.prose else []),
            ("@df, @data.csv", "In a message: attach a variable or a file."),
            ("%clear, %compact, %model NAME, …", "The CLI's commands and your skills. /name works too."),
            *((it.usage, it.help) for it in self.declared().values()),
            ("%config Turnwise", "List the settings."),
        ]
        cell.display.add(Glossary(rows))
