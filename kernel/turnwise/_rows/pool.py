"""Workers on this machine, a thread each."""

import functools
import queue
import threading
from collections.abc import Callable, Sequence
from typing import Protocol

from turnwise._rows.worker import Machine, Response, RowRequest, Task, Verdict, Worker


class Backend(Protocol):
    """Takes batches of requests from one thread, and gives back one response for each request, on any thread."""

    largest_batch: int

    def send(
        self, batch: Sequence[RowRequest], on_done: Callable[[list[Response]], None], on_throttled: Callable[[], None]
    ) -> None: ...

    def close(self) -> None:
        """End whatever is in flight, within a second."""


class Pool:
    """It has as many workers as have been busy at once."""

    largest_batch = 1

    def __init__(self, task: Task, machine: Machine) -> None:
        self._stopped = threading.Event()
        self._new_worker = functools.partial(Worker, task, machine, self._stopped.is_set)
        self._work: queue.SimpleQueue[Callable[[Worker], None] | None] = queue.SimpleQueue()
        self._idle = threading.Semaphore(0)
        self._threads: list[threading.Thread] = []

    def send(
        self, batch: Sequence[RowRequest], on_done: Callable[[list[Response]], None], on_throttled: Callable[[], None]
    ) -> None:
        def work(worker: Worker) -> None:
            try:
                responses = [worker.ask(request, on_throttled) for request in batch]
            except Exception as error:  # the job is waiting to hear
                responses = [Response(request.row, Verdict.FATAL, f"A worker failed: {error!r}.") for request in batch]
            self._idle.release()
            on_done(responses)

        if not self._idle.acquire(blocking=False):
            thread = threading.Thread(target=self._serve, name="turnwise-worker", daemon=True)
            thread.start()
            self._threads.append(thread)
        self._work.put(work)

    def close(self) -> None:
        self._stopped.set()
        for _ in self._threads:
            self._work.put(None)
        for thread in self._threads:
            thread.join()

    def _serve(self) -> None:
        worker = self._new_worker()
        try:
            while (work := self._work.get()) is not None:
                work(worker)
        finally:
            worker.close()
