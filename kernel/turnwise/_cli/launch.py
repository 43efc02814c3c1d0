"""The command line and the environment of one CLI."""

import contextlib
from collections.abc import Iterator, Mapping
from pathlib import Path

from turnwise._cli import binary
from turnwise._cli.folder.arguments import Arguments
from turnwise._cli.folder.handover import hand_over
from turnwise._cli.options import Options
from turnwise._cli.process import Invocation
from turnwise._cli.project import Project, check_mode

PROTOCOL_FLAGS = (
    *("-p", "--verbose", "--input-format", "stream-json", "--output-format", "stream-json"),
    *("--include-partial-messages", "--include-hook-events", "--replay-user-messages"),
    *("--permission-prompt-tool", "stdio"),
)
_FIRST_CAREFUL = (2, 1, 358)  # the oldest CLI that is known to ignore all of a folder when told to

# Set in the shell of another agent. With them the CLI would act as part of that session, or refuse to start.
_ANOTHER_SESSION = (
    "CLAUDECODE",
    "CLAUDE_CODE_CHILD_SESSION",
    "CLAUDE_CODE_ENTRYPOINT",
    "CLAUDE_CODE_MESSAGING_SOCKET",
    "CLAUDE_CODE_SESSION_ID",
    "CLAUDE_CODE_SSE_PORT",
)


@contextlib.contextmanager
def invocation(options: Options, project: Project, resume: Path | None) -> Iterator[Invocation]:
    """It holds for as long as the CLI runs."""
    folder, env = project.at_start.places.folder, project.at_start.places.env
    check_mode(options.permission_mode, folder, env)
    cli = binary.find(options.cli)
    arguments = Arguments.parse(options.cli_args, folder)
    with hand_over(project.at_start, project.state.servers, arguments, cli, is_old=is_old(options)) as handover:
        argv = [str(cli), *handover.flags, *_flags(options, resume), *options.cli_args, *handover.last_flags]
        yield Invocation(argv, folder, _environment(env) | handover.env)


def is_old(options: Options) -> bool:
    return options.cli is not None and (binary.version(binary.find(options.cli)) or ()) < _FIRST_CAREFUL


def _flags(options: Options, resume: Path | None) -> list[str]:
    flags = {
        "--permission-mode": options.permission_mode,  # always: some CLIs default to `auto`
        "--model": options.model,
        "--effort": options.effort,
        "--allowedTools": ",".join(options.allowed_tools),
        "--max-budget-usd": options.max_budget_usd and f"{options.max_budget_usd:.6f}",
        "--resume": resume,
    }
    given = [f"{flag}={value}" for flag, value in flags.items() if value]
    return [*PROTOCOL_FLAGS, *given, *(["--fork-session"] if resume else [])]


def _environment(base: Mapping[str, str]) -> dict[str, str]:
    defaults = {"CLAUDE_CODE_EAGER_FLUSH": "1"}  # or older CLIs report a result before they have saved it
    return defaults | {name: value for name, value in base.items() if name not in _ANOTHER_SESSION}
