"""All that a CLI would load from a folder, beside instructions, if the folder were trusted."""

import functools
import hashlib
import itertools
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec import Struct

from turnwise._cli.folder import settings
from turnwise._cli.folder.disk import MAX_FILES
from turnwise._cli.folder.places import Places
from turnwise._cli.folder.restrictions import only_restricts
from turnwise._cli.folder.scripts import Trail
from turnwise._cli.folder.settings import JsonFile, Owner
from turnwise._files import Stamp, stamp

# The CLI looks for these in the folders above too. It takes settings.json only from the folder itself.
_INHERITED = ("agents", "commands", "output-styles", "routines", "skills", "workflows")
_SCHEDULE = ".claude/scheduled_tasks.json"
_INERT = re.compile(
    r"(CLAUDE|AGENTS)\.md|rules|worktrees|agent-memory.*|__pycache__|\.ipynb_checkpoints|\.DS_Store|.*\.lock"
)
_COMMAND_KEYS = ("command", "Helper", "AuthRefresh", "CredentialExport", "processWrapper")


class SettingsEntry(Struct, frozen=True):
    """One value in a JSON file. A command has the trail of what it runs."""

    key: str
    value: Any
    trail: Trail | None = None


@dataclass(frozen=True)
class Inventory:
    """The files that trust is about."""

    places: Places
    settings: tuple[JsonFile, ...]
    servers: tuple[JsonFile, ...]
    extensions: tuple[Path, ...]  # skills, commands, agents and the like

    @classmethod
    def take(cls, places: Places) -> "Inventory":
        disk = places.disk
        servers = filter(disk.is_file, (place / ".mcp.json" for place in places.upwards))
        trees = [folder / name for folder in _configuration_folders(places) for name in _INHERITED]
        return cls(
            places,
            tuple(settings.read(places, Owner.FOLDER)),
            tuple(map(JsonFile.read, servers)),
            tuple(path for top in (*trees, places.folder / _SCHEDULE) for path in disk.files_in(top)),
        )

    @property
    def loaded(self) -> tuple[Path, ...]:
        return *(file.path for file in (*self.settings, *self.servers)), *self.extensions

    @property
    def needs_trust(self) -> bool:
        has_servers = any(file.get("mcpServers") for file in self.servers)
        return has_servers or bool(self.extensions) or not all(map(only_restricts, self.settings))

    @property
    def has_schedule(self) -> bool:
        return self.places.folder / _SCHEDULE in self.extensions

    @functools.cached_property
    def watched(self) -> tuple[Path, ...]:
        """What the CLI does not load, but a command may run: the scripts that are named, and the rest of .claude/."""
        if not (loaded := set(self.loaded)):
            return ()
        trails = (setting.trail for file in (*self.settings, *self.servers) for setting in self.settings_in(file))
        paths = [script for trail in trails if trail for script in trail.scripts]
        if not self.places.is_users_own(own := self.places.folder / ".claude"):
            entries = (entry for entry in self.places.disk.entries(own) if not _INERT.fullmatch(entry.name))
            paths += (path for entry in entries for path in self.places.disk.files_in(entry))
        return tuple(path for path in dict.fromkeys(paths) if path not in loaded)

    @functools.cached_property
    def digests(self) -> dict[str, str]:
        paths = (*self.loaded, *self.watched)[: MAX_FILES + 1]
        return {os.path.relpath(path, self.places.folder): digest(path) for path in paths}

    def settings_in(self, file: JsonFile) -> Iterator[SettingsEntry]:
        for key, value, siblings in flattened("", file.values, {}):
            if not (key.endswith(_COMMAND_KEYS) and isinstance(value, str) and value):
                yield SettingsEntry(key, value)
                continue
            trail, arguments = Trail(self.places), siblings.get("args")
            if isinstance(arguments, list) or re.fullmatch(r"mcpServers\..*\.command", key):
                words = map(str, arguments if isinstance(arguments, list) else [])
                trail.follow_words([value, *words], self.places.folder)  # no shell is involved
            else:
                trail.follow_line(value, self.places.folder)
            yield SettingsEntry(key, value, trail)

    def ignored(self) -> list[Path]:
        """Settings above the folder, which a user may well expect to apply."""
        folders = (it for it in _configuration_folders(self.places) if it.parent != self.places.folder)
        paths = (folder / name for folder in folders for name in ("settings.json", "settings.local.json"))
        return [path for path in paths if self.places.disk.is_file(path) and path not in self.loaded]


def digest(path: Path) -> str:
    try:
        return _hash(path, stamp(path))
    except OSError:
        return "unreadable"


@functools.lru_cache(maxsize=2 * MAX_FILES)
def _hash(path: Path, _version: Stamp | None) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _configuration_folders(places: Places) -> list[Path]:
    """Each .claude/ up to the git root or the home, and that of a worktree's main checkout."""
    above = itertools.takewhile(lambda place: place != places.home, places.upwards)
    roots = [place for place in above if places.checkout is None or place.is_relative_to(places.checkout)]
    folders = dict.fromkeys(root / ".claude" for root in (*roots, places.repository) if root)
    return [folder for folder in folders if places.disk.is_folder(folder) and not places.is_users_own(folder)]


def flattened(key: str, value: Any, siblings: dict[str, Any]) -> Iterator[tuple[str, Any, dict[str, Any]]]:
    if isinstance(value, dict):
        for name, item in value.items():
            yield from flattened(f"{key}.{name}" if key else name, item, value)
    elif isinstance(value, list) and any(isinstance(item, dict) for item in value):
        for item in value:
            yield from flattened(key, item, siblings)
    else:
        yield key, value, siblings
