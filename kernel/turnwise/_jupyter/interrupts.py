"""The stop button, which arrives as SIGINT.

Python's own handler raises wherever the main thread happens to be, which may be halfway through the driver's effects.
ipykernel's handler for a cell that awaits is not noticed until the loop next wakes. Ours notes it, and wakes the cell.
"""

import asyncio
import contextlib
import signal
import threading
from collections.abc import Callable, Iterator
from types import FrameType
from typing import NoReturn

from turnwise import _system

_CANCEL_SECONDS = 0.5  # it takes a few turns of the loop, and never comes to a task that no cell awaits


def on_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


def interrupted(error: BaseException | None = None) -> BaseException:
    """Python's own exception, so that `except Exception` in the user's loop lets it pass, less our traceback."""
    error = error or KeyboardInterrupt()
    error._render_traceback_ = lambda: ["Interrupted. The conversation is kept."]  # type: ignore[attr-defined]
    return error


class Interrupts:
    """Notes an interrupt and calls `wake`. Only the main thread gets signals, so elsewhere its contexts do nothing."""

    def __init__(self, wake: Callable[[], None]) -> None:
        self._wake = wake
        self._pending = self._raising = self._ours = False
        self._lock = threading.Lock()

    @property
    def is_pending(self) -> bool:
        return self._pending

    def take(self) -> bool:
        """Whether the user has pressed stop since this was last called."""
        pending, self._pending = self._pending, False
        return pending

    def defer_for_this_request(self) -> None:
        """An interrupt that raised inside ipykernel as the cell ended would keep it from ever replying.

        ipykernel puts its own handler back once it has replied.
        """
        if on_main_thread():
            signal.signal(signal.SIGINT, self._handle)

    def forget(self) -> None:
        """An interrupt that came as the last cell ended is not meant for the next."""
        self._pending = False

    @contextlib.contextmanager
    def deferred(self) -> Iterator[None]:
        if not on_main_thread():
            yield
            return
        previous = signal.signal(signal.SIGINT, self._handle)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, previous)

    @contextlib.contextmanager
    def raising(self) -> Iterator[None]:
        """Inside, an interrupt raises as usual. This is for code that is not ours, and for `input`."""
        if not on_main_thread():
            yield
            return
        with self.deferred():
            self._raising = True
            try:
                if self._pending:
                    raise KeyboardInterrupt
                yield
            finally:
                self._raising = False
                with self._lock:  # a `break_in` that saw the flag has now sent its signal
                    pass

    def break_in(self) -> None:
        """From another thread: end the code inside `raising`, without it counting as the user's interrupt."""
        with self._lock:
            if self._raising and not on_main_thread():
                self._ours = True
                _system.interrupt_main_thread()

    def _handle(self, number: int, frame: FrameType | None) -> None:
        self._pending, self._ours = self._pending or not self._ours, False
        self._wake()
        if self._raising:
            raise KeyboardInterrupt


async def pass_on_interrupt() -> NoReturn:
    """Give one that we caught to the user's own `await`, so that it cancels all that it waits for, not just us."""
    signal.raise_signal(signal.SIGINT)
    await asyncio.sleep(_CANCEL_SECONDS)  # ending first would end a `gather`, and leave the rest of it running
    raise asyncio.CancelledError


def hasten_cancellation(loop: asyncio.AbstractEventLoop) -> None:
    """In the user's own `await`, ipykernel cancels the cell. Make that prompt. It restores its handler itself."""
    previous = signal.getsignal(signal.SIGINT)
    if not on_main_thread() or not getattr(previous, "__module__", "").startswith("ipykernel"):
        return

    def handle(number: int, frame: FrameType | None) -> None:
        assert callable(previous)
        previous(number, frame)
        loop.call_soon_threadsafe(lambda: None)

    signal.signal(signal.SIGINT, handle)
