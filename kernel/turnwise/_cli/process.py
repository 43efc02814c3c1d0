"""One run of the CLI, and the threads that keep its pipes moving. No method here blocks, except `join`."""

import contextlib
import os
import queue
import subprocess
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import IO

from msgspec import Struct

from turnwise import _system
from turnwise._driver import wire
from turnwise._driver.events import Event, Notice, StrayLine
from turnwise._errors import TurnwiseError
from turnwise._text import uncoloured

MAX_LINE_BYTES = 64 * 2**20
_TAIL_BYTES = 2000


class Invocation(Struct, frozen=True):
    argv: Sequence[str]
    folder: Path
    env: Mapping[str, str]


class Process:
    """Calls back on its own threads: `on_events` for each line, in order, and then `on_exit` once, with the reason.

    `prepare` runs on one of them too, so that nobody waits for the disk. It may raise `TurnwiseError`.
    """

    def __init__(
        self,
        prepare: Callable[[], AbstractContextManager[Invocation]],
        on_events: Callable[[list[Event]], None],
        on_exit: Callable[[str], None],
    ) -> None:
        self._prepare, self._on_events, self._on_exit = prepare, on_events, on_exit
        self._outbox: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._bytes_queued = self._bytes_written = self.bytes_read_by_cli = 0
        self._tail = b""
        self._lock = threading.Lock()
        self._keeper: subprocess.Popen[bytes] | None = None
        self._stdin: int | None = None
        self._stopped = False
        self._supervisor = _start("supervisor", self._supervise)

    def write(self, line: bytes) -> int:
        """Returns where the line starts in the stream, to compare with `bytes_read_by_cli` after an exit."""
        start, self._bytes_queued = self._bytes_queued, self._bytes_queued + len(line)
        with self._lock:
            # Handing over to a thread costs a millisecond. So skip that when nothing is ahead, and it cannot block.
            if self._stdin is not None and start == self._bytes_written and _system.takes_at_once(self._stdin, line):
                with contextlib.suppress(OSError):
                    self._bytes_written += os.write(self._stdin, line)
            else:
                self._outbox.put(line)
        return start

    def stop(self, *, gently: bool = True) -> None:
        with self._lock:
            self._stopped = True
            if self._keeper is not None:
                _system.stop_kept(self._keeper, gently=gently)

    def join(self) -> None:
        self._supervisor.join(timeout=10)

    def memory_bytes(self) -> int:
        import psutil  # not at the kernel's start

        with contextlib.suppress(psutil.Error):
            if self._keeper is not None:
                return sum(it.memory_info().rss for it in psutil.Process(self._keeper.pid).children(recursive=True))
        return 0

    def note(self, text: str) -> None:
        """Keep something that the CLI said with its stderr, for the error if it exits."""
        self._keep_tail(text.encode(errors="replace") + b"\n")

    def stderr_tail(self) -> str:
        return uncoloured(self._tail.decode(errors="replace"))

    def explain(self, what_happened: str) -> str:
        lines = self.stderr_tail().strip().splitlines()
        tail = "\n".join(f"  {line}" for line in dict.fromkeys(lines[-20:]))
        return f"{what_happened} Its last words:\n{tail}" if tail else what_happened

    def _supervise(self) -> None:
        try:
            with self._prepare() as invocation:
                reason = self._run(invocation)
        except TurnwiseError as error:
            reason = str(error)
        except Exception as error:  # whatever it was, cells are waiting to hear
            reason = f"The CLI could not be started: {error}."
        self._on_exit(reason)

    def _run(self, invocation: Invocation) -> str:
        with self._lock:
            if self._stopped:
                return "The CLI was stopped before it started."
            self._keeper = keeper = _system.spawn_kept(invocation.argv, str(invocation.folder), invocation.env)
        assert keeper.stdin and keeper.stdout and keeper.stderr
        self._stdin = keeper.stdin.fileno()
        threads = [
            _start("reader", self._read, keeper.stdout),
            _start("stderr", self._drain, keeper.stderr),
            _start("writer", self._feed, keeper.stdin.fileno()),
        ]
        code = keeper.wait()
        with self._lock:
            self._stdin = None
        self._outbox.put(None)
        for thread in threads:
            thread.join(timeout=2)  # bounded, since a process forked by the user's code may hold a pipe open
        with keeper.stdin:
            self.bytes_read_by_cli = self._bytes_written - _system.bytes_left_in(keeper.stdin.fileno())
        return self.explain(f"The CLI {_system.describe_exit(code)}.")

    def _feed(self, stdin: int) -> None:
        while (line := self._outbox.get()) is not None:
            rest = memoryview(line)
            while rest:
                try:
                    written = os.write(stdin, rest)
                except OSError:
                    return
                self._bytes_written += written
                rest = rest[written:]

    def _read(self, stdout: IO[bytes]) -> None:
        with stdout:
            while line := stdout.readline(MAX_LINE_BYTES):
                try:
                    self._deliver(line, stdout)
                except Exception as error:  # a reader that died quietly would hang every cell
                    self.note(f"Turnwise could not handle a line, and stopped the CLI: {error!r}")
                    self.stop()

    def _deliver(self, line: bytes, stdout: IO[bytes]) -> None:
        if len(line) < MAX_LINE_BYTES or line.endswith(b"\n"):
            events = wire.parse(line)
        else:
            while line and not line.endswith(b"\n"):
                line = stdout.readline(2**20)
            events = [Notice(f"Skipped a line from the CLI of over {MAX_LINE_BYTES >> 20} MB.", warning=True)]
        match events:
            case [StrayLine(text)]:
                self.note(text)
            case _:
                self._on_events(events)

    def _drain(self, stderr: IO[bytes]) -> None:
        with stderr:
            while chunk := os.read(stderr.fileno(), 65536):
                self._keep_tail(chunk)

    def _keep_tail(self, data: bytes) -> None:
        with self._lock:
            self._tail = (self._tail + data)[-_TAIL_BYTES:]


def _start(name: str, target: Callable[..., None], *args: object) -> threading.Thread:
    thread = threading.Thread(target=target, args=args, name=f"turnwise-{name}", daemon=True)
    thread.start()
    return thread
