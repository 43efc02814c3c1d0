"""HTML fragments that stay inert inside Markdown.

A fragment is one line, since a blank line would hand the rest back to the Markdown parser. Styles are inline and use
only what JupyterLab's sanitiser keeps, in colours that suit a light theme and a dark one.
"""

import re

from msgspec import Struct

from turnwise._driver.events import Image
from turnwise._text import printable

GREY, GREEN, RED, AMBER, BLUE = "#858585", "#2e9e4f", "#e5534b", "#c77c02", "#3b8eea"
_ENTITIES = {ord(character): f"&#{ord(character)};" for character in "&<>\"'`*_[]~|$\\@\n\t"}
_PRE = "white-space:pre-wrap;word-break:normal;overflow-wrap:anywhere;font-size:12px;margin:4px 0;padding:6px 8px;"
_PRE += "background-color:rgba(128,128,128,0.1)"
_IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")


class Rendered(Struct, frozen=True):
    """A block as Markdown and as plain text."""

    markdown: str
    plain: str


def escape(text: str) -> str:
    """For the inside of `code` and `pre`, which MathJax skips."""
    return printable(text).translate(_ENTITIES)


def words(text: str) -> str:
    return hide_from_mathjax(escape(text))


def hide_from_mathjax(html: str) -> str:
    """MathJax reads the finished page, where an entity is no disguise. It does not look across elements."""
    return html.replace("&#36;", "<span>&#36;</span>").replace("&#92;", "<span>&#92;</span>")


def code(text: str) -> str:
    return f"<code>{escape(text)}</code>"


def pre(html: str) -> str:
    return f'<pre style="{_PRE}">{"&#10;" if html.startswith("&#10;") else ""}{html}</pre>'


def coloured(html: str, colour: str) -> str:
    return f'<span style="color:{colour}">{html}</span>'


def aside(html: str, colour: str = GREY) -> str:
    """A line in our own voice. Markdown from the model cannot look like this."""
    return f'<div style="color:{colour};font-size:12px;margin:2px 0">{html}</div>'


def fold(summary: str, html: str, markdown: str = "", *, open: bool = False) -> str:
    inner = f"\n\n{markdown}\n\n" if markdown else ""
    return (
        f'<details{" open" if open else ""}><summary style="font-size:13px">{summary}</summary>'
        f'<div style="margin:2px 0 6px 4px;padding-left:12px;border-left:2px solid rgba(128,128,128,0.3)">'
        f"{html}{inner}</div></details>"
    )


def picture(image: Image) -> str:
    if image.media_type not in _IMAGE_TYPES or not re.fullmatch(r"[A-Za-z0-9+/=]+", image.base64):
        return aside("An image that cannot be shown.")
    return f'<img alt="image" style="max-width:100%" src="data:{image.media_type};base64,{image.base64}">'
