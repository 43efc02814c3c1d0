"""Reading files in a way that can later tell, cheaply, whether any answer would now be different."""

import contextlib
import os
from pathlib import Path

from turnwise._files import Stamp, stamp

MAX_FILES = 5000


def real(path: Path) -> Path:
    """Unlike `Path.resolve`, it does not raise on a loop of links."""
    return Path(os.path.realpath(path))


class Disk:
    """Answers questions about files, and remembers each path that it was asked about, present or not."""

    def __init__(self) -> None:
        self._present: dict[str, Stamp] = {}
        self._absent: set[str] = set()

    def has_changed(self) -> bool:
        return any(os.access(path, os.F_OK) for path in self._absent) or any(
            stamp(path) != before for path, before in self._present.items()
        )

    def is_file(self, path: Path) -> bool:
        return self._exists(path) and os.path.isfile(path)  # noqa: PTH113 - unlike the method, it never raises

    def is_folder(self, path: Path) -> bool:
        return self._exists(path) and os.path.isdir(path)  # noqa: PTH112

    def text(self, path: Path) -> str:
        """Empty if the file is missing or cannot be read."""
        try:
            return path.read_text("utf-8-sig", errors="replace") if self.is_file(path) else ""
        except OSError:
            return ""

    def files_in(self, top: Path) -> list[Path]:
        """The files at or under `top`, through links as the CLI goes. It stops soon after `MAX_FILES`."""
        if not self.is_folder(top):
            return [top] if self.is_file(top) else []
        files: list[Path] = []
        visited = set()
        for parent, folders, names in os.walk(top, followlinks=True):
            if (target := real(Path(parent))) in visited or len(files) > MAX_FILES:
                folders.clear()
                continue
            visited.add(target)
            self._exists(Path(parent))
            folders.sort()
            files += filter(self.is_file, (Path(parent, name) for name in sorted(names)))
        return files

    def entries(self, folder: Path) -> list[Path]:
        try:
            return sorted(folder.iterdir()) if self.is_folder(folder) else []
        except OSError:
            return []

    def _exists(self, path: Path) -> bool:
        if (found := stamp(path)) is not None:
            self._present.setdefault(str(path), found)
            return True
        while path.parent != path and stamp(path.parent) is None:  # one missing folder stands for all that is in it
            path = path.parent
        with contextlib.suppress(ValueError):  # raised for a name that no file can have
            os.access(path, os.F_OK)
            self._absent.add(str(path))
        return False
