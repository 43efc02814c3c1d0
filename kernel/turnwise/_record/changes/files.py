"""Changes to files, by the CLI's own tools.

The CLI has checkpoints too, but they miss subagents, do not outlive `/clear`, and overwrite the user's later edits.
"""

import contextlib
import functools
import itertools
import stat
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from turnwise._files import FileVersion, stamp, version
from turnwise._record.changes.plan import DROPPED, UndoPlan, grouped

_MAX_BYTES = 256 * 2**20


class FileChange(Struct, eq=False):
    """What one call did to one file."""

    path: Path
    name: str  # as it is shown
    content: bytes | None  # what it held before
    before: FileVersion
    left: FileVersion
    new_folders: list[Path]  # deepest first

    @property
    def size(self) -> int:
        return len(self.content or b"")

    @property
    def is_dropped(self) -> bool:
        return self.content is None and self.before.stamp is not None

    def is_made(self) -> bool:
        """Whether the file differs now. What it holds is noted as what the call left."""
        self.left = version(self.path, self.left)
        return self.left != self.before

    def drop(self) -> None:
        self.content = None


def before_edit(path: Path, name: str) -> FileChange:
    before, content = version(path), None
    if before.digest and before.stamp and before.stamp.size <= _MAX_BYTES:
        with contextlib.suppress(OSError):
            content = path.read_bytes()
    missing = list(itertools.takewhile(lambda folder: stamp(folder) is None, path.parents))
    return FileChange(path, name, content, before, before, missing)


def shown(path: Path, folder: Path) -> str:
    return str(path.relative_to(folder) if path.is_relative_to(folder) else path)


def summary(changes: Sequence[FileChange]) -> list[str]:
    return [_described(own) for own in grouped(changes, lambda it: it.path).values()]


def add_to(plan: UndoPlan, changes: Sequence[FileChange]) -> None:
    for path, own in reversed(grouped(changes, lambda it: it.path).items()):
        first, name = own[0], own[0].name
        if first.is_dropped:
            plan.cannot.append(f"{_described(own)}, since it could not be read, or {DROPPED}")
            continue
        plan.restores.append(_described(own))
        plan.steps.append((name, functools.partial(_restore, first)))
        if version(path) not in (own[-1].left, first.before):
            plan.overwrites.append(f"{name} has changed since, and that change will be lost")
        elif any(one.left != next_.before for one, next_ in itertools.pairwise(own)):
            plan.overwrites.append(f"{name} was also changed between Claude's edits, and that change will be lost")


def _described(own: Sequence[FileChange]) -> str:
    return f"{own[0].name}: {'new file' if own[0].before.stamp is None else 'edited'}"


def _restore(change: FileChange) -> None:
    if change.path.is_symlink():  # which it was not, so writing would change some other file
        change.path.unlink()
    if change.content is not None:
        change.path.parent.mkdir(parents=True, exist_ok=True)
        is_gone = not change.path.exists()
        change.path.write_bytes(change.content)  # in place, which keeps its owner and its other links
        if is_gone and change.before.stamp:
            change.path.chmod(stat.S_IMODE(change.before.stamp.mode))
        return
    change.path.unlink(missing_ok=True)
    with contextlib.suppress(OSError):  # something else has been put there
        for folder in change.new_folders:
            folder.rmdir()
