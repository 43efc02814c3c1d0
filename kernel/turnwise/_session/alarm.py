"""Timers that can be set again, and cost nothing while none is set.

They share a thread. `threading.Timer` would start one each time, and ipykernel opens a socket for every thread that
sends output.
"""

import logging
import os
import threading
import time
from collections.abc import Callable

_LINGER_SECONDS = 2


class _Clock:
    """The deadlines of every alarm, and the thread that waits for the first of them."""

    def __init__(self) -> None:
        self.changed = threading.Condition()
        self.deadlines: dict[Alarm, float] = {}
        self.wakes_at: float | None = None  # None while there is no thread

    def run(self) -> None:
        while (ring := self._next_due()) is not None:
            try:
                ring()
            except Exception:  # the other alarms must still ring
                logging.getLogger("turnwise").exception("A timer failed")

    def _next_due(self) -> Callable[[], None] | None:
        with self.changed:
            while True:
                now = time.monotonic()
                first = min(self.deadlines, key=self.deadlines.__getitem__, default=None)
                if first is not None and self.deadlines[first] <= now:
                    del self.deadlines[first]
                    return first.ring
                # Never longer than it would linger, or a cancelled alarm would keep the thread.
                self.wakes_at = min(self.deadlines[first] if first else now + _LINGER_SECONDS, now + _LINGER_SECONDS)
                if not self.changed.wait(self.wakes_at - now) and first is None and not self.deadlines:
                    self.wakes_at = None
                    return None


_clock = _Clock()
if hasattr(os, "register_at_fork"):  # a child has no threads
    os.register_at_fork(after_in_child=_clock.__init__)  # type: ignore[misc]


class Alarm:
    """A `cancel` can come too late, so `ring` checks that it is still needed."""

    def __init__(self, ring: Callable[[], None]) -> None:
        self.ring = ring

    def set(self, seconds: float) -> None:
        """Does nothing if it is set already."""
        with _clock.changed:
            deadline = _clock.deadlines.setdefault(self, time.monotonic() + seconds)
            if _clock.wakes_at is None:
                _clock.wakes_at = deadline
                threading.Thread(target=_clock.run, name="turnwise-clock", daemon=True).start()
            elif deadline < _clock.wakes_at:
                _clock.changed.notify()

    def set_while(self, condition: bool, seconds: float) -> None:
        if condition:
            self.set(seconds)
        else:
            self.cancel()

    def cancel(self) -> None:
        if self in _clock.deadlines:  # most are not set, and need no lock
            with _clock.changed:
                _clock.deadlines.pop(self, None)
