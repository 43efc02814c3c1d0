"""The status line and a Stop button, above the requests that no cell is showing."""

from collections.abc import Callable, Sequence

import ipywidgets as w

from turnwise._jupyter.widget_comms import Acknowledge, on_click_at_once
from turnwise._session.requests import Request
from turnwise._views.request_form import RequestForm
from turnwise._views.widgets import Composite

_STYLE = "<style>.jupyter-button.turnwise-stop{line-height:20px;font-size:12px}</style>"


class StatusWidget(Composite):
    """One thread at a time may update it."""

    def __init__(self, stop: Callable[[], object], acknowledge: Acknowledge) -> None:
        self._acknowledge = acknowledge
        self._line = w.HTML(layout={"flex": "0 1 auto", "min_width": "0", "overflow": "hidden", "margin": "0"})
        self._stop = w.Button(
            description="Stop",
            tooltip="Interrupt the turn, withdraw what is held, and end background tasks",
            layout={"width": "auto", "flex": "none", "height": "20px", "margin": "2px 8px", "padding": "0 8px"},
        )
        self._stop.add_class("turnwise-stop")
        on_click_at_once(self._stop, stop)
        self._top = w.HBox([self._line, self._stop], layout={"height": "24px", "overflow": "hidden"})
        self._forms: dict[Request, RequestForm] = {}
        super().__init__(w.VBox([self._top]), acknowledge)

    def update(self, html: str, requests: Sequence[Request], *, can_stop: bool) -> None:
        self._line.value = html + _STYLE
        self._stop.disabled = not can_stop
        if list(self._forms) == list(requests):
            return
        old = self._forms
        self._forms = {it: old.pop(it) if it in old else self._form(it) for it in requests}
        self.box.children = [self._top, *(form.box for form in self._forms.values())]
        for form in old.values():
            form.close()

    def _form(self, request: Request) -> RequestForm:
        form = RequestForm(request, self._acknowledge, in_a_cell=False)
        form.counter.stop()
        return form
