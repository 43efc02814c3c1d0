"""The status and the requests as data, for the page to draw. It is all plain text, and the page treats it so."""

from msgspec.structs import asdict

from turnwise._driver.events import Json
from turnwise._session.questions import Question
from turnwise._session.requests import Confirmation, Preview, Request, ToolRequest
from turnwise._session.status import Status
from turnwise._text import printable, revealed
from turnwise._views import requests
from turnwise._views import status as status_view


def status(now: Status) -> Json:
    state, colour = status_view.state(now, brief=True)
    return {
        "state": state,
        "colour": colour,
        "facts": [printable(fact) for fact in status_view.pending(now) if fact],
        "warning": status_view.mode_warning(now, brief=True),
        "line": status_view.line(now).plain,
        "can_stop": now.active,
    }


def request(it: Request, cell_id: str | None, cell_is_waiting: bool) -> Json:
    parts = requests.parts(it, in_widget=False) if requests.has_details(it) else None
    preview = (it.preview if isinstance(it, ToolRequest) else None) or Preview("")
    return {
        "id": it.id,
        "cell": cell_id,
        "title": parts.title if parts else "",
        "warnings": parts.warnings if parts else [],
        "body": parts.body.plain if parts else "",
        "markdown": parts.markdown if parts else "",
        "is_diff": parts is not None and parts.is_diff,
        "changes": [{**asdict(it), "title": revealed(it.title), "diff": revealed(it.diff)} for it in preview.parts],
        "rest": revealed(preview.rest),
        "footnote": parts.footnote if parts else "",
        "is_yes_or_no": isinstance(it, Confirmation),
        "always": it.scope is not None,
        "reason_hint": requests.reason_hint(it),
        "needs_a_cell": requests.needs_a_cell(it) and not cell_is_waiting,
        "questions": [_question(question) for question in it.questions],
    }


def _question(it: Question) -> Json:
    return {
        "text": revealed(it.text),
        "options": [{key: revealed(text) for key, text in asdict(option).items()} for option in it.options],
        "multiple": it.multiple,
        "takes_text": it.takes_text,
    }
