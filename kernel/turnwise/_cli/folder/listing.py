"""An inventory as text, for the user to read before trusting it."""

import json
import re
from collections.abc import Iterator

from turnwise._cli.folder.disk import MAX_FILES
from turnwise._cli.folder.inventory import Inventory, Setting
from turnwise._cli.folder.settings import JsonFile
from turnwise._secrets import MASK, is_secret_name, mask_tokens

NOT_FOLLOWED = "  (not followed)"
_HOLDS_COMMANDS = re.compile(r"^hooks:|^mcpServers:|!`|^```!", re.MULTILINE)
_PLUGIN_KEYS = ("enabledPlugins.", "extraKnownMarketplaces.", "additionalMarketplaces.")


def listing(inventory: Inventory) -> str:
    """Every setting that would apply, commands included, and the name of every other file."""
    label, disk = inventory.places.label, inventory.places.disk
    loaded = [line for file in (*inventory.settings, *inventory.servers) for line in _json_file(file, inventory)]
    for path in inventory.extensions[:MAX_FILES]:
        holds_commands = path.suffix == ".md" and _HOLDS_COMMANDS.search(disk.text(path))
        loaded.append(label(path) + "  (its commands are not followed)" * bool(holds_commands))
    sections = ["\n".join(loaded)] if loaded else []
    for title, paths in (
        ("Also watched, since a command may run them:", inventory.watched[:MAX_FILES]),
        ("Not loaded, nor by a terminal in this folder:", inventory.ignored()),
    ):
        if paths:
            sections.append("\n    ".join([title, *map(label, paths)]))
    if any(line.endswith("not followed)") for line in loaded):
        sections.append("Not followed: what it runs can change without undoing the trust.")
    return "\n\n".join(sections)


def _json_file(file: JsonFile, inventory: Inventory) -> Iterator[str]:
    places = inventory.places
    if file.problem:
        yield f"{places.label(file.path)}  (not loaded, since {file.problem})"
        return
    is_from_above = file in inventory.settings and file.path.parent.parent != places.folder
    yield places.label(file.path) + "  (older CLIs do not load it)" * is_from_above
    for setting in inventory.settings_in(file):
        is_open = not setting.trail.is_complete if setting.trail else setting.key.startswith(_PLUGIN_KEYS)
        yield f"    {setting.key} = {_shown(setting)}{NOT_FOLLOWED * is_open}"


def _shown(setting: Setting) -> str:
    """The listing is saved in the notebook, so it shows no secret. A command is shown whole: it is what is trusted."""
    text = setting.value if isinstance(setting.value, str) else json.dumps(setting.value, ensure_ascii=False)
    if setting.trail or setting.key.endswith(".args"):
        return re.sub(r"[\w.~+/:@-]+", lambda word: mask_tokens(word[0]), text)
    return MASK if is_secret_name(setting.key) and "$" not in text else mask_tokens(text)
