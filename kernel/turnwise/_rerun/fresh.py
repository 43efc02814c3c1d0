"""A fresh kernel or Python, from its start to its end. It runs under a keeper, so nothing that it starts is left."""

import contextlib
import json
import os
import pickle
import sys
import tempfile
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any

import psutil
import zmq
from jupyter_client.blocking.client import BlockingKernelClient
from msgspec import Struct
from msgspec.structs import replace

from turnwise import _system
from turnwise._driver.events import Json
from turnwise._errors import TurnwiseError
from turnwise._rerun.inside import ORDERS, RESULT, Orders, RerunFailure, RerunResult
from turnwise._text import uncoloured

_POLL_SECONDS = 0.02
_INSIDE = "__import__('importlib').import_module('turnwise._rerun.inside')"


class FreshCell(Struct, frozen=True):
    """A cell as the fresh kernel runs it."""

    pieces: Sequence[str]  # of Python
    number: int | None = None  # of the live run whose answers it takes
    may_raise: bool = False


class _Died(Exception):
    """The argument says how."""


class FreshProcess:
    """Its waits are on the calling thread, and raise KeyboardInterrupt once `stopped` is set."""

    def __init__(self, folder: Path, orders: Orders, stopped: threading.Event) -> None:
        self._folder, self._orders, self._stopped = folder, orders, stopped
        self._last_words: deque[bytes] = deque(maxlen=4)

    def run_cells(self, cells: Sequence[FreshCell], on_cell: Callable[[int], None]) -> RerunResult:
        """Up to the first that fails. `on_cell` gets each index, and then their number once the last has run."""
        with self._scratch() as scratch:
            file = scratch / "kernel.json"  # the kernel chooses its own ports and key, and writes them there
            arguments = ["-m", "ipykernel_launcher", "-f", str(file), "--HistoryManager.hist_file=:memory:"]
            index, failure = None, None
            try:
                with self._running(arguments), self._connected(file) as execute:

                    def call(function: str, *more: object) -> None:
                        reply = execute(f"{_INSIDE}.{function}(get_ipython(), *{(str(scratch), *more)!r})", True)
                        if reply["status"] != "ok":
                            raise TurnwiseError(f"The fresh kernel cannot be checked: {reply.get('evalue')}")

                    call("begin")
                    for index, cell in enumerate(cells):
                        on_cell(index)
                        if self._orders.answers or self._orders.rows:
                            call("enter", cell.number)
                        replies = (execute(piece, False) for piece in cell.pieces)
                        if (
                            failed := next((it for it in replies if it["status"] != "ok"), None)
                        ) and not cell.may_raise:
                            failure = _failure(index, failed)
                            break
                    index = None
                    on_cell(len(cells))
                    call("end")
            except _Died as death:
                if index is None:
                    raise TurnwiseError(f"The fresh kernel {death}.\n{self._said()}".strip()) from None
                return RerunResult({}, RerunFailure(index, "The kernel died", f"it {death}"))
            return replace(_read(scratch), failure=failure)

    def run_script(self, script: Path) -> RerunResult:
        """With no IPython. A figure is drawn, but opens no window."""
        with self._scratch() as scratch:
            code = f"{_INSIDE}.run_script({str(scratch)!r}, {str(script)!r})"
            try:
                with self._running(["-P", "-c", code], MPLBACKEND="agg"):
                    self._until((scratch / RESULT).exists)
            except _Died as death:
                raise TurnwiseError(f"The script's Python {death}.\n{self._said()}".strip()) from None
            return _read(scratch)

    @contextlib.contextmanager
    def _scratch(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(prefix="turnwise-check-", ignore_cleanup_errors=True) as scratch:
            Path(scratch, ORDERS).write_bytes(pickle.dumps(self._orders))
            yield Path(scratch)

    @contextlib.contextmanager
    def _running(self, arguments: list[str], **variables: str) -> Iterator[None]:
        self._keeper = keeper = _system.spawn_kept(
            [sys.executable, *arguments], str(self._folder), _environment() | variables
        )
        try:
            assert keeper.stdin is not None
            keeper.stdin.close()
            for pipe, kept in ((keeper.stdout, deque[bytes](maxlen=0)), (keeper.stderr, self._last_words)):
                threading.Thread(target=_drain, args=[pipe, kept], name="turnwise-check", daemon=True).start()
            yield
        finally:
            _system.stop_kept(keeper, gently=False)
            keeper.wait()

    @contextlib.contextmanager
    def _connected(self, file: Path) -> Iterator[Callable[[str, bool], Json]]:
        """To the shell channel alone. Nobody hears the outputs, so a flood of them costs this kernel nothing."""

        def connection() -> Any:
            with contextlib.suppress(OSError, ValueError):  # it is not written yet
                return json.loads(file.read_bytes())

        def execute(code: str, is_silent: bool) -> Json:
            options = {
                "silent": is_silent,
                "store_history": not is_silent,
                "allow_stdin": False,
                "stop_on_error": False,
            }
            client.session.send(socket, "execute_request", {"code": code, **options})
            self._until(lambda: socket.poll(int(1000 * _POLL_SECONDS)), pause=0)
            reply: Any = client.session.recv(socket)[1]
            return dict(reply["content"])

        with zmq.Context() as context:
            client = BlockingKernelClient(context=context)
            client.load_connection_info(self._until(connection))
            socket = client.connect_shell()
            try:
                yield execute
            finally:
                socket.close(linger=0)

    def _until(self, condition: Callable[[], Any], pause: float = _POLL_SECONDS) -> Any:
        while True:
            code = self._keeper.poll()  # first, since it may do its part and then exit
            if self._stopped.is_set():
                raise KeyboardInterrupt
            if value := condition():
                return value
            if code is not None:
                raise _Died(_system.describe_exit(code))
            time.sleep(pause)

    def _said(self) -> str:
        return b"".join(self._last_words).decode(errors="replace")


def _environment() -> dict[str, str]:
    """As this kernel got it. What cells have set since is hidden state too, and they must set it again."""
    ours = ("JPY_PARENT_PID", "JPY_INTERRUPT_EVENT", "IPY_INTERRUPT_EVENT")
    given = {name: it for name, it in psutil.Process().environ().items() if name not in ours}
    return given | {"TURNWISE_CLI": os.devnull}  # so that not even a process which it starts can call a model


def _drain(pipe: IO[bytes], kept: deque[bytes]) -> None:
    with pipe:
        kept.extend(iter(lambda: pipe.readline(500), b""))


def _failure(index: int, reply: Json) -> RerunFailure:
    trace = uncoloured("\n".join(reply.get("traceback") or ()))
    return RerunFailure(index, str(reply.get("ename", "An error")), uncoloured(str(reply.get("evalue", ""))), trace)


def _read(scratch: Path) -> RerunResult:
    result: RerunResult = pickle.loads((scratch / RESULT).read_bytes())
    return result
