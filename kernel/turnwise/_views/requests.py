"""What a request shows, whichever way it is then answered."""

import os
from pathlib import Path

from turnwise._driver.events import Json
from turnwise._session.elicitation import Elicitation
from turnwise._session.questions import Question
from turnwise._session.requests import Request, ToolRequest
from turnwise._session.tool_names import PLAN
from turnwise._text import revealed
from turnwise._views import inputs, markdown, markup
from turnwise._views.inputs import Shown
from turnwise._views.layout import Block
from turnwise._views.markup import Rendered

_MAX_COMPARED_BYTES = 1_000_000


def details(request: Request, *, in_widget: bool) -> Shown:
    """Exactly what would run: nothing is cut, and nothing is invisible."""
    if isinstance(request, Elicitation):
        visit = f"\n\nOpen this page yourself if you trust it, then allow:\n{request.url}" if request.url else ""
        return _framed(f"The MCP server {request.server} asks", [], _verbatim(request.message + visit))
    assert isinstance(request, ToolRequest)
    if request.tool == PLAN:
        text = plan if isinstance(plan := request.arguments.get("plan"), str) else ""
        body = Shown(markdown.as_html(revealed(text)), revealed(text)) if in_widget else _verbatim(text)
        return _framed("Claude has a plan. Go ahead with it?", request.warnings, body)
    warnings, existing = list(request.warnings), ""
    path = str(request.arguments.get("file_path"))
    if request.tool == "Write" and os.path.isfile(path):  # noqa: PTH113 - unlike the method, it never raises
        warnings.append("This replaces a file that exists.")
        existing = _contents(Path(path))
    body = inputs.shown(request.tool, request.arguments, revealed, existing)
    scope = f"“Always” covers {request.scope.partition(': ')[0]}." if request.scope else ""
    return _framed(f"Claude wants to use {inputs.title(request.tool)}", warnings, body, scope)


def numbered(question: Question) -> Shown:
    title, options = revealed(question.text), _verbatim(inputs.numbered_options(question))
    return Shown(f"<div><b>{markup.words(title)}</b>{options.html}</div>", f"{title}\n{options.plain}".rstrip())


def _verbatim(text: str) -> Shown:
    return Shown(markup.pre(markup.escape(revealed(text))) if text else "", revealed(text))


def _framed(title: str, warnings: list[str], body: Shown, footnote: str = "") -> Shown:
    title, footnote, warnings = revealed(title), revealed(footnote), [f"⚠ {revealed(it)}" for it in warnings]
    html = [
        f"<b>{markup.words(title)}</b>",
        *(markup.aside(markup.words(warning), markup.RED) for warning in warnings),
        body.html,
        markup.aside(markup.words(footnote)) if footnote else "",
    ]
    plain = "\n".join(filter(None, [title, *warnings, body.plain, footnote]))
    return Shown(f'<div style="line-height:1.5">{"".join(html)}</div>', plain)


def _contents(path: Path) -> str:
    try:
        return path.read_bytes().decode() if path.stat().st_size <= _MAX_COMPARED_BYTES else ""
    except (OSError, ValueError):
        return ""


class RequestBlock(Block):
    """A request's place in a cell: its form, or the text above its prompt."""

    def __init__(self, shown: Shown, widget: Json | None = None) -> None:
        self._shown, self.widget = shown, widget

    def render(self) -> Rendered:
        return Rendered(self._shown.html, self._shown.plain)
