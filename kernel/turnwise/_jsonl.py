"""Files of versioned JSON lines, which several kernels append to, and which a kill can cut short."""

import contextlib
import errno
import json
import math
import os
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import IO, Any, Generic, TypeVar

import msgspec

from turnwise._blocking import blocking
from turnwise._driver.events import Json

T = TypeVar("T")
_STARTS = b'{"version":'
_RETRY_SECONDS = 0.005
_BOM = b"\xef\xbb\xbf"


class DamagedLine(ValueError):
    """Its text names the line, and says what is wrong with it."""


class LineFormat(Generic[T]):
    """One kind of file: how a line of each version is read."""

    def __init__(self, noun: str, decoders: Mapping[int, Callable[[Json], T]]) -> None:
        """`noun` says what a line holds. A decoder raises msgspec.ValidationError."""
        self._noun, self._decoders = noun, decoders

    def read(self, data: bytes, lines_before: int = 0) -> list[T]:
        """Raises DamagedLine, so that nothing is added to a file that is not wholly readable."""
        if data[:2] in (b"\xff\xfe", b"\xfe\xff"):
            raise DamagedLine("line 1: it was saved as UTF-16, and must be UTF-8")
        entries = []
        for number, line in lines(data):
            try:
                entries.append(self._decode(line))
            except ValueError as problem:
                raise DamagedLine(f"line {lines_before + number}: {problem}") from None
        return entries

    def readable(self, data: bytes) -> list[T]:
        """A line that this release cannot read is passed over."""
        entries = []
        for _, line in lines(data):
            with contextlib.suppress(ValueError):
                entries.append(self._decode(line))
        return entries

    def _decode(self, line: bytes) -> T:
        match entry := _parse(line):
            case {"version": int(version)} if version in self._decoders:
                try:
                    return self._decoders[version](entry)
                except msgspec.ValidationError as error:
                    raise ValueError(f"this is not {self._noun} ({error})") from None
            case {"version": int(version)} if version > max(self._decoders):
                raise ValueError(f"this is format {version}, from a newer Turnwise (upgrade to read it)")
        raise ValueError(f"this is not {self._noun}")


def lines(data: bytes) -> Iterator[tuple[int, bytes]]:
    """The numbered lines that hold something, less a last one that a kill has torn."""
    *whole, last = data.removeprefix(_BOM).replace(b"\r\n", b"\n").replace(b"\r", b"\n").split(b"\n")
    for number, line in enumerate(whole if _is_torn(last) else [*whole, last], 1):
        if line.strip():
            yield number, line


@blocking
def append(path: Path, entry: Json, patience: float = math.inf) -> None:
    """Adds the whole line or, if that raises OSError, none of it. The entry's first key is `version`.

    Raises TimeoutError if another program keeps the file locked for `patience` seconds.
    """
    line = json.dumps(entry, ensure_ascii=False, separators=(",", ":")).encode(errors="backslashreplace") + b"\n"
    with path.open("a+b", buffering=0) as file:
        _lock(file, patience)
        end = file.seek(0, os.SEEK_END)
        file.seek(max(end - 1, 0))
        if file.read(1) not in b"\r\n":  # rare, so reading it all is no cost
            file.seek(0)
            last = file.readall().removeprefix(_BOM).splitlines()[-1:]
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


def _lock(file: IO[bytes], patience: float) -> None:
    """Until the file is closed. The lock is on the file itself, so it leaves nothing beside the user's notebook."""
    import portalocker  # not at the kernel's start

    deadline = time.monotonic() + patience
    while True:
        try:
            portalocker.lock(file, portalocker.LOCK_EX | portalocker.LOCK_NB)
            return
        except portalocker.AlreadyLocked:
            if time.monotonic() > deadline:
                raise TimeoutError(errno.ETIMEDOUT, "another program has it locked") from None
            time.sleep(_RETRY_SECONDS)
        except portalocker.LockException as error:
            raise OSError(errno.ENOLCK, f"it cannot be locked ({error})") from error


def _parse(line: bytes) -> Any:
    if line.startswith((b"<<<<<<<", b"=======", b">>>>>>>", b"|||||||")):
        raise ValueError("this is a merge marker (delete the markers and keep both sides)")
    try:
        return json.loads(line.decode())
    except UnicodeDecodeError:
        raise ValueError("this is not UTF-8") from None
    except (ValueError, RecursionError):
        raise ValueError("this is not valid JSON") from None


def _is_torn(last: bytes) -> bool:
    """Whether this is the beginning of a line of ours. Anything else is damage, and is never dropped."""
    if not last or not _STARTS.startswith(last[: len(_STARTS)]):
        return False
    try:
        json.JSONDecoder().raw_decode(last.decode(errors="replace"))
    except (ValueError, RecursionError):
        return True
    return False
