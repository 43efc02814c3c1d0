"""Calls that are made in order on a thread of their own, so that the poster never waits for one or sees it fail."""

import functools
import logging
import queue
import threading
import time
from collections.abc import Callable
from typing import ParamSpec

P = ParamSpec("P")
_CLOSE_SECONDS = 2


class Mailbox:
    """Any thread may post.

    A `ThreadPoolExecutor` of one would hide exceptions in futures, and would hold up the interpreter's exit.
    """

    def __init__(self, name: str, pause: float = 0) -> None:
        """After an idle spell, it waits `pause` seconds before the first call."""
        self._pause = pause
        self._calls: queue.SimpleQueue[Callable[[], object] | None] = queue.SimpleQueue()
        self._lock, self._is_closed = threading.Lock(), False
        self._thread = threading.Thread(target=self._run, name=f"turnwise-{name}", daemon=True)
        self._thread.start()

    @property
    def is_current(self) -> bool:
        return threading.current_thread() is self._thread

    def post(self, function: Callable[P, object], *args: P.args, **kwargs: P.kwargs) -> None:
        self._calls.put(functools.partial(function, *args, **kwargs))

    def after_posted(self, callback: Callable[[], object]) -> None:
        """Call back once all that has been posted so far is done, even if the mailbox has been closed."""
        with self._lock:
            if not self._is_closed:
                self.post(callback)
                return
        callback()

    def close(self) -> None:
        """Give what has been posted a moment to finish. Later posts are dropped."""
        with self._lock:
            self._is_closed = True
            self._calls.put(None)
        if not self.is_current:
            self._thread.join(_CLOSE_SECONDS)

    def _run(self) -> None:
        while True:
            was_idle, call = self._calls.empty(), self._calls.get()
            if call is None:
                return
            if was_idle and self._pause:
                time.sleep(self._pause)
            try:
                call()
            except Exception:
                logging.getLogger("turnwise").exception("A call on the thread %s failed", self._thread.name)
            del call  # or its arguments would live until the next one
