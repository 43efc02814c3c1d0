"""What Claude's Python prints and displays: passed on to the cell, and kept for Claude, both within limits."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from typing import Any

from IPython.core.interactiveshell import InteractiveShell

from turnwise._driver.events import Image, Json
from turnwise._namespace import images
from turnwise._text import join_ends, uncoloured

MAX_RETURNED_CHARACTERS = 16_000
MAX_RETURNED_IMAGES = 6
MAX_PRINTED_CHARACTERS = 100_000
MAX_DISPLAYS = 200


class Capture:
    def __init__(self) -> None:
        self.images: list[Image] = []
        self._lock = threading.Lock()
        self._head, self._tail, self._length = "", "", 0
        self._printed = self._displays = 0

    def text(self) -> str:
        half = MAX_RETURNED_CHARACTERS // 2
        if self._length <= MAX_RETURNED_CHARACTERS:
            return uncoloured(self._head + self._tail)
        return uncoloured(join_ends(self._head, self._length - 2 * half, self._tail[-half:]))

    def keep(self, text: str) -> None:
        half = MAX_RETURNED_CHARACTERS // 2
        with self._lock:
            self._length += len(text)
            room = half - len(self._head)
            self._head += text[:room]
            self._tail += text[room:]
            if len(self._tail) > 2 * half:
                self._tail = self._tail[-half:]

    @contextlib.contextmanager
    def watching(self, shell: InteractiveShell, *streams: Any) -> Iterator[None]:
        """The streams are patched, not replaced, so that a logger that Claude sets up keeps the real ones."""
        with contextlib.ExitStack() as stack:
            for stream in streams:
                stack.enter_context(patched(stream, "write", self._writer(stream.write)))
            stack.enter_context(patched(shell.display_pub, "publish", self._publisher(shell.display_pub.publish)))
            yield

    def _writer(self, write: Callable[[str], object]) -> Callable[[str], int]:
        def write_and_keep(text: str) -> int:
            self.keep(text)
            room, self._printed = MAX_PRINTED_CHARACTERS - self._printed, self._printed + len(text)
            if len(text) <= room:
                write(text)
            elif room >= 0:
                write(f"{text[:room]}\n… output past {MAX_PRINTED_CHARACTERS:,} characters is not shown …\n")
            return len(text)

        return write_and_keep

    def _publisher(self, publish: Callable[..., None]) -> Callable[..., None]:
        def publish_and_keep(data: Json, *arguments: Any, **options: Any) -> None:
            if not options.get("update"):
                self._displays += 1
                self.keep(self._as_text(data) + "\n")
            if self._displays <= MAX_DISPLAYS:
                publish(data, *arguments, **options)
            elif self._displays == MAX_DISPLAYS + 1:
                publish({"text/plain": f"… displays past {MAX_DISPLAYS} are not shown …"})

        return publish_and_keep

    def _as_text(self, data: Json) -> str:
        if (picture := data.get("image/png") or data.get("image/jpeg")) is None:
            return str(data.get("text/markdown") or data.get("text/plain", ""))
        if len(self.images) == MAX_RETURNED_IMAGES:
            return f"[an image that the user sees; only {MAX_RETURNED_IMAGES} are returned]"
        try:
            self.images.append(images.from_bytes(picture))
        except Exception as error:  # Pillow has many, and none should fail Claude's code
            return f"[an image that could not be read: {error}]"
        return f"[image {len(self.images)}]"


@contextlib.contextmanager
def patched(target: Any, name: str, value: Any) -> Iterator[None]:
    own = vars(target)
    had, original = name in own, own.get(name)
    setattr(target, name, value)
    try:
        yield
    finally:
        if had:
            setattr(target, name, original)
        else:
            delattr(target, name)
