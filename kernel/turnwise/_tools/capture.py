"""What Claude's Python prints and displays: passed on to the cell, and kept for Claude, both within limits."""

import threading
from collections.abc import Callable
from typing import Any

from turnwise._driver.events import Image, Json
from turnwise._jupyter.execution import Write
from turnwise._namespace import images
from turnwise._text import cut_middle, join_ends, uncoloured
from turnwise._tools.tool import OutputArea

MAX_RETURNED_CHARACTERS = 16_000
MAX_RETURNED_IMAGES = 6
MAX_PRINTED_CHARACTERS = 100_000
MAX_DISPLAYS = 200


class Capture:
    """An `Interceptor` for one call. Threads that the code starts may write to it too."""

    def __init__(self, area: OutputArea) -> None:
        self.images: list[Image] = []
        self._area, self._lock = area, threading.Lock()
        self._head, self._tail, self._length = "", "", 0
        self._printed = self._displays = 0
        self.write_error: Write = area.show
        self._open_stream: Write | None = None  # the one that the cell's last output is from
        self._has_room = True

    def text(self) -> str:
        half = MAX_RETURNED_CHARACTERS // 2
        if self._length <= MAX_RETURNED_CHARACTERS:
            return uncoloured(self._head + self._tail)
        return uncoloured(join_ends(self._head, self._length - 2 * half, self._tail[-half:]))

    def report(self, failure: str, error: BaseException | None = None) -> None:
        """A traceback is shown even after a flood."""
        self.keep(failure)
        self._pass_on(self.write_error, failure)

    def keep(self, text: str) -> None:
        half = MAX_RETURNED_CHARACTERS // 2
        with self._lock:
            self._length += len(text)
            space = half - len(self._head)
            self._head += text[:space]
            self._tail += text[space:]
            if len(self._tail) > 2 * half:
                self._tail = self._tail[-half:]

    def write(self, original: Write, text: str) -> int:
        self.keep(text)
        space, self._printed = MAX_PRINTED_CHARACTERS - self._printed, self._printed + len(text)
        if len(text) <= space:
            self._pass_on(original, text)
        elif space >= 0:
            self._pass_on(
                original, f"{text[:space]}\n… output past {MAX_PRINTED_CHARACTERS:,} characters is not shown …\n"
            )
        return len(text)

    def _pass_on(self, write: Write, text: str) -> None:
        if text and write is not self._open_stream:
            self._open_stream, self._has_room = write, self._area.claim()
        if text:
            (write if self._has_room else self._area.show)(text)

    def publish(self, original: Callable[..., None], data: Json, *arguments: Any, **options: Any) -> None:
        if options.get("update"):
            original(data, *arguments, **options)
            return
        self._displays, self._open_stream = self._displays + 1, None
        if self._displays > MAX_DISPLAYS:
            if self._displays == MAX_DISPLAYS + 1:
                self.report(f"… displays past {MAX_DISPLAYS} are not shown …\n")
            return
        text, image = self._contents(data)
        self.keep(text)
        if self._area.claim():
            original(data, *arguments, **options)
        else:
            self._area.show(image or cut_middle(text, MAX_RETURNED_CHARACTERS))

    def clear_output(self, original: Callable[..., None], wait: bool = False) -> None:
        original(wait)

    def _contents(self, data: Json) -> tuple[str, Image | None]:
        if (picture := data.get("image/png") or data.get("image/jpeg")) is None:
            return f"{data.get('text/markdown') or data.get('text/plain', '')}\n", None
        try:
            image = images.from_bytes(picture)
        except Exception as error:  # Pillow has many, and none should fail Claude's code
            return f"[an image that could not be read: {error}]\n", None
        if len(self.images) == MAX_RETURNED_IMAGES:
            return f"[an image that the user sees; only {MAX_RETURNED_IMAGES} are returned]\n", image
        self.images.append(image)
        return f"[image {len(self.images)}]\n", image
