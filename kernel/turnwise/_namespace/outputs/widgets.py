"""What a widget shows now. Its output holds only an id, and the text of its first moment."""

import itertools
import sys
from collections.abc import Iterator
from typing import Any

from turnwise._driver.events import Json
from turnwise._namespace.glimpse import glimpse
from turnwise._namespace.libraries import is_a
from turnwise._namespace.outputs import values

_MAX_PARTS = 200


def outputs_of(model_id: str) -> list[Json] | None:
    """Its parts, as outputs. None if it is not open in this kernel."""
    if (library := sys.modules.get("ipywidgets")) is None:
        return None
    widget = library.widget_serialization["from_json"](f"IPY_MODEL_{model_id}", None)
    return None if isinstance(widget, str) else list(itertools.islice(_parts(widget), _MAX_PARTS))


def _parts(widget: Any) -> Iterator[Json]:
    if is_a(widget, "ipywidgets", "Box"):
        for child in widget.children:
            yield from _parts(child)
    elif is_a(widget, "ipywidgets", "Output"):
        yield from widget.outputs
    elif is_a(widget, "ipywidgets", "HTML"):
        yield {"data": {"text/html": widget.value}}
    elif is_a(widget, "ipywidgets", "Image") and widget.format != "url":
        yield {"data": {f"image/{widget.format}": bytes(widget.value)}}
    elif values.WIDGET not in (chart := values.of_library(widget)) and chart:
        yield {"data": chart}
    else:
        yield {"data": {"text/plain": _control(widget)}}


def _control(widget: Any) -> str:
    label = str(getattr(widget, "description", ""))
    words = [type(widget).__name__, label]
    if widget.has_trait("value"):
        words += ["=", glimpse(widget.value, "password" if is_a(widget, "ipywidgets", "Password") else label)]
    if is_a(widget, "ipywidgets", "IntProgress") or is_a(widget, "ipywidgets", "FloatProgress"):
        words += ["of", str(widget.max)]
    return f"[{' '.join(filter(None, words))}]"
