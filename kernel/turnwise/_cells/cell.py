"""A cell while it waits: it serves Claude's tools and requests, and listens for the stop button.

Every operation is written once, as a coroutine. In a cell that awaits, `until` yields to the kernel's loop, so clicks
get through. In one that must block it never yields, and `run_to_end` drives the coroutine without a loop.
"""

import asyncio
import contextlib
import queue
import time
from collections.abc import Callable, Coroutine, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from turnwise._cells.consent import Consent
from turnwise._cells.desk import Desk
from turnwise._cells.frontend import Frontend
from turnwise._cells.interrupts import Interrupts, hasten_cancellation, interrupted, on_main_thread
from turnwise._cells.spill import Spill
from turnwise._driver.events import Json
from turnwise._errors import TurnwiseError
from turnwise._namespace.runner import Output
from turnwise._session.approvals import Decision
from turnwise._session.conversation import Conversation
from turnwise._session.reply import Reply
from turnwise._views import markup, prompts, status
from turnwise._views.blocks import Line
from turnwise._views.page import Page

T = TypeVar("T")
_TICK_SECONDS = 0.5


@dataclass(frozen=True)
class Surroundings:
    """What all the cells of a notebook share."""

    conversation: Conversation
    frontend: Frontend
    desk: Desk
    interrupts: Interrupts
    call_tool: Callable[[str, Json, Spill], Output]
    about_to_run: Callable[[str], None]
    refresh_status: Callable[[], None]


class Cell:
    def __init__(self, around: Surroundings, number: int, *, blocking: bool, whole: bool) -> None:
        """With `whole`, the stop button is ours to handle. Otherwise we are inside the user's own `await`."""
        self.number = number
        self.outputs = around.frontend.outputs()
        self.page = Page(self.outputs)
        self._around, self._whole, self._on_main = around, whole, on_main_thread()
        self._consent = Consent(around.frontend, around.desk, around.interrupts, self.page, blocking=blocking)
        self._loop = None if blocking else asyncio.get_running_loop()
        self._woken = asyncio.Event()
        self._wakes: queue.SimpleQueue[None] = queue.SimpleQueue()  # its `put` is safe in a signal handler
        self._hint: tuple[object, str] = (None, "")

    @contextlib.contextmanager
    def running(self) -> Iterator["Cell"]:
        desk = self._around.desk
        if desk.is_serving:
            raise TurnwiseError(
                "While Claude's Python runs, code cannot use the conversation, which is waiting for it."
            )
        with contextlib.ExitStack() as stack:
            if self._whole:
                stack.enter_context(self._around.interrupts.deferred())
            elif self._loop is not None:
                hasten_cancellation(self._loop)
            if self._on_main:
                desk.arrive()
                stack.callback(self._leave_desk)
            try:
                yield self
            except (KeyboardInterrupt, asyncio.CancelledError) as stop:
                if self._on_main:
                    self._around.interrupts.take()
                raise interrupted(stop) from None
            finally:
                self.page.close()
        if self._on_main and self._around.interrupts.take():  # it came too late to stop anything but Run All
            raise interrupted()

    def say(self, text: str, colour: str = markup.GREY) -> None:
        self.page.add(Line(text, colour))
        self.page.paint()

    def confirm(self, question: str, otherwise: str) -> None:
        """Return if the user says yes. `otherwise` is the error for a no, or for nobody to ask."""
        if self._on_main and self._around.frontend.can_ask:
            self.page.fence()
            try:
                with self._around.interrupts.raising():
                    if prompts.is_yes(self._around.frontend.read_line(f"{question} y = yes, n = no: ")):
                        return
            except (KeyboardInterrupt, EOFError):
                self._around.interrupts.take()
        raise TurnwiseError(otherwise)

    async def finish(self, replies: Sequence[Reply]) -> None:
        """Wait for these to end. The stop button interrupts the turn, and withdraws them."""

        def ended() -> bool:
            return all(reply.outcome is not None for reply in reversed(replies))

        try:
            await self.until(ended)
        except asyncio.CancelledError:
            for reply in replies:
                self._around.conversation.withdraw(reply)
            raise
        except KeyboardInterrupt:
            self._around.conversation.interrupt(replies)
            await self.until(ended, serve=False)  # bounded, and a second interrupt leaves at once
            raise

    async def until(self, done: Callable[[], bool], *, serve: bool = True) -> None:
        desk, lock, tick = self._around.desk, self._around.conversation.lock, time.monotonic() + _TICK_SECONDS
        desk.wakers[self._wake] = self._on_main
        try:
            while True:
                self._woken.clear()
                if self._on_main and self._around.interrupts.take():
                    raise KeyboardInterrupt if self._whole else asyncio.CancelledError
                with lock:  # so that what ended it has been told to everyone
                    if done():
                        return
                if serve and self._serve():
                    continue
                if time.monotonic() >= tick:
                    tick = time.monotonic() + _TICK_SECONDS
                    self._update_hint()
                await self._sleep(tick - time.monotonic())
        finally:
            del desk.wakers[self._wake]
            self._consent.withdraw()
            desk.wake()  # another cell may be the one to serve now

    def run_tool(self, name: str, arguments: Json) -> Output:
        self.page.hint(None)
        self.page.paint()
        return self._around.call_tool(name, arguments, Spill(self.page, self._around.frontend))

    def _leave_desk(self) -> None:
        self._around.desk.leave()
        if self._around.conversation.consents.pending():  # which the status widget must now offer
            self._around.refresh_status()

    def _serve(self) -> bool:
        """Do one piece of waiting work, if there is any and it is this cell's to do."""
        desk, consent = self._around.desk, self._consent
        requests = [it for it in self._around.conversation.consents.pending() if it not in desk.attended]
        if not self._on_main:
            for request in requests if not desk.staffed else ():
                request.settle(Decision.nobody_to_ask(request.asked.tool))
            return False
        if consent.request is not None:
            consent.follow_up()
        oldest = next(wake for wake, on_main in tuple(desk.wakers.items()) if on_main)
        if self._loop is not None and oldest != self._wake and not self._whole:
            return False  # of several gathered calls, the oldest is the one whose turn is running
        if (job := desk.take_job()) is not None:
            self._around.about_to_run(job.call_id)
            output = self.run_tool(job.name, job.arguments)
            if self._around.interrupts.is_pending:  # first, or the model would be called with the result
                self._around.conversation.interrupt(())
            job.finish(output)
            return True
        if requests and consent.request is None:
            consent.show(requests[0])
            self._around.refresh_status()
            return True
        return False

    def _update_hint(self) -> None:
        now = self._around.conversation.status()
        with self.page.lock:
            last, text = self.page.last, status.hint(now)
            if last is not None and last.busy and not status.silence(now):
                text = ""
            if self._hint != (last, text):
                self._hint = last, text
                self.page.hint(Line(text) if text else None)
                self.page.paint_soon()

    def _wake(self) -> None:
        if self._loop is None:
            self._wakes.put(None)
        else:
            with contextlib.suppress(RuntimeError):  # the user's own loop has closed
                self._loop.call_soon_threadsafe(self._woken.set)

    async def _sleep(self, seconds: float) -> None:
        if self._loop is None:
            with contextlib.suppress(queue.Empty):
                self._wakes.get(timeout=max(seconds, 0))
            return
        timer = self._loop.call_later(seconds, self._woken.set)  # not `asyncio.timeout`, which nest-asyncio breaks
        try:
            await self._woken.wait()
        finally:
            timer.cancel()


def run_to_end(operation: Coroutine[Any, Any, T]) -> T:
    try:
        operation.send(None)
    except StopIteration as end:
        return end.value  # type: ignore[no-any-return]
    raise AssertionError("a blocking cell tried to await")
