"""The CLI's settings files: which there are, and what they hold."""

import enum
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from turnwise._cli.folder.places import MANAGED, Places
from turnwise._driver.events import Json


class Owner(enum.Enum):
    """Whose a settings file is."""

    USER = enum.auto()
    FOLDER = enum.auto()
    MANAGED = enum.auto()


@dataclass(frozen=True)
class JsonFile:
    """A file that should hold one JSON object. If it does not, `problem` says why and it has no values."""

    path: Path
    values: Json = field(default_factory=dict, repr=False)
    problem: str = ""

    @classmethod
    def read(cls, path: Path) -> "JsonFile":
        try:
            data = path.read_bytes()
            text = data.decode(json.detect_encoding(data), errors="replace")  # the CLI takes a BOM, and UTF-16
            values = json.loads(text) if text.strip() else {}
        except OSError as error:
            return cls(path, problem=f"it cannot be read: {error.strerror}")
        except (ValueError, RecursionError) as error:
            return cls(path, problem=f"it is not valid JSON: {error}")
        return cls(path, values) if isinstance(values, dict) else cls(path, problem="it does not hold a JSON object")

    def get(self, key: str) -> Any:
        return lookup(self.values, *key.split("."))

    def strings(self, key: str) -> list[str]:
        values = self.get(key)
        return [value for value in values if isinstance(value, str)] if isinstance(values, list) else []


def lookup(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def read(places: Places, *scopes: Owner) -> list[JsonFile]:
    """The files of these scopes, or of all. A later one takes precedence over an earlier one."""
    paths = (path for scope in scopes or Owner for path in _paths(places, scope))
    return [_checked(JsonFile.read(path)) for path in dict.fromkeys(paths) if places.disk.is_file(path)]


def merged(first: Json, second: Json) -> Json:
    """As the CLI joins two sources: lists add up, and otherwise the second wins."""
    result = dict(first)
    for key, value in second.items():
        match result.get(key), value:
            case dict(earlier), dict():
                result[key] = merged(earlier, value)
            case list(earlier), list():
                result[key] = earlier + value
            case _:
                result[key] = value
    return result


def _checked(file: JsonFile) -> JsonFile:
    """The CLI checks all the rest, but never sees the files of a folder that is not trusted."""
    if not isinstance(file.values.get("permissions", {}), dict):
        return JsonFile(file.path, problem="permissions is not an object")
    for key in ("permissions.deny", "permissions.ask"):
        if not isinstance(file.get(key), list | None):
            return JsonFile(file.path, problem=f"{key} is not a list")
    return file


def _paths(places: Places, scope: Owner) -> Iterator[Path]:
    match scope:
        case Owner.USER:
            yield places.user / "settings.json"
        case Owner.FOLDER:
            if not places.is_users_own(places.folder / ".claude"):
                yield places.folder / ".claude/settings.json"
            yield places.folder / ".claude/settings.local.json"
            if places.repository and places.repository != places.home:  # where newer CLIs save a rule
                yield places.repository / ".claude/settings.local.json"
        case Owner.MANAGED:
            yield MANAGED / "managed-settings.json"
            drop_ins = places.disk.entries(MANAGED / "managed-settings.d")
            yield from (path for path in drop_ins if path.suffix == ".json" and not path.name.startswith("."))
            yield places.user / "remote-settings.json"  # the CLI's copy of an organisation's policy
