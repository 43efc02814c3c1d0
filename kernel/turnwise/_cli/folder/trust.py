"""Whether the user has agreed to a folder's configuration, exactly as it is now."""

import json
import os
import threading
import time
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
            return _converted(inventory, digest, path)
    return Standing(inventory)


def grant(standing: Standing) -> bool:
    """Returns whether the trust could be saved for later kernels."""
    if len(standing.inventory.digests) > MAX_FILES:
        raise TurnwiseError(f"This folder's .claude/ holds over {MAX_FILES:,} files, which is too many to check.")
    return _save(standing.inventory, _as_text(time.time_ns()))


def revoke(folder: Path) -> None:
    _unsaved.pop(folder, None)
    data_file("trust", folder, ".json").unlink(missing_ok=True)


def _save(inventory: Inventory, granted_at: str) -> bool:
    folder = inventory.places.folder
    record = {"version": VERSION, "folder": str(folder), "granted_at": granted_at, "files": inventory.digests}
    path = data_file("trust", folder, ".json")
    draft = path.with_suffix(f".{os.getpid()}-{threading.get_ident()}")
    try:
        make_room(path)
        draft.write_text(json.dumps(record))
        draft.replace(path)
    except OSError:
        _unsaved[folder] = record
        return False
    _unsaved.pop(folder, None)
    return True


def _converted(inventory: Inventory, digest: str, record: Path) -> Standing:
    """Trust in format 1 that still holds is saved anew. One that does not is kept, since the files may change back.

    Its digest missed some scripts. Those count as unchanged if they were last touched before it was stored.
    """
    covered, stored_at = trust_format_1.covered(inventory.places), _touched(record)
    missed = {*inventory.loaded, *inventory.watched}.difference(covered)
    is_same = trust_format_1.digest_of(covered, inventory.places.folder) == digest
    if not is_same or any(_touched(path) > stored_at for path in missed) or len(inventory.digests) > MAX_FILES:
        return Standing(inventory, changes=[])
    _save(inventory, granted_at := _as_text(stored_at))
    return Standing(inventory, trusted=True, granted_at=granted_at)


def _as_text(time_ns: int) -> str:
    return datetime.fromtimestamp(time_ns / 1e9).astimezone().isoformat(" ", "milliseconds")


def _touched(path: Path) -> int:
    found = stamp(path)
    return found.changed_ns if found else 0
