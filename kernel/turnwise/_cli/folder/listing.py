"""An inventory as text, for the user to read before trusting it."""

import json
import re
from collections.abc import Iterator
from enum import StrEnum

from msgspec import Struct

from turnwise._cli.folder.disk import MAX_FILES
from turnwise._cli.folder.inventory import Inventory, SettingsEntry
from turnwise._cli.folder.policy import STRICT_MODES
from turnwise._cli.folder.settings import JsonFile
from turnwise._cli.folder.state import CliState
from turnwise._secrets import MASK, is_secret, mask_tokens

_HOLDS_COMMANDS = re.compile(r"^hooks:|^mcpServers:|!`|^```!", re.MULTILINE)
_MARKETPLACE_KEYS = ("extraKnownMarketplaces.", "additionalMarketplaces.")
_WIDENING_KEYS = ("permissions.allow", "permissions.additionalDirectories", *_MARKETPLACE_KEYS)


class _Remark(StrEnum):
    NOT_FOLLOWED = "not followed"
    COMMANDS_NOT_FOLLOWED = "its commands are not followed"
    NEWER_CLIS_ONLY = "older CLIs do not load it"
    MODE_NOT_USED = "not used: %permissions sets such a mode"
    NEEDS_TERMINALS_TRUST = "newer CLIs ignore this until you also trust the folder in a terminal"


class _Line(Struct, frozen=True):
    text: str
    remark: _Remark | None = None

    def __str__(self) -> str:
        return f"{self.text}  ({self.remark})" if self.remark else self.text


def listing(inventory: Inventory) -> str:
    """Every setting that would apply, commands included, and the name of every other file."""
    label, disk = inventory.places.label, inventory.places.disk
    files, state = (*inventory.settings, *inventory.servers), CliState.read(inventory.places)
    loaded = [line for file in files for line in _json_file(file, inventory, state)]
    for path in inventory.extensions[:MAX_FILES]:
        holds_commands = path.suffix == ".md" and _HOLDS_COMMANDS.search(disk.text(path))
        loaded.append(_Line(label(path), _Remark.COMMANDS_NOT_FOLLOWED if holds_commands else None))
    sections = ["\n".join(map(str, loaded))] if loaded else []
    for title, paths in (
        ("Also watched, since a command may run them:", inventory.watched[:MAX_FILES]),
        ("Not loaded, nor by a terminal in this folder:", inventory.ignored()),
    ):
        if paths:
            sections.append("\n    ".join([title, *map(label, paths)]))
    if any(line.remark in (_Remark.NOT_FOLLOWED, _Remark.COMMANDS_NOT_FOLLOWED) for line in loaded):
        sections.append("Not followed: what it runs can change without undoing the trust.")
    return "\n\n".join(sections)


def _json_file(file: JsonFile, inventory: Inventory, state: CliState) -> Iterator[_Line]:
    places = inventory.places
    if file.problem:
        yield _Line(f"{places.label(file.path)}  (not loaded, since {file.problem})")
        return
    is_from_above = file in inventory.settings and file.path.parent.parent != places.folder
    yield _Line(places.label(file.path), _Remark.NEWER_CLIS_ONLY if is_from_above else None)
    for setting in inventory.settings_in(file):
        yield _Line(f"    {setting.key} = {_shown(setting)}", _remark(setting, file, state))


def _remark(setting: SettingsEntry, file: JsonFile, state: CliState) -> _Remark | None:
    if setting.trail:
        return None if setting.trail.is_complete else _Remark.NOT_FOLLOWED
    if setting.key == "permissions.defaultMode" and setting.value not in ("default", *STRICT_MODES):
        return _Remark.MODE_NOT_USED
    if (
        setting.key.startswith(_WIDENING_KEYS)
        and file.path.name == "settings.json"
        and not state.has_accepted_trust_dialog
    ):
        return _Remark.NEEDS_TERMINALS_TRUST
    return _Remark.NOT_FOLLOWED if setting.key.startswith(("enabledPlugins.", *_MARKETPLACE_KEYS)) else None


def _shown(setting: SettingsEntry) -> str:
    """The listing is saved in the notebook, so it shows no secret. A command is shown whole: it is what is trusted."""
    text = setting.value if isinstance(setting.value, str) else json.dumps(setting.value, ensure_ascii=False)
    if setting.trail or setting.key.endswith(".args"):
        return re.sub(r"[\w.~+/:@-]+", lambda word: mask_tokens(word[0]), text)
    return MASK if is_secret(setting.key, text) and "$" not in text else mask_tokens(text)
