"""The settings that shape a CLI, checked once so that a mistake is named before anything is restarted."""

import math
import re
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from turnwise._cli import rules
from turnwise._cli.folder.arguments import Arguments
from turnwise._errors import TurnwiseError

EFFORTS = ("low", "medium", "high", "xhigh", "max")
MODES = {
    "default": "asks before anything that could change something",
    "plan": "only reads, then asks you to approve a plan",
    "dontAsk": "denies whatever `allowed_tools` does not cover",
    "acceptEdits": "edits files in this folder without asking",
    "auto": "a model approves tools in your place",
    "bypassPermissions": "runs everything without asking",
}
MODES_THAT_SKIP_APPROVALS = ("acceptEdits", "auto", "bypassPermissions")
_OUR_FLAGS = (
    "--input-format",
    "--output-format",
    "--permission-prompt-tool",
    "--setting-sources",
    "--resume",
    "-r",
    "--continue",
    "-c",
    "--session-id",
)


@dataclass(frozen=True)
class Options:
    cli: str | None = None
    model: str | None = None
    effort: str | None = None
    permission_mode: str = "default"
    allowed_tools: tuple[str, ...] = ()
    max_budget_usd: float | None = None
    append_system_prompt: str | None = None
    cli_args: tuple[str, ...] = ()

    def after_command(self, command: str) -> "Options":
        """The CLI forgets what these commands set when it is restarted, so they become options."""
        match command.split():
            case ["/model", model]:
                return replace(self, model=None if model == "default" else model)
            case ["/effort", effort] if effort.lower() in (*EFFORTS, "auto"):
                return replace(self, effort=effort.lower() if effort.lower() in EFFORTS else None)
        return self

    def less_spent(self, spent: float) -> "Options":
        """Each CLI counts from zero, so it is given what is left of the budget."""
        return replace(self, max_budget_usd=max(self.max_budget_usd - spent, 1e-6)) if self.max_budget_usd else self


def checked(name: str, value: Any) -> Any:
    """The value of an option, as a person may have typed it, in the form that `Options` holds."""
    if value is None or (isinstance(value, str) and not value.strip()):
        return getattr(Options, name)
    try:
        match name:
            case "effort":
                return _choice(value, EFFORTS)
            case "permission_mode":
                return "default" if str(value).strip().lower() == "manual" else _choice(value, MODES)
            case "allowed_tools":
                allowed = rules.split([value] if isinstance(value, str) else value)
                rules.check(allowed, allows=True, short_names=True)
                return allowed
            case "max_budget_usd":
                if not 0 < (amount := float(value)) < math.inf:
                    raise ValueError("it must be more than 0")
                return amount
            case "cli_args":
                return _arguments(shlex.split(value) if isinstance(value, str) else value)
            case _:
                return str(value).strip()
    except (TypeError, ValueError) as error:
        raise TurnwiseError(f"{name} cannot be {value!r}: {error}.") from None


def _choice(value: object, choices: Iterable[str]) -> str:
    wanted = re.sub(r"[-_\s]", "", str(value)).lower()
    for choice in choices:
        if choice.lower() == wanted:
            return choice
    raise ValueError(f"choose one of {', '.join(choices)}")


def _arguments(arguments: Sequence[object]) -> tuple[str, ...]:
    for argument in arguments:
        if (flag := str(argument).partition("=")[0]) in _OUR_FLAGS:
            raise ValueError(f"Turnwise sets {flag} itself")
    given = Arguments.parse(texts := tuple(map(str, arguments)), Path())
    rules.check(given.allow_rules, allows=True)
    rules.check(given.deny_rules, allows=False)
    return texts
