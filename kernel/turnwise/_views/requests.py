"""What a request for consent shows, whichever way it is then answered."""

from pathlib import Path

from turnwise._driver.events import Json
from turnwise._session.approvals import PLAN, Question, Request
from turnwise._text import revealed
from turnwise._views import inputs, markdown, markup
from turnwise._views.inputs import Shown
from turnwise._views.layout import Block
from turnwise._views.markup import Rendered

_MAX_COMPARED_BYTES = 1_000_000


def details(request: Request, *, in_widget: bool) -> Shown:
    """Exactly what would run: nothing is cut, and nothing is invisible."""
    asked = request.asked
    plan, existing = asked.input.get("plan"), ""
    cautions = [request.warning, asked.reason]
    if asked.tool == "Write" and (path := Path(str(asked.input.get("file_path")))).is_file():
        cautions.append("This replaces a file that exists.")
        existing = _contents(path)
    if asked.tool == PLAN:
        title, text = "Claude has a plan. Go ahead with it?", revealed(plan) if isinstance(plan, str) else ""
        body = Shown(markdown.as_html(text) if in_widget else markup.pre(markup.escape(text)) * bool(text), text)
    else:
        title = f"Claude wants to use {revealed(inputs.title(asked.tool))}"
        body = inputs.shown(asked.tool, asked.input, revealed, existing)
    warnings = [f"⚠ {revealed(caution)}" for caution in cautions if caution]
    scope = [f"“Always” covers {revealed(request.scope).partition(': ')[0]}."] if request.scope else []
    html = [
        f"<b>{markup.words(title)}</b>",
        *(markup.aside(markup.words(warning), markup.RED) for warning in warnings),
        body.html,
        *(markup.aside(markup.words(line)) for line in scope),
    ]
    plain = "\n".join(filter(None, [title, *warnings, body.plain, *scope]))
    return Shown(f'<div style="line-height:1.5">{"".join(html)}</div>', plain)


def _contents(path: Path) -> str:
    try:
        return path.read_bytes().decode() if path.stat().st_size <= _MAX_COMPARED_BYTES else ""
    except (OSError, ValueError):
        return ""


def numbered(question: Question) -> Shown:
    title, options = revealed(question.text), revealed(question.numbered())
    html = f"<div><b>{markup.words(title)}</b>{markup.pre(markup.escape(options))}</div>"
    return Shown(html, f"{title}\n{options}")


class Asking(Block):
    def __init__(self, shown: Shown, widget: Json | None = None) -> None:
        self._shown, self.widget = shown, widget

    def render(self) -> Rendered:
        return Rendered(self._shown.html, self._shown.plain)
