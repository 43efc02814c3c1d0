"""Making widgets work while a cell runs, and knowing whether anybody sees them."""

from collections.abc import Callable
from typing import Any

from turnwise._driver.events import Json

Acknowledge = Callable[[Json], None]
"""Called with each message from the front end, once it has been handled."""


class ViewCounter:
    """How many views of a widget are on screen, as the front end reports it."""

    def __init__(self, widget: Any) -> None:
        self._widget = widget
        self.was_seen = False
        widget.observe(self._note, "_view_count")
        widget._view_count = 0

    @property
    def views(self) -> int:
        return max(self._widget._view_count or 0, 0)

    def stop(self) -> None:
        """Call this before removing a view, or the front end would report that to a widget that has closed."""
        self._widget._view_count = None

    def _note(self, _change: Any) -> None:
        self.was_seen |= self.views > 0


def acknowledge_messages(widget: Any, acknowledge: Acknowledge) -> None:
    def handle(message: Json) -> None:
        try:
            widget._handle_msg(message)
        finally:
            acknowledge(message)

    widget.comm.on_msg(handle)
    for child in getattr(widget, "children", ()):
        acknowledge_messages(child, acknowledge)


def on_click_at_once(button: Any, action: Callable[[], object]) -> None:
    """An ordinary click waits for the main thread, which may be running the very Python that it is meant to stop.

    ipykernel 7.4 asks the comm, on a thread of its own, which shell a message is for. We listen in on that.
    """
    heard_early = 0

    def listen(data: Json, default: object) -> object:
        nonlocal heard_early
        if data.get("content") == {"event": "click"}:
            heard_early += 1
            action()
        return route(data, default)

    def clicked(_button: Any) -> None:
        nonlocal heard_early
        if heard_early:
            heard_early -= 1
        else:
            action()

    button.on_click(clicked)
    route: Any = getattr(button.comm, "_reply_subshell_for", None)
    if route is not None:
        button.comm._reply_subshell_for = listen
