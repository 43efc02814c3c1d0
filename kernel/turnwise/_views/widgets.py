"""What our widgets share. Their callbacks may run on any thread, so they only ever call what any thread may call."""

from collections.abc import Callable
from typing import Any

import ipywidgets as w

from turnwise._driver.events import Json
from turnwise._jupyter.widget_comms import Acknowledge, ViewCounter, acknowledge_messages


class Composite:
    """A box of widgets that is shown and closed as one."""

    def __init__(self, box: Any, acknowledge: Acknowledge) -> None:
        self.box, self.counter = box, ViewCounter(box)
        acknowledge_messages(box, acknowledge)

    @property
    def bundle(self) -> Json:
        view = {"version_major": 2, "version_minor": 0, "model_id": self.box.model_id}
        return {"application/vnd.jupyter.widget-view+json": view}

    def close(self) -> None:
        _close(self.box)


def button(label: str, action: Callable[[], object], style: str = "") -> Any:
    made = w.Button(description=label, button_style=style, layout={"width": "auto", "flex": "none"})
    made.on_click(lambda _: action())
    return made


def _close(widget: Any) -> None:
    """Closing a widget leaves its children, layout and style open on both sides."""
    for part in (*getattr(widget, "children", ()), getattr(widget, "layout", None), getattr(widget, "style", None)):
        if part is not None:
            _close(part)
    widget.close()
