"""The files that a turn looked at or changed."""

import contextlib
import glob
import itertools
import os
import re
from collections.abc import Iterator
from pathlib import Path

from turnwise._driver import fields
from turnwise._driver.events import ToolCall
from turnwise._files import version
from turnwise._history.replay.location import SUFFIX
from turnwise._history.replay.turn import short_digest

ABSENT = "absent"
MAX_NAMED = 50  # by one call
_WORDS = re.compile(r"""'([^']+)'|"([^"]+)"|((?:\\.|[^\s'"<>|;&()=])+)""")
_CHANGE_WITH_EVERY_RUN = (".ipynb", SUFFIX, "__pycache__")


def digest(path: Path) -> str:
    """Of a file's whole contents, or of the names in a folder."""
    found = version(path)
    if found.stamp is not None and found.stamp.is_folder:
        with contextlib.suppress(OSError):
            return short_digest(sorted(filter(_counts, (entry.name for entry in path.iterdir()))))
    return found.digest or ABSENT


def label(path: Path, folder: Path) -> str:
    """A name for it that holds in a colleague's copy of the project too."""
    is_near = any(path.is_relative_to(place) for place in (folder, *folder.parents[:2]) if place.name)
    return Path(os.path.relpath(path, folder)).as_posix() if is_near else str(path)


def named_by(call: ToolCall, folder: Path) -> list[Path]:
    """Those that a call of one of the CLI's tools names. For a shell command or a search, that may not be all."""
    if path := fields.text(call.input, "file_path") or fields.text(call.input, "notebook_path"):
        return [Path(os.path.normpath(folder / os.path.expanduser(path)))]  # noqa: PTH111 - this never raises
    found = (Path(os.path.normpath(path)) for word in _words(call) for path in _expanded(word, folder))
    return list(dict.fromkeys(itertools.islice((path for path in found if _counts(path.name)), MAX_NAMED)))


def _words(call: ToolCall) -> Iterator[str]:
    if call.name == "Bash":
        words = _WORDS.findall(fields.text(call.input, "command")[:10_000])
        yield from (single or double or re.sub(r"\\(.)", r"\1", bare) for single, double, bare in words)
    elif call.name in ("Glob", "Grep"):
        path, pattern = fields.text(call.input, "path"), "pattern" if call.name == "Glob" else "glob"
        yield from filter(None, [path, os.path.join(path, fields.text(call.input, pattern))])  # noqa: PTH118


def _expanded(word: str, folder: Path) -> Iterator[Path]:
    """Only within the folder: a command also names programs, devices and scratch files."""
    if "\0" not in word and Path(os.path.normpath(folder / word)).is_relative_to(folder):
        yield from (folder / path for path in glob.iglob(word, root_dir=folder))  # noqa: PTH207 - it may be absolute


def _counts(name: str) -> bool:
    return not (name.startswith(".") or name.endswith(_CHANGE_WITH_EVERY_RUN))
