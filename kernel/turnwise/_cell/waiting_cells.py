"""The cells that are waiting, and how another thread wakes them."""

import asyncio
import contextlib
import queue
from collections.abc import Iterator

from turnwise._jupyter.interrupts import on_main_thread


class Waiter:
    """One cell's sleep. Unless it is `blocking`, it sleeps in the running event loop."""

    def __init__(self, *, blocking: bool, in_users_await: bool = False) -> None:
        """The stop button cancels the user's own `await`. Any other cell on the main thread must hear it itself."""
        self.on_main_thread, self.in_users_await = on_main_thread(), in_users_await
        self.owns_interrupts = self.on_main_thread and not in_users_await
        self.loop = None if blocking else asyncio.get_running_loop()
        self._woken = asyncio.Event()
        self._wakes: queue.SimpleQueue[None] = queue.SimpleQueue()  # its `put` is safe in a signal handler

    def wake(self, *_: object) -> None:
        """Safe on any thread, and in a signal handler."""
        if self.loop is None:
            self._wakes.put(None)
        else:
            with contextlib.suppress(RuntimeError):  # the user's own loop has closed
                self.loop.call_soon_threadsafe(self._woken.set)

    async def sleep(self, seconds: float) -> None:
        """When blocking, this never yields."""
        if self.loop is None:
            with contextlib.suppress(queue.Empty):
                self._wakes.get(timeout=max(seconds, 0))
            return
        timer = self.loop.call_later(seconds, self._woken.set)  # not `asyncio.timeout`, which nest-asyncio breaks
        try:
            await self._woken.wait()
        finally:
            timer.cancel()
            self._woken.clear()


class WaitingCells:
    """There can be several: gathered `ask_async` calls, and `ask` from the user's threads."""

    def __init__(self) -> None:
        self._waiters: list[Waiter] = []

    @contextlib.contextmanager
    def including(self, waiter: Waiter) -> Iterator[None]:
        self._waiters.append(waiter)
        try:
            yield
        finally:
            self._waiters.remove(waiter)
            self.wake()  # another cell may be the one to serve now

    def one_owns_interrupts(self) -> bool:
        return any(waiter.owns_interrupts for waiter in tuple(self._waiters))

    def oldest_on_main_thread(self) -> Waiter | None:
        return next((waiter for waiter in tuple(self._waiters) if waiter.on_main_thread), None)

    def wake(self, *_: object) -> None:
        """Safe on any thread, and in a signal handler."""
        for waiter in tuple(self._waiters):
            waiter.wake()
