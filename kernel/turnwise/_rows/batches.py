"""Workers wherever the user's executor puts them. Each batch of rows gets one, with that machine's own login.

An executor cannot stop a call that has begun, and cancelling one of Dask's throws away answers that are being paid for.
So nothing is cancelled. A batch is short, and where it sees the caller's disk, a file tells it to stop at once.
"""

import concurrent.futures
import contextlib
import functools
import os
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, Future
from pathlib import Path
from uuid import uuid4

from turnwise._cli.options import checked
from turnwise._errors import TurnwiseError
from turnwise._rows.worker import Machine, Response, RowRequest, Task, Verdict, Worker
from turnwise._version import __version__

BATCH_SECONDS = 10  # after which it begins no other row
_CLOSE_SECONDS = 0.6


class Batches:
    """Responses that come after `close` are still handed over, so that they are cached."""

    largest_batch = 20

    def __init__(self, task: Task, executor: Executor) -> None:
        self._task, self._executor = task, executor
        self._stop_file = Path(tempfile.gettempdir(), f"turnwise-stop-{uuid4().hex}")
        self._lock = threading.Lock()
        self._unfinished: set[Future[None]] = set()

    def send(
        self, batch: Sequence[RowRequest], on_done: Callable[[list[Response]], None], on_throttled: Callable[[], None]
    ) -> None:
        try:
            # Dask takes equal calls for one, so each has an id.
            call = self._executor.submit(run_batch, __version__, uuid4().hex, self._task, batch, str(self._stop_file))
        except Exception as error:
            raise TurnwiseError(f"The executor takes no more work: {error!r}.") from error
        with self._lock:
            self._unfinished.add(handled := Future[None]())
        call.add_done_callback(functools.partial(self._finish, batch, on_done, handled))

    def close(self) -> None:
        with self._lock, contextlib.suppress(OSError):
            if unfinished := list(self._unfinished):
                self._stop_file.touch()
        concurrent.futures.wait(unfinished, _CLOSE_SECONDS)

    def _finish(
        self,
        batch: Sequence[RowRequest],
        on_done: Callable[[list[Response]], None],
        handled: Future[None],
        call: Future[list[Response]],
    ) -> None:
        try:
            responses = call.result()
        except BaseException as error:  # whatever was raised over there, or a cancellation
            responses = [Response(it.row, Verdict.NO_CLI, f"The executor lost a batch: {error!r}.") for it in batch]
        on_done(responses)
        with self._lock:
            self._unfinished.remove(handled)
            if not self._unfinished:
                self._stop_file.unlink(missing_ok=True)
        handled.set_result(None)


def run_batch(version: str, _id: str, task: Task, batch: Sequence[RowRequest], stop_file: str) -> list[Response]:
    """Runs in the executor. At any trouble it returns, since the caller decides what happens next."""
    if version != __version__:
        reason = f"The executor has Turnwise {__version__}, and this is {version}. Install one version everywhere."
        return [Response(request.row, Verdict.FATAL, reason) for request in batch]
    machine = Machine(Path.cwd(), dict(os.environ), checked("cli", os.environ.get("TURNWISE_CLI")))
    worker = Worker(task, machine, functools.partial(os.path.exists, stop_file))
    responses, deadline = list[Response](), time.monotonic() + BATCH_SECONDS
    # The stop button's signal reaches a kernel's child processes too.
    with contextlib.suppress(KeyboardInterrupt), contextlib.closing(worker):
        for request in batch:
            responses.append(last := worker.ask(request))
            if last.verdict is not Verdict.ANSWERED or last.was_throttled or last.limit or time.monotonic() > deadline:
                break
    return responses + [Response(request.row, Verdict.UNASKED) for request in batch[len(responses) :]]
