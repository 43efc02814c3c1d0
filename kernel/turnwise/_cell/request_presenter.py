"""Getting a request in front of the user: in the page, as a widget, as a prompt, or not at all."""

import contextlib
import time
from collections.abc import Iterable
from typing import TYPE_CHECKING

from turnwise._cell.waiting_cells import Waiter
from turnwise._errors import TurnError
from turnwise._jupyter.frontend import Frontend
from turnwise._jupyter.interrupts import Interrupts
from turnwise._page.toolbar import Toolbar
from turnwise._session.requests import Decision, Request
from turnwise._views import prompts, requests
from turnwise._views.display import CellDisplay
from turnwise._views.inputs import Shown
from turnwise._views.requests import RequestBlock

if TYPE_CHECKING:
    from turnwise._views.request_form import RequestForm

ShownRequests = dict[Request, "RequestPresenter"]
"""Those that some cell is showing. Only the main thread uses it."""

_FIRST_VIEW_SECONDS = 2  # for a front end that has never shown a widget
_VIEW_SECONDS = 6
_REQUEST_TYPE = "application/vnd.turnwise.request+json"
_OUT_OF_SIGHT = "Claude is waiting for you, but this cell can no longer be seen. Run %wait to answer, or %stop."


class RequestPresenter:
    """Shows one request at a time in one cell. Only the main thread calls it."""

    def __init__(
        self,
        display: CellDisplay,
        frontend: Frontend,
        interrupts: Interrupts,
        shown: ShownRequests,
        waiter: Waiter,
        toolbar: Toolbar,
        *,
        hears_clicks: bool,
    ) -> None:
        self._display, self._frontend, self._interrupts = display, frontend, interrupts
        self._shown, self._waiter, self._hears_clicks = shown, waiter, hears_clicks
        self._toolbar, self._widgets, self._page_loads = toolbar, frontend.widgets, frontend.widgets.page_loads
        self._request: Request | None = None
        self._form: RequestForm | None = None
        self._block: RequestBlock | None = None
        self._deadline = 0.0
        self._second_try = self._is_prompting = False

    @property
    def has_page(self) -> bool:
        return self._toolbar.has_page

    def note_origin(self, request: Request, cell_id: str | None) -> None:
        """So that the page can jump to that cell. Any thread may call this."""
        self._toolbar.note_origin(request.call_id, cell_id)

    def show_one_of(self, pending: Iterable[Request]) -> bool:
        """Returns whether it took one on. A cell that blocks takes over from those that await, which hear no click."""
        is_blocking = self._waiter.loop is None
        open_ = (it for it in pending if it.decision is None and (is_blocking or it not in self._shown))
        if self._request is not None or (request := next(open_, None)) is None:
            return False
        if request in self._shown:
            self._shown[request].withdraw()
        self._request, self._second_try, self._shown[request] = request, False, self
        request.when_settled(lambda _: self._on_settled())
        try:
            if not self._frontend.can_ask:
                request.settle(request.with_nobody_to_ask())
            elif self.has_page:
                self._show_in_page(request)
            else:
                self._show_without_page(request)
        except Exception as error:  # or the turn would wait for an answer that nobody can give
            request.settle(Decision.broken(error))
        return True

    def follow_up(self) -> None:
        """Tidy up after a decision, or find another way if the buttons are not on any screen."""
        request, form = self._request, self._form
        if request is None or self._block is None or request.decision is not None:
            self.withdraw()
            return
        if form is None:
            return  # it waits for its page. A prompt would take the keys from a slow one, and reach no closed one
        reloaded = self._page_loads != self._widgets.page_loads
        if form.counter.views and not reloaded:
            self._widgets.one_was_seen()
        elif form.counter.was_seen or reloaded:
            # Cleared, deleted or reloaded. If the cell is still there, a new form will show.
            self._drop_form()
            self._display.fence()
            self._second_try = True
            self._show_form(request)
        elif time.monotonic() > self._deadline:
            self._drop_form()
            if self._second_try:
                raise TurnError(_OUT_OF_SIGHT)  # a prompt would go nowhere too, and block the kernel
            self._widgets.one_was_not_seen()
            self._prompt(request)

    def withdraw(self) -> None:
        """Stop showing the request. If it is still open, the status widget takes it over."""
        self._drop_form()
        if self._request is not None:
            del self._shown[self._request]
            self._request = None

    @property
    def _can_use_a_form(self) -> bool:
        return self._hears_clicks and self._frontend.can_update

    def _show_in_page(self, request: Request) -> None:
        """The page gets the request with the status. This output only tells it where in the cell to draw it."""
        self._block = RequestBlock(requests.summary(request), {_REQUEST_TYPE: {"id": request.id}})
        self._display.add(self._block)
        self._display.paint()

    def _show_without_page(self, request: Request) -> None:
        if self._can_use_a_form and self._widgets.are_shown is not False:
            self._show_form(request)
        else:
            self._prompt(request)

    def _show_form(self, request: Request) -> None:
        from turnwise._views.request_form import RequestForm  # ipywidgets is slow to import

        self._form = RequestForm(request, self._frontend.acknowledge)
        self._block = RequestBlock(self._form.shown, self._form.bundle)
        self._second_try |= self._page_loads != self._widgets.page_loads
        self._page_loads = self._widgets.page_loads
        self._deadline = time.monotonic() + (_VIEW_SECONDS if self._widgets.are_shown else _FIRST_VIEW_SECONDS)
        self._display.add(self._block)
        self._display.paint()

    def _on_settled(self) -> None:
        """Called on any thread, just before the decision is added to the transcript in the form's place."""
        self._take_down(self._form, self._block)
        if self._is_prompting:
            self._interrupts.break_in()
        self._waiter.wake()

    def _drop_form(self) -> None:
        form, block, self._form, self._block = self._form, self._block, None, None
        if block is not None:
            self._take_down(form, block)
            self._display.paint()
        if form is not None:
            form.close()

    def _take_down(self, form: "RequestForm | None", block: RequestBlock | None) -> None:
        if form is not None:
            form.counter.stop()
        if block is not None:
            self._display.remove(block)

    def _prompt(self, request: Request) -> None:
        unshown = []  # what a crowded cell might hide goes in the prompt itself, which is never hidden

        def show(shown: Shown) -> None:
            if self._display.screen.is_crowded:
                unshown.append(shown.plain + "\n")
            else:
                self._display.add(RequestBlock(shown))
            self._display.fence()

        def read(prompt: str) -> str:
            with self._interrupts.raising(), self._until_a_page_loads():
                if request.decision is not None:
                    raise KeyboardInterrupt
                above, unshown[:] = "".join(unshown), []
                return self._frontend.read_line(above + prompt)

        self._is_prompting = True
        try:
            request.settle(prompts.ask(request, show, read))
        except EOFError:
            request.settle(Decision.deny())
        except KeyboardInterrupt:
            pass  # it was settled elsewhere, or will be shown again, or the cell is about to see the user's interrupt
        finally:
            self._is_prompting = False

    def _until_a_page_loads(self) -> contextlib.AbstractContextManager[None]:
        """A reload loses a prompt, which would block the kernel for good. So the form is tried again."""
        if not self._can_use_a_form:
            return contextlib.nullcontext()
        return self._widgets.hearing_page_loads(self._interrupts.break_in)
