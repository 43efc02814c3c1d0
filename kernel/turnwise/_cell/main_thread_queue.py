"""Tool calls on their way from the delivery thread to the main thread. Whoever queues one never waits for it."""

import contextlib
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence

from turnwise._cli.tool_profiles import ToolProfiles
from turnwise._session.tools import ToolOutput, ToolSpec, ToolUse
from turnwise._tools.toolbox import Toolbox

_NO_CELL = ToolOutput(
    "No cell is waiting for this turn, so the notebook's Python is the user's and cannot be used now. "
    "The user can run %wait, or ask again without --bg.",
    is_error=True,
)
BUSY = (
    "The notebook's Python is busy running the user's cell, so this cannot be done now. You can still read cells. "
    "Do not wait for it: answer with what you have."
)


class MainThreadQueue:
    """The conversation's `Tools`. A call is queued only while a cell is there to take it, and refused otherwise."""

    def __init__(self, toolbox: Toolbox, wake: Callable[[], None], break_in: Callable[[], None]) -> None:
        """`wake` tells the waiting cells to look, and `break_in` ends the tool that is running."""
        self._toolbox, self._wake, self._break_in = toolbox, wake, break_in
        self._lock = threading.Lock()
        self._queued: deque[ToolUse] = deque()
        self._running: ToolUse | None = None
        self._consumers = 0
        self._beside: deque[ToolUse] = deque()  # for a turn that runs beside the user's cell
        self._waiting_beside = 0

    @property
    def specs(self) -> Sequence[ToolSpec]:
        return self._toolbox.specs

    @property
    def profiles(self) -> ToolProfiles:
        return self._toolbox.profiles

    @property
    def has_consumer(self) -> bool:
        return self._consumers > 0

    def start(self, use: ToolUse) -> None:
        with self._lock:
            if is_queued := self.has_consumer:
                self._queued.append(use)
            elif is_queued := self._waiting_beside > 0:
                self._beside.append(use)
        if is_queued:
            self._wake()
        else:
            use.finish(_NO_CELL)

    def cancel(self, use: ToolUse) -> None:
        with self._lock:
            if use in self._queued:
                self._queued.remove(use)
            is_running = use is self._running
        if is_running:
            self._break_in()

    @contextlib.contextmanager
    def consuming(self) -> Iterator[None]:
        """Inside, a cell on the main thread promises to come for calls."""
        with self._lock:
            self._consumers += 1
        try:
            yield
        finally:
            with self._lock:
                self._consumers -= 1
                abandoned = [] if self._consumers else [self._queued.popleft() for _ in range(len(self._queued))]
            for use in abandoned:
                use.finish(_NO_CELL)

    @contextlib.contextmanager
    def consuming_beside(self) -> Iterator[None]:
        """Inside, another thread promises to come for the calls that no cell does."""
        with self._lock:
            self._waiting_beside += 1
        try:
            yield
        finally:
            with self._lock:
                self._waiting_beside -= 1
                abandoned = [] if self._waiting_beside else [self._beside.popleft() for _ in range(len(self._beside))]
            for use in abandoned:
                use.finish(_NO_CELL)

    def run_next_beside(self, run: Callable[[ToolUse], ToolOutput]) -> bool:
        """A call that needs the main thread is refused at once."""
        with self._lock:
            use = self._beside.popleft() if self._beside else None
        if use is not None:
            can_run = any(it.name == use.name and not it.profile.needs_main_thread for it in self.specs)
            use.finish(run(use) if can_run else ToolOutput(BUSY, is_error=True))
        return use is not None

    def run_next(self, run: Callable[[ToolUse], ToolOutput]) -> bool:
        """Returns whether there was a call to run."""
        with self._lock:
            use = self._running = self._queued.popleft() if self._queued else None
        if use is None:
            return False
        try:
            output = run(use)
        finally:
            self._running = None
        use.finish(output)
        return True
