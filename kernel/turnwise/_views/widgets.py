"""The widgets. Their callbacks may run on any thread, so they only ever call what any thread may call."""

from collections.abc import Callable
from typing import Any

import ipywidgets as w

from turnwise._driver.events import Json
from turnwise._session.alarm import Alarm
from turnwise._session.approvals import PLAN, RUN_PYTHON, Decision, Question, Request
from turnwise._session.status import Status
from turnwise._text import revealed
from turnwise._views import markup, requests
from turnwise._views.inputs import Shown

_UNCHANGED_SECONDS = 1

Acknowledge = Callable[[Json], None]
"""Called with each message from the front end, once it has been handled."""


class _Composite:
    def __init__(self, box: Any, acknowledge: Acknowledge) -> None:
        self.box, self._acknowledge = box, acknowledge
        self.was_seen = False
        box.observe(self._note_views, "_view_count")
        _acknowledge_messages(box, acknowledge)

    def _note_views(self, _change: Any) -> None:
        self.was_seen |= self.views > 0

    def count_views(self, on: bool) -> None:
        """Turn it off before removing a view, or the front end would report that to a widget that has closed."""
        self.box._view_count = 0 if on else None

    @property
    def views(self) -> int:
        return max(self.box._view_count or 0, 0)

    @property
    def bundle(self) -> Json:
        view = {"version_major": 2, "version_minor": 0, "model_id": self.box.model_id}
        return {"application/vnd.jupyter.widget-view+json": view}

    def close(self) -> None:
        _close(self.box)


def _acknowledge_messages(widget: Any, acknowledge: Acknowledge) -> None:
    def handle(message: Json) -> None:
        try:
            widget._handle_msg(message)
        finally:
            acknowledge(message)

    widget.comm.on_msg(handle)
    for child in getattr(widget, "children", ()):
        _acknowledge_messages(child, acknowledge)


def _close(widget: Any) -> None:
    """Closing a widget leaves its children, layout and style open on both sides."""
    for part in (*getattr(widget, "children", ()), getattr(widget, "layout", None), getattr(widget, "style", None)):
        if part is not None:
            _close(part)
    widget.close()


def _button(label: str, action: Callable[[], None], style: str = "", **layout: str) -> Any:
    button = w.Button(description=label, button_style=style, layout={"width": "auto", "flex": "none", **layout})
    button.on_click(lambda _: action())
    return button


def _on_enter(text: Any, action: Callable[[], None]) -> None:
    """Sent letter by letter, the text would lag behind Enter. Sent whole, it follows it, if it has changed at all."""
    was_entered = False

    def on_message(_widget: Any, content: Json, _buffers: Any) -> None:
        nonlocal was_entered
        was_entered = content.get("event") == "submit"
        unchanged.set(_UNCHANGED_SECONDS)

    def act(_change: Any = None) -> None:
        nonlocal was_entered
        if was_entered and text.value.strip():
            was_entered = False
            action()

    unchanged = Alarm(act)
    text.continuous_update = False
    text.on_msg(on_message)
    text.observe(act, "value")


class RequestForm(_Composite):
    def __init__(self, request: Request, acknowledge: Acknowledge, *, in_a_cell: bool = True) -> None:
        self._request, self._in_a_cell = request, in_a_cell
        self.shown = requests.details(request, in_widget=True)
        self._reason = w.Text(placeholder="If you deny, tell Claude why (optional)", layout={"flex": "1 1 auto"})
        rows = self._question_rows(request.questions) if request.questions else self._approval_rows()
        super().__init__(
            w.VBox(rows, layout={"border": f"1px solid {markup.AMBER}", "padding": "6px 8px"}), acknowledge
        )

    def _approval_rows(self) -> list[Any]:
        request = self._request
        buttons = [_button("Allow", lambda: request.settle(Decision.allow()), "primary")]
        if request.scope:
            buttons.append(_button("Always in this conversation", lambda: request.settle(Decision.allow(always=True))))
        if request.asked.tool == RUN_PYTHON and not self._in_a_cell:
            for button in buttons:
                _close(button)
            buttons = [w.HTML("Run <code>%wait</code> to allow this: it can run only while a cell waits.")]
        _on_enter(self._reason, self._deny)
        if request.asked.tool == PLAN:
            self._reason.placeholder = "If you deny, say what to change (optional)"
        return [w.HTML(self.shown.html), w.HBox([*buttons, _button("Deny", self._deny), self._reason])]

    def _deny(self) -> None:
        self._request.settle(Decision.deny(self._reason.value))

    def _question_rows(self, asked: list[Question]) -> list[Any]:
        fields = {question.text: _QuestionField(question) for question in asked}
        self.shown = Shown("", "\n".join(requests.numbered(question).plain for question in asked))
        self._reason.layout.display = "none"
        problem = w.HTML()

        def answer() -> None:
            answers = {text: field.value() for text, field in fields.items()}
            if all(answers.values()):
                self._request.settle(Decision.answer(answers))
            else:
                problem.value = markup.coloured("Choose or write an answer to each question.", markup.AMBER)

        for field in fields.values():
            _on_enter(field.own, answer)
        buttons = [_button("Answer", answer, "primary"), _button("Deny", self._deny), problem, self._reason]
        return [*(row for field in fields.values() for row in field.rows), w.HBox(buttons)]


class _QuestionField:
    def __init__(self, question: Question) -> None:
        self._question = question
        # A widget's `description` is typeset by MathJax, so the labels are HTML of our own.
        self._boxes = {label: w.Checkbox(indent=False, layout={"width": "24px"}) for label in question.options}
        self.own = w.Text(placeholder="Or write your own answer", layout={"width": "auto"})
        hint = markup.coloured("choose any" if question.multiple else "choose one", markup.GREY)
        self.rows = [w.HTML(f"<b>{markup.words(revealed(question.text))}</b> {hint}")]
        for label, box in self._boxes.items():
            about = markup.coloured(markup.words(revealed(question.options[label])), markup.GREY)
            self.rows.append(w.HBox([box, w.HTML(f"{markup.words(revealed(label))} {about}")]))
            box.observe(self._untick_the_others, "value")
        self.rows.append(self.own)

    def _untick_the_others(self, change: Any) -> None:
        if change.new and not self._question.multiple:
            for box in self._boxes.values():
                box.value = box is change.owner

    def value(self) -> str:
        ticked = [label for label, box in self._boxes.items() if box.value]
        own = [text] if (text := self.own.value.strip()) else []
        return ", ".join(ticked + own)


class StatusWidget(_Composite):
    """The status line and a Stop button, above the requests that no cell is showing."""

    def __init__(self, stop: Callable[[], None], acknowledge: Acknowledge) -> None:
        self._line = w.HTML(layout={"flex": "0 1 auto", "min_width": "0", "overflow": "hidden", "margin": "0"})
        self._on_stop, self._clicks_heard = stop, 0
        self._stop = _button("Stop", self._clicked, height="20px", margin="2px 8px", padding="0 8px")
        self._stop.style.font_size = "12px"
        self._hear_clicks_early()
        self._stop.add_class("turnwise-stop")
        self._sheet = w.HTML("<style>.jupyter-button.turnwise-stop{line-height:20px}</style>", layout={"margin": "0"})
        self._top = w.HBox([self._line, self._stop, self._sheet], layout={"height": "24px", "overflow": "hidden"})
        self._forms: dict[Request, RequestForm] = {}
        super().__init__(w.VBox([self._top]), acknowledge)

    def _hear_clicks_early(self) -> None:
        """A click waits for the main thread, which may be running the very Python that it is meant to stop.

        ipykernel asks the comm, on a thread of its own, which shell a message is for. We listen in on that.
        """
        if (route := getattr(self._stop.comm, "_reply_subshell_for", None)) is None:
            return

        def listen(data: Json, default: object) -> object:
            if data.get("content") == {"event": "click"}:
                self._clicks_heard += 1
                self._on_stop()
            return route(data, default)

        self._stop.comm._reply_subshell_for = listen

    def _clicked(self) -> None:
        if self._clicks_heard:
            self._clicks_heard -= 1
        else:
            self._on_stop()

    def update(self, status: Status, line: Shown, unattended: list[Request]) -> None:
        self._line.value = line.html
        self._stop.disabled = not status.active
        if list(self._forms) != unattended:
            old = self._forms
            self._forms = {
                request: old.pop(request)
                if request in old
                else RequestForm(request, self._acknowledge, in_a_cell=False)
                for request in unattended
            }
            self.box.children = [self._top, *(form.box for form in self._forms.values())]
            for form in old.values():
                form.close()
