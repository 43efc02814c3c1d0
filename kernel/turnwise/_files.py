"""Has this file changed? Its stamp says so cheaply, and its contents for certain."""

import hashlib
import os
import stat
import time
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from turnwise._blocking import blocking

_BLOCK_BYTES = 2**20
_TICK_NS = 2 * 10**9  # of the coarsest clock that a file system has


class Stamp(NamedTuple):
    """What tells one version of a file from another, without reading it."""

    inode: int
    size: int
    modified_ns: int
    changed_ns: int
    mode: int

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)


def stamp(path: str | Path) -> Stamp | None:
    try:
        status = os.stat(path)  # noqa: PTH116 - a Path would double the cost of checking a folder's settings
    except (OSError, ValueError):
        return None
    return Stamp(status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_mode)


@dataclass(frozen=True, eq=False)
class FileVersion:
    """A file at one moment. Two are equal if they have the same bytes or, where those cannot be read, stamp."""

    stamp: Stamp | None  # None where there is nothing at the path
    digest: str = ""  # for a recording. Line ends do not count, since git changes them. Empty if it cannot be read
    checksum: int = 0  # of the exact bytes
    is_settled: bool = False  # it was old enough for any later write to show in its stamp

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, FileVersion):
            return NotImplemented
        if self.digest and other.digest:
            return (self.digest, self.checksum) == (other.digest, other.checksum)
        return self.stamp == other.stamp


@blocking
def version(path: Path, earlier: FileVersion | None = None) -> FileVersion:
    """It is not read again if it cannot have changed since `earlier`. A pipe or a device is never opened."""
    now = stamp(path)
    if earlier is not None and earlier.is_settled and earlier.stamp == now:
        return earlier
    if now is None or not stat.S_ISREG(now.mode):
        return FileVersion(now)
    is_settled = time.time_ns() - max(now.modified_ns, now.changed_ns) > _TICK_NS
    try:
        return FileVersion(now, *_hashes(path), is_settled)
    except OSError:
        return FileVersion(now)


def _hashes(path: Path) -> tuple[str, int]:
    digest, checksum = hashlib.sha256(), 0
    with path.open("rb") as file:
        is_text = b"\0" not in file.peek()
        while block := file.read(_BLOCK_BYTES):
            if block.endswith(b"\r"):
                block += file.read(1)
            digest.update(block.replace(b"\r\n", b"\n") if is_text else block)
            checksum = zlib.crc32(block, checksum)
    return digest.hexdigest()[:32], checksum
