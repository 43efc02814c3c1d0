"""What Claude is told about a variable. The work is bounded whatever its size, and no library is imported for it."""

import inspect
import re
from typing import Any

from msgspec import Struct

from turnwise import _images as images
from turnwise._driver.events import Image
from turnwise._errors import TurnwiseError
from turnwise._namespace import frames
from turnwise._namespace.foreign_code import stoppable
from turnwise._namespace.glimpse import attributes, glimpse, holds_a_query, is_hidden
from turnwise._namespace.libraries import is_a, is_database, is_lazy
from turnwise._namespace.members import NamedTable
from turnwise._secrets import MASK, mask
from turnwise._text import cut_middle, one_line

MAX_CHARACTERS = 8000
_FAILED = re.compile(r".*\n(?:Describing it raised \w+\.|<\w+, whose repr raised \w+>)")
_EXIF_ORIENTATION = 0x0112


class Description(Struct, frozen=True):
    """A variable in words, and as a picture if it is one."""

    text: str
    image: Image | None = None
    problem: str = ""  # why it is not all that the user meant, as a sentence for them


def summary(name: str, value: Any) -> str:
    """For a listing. It runs no code of a type that is not known here."""
    shown = glimpse(value, name, items=3, depth=1, width=60, any_repr=False)
    return f"{name}: {type(value).__name__} = {one_line(shown, 120)}"


def describe(name: str, value: Any) -> Description:
    kind = type(value.database if type(value) is NamedTable else value)
    title = f"{name}: {kind.__module__}.{kind.__qualname__}".replace(": builtins.", ": ")
    try:
        if is_hidden(name, value):
            return Description(f"{title}\n{MASK}")
        with stoppable():
            body = _untitled(value)
    except TurnwiseError:
        raise
    except (Exception, SystemExit) as error:
        body = Description(f"Describing it raised {type(error).__name__}.")
    return Description(cut_middle(f"{title}\n{mask(body.text)}", MAX_CHARACTERS), body.image, body.problem)


def has_failed(description: str) -> bool:
    """Whether it says nothing of the value but its type."""
    return _FAILED.fullmatch(description) is not None


def _untitled(value: Any) -> Description:
    if type(value) is NamedTable or is_database(value):
        from turnwise._namespace import databases  # not at the kernel's start

        survey = databases.look_at(value)
        return Description(survey.text(), problem=survey.problem())
    if is_lazy(value):
        return Description(frames.describe_lazy(value))
    if (table := frames.describe(value)) is not None:
        return Description(table)
    return Description(*shown) if (shown := _as_shown(value)) else Description(_body(value))


def _as_shown(value: Any) -> tuple[str, Image | None] | None:
    """For what is made to be looked at: a picture, a chart, or anything whose `repr` hides a richer form."""
    from turnwise._namespace.outputs import reader, values

    if (figure := values.figure_of(value)) is not None:
        return f"titles: {glimpse([axes.get_title() for axes in figure.axes[:20]])}", images.from_figure(figure)
    if is_a(value, "PIL.Image", "Image"):
        picture = images.from_pillow(value)
        return _about_pillow(value), picture
    data = values.of_library(value)
    if not data and values.has_rich_form(value) and not holds_a_query(value) and glimpse(value).startswith("<"):
        data = values.of_any(value)
    if not data:
        return None
    read = reader.Reader(max_images=1)
    return read.bundle(data), next(iter(read.images), None)


def _about_pillow(image: Any) -> str:
    text = f"{image.width} × {image.height}, mode {image.mode}"
    if image.mode[0] in "IF":
        text += ", shown with {:g} as black and {:g} as white".format(*images.grey_range(image))
    if (orientation := image.getexif().get(_EXIF_ORIENTATION, 1)) != 1:
        text += f", with the EXIF orientation {orientation}, which Pillow does not apply when it shows it"
    return f"{text}, one frame of an animation" if images.is_animated(image) else text


def _body(value: Any) -> str:
    if is_a(value, "numpy", "ndarray"):
        first = value.flat[:20]
        return f"shape {value.shape}, dtype {value.dtype}\nfirst values: {glimpse(first.tolist(), items=20)}"
    if inspect.isroutine(value) or inspect.isclass(value) or inspect.ismodule(value):
        return _definition(value)
    size = f"length {len(value):,}\n" if isinstance(value, str | bytes | list | tuple | dict | set | frozenset) else ""
    text, fields = glimpse(value, items=20, width=2000), attributes(value)
    return size + text + (f"\nattributes: {glimpse(fields, items=30)}" if fields and not text.startswith("<") else "")


def _definition(value: Any) -> str:
    if inspect.isfunction(value):
        try:
            return cut_middle(mask(inspect.getsource(value)), 3000)
        except OSError:
            pass
    try:
        signature = str(inspect.signature(value))
    except (TypeError, ValueError):
        signature = ""
    return f"{value.__name__}{signature}\n{mask(inspect.getdoc(value) or '')[:1000]}".rstrip()
