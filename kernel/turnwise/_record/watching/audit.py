"""Noticing the files that Claude's Python writes and the programs that it starts, so that they can be named."""

import contextlib
import functools
import inspect
import itertools
import os
import shlex
import sys
import threading
import traceback
from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from turnwise._files import stamp
from turnwise._namespace.libraries import is_users
from turnwise._record.recorded import SUFFIX

_WRITING = os.O_WRONLY | os.O_RDWR
_PATHS_IN_EVENT = {
    "open": 1,
    "os.remove": 1,
    "os.rmdir": 1,
    "os.mkdir": 1,
    "os.truncate": 1,
    "os.rename": 2,
    "shutil.rmtree": 1,
    "sqlite3.connect": 1,
}
_COMMAND_IN_EVENT = {"subprocess.Popen": 1, "os.system": 0}
_CACHES = frozenset({"__pycache__", ".cache", "Caches", ".matplotlib"})
_MAX_PATHS, _MAX_IN_FOLDER = 1000, 5000
_WRITTEN_MEANWHILE = (".ipynb", SUFFIX, ".rows.jsonl")  # by Jupyter, and by us
_MARKS_OF_AN_ENVIRONMENT = ("pyvenv.cfg", "conda-meta")
_listening: list["AuditListener"] = []


class AuditListener:
    """Python's audit events tell of most. A library in C or Rust raises none, so stamps are compared as well:
    those of likely paths, and of the files in the notebook's folder.
    """

    def __init__(self, likely_paths: Iterable[object], folder: Path) -> None:
        self.commands: list[str] = []
        self._stamps: dict[Path, object] = {}
        self._folder = _FolderStamps(folder)
        for path in likely_paths:
            self._note(path)

    @contextlib.contextmanager
    def listening(self) -> Iterator[None]:
        _add_hook()
        _listening.append(self)
        try:
            yield
        finally:
            _listening.remove(self)

    def files(self) -> list[Path]:
        heard = [path for path, before in list(self._stamps.items()) if _stamp(path) != before]
        return list(dict.fromkeys([*heard, *self._folder.changed()]))

    def hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if (event == "open" and not arguments[2] & _WRITING) or _is_importing_a_library():
            return
        if event in _COMMAND_IN_EVENT:
            command = arguments[_COMMAND_IN_EVENT[event]]
            words = list(map(os.fsdecode, command if isinstance(command, list | tuple) else [command]))
            is_a_line = len(words) == 1 or (len(words) == 3 and words[0].endswith("sh") and words[1] == "-c")
            self.commands.append(words[-1] if is_a_line else shlex.join(words))
        for path in arguments[: _PATHS_IN_EVENT.get(event, 0)]:
            self._note(path)

    def _note(self, name: Any) -> None:
        if isinstance(name, str | bytes | os.PathLike) and len(self._stamps) < _MAX_PATHS:
            with contextlib.suppress(OSError):  # the working folder has gone
                path = Path(os.path.abspath(os.path.expanduser(os.fsdecode(name))))  # noqa: PTH100, PTH111
                if path not in self._stamps and not _CACHES.intersection(path.parts) and path.parts[1:2] != ("dev",):
                    self._stamps[path] = _stamp(path)


class _FolderStamps:
    """Of a folder's files, the nearest first, up to a limit. Hidden files and environments are left out."""

    def __init__(self, folder: Path) -> None:
        self._stamps: dict[str, object] = {}
        self._listed: list[str] = []  # the folders that were read to their end
        waiting = deque([str(folder)])
        while waiting and (room := _MAX_IN_FOLDER - len(self._stamps)):
            entries = _entries(place := waiting.popleft(), room)
            if place != str(folder) and any(it.name in _MARKS_OF_AN_ENVIRONMENT for it in entries):
                continue
            self._stamps |= {it.path: _stamp(it.path) for it in entries}
            waiting += (it.path for it in entries if it.is_dir(follow_symlinks=False))
            if len(entries) < room:
                self._listed.append(place)

    def changed(self) -> list[Path]:
        new = (it.path for place in self._listed for it in _entries(place, 2 * _MAX_IN_FOLDER))
        return [Path(it) for it in sorted({*self._stamps, *new}) if _stamp(it) != self._stamps.get(it)]


def _entries(folder: str, most: int) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return list(itertools.islice((it for it in entries if _counts(it.name)), most))
    except OSError:
        return []


def _counts(name: str) -> bool:
    return not (name.startswith(".") or name.endswith(_WRITTEN_MEANWHILE) or name in (*_CACHES, "node_modules"))


def _is_importing_a_library() -> bool:
    """What it does to set itself up, as matplotlib does in listing fonts, is no work of Claude's."""
    scopes = (
        frame.f_globals
        for frame, _ in traceback.walk_stack(inspect.currentframe())
        if frame.f_code.co_name == "<module>"
    )
    return any("__file__" in scope and not is_users(scope.get("__name__")) for scope in scopes)


def _stamp(path: str | Path) -> object:
    """A folder counts only by being there. What is written in it is named by itself."""
    found = stamp(path)
    return "a folder" if found and found.is_folder else found


@functools.cache
def _add_hook() -> None:
    """An audit hook cannot be removed, so there is one for good, which does nothing between calls."""
    events = frozenset({*_PATHS_IN_EVENT, *_COMMAND_IN_EVENT})

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if _listening and event in events and not threading.current_thread().name.startswith("turnwise-"):
            with contextlib.suppress(Exception):  # which would fail the user's own call
                _listening[-1].hear(event, arguments)

    sys.addaudithook(hook)
