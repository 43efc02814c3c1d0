"""Noticing the files that Claude's Python writes and the programs that it starts, so that they can be named."""

import contextlib
import functools
import inspect
import os
import shlex
import sys
import threading
import traceback
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from turnwise._files import stamp
from turnwise._record.values.kinds import is_users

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
_MAX_PATHS = 1000
_listening: list["AuditListener"] = []


class AuditListener:
    """Python's audit events tell of most. A library in C or Rust raises none, so likely paths are watched as well."""

    def __init__(self, likely_paths: Iterable[object]) -> None:
        self.commands: list[str] = []
        self._stamps: dict[Path, object] = {}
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
        return [path for path, before in list(self._stamps.items()) if _stamp(path) != before]

    def hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if (event == "open" and not arguments[2] & _WRITING) or _is_importing_a_library():
            return
        if event in _COMMAND_IN_EVENT:
            command = arguments[_COMMAND_IN_EVENT[event]]
            words = command if isinstance(command, list | tuple) else None
            self.commands.append(shlex.join(map(os.fsdecode, words)) if words else os.fsdecode(command))
        for path in arguments[: _PATHS_IN_EVENT.get(event, 0)]:
            self._note(path)

    def _note(self, name: Any) -> None:
        if isinstance(name, str | bytes | os.PathLike) and len(self._stamps) < _MAX_PATHS:
            with contextlib.suppress(OSError):  # the working folder has gone
                path = Path(os.path.abspath(os.path.expanduser(os.fsdecode(name))))  # noqa: PTH100, PTH111
                if path not in self._stamps and not _CACHES.intersection(path.parts) and path.parts[1:2] != ("dev",):
                    self._stamps[path] = _stamp(path)


def _is_importing_a_library() -> bool:
    """What it does to set itself up, as matplotlib does in listing fonts, is no work of Claude's."""
    scopes = (
        frame.f_globals
        for frame, _ in traceback.walk_stack(inspect.currentframe())
        if frame.f_code.co_name == "<module>"
    )
    return any("__file__" in scope and not is_users(scope.get("__name__")) for scope in scopes)


def _stamp(path: Path) -> object:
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
