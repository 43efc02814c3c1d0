"""Whether the user has agreed to a folder's configuration, exactly as it is now."""

import json
import os
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path

from msgspec import Struct

from turnwise._cli.folder import trust_format_1
from turnwise._cli.folder.disk import MAX_FILES
from turnwise._cli.folder.inventory import Inventory
from turnwise._cli.folder.places import Places
from turnwise._cli.folder.settings import JsonFile
from turnwise._driver.events import Json
from turnwise._errors import TurnwiseError
from turnwise._files import stamp
from turnwise._storage import data_file, make_room

VERSION = 2

# Where trust could not be saved, it lasts as long as this process.
_unsaved: dict[Path, Json] = {}


class Standing(Struct, frozen=True):
    """A folder's files, compared with those that were trusted."""

    inventory: Inventory
    trusted: bool = False
    changes: list[str] | None = None  # if trust has lapsed, the files that are known to differ
    granted_at: str = ""

    @property
    def files(self) -> tuple[Path, ...]:
        return self.inventory.loaded


def scan(folder: Path, env: Mapping[str, str]) -> Standing:
    inventory = Inventory.take(Places.find(folder, env))
    if not (digests := inventory.digests):
        return Standing(inventory)
    path = data_file("trust", folder, ".json")
    stored = JsonFile.read(path).values if inventory.places.disk.is_file(path) else {}
    match record := _unsaved.get(folder, stored):
        case {"version": 2, "files": dict(agreed)}:
            changes = sorted(name for name in {*agreed, *digests} if agreed.get(name) != digests.get(name))
            return Standing(inventory, not changes, changes or None, str(record.get("granted_at", "")))
        case {"version": 1, "digest": str(digest)}:
            is_valid = _is_valid_format_1(inventory, digest, path)
            return Standing(inventory, is_valid, None if is_valid else [])
    return Standing(inventory)


def grant(standing: Standing) -> bool:
    """Returns whether the trust could be saved for later kernels."""
    folder, digests = standing.inventory.places.folder, standing.inventory.digests
    if len(digests) > MAX_FILES:
        raise TurnwiseError(f"This folder's .claude/ holds over {MAX_FILES:,} files, which is too many to check.")
    now = datetime.now().astimezone().isoformat(" ", "milliseconds")
    record = {"version": VERSION, "folder": str(folder), "granted_at": now, "files": digests}
    path = data_file("trust", folder, ".json")
    draft = path.with_suffix(f".{os.getpid()}")
    try:
        make_room(path)
        draft.write_text(json.dumps(record))
        draft.replace(path)
    except OSError:
        _unsaved[folder] = record
        return False
    _unsaved.pop(folder, None)
    return True


def revoke(folder: Path) -> None:
    _unsaved.pop(folder, None)
    data_file("trust", folder, ".json").unlink(missing_ok=True)


def _is_valid_format_1(inventory: Inventory, digest: str, record: Path) -> bool:
    """Its digest missed some scripts. Those count as unchanged if they were last touched before it was stored."""
    covered = trust_format_1.covered(inventory.places)
    missed = {*inventory.loaded, *inventory.watched}.difference(covered)
    is_same = trust_format_1.digest_of(covered, inventory.places.folder) == digest
    return is_same and all(_touched(path) <= _touched(record) for path in missed)


def _touched(path: Path) -> int:
    found = stamp(path)
    return found.changed_ns if found else 0
