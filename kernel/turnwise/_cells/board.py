"""Keeping the status on show.

A widget that is saved in a notebook reopens as an error. So the status that appears by itself, among the answers, is
the widget only while something is going on, and a dated line of text the rest of the time.
"""

import time
from typing import TYPE_CHECKING
from uuid import uuid4

from turnwise._cells.desk import Desk
from turnwise._cells.frontend import Frontend, Outputs
from turnwise._session.alarm import Alarm
from turnwise._session.conversation import Conversation
from turnwise._session.status import SILENCE_SECONDS, Status
from turnwise._views import status as status_view

if TYPE_CHECKING:
    from turnwise._views.widgets import StatusWidget

_FLICKER_SECONDS = 0.1  # for less than this, such as a `%clear`, the line of text is left in place


class Board:
    """Shares the conversation's lock."""

    def __init__(self, conversation: Conversation, frontend: Frontend, desk: Desk) -> None:
        self._conversation, self._frontend, self._desk = conversation, frontend, desk
        self._widget: StatusWidget | None = None
        self._automatic: Outputs | None = None
        self._automatic_id = ""
        self._cell_id: str | None = None
        self._automatic_shows: str | None = None
        self._stay_live = self._is_live = self._was_asked_for = False
        self._going_live = Alarm(self._go_live)
        self._alarm = Alarm(self.refresh)  # silence is the one change that no line announces

    def show(self, outputs: Outputs) -> None:
        widget = self._made_widget() if outputs.can_update else None
        with self._conversation.lock:
            self._was_asked_for = True
            self.refresh()
            line = status_view.line(self._conversation.status())
            outputs.show(
                uuid4().hex[:16], {**(widget.bundle if widget else {}), "text/plain": line.plain}, update=False
            )

    def appear(self, outputs: Outputs) -> None:
        """On first use, and whenever it has lost its place. It stays the widget until `settle`."""
        if not outputs.can_update or self._automatic is not None:
            return
        if self._frontend.can_ask:  # in a batch run nobody could press Stop, and an export would hold a dead button
            self._made_widget()
        with self._conversation.lock:
            self._automatic, self._stay_live, self._cell_id = outputs, True, self._frontend.cell_id
            self._automatic_id, self._automatic_shows = uuid4().hex[:16], None
            self.refresh()

    def cell_began(self) -> None:
        """Running a cell again clears its outputs."""
        with self._conversation.lock:
            if self._cell_id is not None and self._cell_id == self._frontend.cell_id:
                self._automatic = None

    def settle(self) -> None:
        if self._stay_live:
            self._stay_live = False
            self.refresh()

    def refresh(self) -> None:
        with self._conversation.lock:
            if self._widget is None and self._automatic is None:
                return
            status, was_live = self._conversation.status(), self._is_live
            self._is_live = self._stay_live or (status.active and self._is_live)
            if status.phase == "running":
                self._alarm.set(SILENCE_SECONDS / 3)
            if self._widget is not None and (self._is_live or was_live or self._was_asked_for):
                unattended = (
                    [] if self._desk.staffed else [it for it in status.requests if it not in self._desk.attended]
                )
                self._widget.update(status, status_view.line(status), unattended)
                self._frontend.shows_widgets = self._widget.was_seen or self._frontend.shows_widgets
            if status.active and not self._is_live:
                self._going_live.set(_FLICKER_SECONDS)
            else:
                self._going_live.cancel()
                self._refresh_automatic(status)

    def close(self) -> None:
        with self._conversation.lock:
            self._alarm.cancel()
            self._going_live.cancel()
            widget, self._widget = self._widget, None
            if widget is not None:
                widget.count_views(False)
            self._refresh_automatic(self._conversation.status())
            self._automatic = None
        if widget is not None:
            widget.close()

    def _refresh_automatic(self, status: Status) -> None:
        if self._automatic is None:
            return
        if self._widget is not None and self._frontend.can_ask and self._is_live:
            plain = status_view.line(status).plain
            bundle = {**self._widget.bundle, "text/plain": plain}
            # Where the widget shows, it updates itself, and would flicker if it were sent again.
            shows = "the widget" if self._frontend.shows_widgets else plain
        else:
            line = status_view.line(status, time.strftime(" at %H:%M"))
            bundle, shows = {"text/html": line.html, "text/plain": line.plain}, line.plain
        if shows != self._automatic_shows:
            self._automatic.show(self._automatic_id, bundle, update=self._automatic_shows is not None)
            self._automatic_shows = shows

    def _go_live(self) -> None:
        with self._conversation.lock:
            self._is_live = True
            self.refresh()

    def _made_widget(self) -> "StatusWidget":
        from turnwise._views.widgets import StatusWidget  # not under the lock: it takes a moment

        with self._conversation.lock:
            if self._widget is None:
                self._widget = StatusWidget(self._conversation.stop, self._frontend.acknowledge)
                self._widget.count_views(True)
                self._frontend.watch_for_pages(self._desk.wake)
            return self._widget
