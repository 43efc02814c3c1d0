"""Hearing what C code and child processes write to file descriptors 1 and 2.

ipykernel has pipes there too, but every process that the user has started writes to those. Ours are in place only while
Claude's code runs, so a process holds them only if it was started then.
"""

import codecs
import contextlib
import ctypes
import os
import select
import threading
import time
from collections.abc import Callable, Iterator

NUMBERS = {"stdout": 1, "stderr": 2}
Listener = Callable[[str, str], object]  # takes a stream's name, and text

_READ_BYTES = 2**20  # more than a pipe holds
_PATIENCE_SECONDS, _LOOK_SECONDS = 1, 0.001


class Descriptors:
    """The pipes are never closed, since a child may outlive the call that started it."""

    def __init__(self, otherwise: Listener) -> None:
        """`otherwise` hears what comes between calls."""
        self._listener, self._lock = otherwise, threading.RLock()
        self._next_look = 0.0
        self._pipes = {name: os.pipe() for name in NUMBERS}
        self._decoders = {name: codecs.getincrementaldecoder("utf-8")("replace") for name in NUMBERS}
        for reading, _ in self._pipes.values():
            os.set_blocking(reading, False)
        threading.Thread(target=self._follow, name="turnwise-descriptors", daemon=True).start()

    @contextlib.contextmanager
    def heard_by(self, listener: Listener) -> Iterator[None]:
        self._flush()
        with contextlib.ExitStack() as restore:
            restore.callback(setattr, self, "_listener", self._listener)
            self._listener = listener
            for name, number in NUMBERS.items():
                restore.callback(os.close, earlier := os.dup(number))
                restore.callback(os.dup2, earlier, number)
                os.dup2(self._pipes[name][1], number)
            restore.callback(self._flush)
            yield

    def catch_up(self) -> None:
        """What has been written so far stays ahead of the print that follows. A flood of prints must not pay for it."""
        if time.monotonic() > self._next_look:
            self._drain()
            self._next_look = time.monotonic() + _LOOK_SECONDS

    def _drain(self) -> None:
        if not self._lock.acquire(timeout=_PATIENCE_SECONDS):  # the listener may be waiting for the caller
            return
        try:
            for name, (reading, _) in self._pipes.items():
                with contextlib.suppress(BlockingIOError):
                    if text := self._decoders[name].decode(os.read(reading, _READ_BYTES)):
                        self._listener(name, text)
        finally:
            self._lock.release()

    def _flush(self) -> None:
        ctypes.CDLL(None).fflush(None)  # C keeps back what it prints to a pipe
        self._drain()

    def _follow(self) -> None:
        poll = select.poll()
        for reading, _ in self._pipes.values():
            poll.register(reading, select.POLLIN)
        while poll.poll():
            with contextlib.suppress(Exception):  # a writer would block for good if this thread ended
                self._drain()
