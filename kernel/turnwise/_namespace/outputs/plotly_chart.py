"""A plotly figure in words: its labels, and each trace's kind and first values."""

import base64
import json
import re
from collections.abc import Iterator
from typing import Any

from turnwise._driver import fields
from turnwise._driver.events import Json
from turnwise._namespace.glimpse import glimpse
from turnwise._text import count

TYPE = "application/vnd.plotly.v1+json"
_TRACES, _VALUES = 20, 10
_CALL = re.compile(r'Plotly\.newPlot\(\s*"[^"]*",\s*(?=\[)')
_FORMATS = {"i1": "b", "u1": "B", "u1c": "B", "i2": "h", "u2": "H", "i4": "i", "u4": "I", "f4": "f", "f8": "d"}
_ON_A_MAP = re.compile("geo|map(box)?$|^choropleth")  # but not a heatmap or a treemap
_STYLES = ("colorscale", "domain", "colorbar", "hoverlabel")


def in_script(source: str) -> Json | None:
    """The figure that plotly's HTML renderers write into a script."""
    if (call := _CALL.search(source)) is None:
        return None
    decode = json.JSONDecoder().raw_decode
    traces, end = decode(source, call.end())
    return {"data": traces, "layout": decode(source, source.index("{", end))[0]}


def describe(figure: Json) -> str:
    traces, frames = fields.objects(figure, "data"), fields.objects(figure, "frames")
    animated = f", the first of {count(len(frames), 'frame')}" if frames else ""
    lines = [f"A plotly chart of {count(len(traces), 'trace')}{animated}.", *_labels(fields.mapping(figure, "layout"))]
    for trace in traces[:_TRACES]:
        about = (fields.text(trace, key) for key in ("mode", "name"))
        lines.append(" ".join([fields.text(trace, "type") or "scatter", *(f"({it})" for it in about if it)]) + ":")
        lines += (f"  {line}" for line in _values(trace))
    if len(traces) > _TRACES:
        lines.append(f"… {count(len(traces) - _TRACES, 'more trace')}")
    return "\n".join(lines)


def is_self_contained(figure: Json) -> bool:
    """A map needs tiles or outlines from the network, and an image may name an address."""
    layout = fields.mapping(figure, "layout")
    template = fields.mapping(fields.mapping(layout, "template"), "layout")
    traces = [it for part in (figure, *fields.objects(figure, "frames")) for it in fields.objects(part, "data")]
    kinds = [*(fields.text(trace, "type") for trace in traces), *layout]
    images = [*traces, *(it for part in (layout, template) for it in fields.objects(part, "images"))]
    images.append(fields.mapping(template, "imagedefaults"))
    return not any(_ON_A_MAP.search(kind) and kind not in ("heatmap", "treemap") for kind in kinds) and all(
        fields.text(it, "source")[:5] in ("", "data:") for it in images
    )


def _labels(layout: Json) -> Iterator[str]:
    scene = fields.mapping(layout, "scene")
    for name, part in [("title", layout), *layout.items(), *scene.items()]:
        if isinstance(part, dict) and part is not layout.get("title"):
            title = fields.text(part, "title") or fields.text(fields.mapping(part, "title"), "text")
            if part.get("type") == "log":
                yield f"{name}: {title} (log scale)"
            elif title:
                yield f"{name}: {title}"
    if notes := [fields.text(it, "text") for it in fields.objects(layout, "annotations")]:
        yield f"annotations: {glimpse(notes, items=_TRACES)}"


def _values(part: Json, prefix: str = "") -> Iterator[str]:
    for name, value in part.items():
        if name in _STYLES:
            continue
        if isinstance(value, dict) and "bdata" in value:
            yield f"{prefix}{name}: {_typed_array(value)}"
        elif isinstance(value, dict) and not prefix:
            yield from _values(value, f"{name}.")
        elif name == "dimensions":
            for dimension in fields.objects(part, name)[:_TRACES]:
                yield from _values(dimension, f"{fields.text(dimension, 'label')}.")
        elif isinstance(value, list) or name == "value":
            yield f"{prefix}{name}: {glimpse(value, items=_VALUES)}"


def _typed_array(array: Json) -> str:
    """Since plotly 6, a numpy array is sent as base64."""
    encoded: str = array["bdata"]
    kind: Any = _FORMATS[array["dtype"]]
    first = memoryview(base64.b64decode(encoded[: 32 * _VALUES])).cast(kind)  # 32 characters are whole values
    rest = (len(encoded) * 3 // 4 - encoded[-2:].count("=")) // first.itemsize - _VALUES
    shown = list(map(glimpse, first[:_VALUES].tolist()))
    if rest > 0:
        shown.append(f"… {rest:,} more")
    return f"[{', '.join(shown)}]" + (f" of shape ({array['shape']})" if "shape" in array else "")
