"""The part of a folder's settings that can only take something away, and so needs no trust."""

from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from typing import Any

from turnwise._cli.folder.policy import STRICT_MODES
from turnwise._cli.folder.settings import JsonFile, lookup, merged
from turnwise._driver.events import Json


def _is_text(entry: Any) -> bool:
    return isinstance(entry, str) and entry != ""


def _is_rule(entry: Any) -> bool:
    return _is_text(entry) and "(!" not in entry  # a negated pattern would lift another file's rule


def _is_object(entry: Any) -> bool:
    return isinstance(entry, dict)  # the CLI skips a faulty server entry, and keeps the file


def _denies(field: str) -> Callable[[Any], bool]:
    return lambda entry: _is_text(lookup(entry, field)) and entry == {field: entry[field], "mode": "deny"}


# Values are checked, because the CLI drops a whole file for one bad value. `disableAllHooks` and `enabledPlugins`
# are not here: switching off the user's own hooks can lift a restriction.
_LISTS: dict[str, Callable[[Any], bool]] = {
    "permissions.deny": _is_rule,
    "permissions.ask": _is_rule,
    "claudeMdExcludes": _is_text,
    "disabledMcpjsonServers": _is_text,
    "deniedMcpServers": _is_object,
    "sandbox.filesystem.deny": _is_text,
    "sandbox.filesystem.denyRead": _is_text,
    "sandbox.filesystem.denyWrite": _is_text,
    "sandbox.network.deniedDomains": _is_text,
    "sandbox.credentials.files": _denies("path"),
    "sandbox.credentials.envVars": _denies("name"),
}
_SWITCHES: dict[str, bool | str] = {
    "permissions.disableBypassPermissionsMode": "disable",
    "permissions.disableAutoMode": "disable",
    "permissions.blockReadsOutsideWorkingDirectories": True,
    "permissions.blockWritesOutsideWorkingDirectories": True,
    "permissions.denyInsteadOfPrompting": True,
    "disableAutoMode": "disable",
    "disableArtifact": True,
    "disableBundledSkills": True,
    "disableClaudeAiConnectors": True,
    "disableRemoteControl": True,
    "disableSkillShellExecution": True,
    "disableWorkflows": True,
    "enableArtifact": False,
    "autoMemoryEnabled": False,
    "isolatePeerMachines": True,
    "useAutoModeDuringPlan": False,
    "sandbox.enabled": True,
    "sandbox.failIfUnavailable": True,
    "sandbox.allowUnsandboxedCommands": False,
    "sandbox.autoAllowBashIfSandboxed": False,
}


def restrictions(folders: Iterable[JsonFile], users: Iterable[JsonFile]) -> Json:
    """The restrictions of the folder's files, as one settings object."""
    result = _restrictive_part(reduce(merged, (file.values for file in folders), {}))
    if lookup(result, "sandbox", "enabled") and not any(file.get("sandbox.enabled") is True for file in users):
        result["sandbox"]["autoAllowBashIfSandboxed"] = False  # or turning it on would approve every command
    return result


def only_restricts(file: JsonFile) -> bool:
    """Whether all of the file applies without trust."""
    applied = _restrictive_part(file.values)
    return all(
        value in (lookup(applied, *keys), [])
        or keys == ("$schema",)
        or (keys == ("permissions", "defaultMode") and value in ("default", *STRICT_MODES))
        for keys, value in _leaves(file.values)
    )


def _restrictive_part(values: Json) -> Json:
    result: Json = {}
    for keys, value in _leaves(values):
        if (is_valid := _LISTS.get(".".join(keys))) and isinstance(value, list):
            kept: Any = list(filter(is_valid, value))
        elif value == _SWITCHES.get(".".join(keys), ...):
            kept = _SWITCHES[".".join(keys)]
        else:
            continue
        if kept != []:
            result = merged(result, reduce(lambda inner, key: {key: inner}, reversed(keys), kept))
    return result


def _leaves(values: Json, *above: str) -> Iterator[tuple[tuple[str, ...], Any]]:
    for key, value in values.items():
        if isinstance(value, dict) and len(above) < 3:  # no restriction lies deeper
            yield from _leaves(value, *above, key)
        else:
            yield (*above, key), value
