"""What the settings say about modes and whole tools, for the decisions that Turnwise takes without the CLI."""

import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal

from turnwise._cli import rules
from turnwise._cli.folder import settings
from turnwise._cli.folder.places import Places
from turnwise._cli.tool_profiles import RulePattern, cli_profile
from turnwise._driver.events import Json
from turnwise._errors import TurnwiseError

STRICT_MODES = ("plan", "dontAsk")
_FORBIDDING_KEYS = {
    "bypassPermissions": ("permissions.disableBypassPermissionsMode",),
    "auto": ("permissions.disableAutoMode", "disableAutoMode"),
}


def default_mode(folder: Path, env: Mapping[str, str]) -> str:
    """The mode to start in if the user gave Turnwise none. A settings file never makes it skip approvals."""
    modes = (file.get("permissions.defaultMode") for file in reversed(settings.read(Places.find(folder, env))))
    mode = next(filter(None, modes), None)
    return str(mode) if mode in STRICT_MODES else "default"


def check_mode(mode: str, folder: Path, env: Mapping[str, str]) -> None:
    """Raises if a settings file forbids the mode. The CLI would start in another one, and not say so."""
    for key in _FORBIDDING_KEYS.get(mode, ()):
        for file in reversed(settings.read(Places.find(folder, env))):
            if file.get(key) == "disable":
                raise TurnwiseError(f"The mode {mode} is forbidden by {key} in {file.path}. Choose another mode.")


def restriction(tool: str, folder: Path, env: Mapping[str, str]) -> Literal["deny", "ask"] | None:
    """The strictest rule that covers every use of a tool, in any settings file."""
    files = settings.read(Places.find(folder, env))
    for kind in ("deny", "ask"):
        if any(_covers(rule, tool) for file in files for rule in file.strings(f"permissions.{kind}")):
            return kind
    return None


def could_cover(rule: str, tool: str, arguments: Json) -> bool:
    """Whether a rule may have a say about a call. Only a shell command is compared with what the rule specifies."""
    name, _, specifier = rule.removesuffix(")").partition("(")
    profile = cli_profile(tool)
    if not (_covers(name, tool) or (profile.ruled_by and name == profile.ruled_by)):
        return False
    if profile.rule_pattern is not RulePattern.COMMAND or not specifier:
        return True
    whole, pattern = str(arguments.get("command")), re.sub(r"[: ]\*$", "*", specifier).replace("[", "[[]")
    return any(fnmatchcase(command.strip(), pattern) for command in (whole, *re.split(r"[;&|\n<>]", whole)))


def _covers(rule: str, tool: str) -> bool:
    return "(" not in rule.removesuffix("(*)").removesuffix("()") and rules.names(rule, tool)
