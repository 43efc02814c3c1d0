"""The command line and the environment of one CLI."""

import contextlib
from collections.abc import Iterator, Mapping
from pathlib import Path

from turnwise._cli import binary
from turnwise._cli.options import Options
from turnwise._cli.process import Invocation
from turnwise._cli.project import Project, check_mode

PROTOCOL_FLAGS = (
    *("-p", "--verbose", "--input-format", "stream-json", "--output-format", "stream-json"),
    *("--include-partial-messages", "--include-hook-events", "--replay-user-messages"),
    *("--permission-prompt-tool", "stdio"),
)
LONGEST_TIMEOUT_MS = 2**31 - 1  # what a JavaScript timer can hold: 24 days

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
    check_mode(options.permission_mode, project.config.folder, project.env)
    argv = _command(options, trusted=project.trusted, resume=resume)
    yield Invocation(argv, project.config.folder, _environment(project.env))


def _command(options: Options, *, trusted: bool, resume: Path | None) -> list[str]:
    argv = [str(binary.find(options.cli)), *PROTOCOL_FLAGS]
    flags = {
        "--permission-mode": options.permission_mode,  # always: some CLIs default to `auto`
        "--setting-sources": "user,project,local" if trusted else "user",
        "--model": options.model,
        "--effort": options.effort,
        "--allowedTools": ",".join(options.allowed_tools),
        "--max-budget-usd": options.max_budget_usd and f"{options.max_budget_usd:.6f}",
        "--resume": resume,
    }
    argv += [f"{flag}={value}" for flag, value in flags.items() if value]
    return [*argv, *(["--fork-session"] if resume else []), *options.cli_args]


def _environment(base: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in base.items() if name not in _ANOTHER_SESSION} | {
        "CLAUDE_CODE_EAGER_FLUSH": "1",  # or older CLIs report a result before they have saved it
        "MCP_TOOL_TIMEOUT": str(LONGEST_TIMEOUT_MS),  # older CLIs have no time-out for one server alone
    }
