"""What Claude is told about a variable. The work is bounded whatever its size, and no library is imported for it."""

import inspect
import sys
from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from turnwise._driver.events import Image
from turnwise._errors import TurnwiseError
from turnwise._history.replay.format_1 import images
from turnwise._history.replay.format_1.glimpse import attributes, glimpse
from turnwise._history.replay.format_1.secrets import MASK, is_secret_name, mask
from turnwise._text import cut_middle, one_line

MAX_CHARACTERS = 8000
_COLUMNS, _ROWS = 60, 5
_SCANNED_ROWS = 10_000  # pandas has to look at every value to count its nulls


class Description(Struct, frozen=True):
    """A variable in words, and as a picture if it is one."""

    text: str
    image: Image | None = None


def describe(name: str, value: Any) -> Description:
    title = f"{name}: {type(value).__module__}.{type(value).__qualname__}".replace(": builtins.", ": ")
    try:
        if is_secret_name(name) and not callable(value):
            return Description(f"{title}\n{MASK}")
        body, image = _body(value), _image(value)
    except TurnwiseError:
        raise
    except (Exception, SystemExit) as error:
        body, image = f"Describing it raised {type(error).__name__}.", None
    return Description(cut_middle(f"{title}\n{body}", MAX_CHARACTERS), image)


def _is(value: Any, module: str, name: str) -> bool:
    """A library that was never imported cannot have made the value."""
    kind = getattr(sys.modules.get(module), name, None)
    return isinstance(kind, type) and issubclass(type(value), kind)


def _image(value: Any) -> Image | None:
    if _is(value, "matplotlib.axes", "Axes"):
        return images.from_figure(value.figure)
    if _is(value, "matplotlib.figure", "Figure"):
        return images.from_figure(value)
    if _is(value, "PIL.Image", "Image"):
        return images.from_pillow(value)
    if _is(value, "IPython.core.display", "Image") and isinstance(value.data, bytes):
        return images.from_bytes(value.data)
    return None


def _body(value: Any) -> str:
    if _is(value, "pandas", "Series"):
        return _pandas(value.iloc[:_SCANNED_ROWS].to_frame(), value.shape)
    if _is(value, "pandas", "DataFrame"):
        return _pandas(value.iloc[:_SCANNED_ROWS, :_COLUMNS], value.shape)
    if _is(value, "polars", "Series"):
        return _polars(value.to_frame())
    if _is(value, "polars", "DataFrame"):
        return _polars(value)
    if _is(value, "polars", "LazyFrame"):
        return "Not collected. Columns: " + glimpse(dict(value.collect_schema()), items=_COLUMNS)
    if _is(value, "numpy", "ndarray"):
        first = value.flat[:20]
        return f"shape {value.shape}, dtype {value.dtype}\nfirst values: {glimpse(first.tolist(), items=20)}"
    if _is(value, "matplotlib.figure", "Figure") or _is(value, "matplotlib.axes", "Axes"):
        return f"titles: {glimpse([axes.get_title() for axes in value.figure.axes[:20]])}"
    if _is(value, "PIL.Image", "Image"):
        return f"{value.width} × {value.height}, mode {value.mode}"
    if inspect.isroutine(value) or inspect.isclass(value) or inspect.ismodule(value):
        return _definition(value)
    size = f"length {len(value):,}\n" if isinstance(value, str | bytes | list | tuple | dict | set | frozenset) else ""
    text, fields = glimpse(value, items=20, width=2000), attributes(value)
    return size + text + (f"\nattributes: {glimpse(fields, items=30)}" if fields and not text.startswith("<") else "")


def _pandas(part: Any, shape: tuple[int, ...]) -> str:
    series = [part.iloc[:, index] for index in range(part.shape[1])]
    columns = [(column.name, column.dtype, int(column.isna().sum())) for column in series]
    rows = [[part.index[row], *(column.iloc[row] for column in series)] for row in range(min(_ROWS, len(part)))]
    counted = f" in the first {_SCANNED_ROWS:,} rows" if shape[0] > _SCANNED_ROWS else ""
    return _frame(shape, columns, counted, [part.index.name or "(index)", *part.columns], rows)


def _polars(frame: Any) -> str:
    part = frame[:, :_COLUMNS] if frame.width else frame
    columns = [(column.name, column.dtype, column.null_count()) for column in part.iter_columns()]
    return _frame(frame.shape, columns, "", part.columns, part.head(_ROWS).rows())


def _frame(
    shape: tuple[int, ...], columns: Sequence[tuple[Any, Any, int]], counted: str, names: list[Any], rows: list[Any]
) -> str:
    width = shape[1] if len(shape) > 1 else 1
    lines = [f"{shape[0]:,} rows × {width:,} columns", f"columns (type, nulls{counted}):"]
    lines += (f"  {one_line(str(name))}: {one_line(str(kind), 40)}, {nulls:,}" for name, kind, nulls in columns)
    lines += [f"  … {width - len(columns):,} more"] * (width > len(columns))
    lines += ["first rows:", "  " + " | ".join(one_line(str(name), 30) for name in names)]
    lines += ("  " + " | ".join(map(_cell, row, names)) for row in rows)
    return "\n".join(lines)


def _cell(value: Any, column: object) -> str:
    plain = value.item() if _is(value, "numpy", "generic") else value
    return glimpse(str(plain) if hasattr(plain, "isoformat") else plain, column, items=3, depth=1, width=40)


def _definition(value: Any) -> str:
    if inspect.isfunction(value):
        try:
            return mask(cut_middle(inspect.getsource(value), 3000))
        except OSError:
            pass
    try:
        signature = str(inspect.signature(value))
    except (TypeError, ValueError):
        signature = ""
    return mask(f"{value.__name__}{signature}\n{(inspect.getdoc(value) or '')[:1000]}".rstrip())
