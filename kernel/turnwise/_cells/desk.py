"""Where the thread that reads the CLI leaves work for the main thread. It never waits for that work to be done."""

import contextlib
import threading
from collections import deque
from collections.abc import Callable, Iterator

from turnwise._namespace.runner import Output
from turnwise._namespace.server import Job
from turnwise._session.approvals import Request

_NO_CELL = (
    "No cell is waiting for this turn, so the notebook's Python is the user's and cannot be used now. "
    "The user can run %wait, or ask again without --bg."
)


class Desk:
    def __init__(self) -> None:
        self.wakers: dict[Callable[[], None], bool] = {}  # of the waiting cells: whether each is on the main thread
        self.attended: set[Request] = set()  # the requests that a cell is showing
        self.running: Job | None = None
        self.is_serving = False  # the main thread is inside one of Claude's tools
        self._lock = threading.Lock()
        self._jobs: deque[Job] = deque()
        self._staff = 0

    @property
    def staffed(self) -> bool:
        """Whether a cell on the main thread will come for jobs."""
        return self._staff > 0

    @contextlib.contextmanager
    def serving(self) -> Iterator[None]:
        self.is_serving = True
        try:
            yield
        finally:
            self.is_serving, self.running = False, None

    def wake(self) -> None:
        """Safe in a signal handler."""
        for wake in tuple(self.wakers):
            wake()

    def arrive(self) -> None:
        with self._lock:
            self._staff += 1

    def leave(self) -> None:
        with self._lock:
            self._staff -= 1
            abandoned = [] if self._staff else list(self._jobs)
            if abandoned:
                self._jobs.clear()
        for job in abandoned:
            job.finish(Output(_NO_CELL, is_error=True))

    def leave_job(self, job: Job) -> None:
        with self._lock:
            if staffed := self.staffed:
                self._jobs.append(job)
        if staffed:
            self.wake()
        else:
            job.finish(Output(_NO_CELL, is_error=True))

    def take_job(self) -> Job | None:
        with self._lock:
            self.running = self._jobs.popleft() if self._jobs else None
            return self.running

    def cancel(self, unwanted: Callable[[Job], bool]) -> bool:
        """Drop these jobs. Returns whether one of them is running."""
        with self._lock:
            self._jobs = deque(job for job in self._jobs if not unwanted(job))
            return self.running is not None and unwanted(self.running)
