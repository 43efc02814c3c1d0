"""A request with its buttons."""

from collections.abc import Callable
from typing import Any

import ipywidgets as w

from turnwise._driver.events import Json
from turnwise._jupyter.widget_comms import Acknowledge
from turnwise._session.alarm import Alarm
from turnwise._session.questions import Question
from turnwise._session.requests import Decision, Request
from turnwise._text import revealed
from turnwise._views import markup, requests
from turnwise._views.widgets import Composite, button

_UNCHANGED_SECONDS = 1
# A choice of one looks like radio buttons. The real ones would hand their labels to MathJax.
_ROUND = (
    "<style>.turnwise-one input{appearance:none;width:13px;height:13px;border:1px solid #858585;border-radius:50%}"
    ".turnwise-one input:checked{border:4px solid #3b8eea}</style>"
)


class RequestForm(Composite):
    """A click settles the request, on whichever thread it arrives."""

    def __init__(self, request: Request, acknowledge: Acknowledge, *, in_a_cell: bool = True) -> None:
        self._request, self.shown = request, requests.summary(request)
        rows = [w.HTML(requests.details(request, in_widget=True).html)] if requests.has_details(request) else []
        rows += self._question_rows() if request.questions else [self._approval_row(in_a_cell=in_a_cell)]
        super().__init__(
            w.VBox(rows, layout={"border": f"1px solid {markup.AMBER}", "padding": "6px 8px"}), acknowledge
        )

    def _approval_row(self, *, in_a_cell: bool) -> Any:
        settle = self._request.settle
        if requests.needs_a_cell(self._request) and not in_a_cell:
            allow = [w.HTML("Run <code>%wait</code> to allow this: it can run only while a cell waits.")]
        else:
            allow = [button("Allow", lambda: settle(Decision.allow()), "primary")]
            if self._request.scope:
                allow.append(button("Always in this conversation", lambda: settle(Decision.allow(always=True))))
        if not (hint := requests.reason_hint(self._request)):
            return w.HBox([*allow, button("Deny", lambda: settle(Decision.deny()))])
        reason = w.Text(placeholder=hint, layout={"flex": "1 1 auto"})

        def deny() -> None:
            settle(Decision.deny(reason.value))

        _on_enter(reason, deny)
        return w.HBox([*allow, button("Deny", deny), reason])

    def _question_rows(self) -> list[Any]:
        def answer() -> None:
            answers = {}
            for field in fields:
                try:
                    answers[field.question.key] = field.value()
                except ValueError as error:
                    said = markup.words(revealed(f"{field.question.text}: {error}"))
                    problem.value = markup.coloured(said, markup.AMBER)
                    return
            self._request.settle(Decision.answer(answers))

        fields, problem = [_QuestionField(question, answer) for question in self._request.questions], w.HTML()
        buttons = [button("Answer", answer, "primary"), button("Deny", lambda: self._request.settle(Decision.deny()))]
        return [*(row for field in fields for row in field.rows), w.HBox([*buttons, problem])]


class _QuestionField:
    """One question's rows. A widget's `description` is typeset by MathJax, so the labels are HTML of our own."""

    def __init__(self, question: Question, on_enter: Callable[[], None]) -> None:
        self.question = question
        hint = ("choose any" if question.multiple else "choose one") if question.options else ""
        self.rows = [
            w.HTML(f"<b>{markup.words(revealed(question.text))}</b> {markup.coloured(hint, markup.GREY)}{_ROUND}")
        ]
        self._boxes = [w.Checkbox(indent=False, layout={"width": "24px", "flex": "none"}) for _ in question.options]
        for option, box in zip(question.options, self._boxes, strict=True):
            about = markup.coloured(markup.words(revealed(option.description)), markup.GREY)
            preview = markup.pre(markup.escape(revealed(option.preview))) if option.preview else ""
            self.rows.append(w.HBox([box, w.HTML(f"{markup.words(revealed(option.label))} {about}{preview}")]))
            box.add_class("turnwise-any" if question.multiple else "turnwise-one")
            box.observe(self._untick_the_others, "value")
        self._own = None
        if question.takes_text:
            placeholder = "Or write your own answer" if question.options else "Your answer"
            self._own = w.Text(placeholder=placeholder, layout={"width": "auto"})
            _on_enter(self._own, on_enter)
            self.rows.append(self._own)

    def value(self) -> object:
        chosen = [option for option, box in zip(self.question.options, self._boxes, strict=True) if box.value]
        return self.question.value(chosen, self._own.value.strip() if self._own else "")

    def _untick_the_others(self, change: Any) -> None:
        if change.new and not self.question.multiple:
            for box in self._boxes:
                box.value = box is change.owner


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
