"""The files that Claude has written or been shown. When one changes, the CLI sends the changed lines, past every hook.

That is how a password would go that the user has typed into a file that Claude prepared. Between turns the CLI can be
told that it has seen the new version. During a turn it cannot.
"""

import threading
from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct

from turnwise._files import Stamp, stamp
from turnwise._secrets import secrets_in
from turnwise._secrets.sources import text_of


class _Version(Struct, frozen=True):
    stamp: Stamp | None
    secrets: frozenset[str] = frozenset()


class ChangedFile(Struct, frozen=True):
    """Of a file that now holds a secret."""

    path: Path
    modified_ns: int
    has_new_secret: bool
    is_certain: bool  # a file from a resumed conversation may not have changed at all


class SeenFiles:
    """Those of one CLI. Any thread may use this."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._versions: dict[Path, _Version | None] = {}
        self._named: set[Path] = set()

    def note(self, path: Path, *, was_masked: bool) -> None:
        """The bundled CLI reports no lines of a file that a hook has masked, so only its later secrets matter."""
        version = _read(path) if was_masked else _Version(stamp(path))
        with self._lock:
            self._versions[path] = version

    def note_from_history(self, paths: Iterable[Path]) -> None:
        with self._lock:
            self._versions |= dict.fromkeys(paths)

    def note_named(self, paths: Iterable[Path]) -> None:
        """By a call or a mention. The CLI reports no change to these, but may read them again when it compacts."""
        with self._lock:
            self._named.update(paths)

    def all(self) -> list[Path]:
        with self._lock:
            return sorted(self._named | self._versions.keys())

    def take_changes(self) -> list[ChangedFile]:
        """Each is given once."""
        changes = []
        with self._lock:
            for path, then in self._versions.items():
                if then is not None and then.stamp == stamp(path):
                    continue
                self._versions[path] = now = _read(path)
                if now.stamp is not None and now.secrets:
                    is_new = then is None or not now.secrets <= then.secrets
                    changes.append(ChangedFile(path, now.stamp.modified_ns, is_new, then is not None))
        return changes


def _read(path: Path) -> _Version:
    return _Version(stamp(path), frozenset(secrets_in(text_of(path))))
