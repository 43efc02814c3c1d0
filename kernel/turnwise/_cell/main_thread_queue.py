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


class _Lane:
    """The calls that wait for one kind of thread, and how many of those have promised to come."""

    def __init__(self) -> None:
        self.queued: deque[ToolUse] = deque()
        self.consumers = 0

    def take(self) -> ToolUse | None:
        return self.queued.popleft() if self.queued else None


class MainThreadQueue:
    """The conversation's `Tools`. A call is queued only while a cell is there to take it, and refused otherwise."""

    def __init__(self, toolbox: Toolbox, wake: Callable[[], None], break_in: Callable[[], None]) -> None:
        """`wake` tells the waiting cells to look, and `break_in` ends the tool that is running."""
        self._toolbox, self._wake, self._break_in = toolbox, wake, break_in
        self._lock = threading.Lock()
        self._main, self._beside = _Lane(), _Lane()  # the second is for a turn that runs beside the user's cell
        self._running: ToolUse | None = None

    @property
    def specs(self) -> Sequence[ToolSpec]:
        return self._toolbox.specs

    @property
    def profiles(self) -> ToolProfiles:
        return self._toolbox.profiles

    @property
    def has_consumer(self) -> bool:
        return self._main.consumers > 0

    def start(self, use: ToolUse) -> None:
        with self._lock:
            lane = self._main if self.has_consumer else self._beside
            if is_queued := lane.consumers > 0:
                lane.queued.append(use)
        if is_queued:
            self._wake()
        else:
            use.finish(_NO_CELL)

    def cancel(self, use: ToolUse) -> None:
        with self._lock:
            if use in self._main.queued:
                self._main.queued.remove(use)
            is_running = use is self._running
        if is_running:
            self._break_in()

    @contextlib.contextmanager
    def consuming(self, *, beside: bool = False) -> Iterator[None]:
        """Inside, a cell on the main thread promises to come for calls, or a thread `beside` the user's cell does."""
        lane = self._beside if beside else self._main
        with self._lock:
            lane.consumers += 1
        try:
            yield
        finally:
            with self._lock:
                lane.consumers -= 1
                abandoned = [] if lane.consumers else list(iter(lane.take, None))
            for use in abandoned:
                use.finish(_NO_CELL)

    def run_next_beside(self, run: Callable[[ToolUse], ToolOutput]) -> bool:
        """A call that needs the main thread is refused at once."""
        with self._lock:
            use = self._beside.take()
        if use is not None:
            can_run = any(it.name == use.name and not it.profile.needs_main_thread for it in self.specs)
            use.finish(run(use) if can_run else ToolOutput(BUSY, is_error=True))
        return use is not None

    def run_next(self, run: Callable[[ToolUse], ToolOutput]) -> bool:
        """Returns whether there was a call to run."""
        with self._lock:
            use = self._running = self._main.take()
        if use is None:
            return False
        try:
            output = run(use)
        finally:
            self._running = None
        use.finish(output)
        return True
