"""What a `Session`'s function prints and draws. Other threads go on meanwhile, and their prints are not Claude's."""

import contextlib
import contextvars
import sys
import threading
from collections.abc import Iterator
from typing import Any, TextIO

from turnwise import _images as images
from turnwise._driver.events import Image

_MAX_IMAGES = 6
_printed = contextvars.ContextVar[list[str] | None]("printed", default=None)
_lock = threading.Lock()
_listening = 0  # how many calls are running, in all threads


class FunctionOutput:
    """Of one call."""

    def __init__(self) -> None:
        self.printed: list[str] = []
        self._figures: list[Any] = []

    @contextlib.contextmanager
    def listening(self) -> Iterator[None]:
        earlier_figures, token = _open_figures(), _printed.set(self.printed)
        _tap_streams(+1)
        try:
            yield
        finally:
            _tap_streams(-1)
            _printed.reset(token)
            self._figures = [it for it in _open_figures() if it not in earlier_figures]
            for figure in self._figures:  # as after a cell, or the next call would draw into this one's figure
                sys.modules["matplotlib.pyplot"].close(figure)

    def pictures(self, result: object) -> tuple[Image, ...]:
        """The figures that the call left open in pyplot, and a figure or an image that it returned."""
        figures = list(self._figures)
        if isinstance(result, _class("matplotlib.figure", "Figure")) and result not in figures:
            figures.append(result)
        pictures = [images.from_figure(it) for it in figures[-_MAX_IMAGES:]]
        if isinstance(result, _class("PIL.Image", "Image")):
            pictures.append(images.from_pillow(result))
        return tuple(pictures[-_MAX_IMAGES:])


class _Tap:
    """A stream that also gives each write to the call that made it."""

    def __init__(self, stream: TextIO) -> None:
        self.stream = stream

    def write(self, text: str) -> int:
        if (printed := _printed.get()) is not None:
            printed.append(text)
        return self.stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)


def _tap_streams(change: int) -> None:
    """Calls on different threads overlap, so the first puts the taps in, and the last takes them out."""
    global _listening
    with _lock:
        _listening += change
        for name in ("stdout", "stderr"):
            stream = getattr(sys, name)
            if _listening and stream is not None and not isinstance(stream, _Tap):
                setattr(sys, name, _Tap(stream))
            elif not _listening and isinstance(stream, _Tap):
                setattr(sys, name, stream.stream)


def _open_figures() -> list[Any]:
    if not (pyplot := sys.modules.get("matplotlib.pyplot")) or not pyplot.get_fignums():
        return []
    current = pyplot.gcf()
    figures = [pyplot.figure(number) for number in pyplot.get_fignums()]
    pyplot.figure(current)  # looking one up makes it the current one
    return figures


def _class(module: str, name: str) -> Any:
    """A library that was never imported cannot have made the value."""
    return getattr(sys.modules.get(module), name, ())
