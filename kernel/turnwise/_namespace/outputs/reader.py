"""Outputs, in the notebook's own format, as text with numbered images. Nobody has checked that format."""

import base64
import itertools
import json
import re
import urllib.parse
from collections.abc import Callable, Iterable
from typing import Any

from turnwise import _images as images
from turnwise._driver import fields
from turnwise._driver.events import Image, Json
from turnwise._errors import TurnwiseError
from turnwise._namespace.outputs import (
    drawing,
    html_text,
    markdown_text,
    plotly_chart,
    svg,
    values,
    vega_chart,
    widgets,
)
from turnwise._namespace.outputs.kept import joined
from turnwise._namespace.outputs.terminal import settled
from turnwise._text import cut_middle, uncoloured

MAX_CHARACTERS = 400_000  # of one output. Whoever asks cuts it further, after masking it
_MAX_JSON_PIECES = 20_000
_MAX_LABELS = 200
_BARE_REPR = re.compile(r"<[^\n]*>\s*")
_DATA_URL = re.compile(r"data:(image/[\w.+-]+)[^,]*?(;base64)?,", re.IGNORECASE)


class Reader:
    """Collects the images of all that it reads, up to a limit."""

    def __init__(self, max_images: int, no_room: str = "[an image that there is no room for]") -> None:
        self.images: list[Image] = []
        self._max_images, self._no_room = max_images, no_room
        self._drawing = drawing.Drawing()
        self._to_skip = self._skipped = 0

    @classmethod
    def keeping_the_last(cls, max_images: int, no_room: str, outputs: Iterable[Json]) -> "Reader":
        """For reading these outputs. Their images are counted first, so that only those that stay are decoded."""
        counter, reader = cls(0), cls(max_images, no_room)
        counter.outputs(it for it in outputs if "data" in it)
        reader._to_skip = max(counter._skipped - max_images, 0)
        return reader

    def stop_drawing(self) -> None:
        """It can take seconds, which nobody wants to wait after an interrupt."""
        self._drawing.seconds_left = 0

    def outputs(self, outputs: Iterable[Json]) -> str:
        """Each ends its line, unless it was printed without an end."""
        texts = []
        for stream, run in itertools.groupby(outputs, lambda it: it.get("text") and it.get("name", "stdout")):
            if stream:
                texts.append(settled(cut_middle("".join(joined(it["text"]) for it in run), MAX_CHARACTERS)))
            else:
                texts += (f"{text}\n" for text in map(self._other, run) if text)
        ended = [text if text.endswith("\n") else f"{text}\n" for text in texts[:-1]]
        return uncoloured("".join(ended + texts[-1:]))

    def bundle(self, data: Json, metadata: Json | None = None) -> str:
        """The richest form that can be read, in about the order in which JupyterLab prefers them."""
        problem = "[a part of this output is too large to read]\n" if None in data.values() else ""  # the page says so
        for read in (self._chart, self._widget, self._picture, self._svg, self._markup, _json):
            try:
                if text := read(data, metadata or {}):
                    return cut_middle(problem + text, MAX_CHARACTERS)
            except Exception as error:  # the parsers have many, and none should fail Claude's call
                cause = str(error) if isinstance(error, TurnwiseError) else type(error).__name__
                problem = f"[an output that could not be read: {cause}]\n"
        plain = cut_middle(joined(data.get("text/plain")), MAX_CHARACTERS)
        unread = [kind for kind in data if kind != "text/plain" and data[kind]]
        if unread and not problem and (not plain or _BARE_REPR.fullmatch(plain)):
            return f"[nothing that can be read, in {', '.join(unread)}]"
        return problem + plain if plain else problem.rstrip()

    def _skips_an_image(self) -> bool:
        if skips := self._skipped < self._to_skip or len(self.images) == self._max_images:
            self._skipped += 1
        return skips

    def _other(self, output: Json) -> str:
        if traceback := "\n".join(fields.strings(output, "traceback")):
            return cut_middle(traceback, MAX_CHARACTERS)
        return self.bundle(fields.mapping(output, "data"), fields.mapping(output, "metadata"))

    def _chart(self, data: Json, metadata: Json) -> str:
        if figure := fields.mapping(data, plotly_chart.TYPE):
            text, draw = plotly_chart.describe(figure), lambda: self._drawing.plotly(figure)
        elif spec := fields.mapping(data, next(filter(vega_chart.TYPE.fullmatch, data), "")):
            text, draw = vega_chart.describe(spec), lambda: self._drawing.vega(spec)
        else:
            return ""
        return f"{self._picture(data, metadata) or self._drawn(draw)}\n{text}"

    def _widget(self, data: Json, _metadata: Json) -> str:
        if not (model_id := fields.text(fields.mapping(data, values.WIDGET), "model_id")):
            return ""
        if (parts := widgets.outputs_of(model_id)) is not None:
            return self.outputs(parts).rstrip() or "[a widget with nothing that can be read]"
        return "" if "image/png" in data else "[a widget that has been closed]"

    def _picture(self, data: Json, metadata: Json) -> str:
        kinds = [kind for kind in data if kind.startswith("image/") and kind != svg.TYPE and data[kind]]
        if not kinds:
            return ""
        kind = "image/png" if "image/png" in kinds else kinds[0]  # Pillow gives a JPEG too, which is lossy
        if self._skips_an_image():
            return self._no_room
        content = data[kind] if isinstance(data[kind], bytes) else joined(data[kind])
        with images.opened(content) as picture:
            self.images.append(images.from_file(picture, on_dark=metadata.get("needs_background") == "dark"))
            if images.is_animated(picture):
                return f"[image {len(self.images)}, the first frame of an animation]"
            return f"[image {len(self.images)}]"

    def _svg(self, data: Json, _metadata: Json) -> str:
        if not (source := data.get(svg.TYPE)):
            return ""
        picture, before = svg.Svg(source.decode() if isinstance(source, bytes) else joined(source)), len(self.images)
        text = self._drawn(lambda: self._drawing.svg(picture))
        if len(self.images) > before:
            return text
        labels = picture.labels()
        words = " | ".join([*labels[:_MAX_LABELS], "…"] if len(labels) > _MAX_LABELS else labels)
        return f"{text}\nAn SVG picture, with {f'the labels: {words}' if words else 'no labels.'}"

    def _markup(self, data: Json, _metadata: Json) -> str:
        html, plain = joined(data.get("text/html")), joined(data.get("text/plain"))
        if 'class="dataframe"' in html[:1000] and plain and not _BARE_REPR.fullmatch(plain) and "…" not in plain:
            return plain  # the same table, aligned. But polars leaves columns out of its text, for an ellipsis
        markdown = joined(data.get("text/markdown"))
        html = html or markdown_text.as_html(markdown)
        text = html_text.text_of(html, self._image_at, self._chart_in) if html else ""
        return text or markdown or joined(data.get("text/latex"))

    def _image_at(self, address: str) -> str:
        if (url := _DATA_URL.match(address[:200])) is None:
            return f"[an image at {address[:200]}, which was not fetched]"
        content = urllib.parse.unquote_to_bytes(address[url.end() :])
        try:
            return self.bundle({url[1].lower(): base64.b64decode(content) if url[2] else content})
        except ValueError:
            return "[an image that could not be read]"

    def _chart_in(self, script: str) -> str:
        if figure := plotly_chart.in_script(script):
            return self.bundle({plotly_chart.TYPE: figure})
        if spec := vega_chart.in_script(script):
            return self.bundle({"application/vnd.vega.v5+json": spec})
        return ""

    def _drawn(self, draw: Callable[[], bytes | None]) -> str:
        if self._skips_an_image():
            return self._no_room
        return self.bundle({"image/png": png}) if (png := draw()) else "[a picture that could not be drawn for you]"


def _json(data: Json, _metadata: Json) -> str:
    kind = next((kind for kind in data if kind.endswith(("/json", "/geo+json")) and data[kind] is not None), None)
    if kind is None:
        return ""
    pieces: Any = json.JSONEncoder(ensure_ascii=False, default=str).iterencode(data[kind])
    text = "".join(itertools.islice(pieces, _MAX_JSON_PIECES))
    return text if next(pieces, None) is None else f"{text}\n… the rest of this JSON is cut …"
