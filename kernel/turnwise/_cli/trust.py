"""A folder's own configuration, and whether the user has agreed to it.

A kernel starts when a notebook is opened, and the CLI would run a folder's hooks and MCP servers right then. So it
loads them only if the user has trusted exactly these bytes. The CLI also looks in the folders above, so we do too.
"""

import functools
import hashlib
import json
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from turnwise._cli.transcripts import config_folder
from turnwise._errors import TurnwiseError
from turnwise._storage import data_file, make_room

VERSION = 1
MAX_FILES = 5000
_MAX_INSTRUCTION_BYTES = 200_000
_INSTRUCTIONS = ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")
_SETTINGS = ("settings.json", "settings.local.json", ".mcp.json")
_SCRIPT_SUFFIXES = (".sh", ".bash", ".zsh", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".R", ".jl", ".ps1")
_INERT = re.compile(r"CLAUDE\.md|worktrees|agent-memory.*|__pycache__|\.ipynb_checkpoints|\.DS_Store|.*\.lock")

# Where trust could not be saved, it lasts as long as this process.
_unsaved: dict[Path, str] = {}


@dataclass(frozen=True)
class FolderConfig:
    folder: Path
    files: tuple[Path, ...]
    digest: str

    @property
    def trusted(self) -> bool:
        return 0 < len(self.files) <= MAX_FILES and _trusted_digest(self.folder) == self.digest

    @property
    def changed_since_trusted(self) -> bool:
        return _trusted_digest(self.folder) not in (None, self.digest)

    def listing(self) -> str:
        """Every setting that would apply, commands included, and the name of every other file."""
        lines = []
        for path in self.files[:MAX_FILES]:
            lines.append(os.path.relpath(path, self.folder))
            lines += (f"    {key} = {value}" for key, value in _settings(path))
        return "\n".join(lines)


def scan(folder: Path, env: Mapping[str, str]) -> FolderConfig:
    users_own = (config_folder(env), Path(env.get("HOME") or Path.home(), ".claude"))
    files: list[Path] = []
    for place in (folder, *folder.parents):
        found = [place / ".mcp.json"] if _is_file(place / ".mcp.json") else []
        if os.path.realpath(place / ".claude") not in map(os.path.realpath, users_own):
            found += _walk(place / ".claude")
        files += found + [script for path in found for script in _scripts_named_in(path, place)]
    files = list(dict.fromkeys(files))
    digests = json.dumps([(os.path.relpath(path, folder), _digest(path)) for path in files[:MAX_FILES]])
    return FolderConfig(folder, tuple(files), hashlib.sha256(digests.encode()).hexdigest())


def grant(config: FolderConfig) -> bool:
    """Returns whether the trust could be saved for later kernels."""
    if len(config.files) > MAX_FILES:
        raise TurnwiseError(f"This folder's .claude/ holds over {MAX_FILES:,} files, which is too many to check.")
    path = data_file("trust", config.folder, ".json")
    draft = path.with_suffix(f".{os.getpid()}")
    try:
        make_room(path)
        draft.write_text(json.dumps({"version": VERSION, "folder": str(config.folder), "digest": config.digest}))
        draft.replace(path)
    except OSError:
        _unsaved[config.folder] = config.digest
        return False
    _unsaved.pop(config.folder, None)
    return True


def revoke(folder: Path) -> None:
    _unsaved.pop(folder, None)
    data_file("trust", folder, ".json").unlink(missing_ok=True)


def instructions(folder: Path, env: Mapping[str, str]) -> str:
    """The CLAUDE.md files. They run nothing, but the flag that keeps hooks out drops them too."""
    parts = []
    for place in reversed((folder, *folder.parents)):
        for path in (place / name for name in _INSTRUCTIONS):
            # A link out of its folder could send any file of the user's to the model.
            if _is_file(path) and path.resolve().is_relative_to(place) and path.parent != config_folder(env):
                parts.append(f"The project's instructions, from {path}:\n\n{_read(path, _MAX_INSTRUCTION_BYTES)}")
    return "\n\n".join(parts)


def _trusted_digest(folder: Path) -> str | None:
    if folder in _unsaved:
        return _unsaved[folder]
    try:
        record = json.loads(_read(data_file("trust", folder, ".json")))
    except ValueError:
        return None
    return record.get("digest") if isinstance(record, dict) and record.get("version") == VERSION else None


def _walk(top: Path) -> list[Path]:
    files: list[Path] = []
    seen = set()
    for parent, folders, names in os.walk(top, followlinks=True):
        if (real := os.path.realpath(parent)) in seen or len(files) > MAX_FILES:
            folders.clear()
            continue
        seen.add(real)
        at_top = parent == str(top)  # further down, a skill could hide under an inert name
        folders[:] = sorted(name for name in folders if not (at_top and _INERT.fullmatch(name)))
        paths = (Path(parent, name) for name in sorted(names) if not (at_top and _INERT.fullmatch(name)))
        files += filter(_is_file, paths)
    return files


def _settings(path: Path) -> Iterator[tuple[str, str]]:
    if path.name not in _SETTINGS:
        return
    text = _read(path)
    try:
        yield from list(_flattened("", json.loads(text)))
    except (ValueError, RecursionError):
        yield "(not JSON)", text


def _flattened(key: str, value: object) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _flattened(f"{key}.{name}" if key else name, item)
    elif isinstance(value, list) and any(isinstance(item, dict) for item in value):
        for item in value:
            yield from _flattened(key, item)
    else:
        yield key, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _scripts_named_in(path: Path, place: Path) -> Iterator[Path]:
    """Files that a hook or a server names. Changing one changes what would run as surely as changing the hook."""
    for key, value in _settings(path):
        if key.endswith(("command", "args", "Helper")):
            local = re.sub(r"\"?\$\{?CLAUDE_PROJECT_DIR\}?\"?", ".", value)
            for words in re.findall(r""""([^"]+)"|'([^']+)'|>+\s*\S+|([^\s;&|()<>,\[\]]+)""", local):
                script = Path(os.path.normpath(place / "".join(words)))
                if script.is_relative_to(place) and _is_file(script) and _is_program(script):
                    yield script


def _is_program(path: Path) -> bool:
    """A log or a database that a hook writes to must not undo the trust."""
    return path.suffix in _SCRIPT_SUFFIXES or os.access(path, os.X_OK) or _read(path, 2) == "#!"


def _digest(path: Path) -> str:
    try:
        stat = path.stat()
        return _hash(path, (stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))
    except OSError:
        return "unreadable"


@functools.lru_cache(maxsize=2 * MAX_FILES)
def _hash(path: Path, _version: object) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _is_file(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113 - unlike the method, it never raises


def _read(path: Path, limit: int = -1) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(limit)
    except OSError:
        return ""
    return data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig", errors="replace")
