"""What Python printed or displayed, as a block that can be cleared, or joined with others in one output."""

import base64
import re

from turnwise._driver import fields
from turnwise._driver.events import Json
from turnwise._namespace.outputs.kept import Display, Output, joined
from turnwise._secrets import mask
from turnwise._text import cut_middle, printable, uncoloured
from turnwise._views import markup
from turnwise._views.layout import Block, Bundle
from turnwise._views.markup import Rendered

_SVG = "image/svg+xml"
_PICTURES = (_SVG, "image/png", "image/jpeg", "image/gif", "image/webp")
_MAX_CHARACTERS = 16_000
_CROWDED = "Shown as text, since this cell has too many outputs."


class PythonOutput(Block):
    """It looks as the user's own output would while it has an output to itself, unless `as_markdown`."""

    def __init__(self, output: Output, *, as_markdown: bool) -> None:
        self._output, self._as_markdown = output, as_markdown
        self.is_pinned = not as_markdown and needs_own_output(output)

    def bundle(self) -> Bundle | None:
        if self._as_markdown:
            return None
        if isinstance(self._output, Display):
            return Bundle(self._output.data, self._output.metadata)
        text = mask(self._output.text).removesuffix("\n")
        return Bundle(
            {"text/plain": text} | ({"application/vnd.jupyter.stderr": text} if _is_error(self._output) else {})
        )

    def render(self) -> Rendered:
        if not isinstance(self._output, Display):
            return printed(mask(self._output.text), is_error=_is_error(self._output))
        shown = displayed(self._output.data, self._output.metadata)
        if needs_own_output(self._output):
            return Rendered(shown.markdown + markup.aside(_CROWDED), shown.plain)
        return shown


def needs_own_output(output: Output) -> bool:
    """Markdown can hold only text and pictures without changing them."""
    if not isinstance(output, Display):
        return False
    return any(kind not in ("text/plain", "application/pdf", *_PICTURES) for kind in output.data)


def printed(text: str, *, is_error: bool = False) -> Rendered:
    plain = printable(uncoloured(text)).rstrip("\n")
    tint = ";background-color:rgba(229,83,75,0.15)" if is_error else ""
    style = f"white-space:pre-wrap;overflow-wrap:anywhere;font-size:13px;margin:4px 0{tint}"
    return Rendered(f'<pre style="{style}">&#10;{markup.escape(plain)}</pre>' if plain else "", plain)


def displayed(data: Json, metadata: Json) -> Rendered:
    """A picture, or else the text that Claude would get."""
    for kind in _PICTURES:
        if picture := _picture(kind, data.get(kind), metadata):
            return Rendered(f"<div>{picture}</div>", "[image]")
    from turnwise._namespace.outputs.reader import Reader

    return printed(cut_middle(Reader(max_images=0, no_room="[a picture]").bundle(data), _MAX_CHARACTERS))


def _picture(kind: str, content: object, metadata: Json) -> str:
    """A browser runs no script of an SVG in an `img`, and fetches nothing for it."""
    if kind == _SVG and not isinstance(content, bytes):
        content = joined(content).encode(errors="replace")
    encoded = base64.b64encode(content).decode() if isinstance(content, bytes) else "".join(joined(content).split())
    if not re.fullmatch(r"[A-Za-z0-9+/=]+", encoded):
        return ""
    width = int(fields.number(fields.mapping(metadata, kind), "width"))
    background = ";background-color:white" if metadata.get("needs_background") == "light" else ""
    size = f" width={width}" if width else ""
    return f'<img alt="image" style="max-width:100%{background}"{size} src="data:{kind};base64,{encoded}">'


def _is_error(output: Output) -> bool:
    return not isinstance(output, Display) and output.name == "stderr"
