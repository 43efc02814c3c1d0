"""A tool's input as a person wants to read it: a command, a diff, or code. No argument is ever left out."""

import json
import textwrap
from collections.abc import Callable

from msgspec import Struct

from turnwise._cli.tool_profiles import View, short_name
from turnwise._diffs import diff_lines
from turnwise._driver.events import Json
from turnwise._session.questions import Question, asked_by_claude
from turnwise._text import one_line, printable
from turnwise._views import markup

_HEADLINES = ("command", "pattern", "url", "query", "skill", "name", "description")
_BODIES = ("command", "code", "new_source", "plan", "prompt")
_TINTS = {"+": "rgba(46,160,67,0.22)", "-": "rgba(248,81,73,0.22)"}


class Shown(Struct, frozen=True):
    """The same thing as HTML and as plain text."""

    html: str
    plain: str


def headline(arguments: Json) -> str:
    match arguments:
        case {"questions": [{"question": str(question)}, *_]}:
            return one_line(question)
        case {"file_path": str(path)} | {"notebook_path": str(path)}:
            return one_line(path if len(path) <= 60 else "…" + path[-59:])
    return next((one_line(value) for key in _HEADLINES if isinstance(value := arguments.get(key), str)), "")


def title(tool: str) -> str:
    return printable(short_name(tool).removeprefix("mcp__").replace("__", ": "))


def shown(view: View, arguments: Json, prepare: Callable[[str], str], existing: str = "") -> Shown:
    """`prepare` cuts or reveals each text. `existing` is what a written file holds now."""
    rest = dict(arguments)
    match view, arguments:
        case View.REPLACEMENT, {"old_string": str(old), "new_string": str(new)}:
            body = _diff(old, new, prepare)
            del rest["old_string"], rest["new_string"]
        case View.WHOLE_FILE, {"content": str(new)}:
            body = _diff(existing, new, prepare)
            del rest["content"]
        case View.QUESTIONS, _ if asked := asked_by_claude(arguments):
            text = printable(prepare("\n".join(f"{it.text}\n{numbered_options(it)}" for it in asked)))
            return Shown(markup.pre(markup.escape(text)), text)
        case _:
            key = next((key for key in _BODIES if isinstance(arguments.get(key), str)), None)
            text = printable(prepare(rest.pop(key))) if key else ""
            body = Shown(markup.pre(markup.escape(text)) if text else "", text)
    fields = [printable(prepare(f"{key}: {_as_text(value)}")) for key, value in rest.items()]
    html = "".join(markup.aside(markup.words(field).replace("&#10;", "⏎ ")) for field in fields)
    return Shown(html + body.html, "\n".join(filter(None, [*fields, body.plain])))


def numbered_options(question: Question) -> str:
    lines = []
    for number, option in enumerate(question.options, 1):
        description = f": {option.description}" if option.description else ""
        lines.append(f"{number}. {option.label}{description}")
        if option.preview:
            lines.append(textwrap.indent(option.preview, "   │ ", lambda _: True))
    return "\n".join(lines)


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _diff(old: str, new: str, prepare: Callable[[str], str]) -> Shown:
    return tinted(printable(prepare("\n".join(diff_lines(old, new)))))


def tinted(text: str) -> Shown:
    """A diff."""
    lines = (
        f'<span style="background-color:{tint}">{markup.escape(line)}</span>'
        if (tint := _TINTS.get(line[:1]))
        else markup.escape(line)
        for line in text.split("\n")
    )
    return Shown(markup.pre("&#10;".join(lines)), text)
