"""Finding a command among those that the CLI lists. It would pass any other to the model as text, in silence."""

import difflib
from collections.abc import Iterable, Mapping

from turnwise._driver.effects import Kind, Submission
from turnwise._driver.events import Command
from turnwise._errors import TurnwiseError

_IN_A_TERMINAL = "Run `turnwise cli` in a terminal and use it there. Turnwise shares its settings."
TERMINAL_ONLY = {
    **dict.fromkeys(("exit", "quit"), "Shut the kernel down instead. %resume brings the conversation back."),
    "login": "Run `turnwise cli auth login` in a terminal.",
    "logout": "Run `turnwise cli auth logout` in a terminal.",
    "theme": "Turnwise follows the notebook's theme: Settings > Theme.",
    **dict.fromkeys(("vim", "keybindings", "terminal-setup"), "Keys are the notebook's: see its Settings menu."),
    **dict.fromkeys(("export", "copy"), "The notebook is the transcript. Export it, or use %%ask --out NAME."),
    "memory": "Edit CLAUDE.md in the file browser.",
    "add-dir": 'Use %config Turnwise.cli_args = ["--add-dir", "PATH"].',
    "plan": "Use %permissions plan.",
    "model": 'With this CLI, use %config Turnwise.model = "NAME".',
    "effort": 'With this CLI, use %config Turnwise.effort = "LEVEL".',
    "tasks": "%status shows background tasks, and %stop ends them.",
    **dict.fromkeys(("hooks", "plugin", "ide", "statusline", "sandbox", "feedback", "upgrade"), _IN_A_TERMINAL),
}


def index(commands: Iterable[Command]) -> dict[str, Command]:
    """By name and by alias, in lower case. A name wins over another command's alias."""
    commands = [command for command in commands if not command.name.startswith("_")]
    aliases = {alias.lower(): command for command in commands for alias in command.aliases}
    return aliases | {command.name.lower(): command for command in commands}


def submission(known: Mapping[str, Command], name: str, arguments: str, others: Iterable[str] = ()) -> Submission:
    """`others` are further names to suggest."""
    if (command := known.get(name.lower())) is None:
        if name.lower() in TERMINAL_ONLY:
            raise TurnwiseError(f"/{name} only works in a terminal. {TERMINAL_ONLY[name.lower()]}")
        nearest = difflib.get_close_matches(name.lower(), {*known, *others}, n=3, cutoff=0.4)
        hint = f" The nearest are {', '.join('%' + name for name in nearest)}." if nearest else ""
        raise TurnwiseError(
            f"There is no command {name}.{hint} Nothing was sent. To send this as a message, put %%ask above it."
        )
    return Submission(Kind.COMMAND, f"/{command.name} {arguments.strip()}".rstrip())
