"""Files of JSON lines that several kernels append to, and that a kill can cut short."""

import errno
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from turnwise._driver.events import Json

_STARTS = b'{"version":'


def lines(data: bytes) -> Iterator[tuple[int, bytes]]:
    """The numbered lines that hold something, less a last one that a kill has torn."""
    *whole, last = data.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n").replace(b"\r", b"\n").split(b"\n")
    for number, line in enumerate(whole if _is_torn(last) else [*whole, last], 1):
        if line.strip():
            yield number, line


def append(path: Path, entry: Json) -> None:
    """Adds the whole line or, if that raises OSError, none of it. The entry's first key is `version`."""
    line = json.dumps(entry, ensure_ascii=False, separators=(",", ":")).encode(errors="backslashreplace") + b"\n"
    with path.open("a+b", buffering=0) as file:
        _lock(file)
        end = file.seek(0, os.SEEK_END)
        file.seek(max(end - 1, 0))
        if file.read(1) not in b"\r\n":  # rare, so reading it all is no cost
            file.seek(0)
            last = file.readall().removeprefix(b"\xef\xbb\xbf").splitlines()[-1:]
            if last and _is_torn(last[0]):
                end = file.truncate(end - len(last[0]))
            elif last:
                line = b"\n" + line
        try:
            rest = memoryview(line)
            while rest:
                rest = rest[file.write(rest) :]
        except OSError:
            file.truncate(end)
            raise


def _lock(file: IO[bytes]) -> None:
    """Until the file is closed. The lock is on the file itself, so it leaves nothing beside the user's notebook."""
    import portalocker  # not at the kernel's start

    try:
        portalocker.lock(file, portalocker.LOCK_EX)
    except portalocker.LockException as error:
        raise OSError(errno.ENOLCK, f"it cannot be locked ({error})") from error


def _is_torn(last: bytes) -> bool:
    """Whether this is the beginning of a line of ours. Anything else is damage, and is never dropped."""
    if not last or not _STARTS.startswith(last[: len(_STARTS)]):
        return False
    try:
        json.JSONDecoder().raw_decode(last.decode(errors="replace"))
    except (ValueError, RecursionError):
        return True
    return False
