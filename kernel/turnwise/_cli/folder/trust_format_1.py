"""The digest that trust was stored as in format 1, for converting it. Its answer must never change."""

import hashlib
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from turnwise._cli.folder.disk import real
from turnwise._cli.folder.inventory import digest, flattened
from turnwise._cli.folder.places import Places
from turnwise._cli.folder.scripts import is_program
from turnwise._cli.folder.settings import JsonFile

_SETTINGS = ("settings.json", "settings.local.json", ".mcp.json")
_INERT = re.compile(r"CLAUDE\.md|worktrees|agent-memory.*|__pycache__|\.ipynb_checkpoints|\.DS_Store|.*\.lock")


def covered(places: Places) -> list[Path]:
    disk, files = places.disk, []
    for place in places.upwards:
        found = [place / ".mcp.json"] if disk.is_file(place / ".mcp.json") else []
        if real(place / ".claude") not in (real(places.user), real(places.home / ".claude")):
            entries = [entry for entry in disk.entries(place / ".claude") if not _INERT.fullmatch(entry.name)]
            found += (path for entry in sorted(entries, key=disk.is_folder) for path in disk.files_in(entry))
        named = (script for path in found if path.name in _SETTINGS for script in _named_in(path, place))
        files += found + [script for script in named if disk.is_file(script) and is_program(script)]
    return list(dict.fromkeys(files))


def digest_of(files: list[Path], folder: Path) -> str:
    digests = json.dumps([(os.path.relpath(path, folder), digest(path)) for path in files])
    return hashlib.sha256(digests.encode()).hexdigest()


def _named_in(path: Path, place: Path) -> Iterator[Path]:
    for key, value, _ in flattened("", JsonFile.read(path).values, {}):
        if key.endswith(("command", "args", "Helper")):
            local = re.sub(r"\"?\$\{?CLAUDE_PROJECT_DIR\}?\"?", ".", _text(value))
            for words in re.findall(r""""([^"]+)"|'([^']+)'|>+\s*\S+|([^\s;&|()<>,\[\]]+)""", local):
                if (script := Path(os.path.normpath(place / "".join(words)))).is_relative_to(place):
                    yield script


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
