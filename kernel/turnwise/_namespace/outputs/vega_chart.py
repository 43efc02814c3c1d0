"""A Vega-Lite chart, which is what altair makes, in words: its marks, their encodings and its first rows."""

import itertools
import json
import re
from collections.abc import Iterator

from turnwise._driver import fields
from turnwise._driver.events import Json
from turnwise._namespace.glimpse import glimpse
from turnwise._text import count

TYPE = re.compile(r"application/vnd\.vega(lite)?\.v\d+[+.]json")
_VIEWS, _ROWS = 20, 5
_SPEC = re.compile(r'(?:\}\)\(|\bspec = )(?=\{\s*")')
_PARTS = ("layer", "hconcat", "vconcat", "concat", "marks")


def in_script(source: str) -> Json | None:
    """The chart that altair's HTML renderers write into a script."""
    if "vegaEmbed" not in source or (start := _SPEC.search(source)) is None:
        return None
    spec: Json = json.JSONDecoder().raw_decode(source, start.end())[0]
    return spec if "vega" in fields.text(spec, "$schema") else None


def is_lite(spec: Json) -> bool:
    return "/schema/vega/" not in fields.text(spec, "$schema") and "marks" not in spec


def describe(spec: Json) -> str:
    views = list(itertools.islice(_views(spec), _VIEWS + 1))
    lines = [f"A {'Vega-Lite' if is_lite(spec) else 'Vega'} chart."]
    lines += (line for view in views[:_VIEWS] for line in _view(view))
    if len(views) > _VIEWS:
        lines.append("… more views")
    sources = [{"values": rows} for rows in fields.mapping(spec, "datasets").values()]
    sources += (it for view in views for it in (fields.mapping(view, "data"), *fields.objects(view, "data")))
    return "\n".join(lines + [line for source in sources[: 2 * _VIEWS] for line in _data(source)])


def is_self_contained(part: object) -> bool:
    """Both data and images are loaded from a `url`. A column may have that name too."""
    if isinstance(part, dict):
        inner = (value for key, value in part.items() if key not in ("datasets", "values"))
        return "url" not in part and all(map(is_self_contained, inner))
    return not isinstance(part, list) or all(map(is_self_contained, part))


def _views(view: Json) -> Iterator[Json]:
    yield view
    for part in (*(it for key in _PARTS for it in fields.objects(view, key)), fields.mapping(view, "spec")):
        if part:
            yield from _views(part)


def _view(view: Json) -> Iterator[str]:
    if title := fields.text(view, "title") or fields.mapping(view, "title").get("text"):
        yield f"title: {title}"
    if mark := fields.text(view, "mark") or fields.text(fields.mapping(view, "mark") or view, "type"):
        yield f"{mark}:"
    for channel, encoding in (fields.mapping(view, "encoding") or fields.mapping(view, "encode")).items():
        yield f"  {channel}: {glimpse(encoding)}"
    for key in ("facet", "repeat", "transform", "axes"):
        if key in view:
            yield f"  {key}: {glimpse(view[key], depth=4)}"


def _data(source: Json) -> Iterator[str]:
    if url := fields.text(source, "url"):
        yield f"data from {url[:200]}, which was not fetched"
    if isinstance(rows := source.get("values"), list):
        yield f"data, {count(len(rows), 'row')}:"
        yield from (f"  {glimpse(row, items=20)}" for row in rows[:_ROWS])
