"""How much the snapshots of one call may take."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path

import psutil

from turnwise._record.values.disk import SpillFiles

TOO_LARGE = "it is too large to keep. See the settings undo_memory_mb and undo_disk_mb"
# For each version of control groups: the files with its limit and its use, and the entry for cache that it can free.
_CGROUP_FILES = {
    "": ("memory.max", "memory.current", "inactive_file"),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
}


class Room:
    """It is used up as snapshots are taken."""

    def __init__(self, limit: int, used: int, disk: SpillFiles) -> None:
        """`limit` is for all snapshots in memory, and those of earlier calls have `used` some of it."""
        self.disk, self._left, self._used = disk, limit, used
        self.most_pinned = free_memory() // 4  # for a value that the code may replace, and that we would keep alive

    def is_free(self, size: int) -> bool:
        """Whether there is this much beside the snapshots of earlier calls."""
        return size <= self._left - self._used

    def take(self, size: int) -> bool:
        """Memory for one snapshot, which may push out those of earlier calls."""
        if size > self._left:
            return False
        self._left -= size
        return True


def free_memory() -> int:
    """What this process may still take, under the machine's memory, `ulimit` and a container's limit."""
    return max(min(psutil.virtual_memory().available, *_left_under_ulimit(), *_left_in_cgroups(), 2**63), 0)


def _left_under_ulimit() -> Iterator[int]:
    if hasattr(process := psutil.Process(), "rlimit"):
        used = process.memory_info()
        for kind, taken in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, getattr(used, "data", used.rss))):
            if (limit := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
                yield limit - taken


def _left_in_cgroups(root: Path = Path("/")) -> Iterator[int]:
    """A limit on any group above ours holds too. Inside a container, our group may be mounted as the top one."""
    try:
        memberships = (root / "proc/self/cgroup").read_text()
    except OSError:
        return
    for controller, name in re.findall(r"(?m)^\d+:(|memory):/(.*)", memberships):
        limit, usage, cache = _CGROUP_FILES[controller]
        for group in (root / "sys/fs/cgroup" / controller / it for it in (Path(name), *Path(name).parents)):
            with contextlib.suppress(OSError, ValueError):  # it has no limit
                left = int((group / limit).read_text()) - int((group / usage).read_text())
                yield left + int(dict(map(str.split, (group / "memory.stat").read_text().splitlines())).get(cache, 0))
