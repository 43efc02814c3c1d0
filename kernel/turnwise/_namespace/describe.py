"""What Claude is told about a variable. The work is bounded whatever its size, and no library is imported for it."""

import inspect
from typing import Any

from msgspec import Struct

from turnwise._driver.events import Image
from turnwise._errors import TurnwiseError
from turnwise._namespace import frames, images
from turnwise._namespace.glimpse import attributes, glimpse, is_hidden
from turnwise._namespace.libraries import is_a
from turnwise._secrets import MASK, mask
from turnwise._text import cut_middle, one_line

MAX_CHARACTERS = 8000


class Description(Struct, frozen=True):
    """A variable in words, and as a picture if it is one."""

    text: str
    image: Image | None = None


def summary(name: str, value: Any) -> str:
    return f"{name}: {type(value).__name__} = {one_line(glimpse(value, name, items=3, depth=1, width=60), 120)}"


def describe(name: str, value: Any) -> Description:
    title = f"{name}: {type(value).__module__}.{type(value).__qualname__}".replace(": builtins.", ": ")
    try:
        if is_hidden(name, value):
            return Description(f"{title}\n{MASK}")
        body, image = _body(value), _image(value)
    except TurnwiseError:
        raise
    except (Exception, SystemExit) as error:
        body, image = f"Describing it raised {type(error).__name__}.", None
    return Description(cut_middle(f"{title}\n{body}", MAX_CHARACTERS), image)


def _image(value: Any) -> Image | None:
    if is_a(value, "matplotlib.axes", "Axes"):
        return images.from_figure(value.figure)
    if is_a(value, "matplotlib.figure", "Figure"):
        return images.from_figure(value)
    if is_a(value, "PIL.Image", "Image"):
        return images.from_pillow(value)
    if is_a(value, "IPython.core.display", "Image") and isinstance(value.data, bytes):
        return images.from_bytes(value.data)
    return None


def _body(value: Any) -> str:
    if (table := frames.describe(value)) is not None:
        return table
    if is_a(value, "numpy", "ndarray"):
        first = value.flat[:20]
        return f"shape {value.shape}, dtype {value.dtype}\nfirst values: {glimpse(first.tolist(), items=20)}"
    if is_a(value, "matplotlib.figure", "Figure") or is_a(value, "matplotlib.axes", "Axes"):
        return f"titles: {glimpse([axes.get_title() for axes in value.figure.axes[:20]])}"
    if is_a(value, "PIL.Image", "Image"):
        return f"{value.width} × {value.height}, mode {value.mode}"
    if inspect.isroutine(value) or inspect.isclass(value) or inspect.ismodule(value):
        return _definition(value)
    size = f"length {len(value):,}\n" if isinstance(value, str | bytes | list | tuple | dict | set | frozenset) else ""
    text, fields = glimpse(value, items=20, width=2000), attributes(value)
    return size + text + (f"\nattributes: {glimpse(fields, items=30)}" if fields and not text.startswith("<") else "")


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
