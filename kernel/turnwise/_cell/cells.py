"""Beginning and ending a `Cell`."""

import asyncio
import contextlib
from collections.abc import Callable, Coroutine, Iterator
from typing import Any, TypeVar

from msgspec import Struct

from turnwise._cell.cell import Cell
from turnwise._cell.main_thread_queue import MainThreadQueue
from turnwise._cell.request_presenter import RequestPresenter, ShownRequests
from turnwise._cell.waiting_cells import Waiter, WaitingCells
from turnwise._errors import TurnwiseError
from turnwise._jupyter.frontend import Frontend, Outputs
from turnwise._jupyter.interrupts import Interrupts, hasten_cancellation, interrupted
from turnwise._jupyter.shell import Shell
from turnwise._page.mirror import Mirror
from turnwise._page.toolbar import Toolbar
from turnwise._session.conversation import Conversation
from turnwise._tools.toolbox import Toolbox
from turnwise._views.display import CellDisplay

T = TypeVar("T")
Operation = Callable[[Cell], Coroutine[Any, Any, T]]


class Cells(Struct, frozen=True):
    """Runs an operation in a new `Cell`, on the calling thread."""

    conversation: Conversation
    shell: Shell
    frontend: Frontend
    interrupts: Interrupts
    waiting: WaitingCells
    queue: MainThreadQueue
    toolbox: Toolbox
    shown: ShownRequests
    toolbar: Toolbar
    mirror: Mirror
    refresh_status: Callable[[], None]

    def run_blocking(self, operation: Operation[T]) -> T:
        """For a magic or a call inside other code."""
        self._check_usable()
        self.frontend.flush()
        with self._running(Waiter(blocking=True)) as cell:
            return _to_its_end(operation(cell))

    def run_beside(self, operation: Operation[T], outputs: Outputs) -> T:
        """On a thread of its own, while the user's cell runs."""
        cell = self._new_cell(Waiter(blocking=True), outputs)
        with contextlib.closing(cell.display), self.queue.consuming(beside=True):
            return _to_its_end(operation(cell))

    async def run_awaiting(self, operation: Operation[T]) -> T:
        """For a cell that is wholly ours."""
        self._check_usable()
        with self._running(Waiter(blocking=False)) as cell:
            return await operation(cell)

    async def run_in_users_await(self, operation: Operation[T]) -> T:
        self._check_usable()
        self.frontend.flush()
        hasten_cancellation(asyncio.get_running_loop())
        with self._running(Waiter(blocking=False, in_users_await=True)) as cell:
            try:
                return await operation(cell)
            finally:
                await cell.raise_if_interrupted()  # a KeyboardInterrupt that left a task would stop the kernel's loop

    def _check_usable(self) -> None:
        self.conversation.check_usable()
        if self.toolbox.is_running:
            raise TurnwiseError(
                "While Claude's Python runs, code cannot use the conversation, which is waiting for it."
            )

    @contextlib.contextmanager
    def _running(self, waiter: Waiter) -> Iterator[Cell]:
        self.mirror.keep()
        cell = self._new_cell(waiter, self.frontend.outputs())
        with contextlib.ExitStack() as stack:
            if waiter.owns_interrupts:
                stack.enter_context(self.interrupts.deferred())
            if waiter.on_main_thread:
                stack.callback(self._refresh_buttons)
                stack.enter_context(self.queue.consuming())
                self._refresh_buttons()
            try:
                yield cell
            except (KeyboardInterrupt, asyncio.CancelledError) as stop:
                if waiter.owns_interrupts:
                    self.interrupts.take()
                raise interrupted(stop) from None
            finally:
                cell.display.close()
        if waiter.owns_interrupts and self.interrupts.take():  # it came too late to stop anything but Run All
            raise interrupted()

    def _new_cell(self, waiter: Waiter, outputs: Outputs) -> Cell:
        display = CellDisplay(outputs)
        presenter = RequestPresenter(
            display,
            self.frontend,
            self.interrupts,
            self.shown,
            waiter,
            self.toolbar,
            hears_clicks=waiter.loop is not None and self.frontend.hears_clicks,
        )
        return Cell(
            self.shell.cell_number,
            outputs,
            display,
            waiter,
            presenter,
            conversation=self.conversation,
            frontend=self.frontend,
            interrupts=self.interrupts,
            waiting=self.waiting,
            queue=self.queue,
            toolbox=self.toolbox,
            mirror=self.mirror,
        )

    def _refresh_buttons(self) -> None:
        """The status offers the requests that no cell will show, and Stop only while a click can arrive."""
        if self.conversation.requests() or (not self.frontend.hears_clicks and self.conversation.status().active):
            self.refresh_status()
            self.toolbar.refresh()


def _to_its_end(blocking: Coroutine[Any, Any, T]) -> T:
    try:
        blocking.send(None)
    except StopIteration as end:
        return end.value  # type: ignore[no-any-return]
    raise AssertionError("a blocking cell tried to await")
