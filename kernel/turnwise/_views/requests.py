"""What a request shows, whichever way it is then answered."""

import os
from pathlib import Path

from msgspec import Struct

from turnwise._cli.tool_profiles import View, short_name
from turnwise._driver import fields
from turnwise._driver.events import Json
from turnwise._secrets import mask
from turnwise._session.elicitation import Elicitation
from turnwise._session.questions import Question
from turnwise._session.requests import Confirmation, Request, ToolRequest
from turnwise._text import revealed
from turnwise._views import inputs, markdown, markup
from turnwise._views.inputs import Shown
from turnwise._views.layout import Block
from turnwise._views.markup import Rendered

_MAX_COMPARED_BYTES = 1_000_000


class Parts(Struct, frozen=True):
    """Exactly what would run: nothing is cut, and nothing is invisible."""

    title: str
    warnings: list[str]
    body: Shown
    is_diff: bool = False
    footnote: str = ""
    markdown: str = ""  # the body, where it is prose


def has_details(request: Request) -> bool:
    """Claude's questions speak for themselves. A server's come under its name and its message."""
    return not (isinstance(request, ToolRequest) and request.questions)


def needs_a_cell(request: Request) -> bool:
    """Whether it could only fail, if it were allowed with no cell waiting."""
    return isinstance(request, ToolRequest) and short_name(request.tool) != request.tool


def reason_hint(request: Request) -> str:
    """Empty where no reason can be passed on."""
    if not isinstance(request, ToolRequest):
        return ""
    return f"If you deny, {'say what to change' if request.profile.view is View.PLAN else 'tell Claude why'} (optional)"


def parts(request: Request, *, in_widget: bool) -> Parts:
    if isinstance(request, Confirmation):
        return Parts(revealed(request.question), [], _verbatim(""))
    if isinstance(request, Elicitation):
        visit = f"\n\nOpen this page yourself if you trust it, then allow:\n{request.url}" if request.url else ""
        return Parts(revealed(f"The MCP server {request.server} asks"), [], _verbatim(request.message + visit))
    assert isinstance(request, ToolRequest)
    warnings, existing = list(map(revealed, request.warnings)), ""
    if request.profile.view is View.PLAN:
        text = fields.text(request.arguments, "plan")
        body = Shown(markdown.as_html(revealed(text)), revealed(text)) if in_widget else _verbatim(text)
        return Parts("Claude has a plan. Go ahead with it?", warnings, body, markdown=markdown.safe(revealed(text)))
    path = str(request.arguments.get("file_path"))
    if request.profile.view is View.WHOLE_FILE and os.path.isfile(path):  # noqa: PTH113 - unlike the method, it never raises
        warnings.append("This replaces a file that exists.")
        existing = mask(_contents(Path(path)))  # a prompt stays in the notebook
    if (preview := request.preview) is not None:
        body = inputs.tinted(revealed(preview.text)) if preview.is_diff else _verbatim(preview.text)
    else:
        body = inputs.shown(request.profile.view, request.arguments, revealed, existing)
    is_diff = preview.is_diff if preview else request.profile.view in (View.REPLACEMENT, View.WHOLE_FILE)
    scope = f"“Always” covers {request.scope.words}." if request.scope else ""
    place = f" in {request.other_folder}" if request.other_folder else ""
    title = f"Claude wants to use {inputs.title(request.tool)}{place}"
    title += f". {preview.summary}" if preview and preview.summary else ""
    return Parts(revealed(title), warnings, body, is_diff, revealed(scope))


def details(request: Request, *, in_widget: bool) -> Shown:
    it = parts(request, in_widget=in_widget)
    warnings = [f"⚠ {warning}" for warning in it.warnings]
    html = [
        f"<b>{markup.words(it.title)}</b>",
        *(markup.aside(markup.words(warning), markup.RED) for warning in warnings),
        it.body.html,
        markup.aside(markup.words(it.footnote)) if it.footnote else "",
    ]
    plain = "\n".join(filter(None, [it.title, *warnings, it.body.plain, it.footnote]))
    return Shown(f'<div style="line-height:1.5">{"".join(html)}</div>', plain)


def summary(request: Request) -> Shown:
    """The plain text of a form, for a front end that cannot draw it."""
    heading = [details(request, in_widget=False)] if has_details(request) else []
    return Shown("", "\n".join(it.plain for it in (*heading, *map(numbered, request.questions))))


def numbered(question: Question) -> Shown:
    title, options = revealed(question.text), _verbatim(inputs.numbered_options(question))
    return Shown(f"<div><b>{markup.words(title)}</b>{options.html}</div>", f"{title}\n{options.plain}".rstrip())


def _verbatim(text: str) -> Shown:
    return Shown(markup.pre(markup.escape(revealed(text))) if text else "", revealed(text))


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
