"""Getting a request in front of the user: as buttons, as a prompt, or not at all."""

import time
from typing import TYPE_CHECKING

from turnwise._cells.desk import Desk
from turnwise._cells.frontend import Frontend
from turnwise._cells.interrupts import Interrupts
from turnwise._errors import TurnError
from turnwise._session.approvals import Decision, Request
from turnwise._views import prompts
from turnwise._views.inputs import Shown
from turnwise._views.page import Page
from turnwise._views.requests import Asking

if TYPE_CHECKING:
    from turnwise._views.widgets import RequestForm

_FIRST_VIEW_SECONDS = 2  # for a front end that has never shown a widget
_VIEW_SECONDS = 6
_OUT_OF_SIGHT = "Claude is waiting for you, but this cell can no longer be seen. Run %wait to answer, or %stop."


class Consent:
    """Shows one request at a time in one cell. Only the main thread calls it."""

    def __init__(self, frontend: Frontend, desk: Desk, interrupts: Interrupts, page: Page, *, blocking: bool) -> None:
        self._frontend, self._desk, self._interrupts, self._page = frontend, desk, interrupts, page
        self._blocking = blocking  # a click cannot reach a cell that blocks
        self._attachments = frontend.attachments
        self.request: Request | None = None
        self._form: RequestForm | None = None
        self._block: Asking | None = None
        self._deadline = 0.0
        self._second_try = False

    def show(self, request: Request) -> None:
        self.request, self._second_try = request, False
        self._desk.attended.add(request)
        request.when_settled(lambda _: self._on_settled())
        if not self._frontend.can_ask:
            request.settle(Decision.nobody_to_ask(request.asked.tool))
        elif self._blocking or not self._frontend.can_update or self._frontend.shows_widgets is False:
            self._prompt(request)
        else:
            self._show_form(request)

    def follow_up(self) -> None:
        """Tidy up after a decision, or find another way if the buttons are not on any screen."""
        request, form = self.request, self._form
        if request is None or form is None or request.decision is not None:
            self.withdraw()
            return
        reloaded = self._attachments != self._frontend.attachments
        if form.views and not reloaded:
            self._frontend.shows_widgets = True
        elif (
            form.was_seen or reloaded
        ):  # cleared, deleted or reloaded. If the cell is still there, a new form will show
            self._drop_form()
            self._page.fence()
            self._second_try = True
            self._show_form(request)
        elif time.monotonic() > self._deadline:
            self._drop_form()
            if self._second_try:
                raise TurnError(_OUT_OF_SIGHT)  # a prompt would go nowhere too, and block the kernel
            self._frontend.shows_widgets = self._frontend.shows_widgets or False
            self._prompt(request)

    def withdraw(self) -> None:
        """Stop showing the request. If it is still open, the status widget takes it over."""
        self._drop_form()
        if self.request is not None:
            self._desk.attended.discard(self.request)
            self.request = None

    def _show_form(self, request: Request) -> None:
        from turnwise._views.widgets import RequestForm

        self._form = RequestForm(request, self._frontend.acknowledge)
        self._form.count_views(True)
        self._block = Asking(self._form.shown, self._form.bundle)
        self._second_try |= self._attachments != self._frontend.attachments and self._frontend.shows_widgets is True
        self._attachments = self._frontend.attachments
        self._deadline = time.monotonic() + (_VIEW_SECONDS if self._frontend.shows_widgets else _FIRST_VIEW_SECONDS)
        self._page.add(self._block)
        self._page.paint()

    def _on_settled(self) -> None:
        """On any thread, just before the decision is added to the transcript, where it takes the form's place."""
        self._take_down(self._form, self._block)
        if not self._desk.is_serving:
            self._interrupts.break_in()  # ends a prompt
        self._desk.wake()

    def _drop_form(self) -> None:
        form, block, self._form, self._block = self._form, self._block, None, None
        if form is not None:
            self._take_down(form, block)
            self._page.paint()
            form.close()

    def _take_down(self, form: "RequestForm | None", block: Asking | None) -> None:
        if form is not None and block is not None:
            form.count_views(False)
            self._page.remove(block)

    def _prompt(self, request: Request) -> None:
        unshown = []  # what a crowded cell might hide goes in the prompt itself, which is never hidden

        def show(shown: Shown) -> None:
            if self._page.screen.is_crowded:
                unshown.append(shown.plain + "\n")
            else:
                self._page.add(Asking(shown))
            self._page.fence()

        def read(prompt: str) -> str:
            with self._interrupts.raising():
                if request.decision is not None:
                    raise KeyboardInterrupt
                return self._frontend.read_line((unshown.pop() if unshown else "") + prompt)

        try:
            request.settle(prompts.ask(request, show, read))
        except EOFError:
            request.settle(Decision.deny())
        except KeyboardInterrupt:
            pass  # either it was settled elsewhere, or the cell is about to see the user's interrupt
