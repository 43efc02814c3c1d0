"""Changes to files, by the CLI's own tools.

The CLI has checkpoints too, but they miss subagents, do not outlive `/clear`, and overwrite the user's later edits.
"""

import contextlib
import functools
import itertools
import stat
import zlib
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from turnwise._history.undo.plan import DROPPED, Plan, grouped

_MAX_BYTES = 256 * 2**20
_Mark = tuple[int, int] | None  # None where there is no file


class FileChange(Struct, eq=False):
    """What one call did to one file."""

    path: Path
    name: str  # as it is shown
    content: bytes | None  # what it held before
    mode: int
    before: _Mark
    new_folders: list[Path]  # deepest first
    is_dropped: bool
    left: _Mark = None

    @property
    def size(self) -> int:
        return len(self.content or b"")

    def is_made(self) -> bool:
        """Whether the file differs now. What it holds is noted as what the call left."""
        self.left = _read(self.path)[1]
        return self.left != self.before

    def drop(self) -> None:
        self.content, self.is_dropped = None, True


def before_edit(path: Path, name: str) -> FileChange:
    content, mark, mode = _read(path)
    missing = list(itertools.takewhile(lambda folder: _read(folder)[1] is None, path.parents))
    return FileChange(path, name, content, mode, mark, missing, is_dropped=content is None and mark is not None)


def shown(path: Path, folder: Path) -> str:
    return str(path.relative_to(folder) if path.is_relative_to(folder) else path)


def summary(changes: Sequence[FileChange]) -> list[str]:
    return [_described(own) for own in grouped(changes, lambda it: it.path).values()]


def add_to(plan: Plan, changes: Sequence[FileChange]) -> None:
    for path, own in reversed(grouped(changes, lambda it: it.path).items()):
        first, name = own[0], own[0].name
        if first.is_dropped:
            plan.cannot.append(f"{_described(own)}, since it could not be read, or {DROPPED}")
            continue
        plan.restores.append(_described(own))
        plan.steps.append((name, functools.partial(_restore, first)))
        if _read(path)[1] not in (own[-1].left, first.before):
            plan.overwrites.append(f"{name} has changed since, and that change will be lost")
        elif any(one.left != next_.before for one, next_ in itertools.pairwise(own)):
            plan.overwrites.append(f"{name} was also changed between Claude's edits, and that change will be lost")


def _described(own: Sequence[FileChange]) -> str:
    return f"{own[0].name}: {'new file' if own[0].before is None else 'edited'}"


def _read(path: Path) -> tuple[bytes | None, _Mark, int]:
    """Its content, a mark that changes with that, and its mode. A pipe or a device is never opened."""
    try:
        status = path.stat()
    except OSError:
        return None, None, 0
    with contextlib.suppress(OSError):
        if stat.S_ISREG(status.st_mode) and status.st_size <= _MAX_BYTES:
            content = path.read_bytes()
            return content, (len(content), zlib.crc32(content)), stat.S_IMODE(status.st_mode)
    return None, (status.st_size, status.st_mtime_ns), 0


def _restore(change: FileChange) -> None:
    if change.path.is_symlink():  # which it was not, so writing would change some other file
        change.path.unlink()
    if change.content is not None:
        change.path.parent.mkdir(parents=True, exist_ok=True)
        is_gone = not change.path.exists()
        change.path.write_bytes(change.content)  # in place, which keeps its owner and its other links
        if is_gone:
            change.path.chmod(change.mode)
        return
    change.path.unlink(missing_ok=True)
    with contextlib.suppress(OSError):  # something else has been put there
        for folder in change.new_folders:
            folder.rmdir()
