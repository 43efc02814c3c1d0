"""Keeping the status on show.

A widget that is saved in a notebook reopens as an error. So the status that appears by itself, among the answers, is
the widget only while something is going on, and a dated line of text the rest of the time. It moves to
the newest cell that uses the conversation. An output cannot be removed, so the one that it leaves is emptied.
"""

import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING
from uuid import uuid4

from msgspec import Struct, field

from turnwise._driver.effects import Phase
from turnwise._driver.events import Json
from turnwise._jupyter.frontend import Frontend, Outputs
from turnwise._session.alarm import Alarm
from turnwise._session.conversation import Conversation
from turnwise._session.status import SILENCE_SECONDS, Status
from turnwise._views import status as status_view

if TYPE_CHECKING:
    from turnwise._views.status_widget import StatusWidget

_FLICKER_SECONDS = 0.1  # for less than this, such as a `%clear`, the line of text is left in place
_NOTHING = {"text/html": "", "text/plain": ""}
_MARK = {"turnwise": "status"}


class _Place(Struct):
    """The output that holds the automatic status."""

    outputs: Outputs
    display_id: str = field(default_factory=lambda: uuid4().hex[:16])
    shows: Json | None = None


class StatusDisplay:
    """Called from cells, from its subscriber's thread and from the clock."""

    def __init__(
        self,
        conversation: Conversation,
        frontend: Frontend,
        cell_is_waiting: Callable[[], bool],
        has_page: Callable[[], bool],
        on_page_load: Callable[[], None],
    ) -> None:
        self._conversation, self._frontend = conversation, frontend
        self._cell_is_waiting, self._on_page_load = cell_is_waiting, on_page_load
        self._has_page = has_page
        self._lock = threading.RLock()
        self._widget: StatusWidget | None = None
        self._place: _Place | None = None
        self._left: list[_Place] = []  # to be emptied at the next drawing, which is off the cell's path
        self._is_new = self._is_live = self._stays_live = self._was_asked_for = False
        self._going_live = Alarm(self._go_live)
        self._silence = Alarm(self.refresh)  # the one change that no line announces

    def show(self, outputs: Outputs) -> None:
        """For `%status`, which stays a widget."""
        with self._lock:
            widget, self._was_asked_for = self._made_widget() if outputs.can_update else None, True
            self.refresh()
            bundle = {
                **(widget.bundle if widget else {}),
                "text/plain": status_view.line(self._conversation.status()).plain,
            }
            outputs.show(uuid4().hex[:16], bundle, update=False)

    def appear(self, outputs: Outputs) -> None:
        """Take a place in this cell, on first use and whenever the last one has been lost."""
        with self._lock:
            if outputs.can_update and not outputs.is_in_box and self._place is None:
                self._place, self._is_new = _Place(outputs), True
                self._draw(self._conversation.status())

    def move_to(self, outputs: Outputs) -> None:
        """In a batch run nobody is watching, and it stays where it is."""
        with self._lock:
            old = self._place
            if (
                old
                and old.outputs.request.get("msg_id") != outputs.request.get("msg_id")
                and outputs.can_update
                and not outputs.is_in_box
                and self._frontend.can_ask
            ):
                self._place = _Place(outputs)
                self._draw(self._conversation.status())
                self._left.append(old)

    def go_live_if_new(self) -> None:
        """In the cell where it first appeared, it is the widget until that cell ends."""
        with self._lock:
            if self._is_new:
                self._stays_live = True
                self._go_live()

    def cell_began(self) -> None:
        """Running a cell again clears its outputs."""
        with self._lock:
            if self._place and self._frontend.cell_id and self._place.outputs.cell_id == self._frontend.cell_id:
                self._place = None

    def cell_ended(self) -> None:
        """A widget must be gone before the notebook can be saved, and a batch run hears nothing after its cell."""
        if self._is_new or self._is_live or not self._frontend.can_ask:
            with self._lock:
                self._is_new = self._stays_live = False
                self.refresh()

    def refresh(self) -> None:
        with self._lock:
            if self._widget is None and self._place is None:
                return
            status, was_live = self._conversation.status(), self._is_live
            self._is_live = self._stays_live or (status.active and self._is_live)
            if status.phase is Phase.RUNNING:
                self._silence.set(SILENCE_SECONDS / 3)
            if self._widget is not None and (self._is_live or was_live or self._was_asked_for):
                self._update_widget(self._widget, status)
            if status.active and not self._is_live:
                self._going_live.set(_FLICKER_SECONDS)
            else:
                self._going_live.cancel()
                self._draw(status)

    def close(self) -> None:
        with self._lock:
            for alarm in (self._going_live, self._silence):
                alarm.cancel()
            widget, self._widget = self._widget, None
            if widget is not None:
                widget.counter.stop()
            self._draw(self._conversation.status())
            self._place = None
        if widget is not None:
            widget.close()

    def _go_live(self) -> None:
        with self._lock:
            # In a batch run nobody could press Stop, and an export would hold a dead button.
            if self._place is not None and self._frontend.can_ask:
                self._made_widget()
            self._is_live = True
            self.refresh()

    def _update_widget(self, widget: "StatusWidget", status: Status) -> None:
        is_waiting = self._cell_is_waiting()  # then that cell shows the requests, as a page does
        # A click that could not arrive until the cell had ended would stop whatever came next.
        can_stop = status.active and (self._frontend.hears_clicks or not is_waiting)
        widget.update(
            status_view.line(status).html, () if is_waiting or self._has_page() else status.requests, can_stop=can_stop
        )
        if widget.counter.was_seen:
            self._frontend.widgets.one_was_seen()

    def _draw(self, status: Status) -> None:
        if (place := self._place) is None:
            return
        while self._left:
            old = self._left.pop()
            old.outputs.show(old.display_id, _NOTHING, update=True, metadata=_MARK)
        line = status_view.line(status, time.strftime(" at %H:%M on %d %b"))
        widget = self._widget.bundle if self._widget and self._frontend.can_ask and self._is_live else {}
        bundle = {**widget, "text/html": line.html, "text/plain": line.plain}
        # Where the widget shows, it updates itself, and would flicker if it were sent again.
        shows = widget if widget and self._frontend.widgets.are_shown else bundle
        if shows != place.shows:
            place.outputs.show(place.display_id, bundle, update=place.shows is not None, metadata=_MARK)
            place.shows = shows

    def _made_widget(self) -> "StatusWidget":
        from turnwise._views.status_widget import StatusWidget  # ipywidgets is slow to import

        if self._widget is None:
            self._widget = StatusWidget(self._conversation.stop, self._frontend.acknowledge)
            self._frontend.widgets.count_page_loads(self._on_page_load)
        return self._widget
