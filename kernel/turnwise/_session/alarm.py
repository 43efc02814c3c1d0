"""A timer that can be set again, and costs nothing while it is not set."""

import threading
from collections.abc import Callable


class Alarm:
    """Calls `ring` on a thread of its own. A `cancel` can come too late, so `ring` checks that it is still needed."""

    def __init__(self, ring: Callable[[], None]) -> None:
        self._ring = ring
        self._lock = threading.Lock()
        self._timer: threading.Timer | None = None

    def set(self, seconds: float) -> None:
        """Does nothing if it is set already."""
        with self._lock:
            if self._timer is None:
                self._timer = threading.Timer(seconds, self._fire)
                self._timer.name, self._timer.daemon = "turnwise-alarm", True
                self._timer.start()

    def cancel(self) -> None:
        with self._lock:
            if self._timer is not None:
                self._timer.cancel()
                self._timer = None

    def _fire(self) -> None:
        with self._lock:
            if self._timer is not threading.current_thread():
                return
            self._timer = None
        self._ring()
