"""The MIME bundle that a value would be displayed as, without displaying it."""

import json
import sys
from typing import Any

from turnwise import _images as images
from turnwise._driver.events import Json
from turnwise._namespace.foreign_code import time_limit
from turnwise._namespace.libraries import is_a
from turnwise._namespace.outputs import plotly_chart

WIDGET = "application/vnd.jupyter.widget-view+json"
_SECONDS = 2
_METHODS = {
    "_repr_html_": "text/html",
    "_repr_markdown_": "text/markdown",
    "_repr_latex_": "text/latex",
    "_repr_json_": "application/json",
    "_repr_svg_": "image/svg+xml",
    "_repr_png_": "image/png",
    "_repr_jpeg_": "image/jpeg",
}


def figure_of(value: Any) -> Any:
    """The matplotlib figure that it is, or is drawn on."""
    kinds = (("matplotlib.figure", "FigureBase"), ("matplotlib.axes", "Axes"), ("seaborn.axisgrid", "_BaseGrid"))
    return value.figure.figure if any(is_a(value, *kind) for kind in kinds) else None  # twice, for a subfigure


def missing_picture(value: Any, data: Json) -> Json:
    """A PNG for a figure that was formatted without one, unless pyplot is about to show it."""
    if "image/png" in data or "image/jpeg" in data or is_a(value, "matplotlib.axes", "Axes"):
        return {}
    if (figure := figure_of(value)) is None:
        return {}
    pyplot = sys.modules.get("matplotlib.pyplot")
    if figure is not value and pyplot and pyplot.get_fignums() and pyplot.gcf() is figure:
        return {}
    picture = images.from_figure(figure)
    return {picture.media_type: picture.base64}


def of_library(value: Any) -> Json:
    """For the kinds whose own way of displaying is not bounded, or depends on the front end. Otherwise empty."""
    if is_a(value, "plotly.basedatatypes", "BaseFigure"):
        return {plotly_chart.TYPE: json.loads(value.to_json())}
    if is_a(value, "altair", "JupyterChart"):
        return of_library(value.chart)
    if is_a(value, "altair", "TopLevelMixin"):
        return {"application/vnd.vegalite.v5+json": value.to_dict(validate=False, context={"pre_transform": False})}
    if is_a(value, "pandas.io.formats.style", "Styler"):
        with time_limit(5 * _SECONDS):  # its styles are worked out for every row
            return {"text/html": value.to_html(max_rows=60, max_columns=30)}
    if is_a(value, "ipywidgets", "DOMWidget"):
        return {WIDGET: {"model_id": value.model_id}}
    return {}


def has_rich_form(value: Any) -> bool:
    return any(hasattr(type(value), method) for method in ("_repr_mimebundle_", *_METHODS))


def of_any(value: Any) -> Json:
    """By IPython's protocol. Empty if it has no rich form, or takes too long to give one."""
    data: Json = {}
    try:
        with time_limit(_SECONDS):
            if hasattr(type(value), "_repr_mimebundle_"):
                data |= _call(value, "_repr_mimebundle_", include=None, exclude=None) or {}
            for method, kind in _METHODS.items():
                if kind not in data and hasattr(type(value), method) and (form := _call(value, method)) is not None:
                    data[kind] = form
    except Exception:  # the user's own code
        return {}
    return {kind: form for kind, form in data.items() if kind != "text/plain"}


def _call(value: Any, method: str, **options: None) -> Any:
    result = getattr(value, method)(**options)
    return result[0] if isinstance(result, tuple) else result  # the second is metadata
