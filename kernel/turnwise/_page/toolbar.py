"""Sending pages the status and the open requests, and taking their answers."""

import threading
import weakref
from collections.abc import Callable

from turnwise._driver import fields
from turnwise._driver.events import Json
from turnwise._page.pages import Page, Pages
from turnwise._session.alarm import Alarm
from turnwise._session.conversation import Conversation
from turnwise._session.questions import Question
from turnwise._session.requests import Decision, Request, ToolRequest
from turnwise._session.status import SILENCE_SECONDS
from turnwise._session.subscriptions import StatusChanged
from turnwise._views import page_messages
from turnwise._views.requests import needs_a_cell

_COALESCE_SECONDS = 0.08


class Toolbar:
    """Called from cells, from the control thread, from a subscriber's thread and from the clock."""

    def __init__(self, conversation: Conversation, pages: Pages, cell_is_waiting: Callable[[], bool]) -> None:
        self._conversation, self._pages, self._cell_is_waiting = conversation, pages, cell_is_waiting
        self._lock = threading.Lock()
        self._sent: Json | None = None
        self._origins: weakref.WeakKeyDictionary[Request, str | None] = weakref.WeakKeyDictionary()
        self._soon, self._silence = Alarm(self.refresh), Alarm(self.refresh)
        pages.on("hello", self._greet)
        pages.on("left", self._greet)
        pages.on("stop", lambda *_: self._stop())
        pages.on("answer", self._answer)

    @property
    def has_page(self) -> bool:
        return self._pages.current() is not None

    def note_origin(self, call_id: str, cell_id: str | None) -> None:
        """Which cell a call's request belongs to."""
        with self._lock:
            self._origins.update({it: cell_id for it in self._conversation.requests() if it.call_id == call_id})
        self.refresh()

    def refresh(self) -> None:
        if not self._pages.all():
            return
        with self._lock:
            status, is_waiting = self._conversation.status(), self._cell_is_waiting()
            requests = [page_messages.request(it, self._origins.get(it), is_waiting) for it in status.requests]
            writer = self._pages.writer(page.id, page.path) if (page := self._pages.current()) else ""
            if (message := page_messages.status(status) | {"requests": requests, "writer": writer}) != self._sent:
                self._sent = message
                self._pages.broadcast("status", **message)
            self._silence.set_while(status.active, SILENCE_SECONDS / 3)

    def status_changed(self, _: StatusChanged) -> None:
        if self._conversation.requests() or (self._sent and self._sent["requests"]):
            self.refresh()
        elif self._pages.all():
            self._soon.set(_COALESCE_SECONDS)

    def _greet(self, _page: Page, _data: Json) -> None:
        self._sent = None
        self.refresh()

    def _stop(self) -> None:
        self._conversation.stop()

    def _answer(self, _page: Page, data: Json) -> None:
        for request in (it for it in self._conversation.requests() if it.id == data.get("id")):
            try:
                request.settle(self._decision(request, data))
            except ValueError as problem:
                self._pages.broadcast("problem", id=request.id, text=str(problem))

    def _decision(self, request: Request, data: Json) -> Decision:
        can_allow = not request.questions and (self._cell_is_waiting() or not needs_a_cell(request))
        match data:
            case {"action": "deny"}:
                return Decision.deny(fields.text(data, "reason"))
            case {"action": "allow"} if can_allow:
                return Decision.allow(left_out=_left_out(request, data))
            case {"action": "always"} if can_allow and request.scope:
                return Decision.allow(always=True, left_out=_left_out(request, data))
            case {"action": "answer"} if 0 < len(answers := fields.objects(data, "answers")) == len(request.questions):
                return Decision.answer(
                    {it.key: _value(it, answer) for it, answer in zip(request.questions, answers, strict=True)}
                )
        raise ValueError("This request cannot be answered in that way.")


def _left_out(request: Request, data: Json) -> frozenset[str]:
    preview = request.preview if isinstance(request, ToolRequest) else None
    keys, left_out = {it.key for it in preview.parts} if preview else set(), frozenset(fields.strings(data, "left_out"))
    if left_out and not left_out < keys:
        raise ValueError("Keep at least one change, or choose Deny.")
    return left_out


def _value(question: Question, answer: Json) -> object:
    indexes, typed = fields.strings(answer, "chosen"), fields.text(answer, "text").strip()
    chosen = [option for index, option in enumerate(question.options) if str(index) in indexes]
    try:
        if len(chosen) > 1 and not question.multiple:
            raise ValueError("Choose only one.")
        return question.value(chosen, typed if question.takes_text else "")
    except ValueError as problem:
        raise ValueError(f"{question.text}: {problem}") from None
