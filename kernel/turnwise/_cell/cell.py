"""A cell while it waits: it serves Claude's tools and requests, and listens for the stop button.

Every operation is written once, as a coroutine. In a cell that awaits, waiting yields to the kernel's loop, so clicks
get through. In one that must block it never yields, and `Cells.run_blocking` drives the coroutine without a loop.
"""

import asyncio
import contextlib
import threading
import time
from collections.abc import Callable, Sequence

from turnwise._cell.main_thread_queue import BUSY, MainThreadQueue
from turnwise._cell.request_presenter import RequestPresenter
from turnwise._cell.tool_output import ToolOutputArea
from turnwise._cell.waiting_cells import Waiter, WaitingCells
from turnwise._driver.events import Decider, Json
from turnwise._errors import TurnwiseError
from turnwise._jupyter.frontend import Frontend, Outputs
from turnwise._jupyter.interrupts import Interrupts, pass_on_interrupt
from turnwise._page.mirror import Mirror
from turnwise._session.content import Listener
from turnwise._session.conversation import Conversation
from turnwise._session.reply import Reply
from turnwise._session.requests import WITHDRAWN, Confirmation, Decision, Request
from turnwise._session.tools import ToolOutput, ToolUse
from turnwise._text import one_line
from turnwise._tools.toolbox import Toolbox
from turnwise._views import markup, prompts, status
from turnwise._views.blocks import Line, Preformatted
from turnwise._views.checklist import Tasks
from turnwise._views.display import CellDisplay
from turnwise._views.missed import MissedOutputs
from turnwise._views.requests import needs_a_cell
from turnwise._views.transcript import Transcript

_TICK_SECONDS = 0.5


class Cell:
    """One run of a cell, or of a call inside one. It belongs to the thread that made it, but any may call `say`."""

    def __init__(
        self,
        number: int,
        outputs: Outputs,
        display: CellDisplay,
        waiter: Waiter,
        presenter: RequestPresenter,
        *,
        conversation: Conversation,
        frontend: Frontend,
        interrupts: Interrupts,
        waiting: WaitingCells,
        queue: MainThreadQueue,
        toolbox: Toolbox,
        mirror: Mirror,
    ) -> None:
        self.number, self.outputs, self.display = number, outputs, display
        self._waiter, self._presenter = waiter, presenter
        self._conversation, self._frontend, self._interrupts = conversation, frontend, interrupts
        self._waiting, self._queue, self._toolbox, self._mirror = waiting, queue, toolbox, mirror
        self._hint: tuple[object, str] = (None, "")

    def say(self, text: str, colour: str = markup.GREY) -> None:
        self.display.add(Line(text, colour))
        self.display.paint()

    def show_text(self, text: str) -> None:
        """In a fixed-width font."""
        self.display.add(Preformatted(text))
        self.display.paint()

    def transcript(self, tasks: Tasks | None = None, *, quiet: bool = False) -> Transcript:
        return Transcript(self.display, {} if tasks is None else tasks, self._toolbox.profiles, quiet=quiet)

    def show_missed(self) -> None:
        """Output that earlier cells could not deliver, in a front end that has no page of ours to repaint them."""
        for missed in self._mirror.take_missed(self._frontend.session):
            self.display.add(MissedOutputs(missed.count, missed.outputs, certain=missed.was_certainly))
            self.display.paint()

    async def confirm(self, question: str, otherwise: str) -> None:
        """Return if the user says yes. `otherwise` is the error for a no, or for nobody to ask."""
        if not (self._waiter.on_main_thread and self._frontend.can_ask):
            raise TurnwiseError(otherwise)
        if self._presenter.has_page:  # whose buttons outlive a reload, as a prompt does not
            request = Confirmation(question)
            is_yes = await self.ask(request, lambda _: self._presenter.note_origin(request, self.outputs.cell_id))
        else:
            is_yes = self._is_yes_typed(question)
        if not is_yes:
            raise TurnwiseError(otherwise)

    async def ask(self, request: Request, listener: Listener) -> bool:
        """Put a request that does not come from the CLI. Returns whether it was allowed."""

        def ask(when_settled: Callable[..., None]) -> None:
            request.when_settled(lambda _: self._conversation.after_delivery(when_settled))
            self._conversation.ask_user(request, listener)

        try:
            self.display.paint()
            await self.until_called_back(ask)
        finally:
            request.settle(WITHDRAWN)
        return request.decision is not None and request.decision.allowed

    async def perform(self, reply: Reply) -> None:
        """Submit one, wait for it, and raise if it does not succeed."""
        self._conversation.submit(reply)
        await self.finish([reply])
        reply.answer()

    async def stop_with_consent(self, action: str) -> None:
        """If anything is going on, ask the user, and end it."""
        status = self._conversation.status()
        if status.tasks or not status.at_rest:
            work = one_line(", ".join(status.tasks)) or "the turn that is running"
            await self.confirm(
                f"{action} ends background work ({work}). Go on?",
                f"{action} would end background work ({work}), so nothing was changed. Use %wait or %stop first.",
            )
            self._conversation.stop()
            await self.until(self._conversation.at_rest, serve=False)

    async def finish(self, replies: Sequence[Reply]) -> None:
        """Wait for these to end. The stop button interrupts the turn, and withdraws them."""

        def ended() -> bool:
            return all(reply.ended.done() for reply in reversed(replies))

        for reply in replies:
            reply.ended.add_done_callback(self._waiter.wake)
        try:
            await self._wait(ended)
        except asyncio.CancelledError:
            for reply in replies:
                self._conversation.withdraw(reply)
            raise
        except KeyboardInterrupt:
            self._conversation.interrupt(replies)
            await self._wait(ended, serve=False)  # bounded, and a second interrupt leaves at once
            raise

    async def until(self, done: Callable[[], bool], *, serve: bool = True) -> None:
        """Wait for something that changes with the status, and until whatever brought it about has been shown."""
        await self._wait(done, serve=serve)
        await self.catch_up(serve=serve)

    async def catch_up(self, *, serve: bool = True) -> None:
        """Wait until all that has happened has been shown, and is in the record and its files."""
        await self.until_called_back(self._conversation.after_delivery, serve=serve)

    async def until_called_back(self, register: Callable[[Callable[..., None]], object], *, serve: bool = True) -> None:
        """Hand `register` a callback, and wait until any thread has called it."""
        called = threading.Event()

        def callback(*_: object) -> None:
            called.set()
            self._waiter.wake()

        register(callback)
        await self._wait(called.is_set, serve=serve)

    def run_tool(self, name: str, arguments: Json, call_id: str = "") -> ToolOutput:
        self.display.hint(None)
        self.display.paint()
        return self._toolbox.call(name, arguments, ToolOutputArea(self.display, self._frontend), call_id)

    def interruptible(self) -> contextlib.AbstractContextManager[None]:
        """For long work that the stop button may break off at any point."""
        return self._interrupts.raising()

    async def raise_if_interrupted(self) -> None:
        """A task that an earlier cell left behind leaves the interrupt to the cell that is running."""
        if self._waiter.owns_interrupts and self._interrupts.take():
            raise KeyboardInterrupt
        if self._is_in_users_await_alone() and self._interrupts.take():
            await pass_on_interrupt()

    def _is_in_users_await_alone(self) -> bool:
        return self._waiter.in_users_await and self._waiter.on_main_thread and not self._waiting.one_owns_interrupts()

    def _is_yes_typed(self, question: str) -> bool:
        self.display.fence()
        try:
            with self._interrupts.raising():
                return prompts.is_yes(self._frontend.read_line(f"{question} y = yes, n = no: "))
        except (KeyboardInterrupt, EOFError):
            self._interrupts.take()
            return False

    async def _wait(self, done: Callable[[], bool], *, serve: bool = True) -> None:
        tick = time.monotonic() + _TICK_SECONDS
        with self._waiting.including(self._waiter):
            try:
                while True:
                    await self.raise_if_interrupted()
                    if done():
                        return
                    if serve and self._serve():
                        continue
                    if time.monotonic() >= tick:
                        tick = time.monotonic() + _TICK_SECONDS
                        self._update_hint()
                    await self._waiter.sleep(tick - time.monotonic())
            finally:
                self._presenter.withdraw()

    def _serve(self) -> bool:
        """Do one piece of waiting work, if there is any and it is this cell's to do."""
        if not self._waiter.on_main_thread and self.outputs.is_in_box:
            return self._serve_beside()
        if not self._waiter.on_main_thread:
            for request in () if self._queue.has_consumer else self._conversation.requests():
                request.settle(request.with_nobody_to_ask())
            return False
        self._presenter.follow_up()
        if self._waiter.in_users_await and self._waiting.oldest_on_main_thread() is not self._waiter:
            return False  # of several gathered calls, the oldest is the one whose turn is running
        return self._queue.run_next(self._run_use) or self._presenter.show_one_of(self._conversation.requests())

    def _serve_beside(self) -> bool:
        """The user's cell has the main thread. The page shows a request, unless allowing it could do nothing."""
        for request in () if self._queue.has_consumer else filter(needs_a_cell, self._conversation.requests()):
            request.settle(Decision(False, "Python is busy", BUSY, Decider.RULE))
        return self._queue.run_next_beside(lambda use: self.run_tool(use.name, use.arguments, use.call_id))

    def _run_use(self, use: ToolUse) -> ToolOutput:
        output = self.run_tool(use.name, use.arguments, use.call_id)
        if self._interrupts.is_pending:  # before the result is sent, or the model would be called with it
            self._conversation.interrupt()
        return output

    def _update_hint(self) -> None:
        now = self._conversation.status()
        with self.display.lock:
            last, text = self.display.last, status.hint(now)
            if last is not None and last.busy and not status.silence(now):
                text = ""
            if self._hint != (last, text):
                self._hint = last, text
                self.display.hint(Line(text) if text else None)
                self.display.paint_soon()
