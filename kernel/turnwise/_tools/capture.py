"""What Claude's Python prints and displays: passed on to the cell, and kept for Claude."""

import functools
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from turnwise._driver.events import Json
from turnwise._jupyter.execution import Write
from turnwise._namespace.outputs.kept import Display, KeptOutputs, Output, Stream
from turnwise._namespace.secret_search import learn_from
from turnwise._secrets import holds_secret, mask, mask_json, mask_values
from turnwise._session.tools import ToolOutput
from turnwise._text import join_ends
from turnwise._tools.tool import OutputArea

if TYPE_CHECKING:
    from turnwise._namespace.outputs.reader import Reader

MAX_RETURNED_CHARACTERS = 16_000
MAX_RETURNED_IMAGES = 6


def new_reader(captures: Iterable["Capture"]) -> "Reader":
    from turnwise._namespace.outputs.reader import Reader

    outputs = [output for capture in captures for output in capture.readable()]
    no_room = f"[an image that the user sees; only the last {MAX_RETURNED_IMAGES} are returned]"
    return Reader.keeping_the_last(MAX_RETURNED_IMAGES, no_room, outputs)


class Capture:
    """An `Interceptor` for one call. Threads that the code starts may write to it too."""

    def __init__(self, area: OutputArea) -> None:
        self.error: BaseException | None = None  # the last that was shown
        self.ended_by: BaseException | None = None  # there is none if the code went on, as it does under `%%capture`
        self.failure = Stream("stderr")
        self.write_error: Write = len
        self._area = area
        self._kept = KeptOutputs(area.clear)
        self._in_widgets: dict[str, KeptOutputs] = {}
        self._picture: tuple[Json | None, Json] = None, {}  # the bundle that was formatted last, and what it lacks
        self._is_publishing = False

    @property
    def outputs(self) -> list[Output]:
        """Those that belong in a cell, but for the failure."""
        with self._area.lock:
            return [it for it in self._kept if not (isinstance(it, Display) and it.is_elsewhere)]

    def readable(self) -> list[Json]:
        with self._area.lock:
            outputs = [it for kept in (self._kept, *self._in_widgets.values()) for it in kept]
        return [it.for_claude() for it in (*outputs, self.failure)]

    def for_claude(self, reader: "Reader") -> ToolOutput:
        text = mask(reader.outputs(self.readable()))  # before the cut
        if len(text) > 2 * (half := MAX_RETURNED_CHARACTERS // 2):
            text = join_ends(text[:half], len(text) - 2 * half + self._kept.cut_characters, text[-half:])
        return ToolOutput(text or "(no output)", tuple(reader.images), self.error is not None)

    def report(self, failure: str, error: BaseException) -> None:
        """Unlike other output, it leaves the frame that `clear_output(wait=True)` would have taken."""
        self.error = error
        with self._area.lock:
            self.failure.write(failure)
            self._area.show(self.failure, lambda: self.write_error(mask(failure)))

    def mask_again(self) -> None:
        """The code may have shown a value before its variable was searched."""
        with self._area.lock:
            for output in self.outputs:
                if isinstance(output, Display) and (data := _masked_bundle(output.data)) != output.data:
                    output.data = data
                    self._area.redraw(output)
                elif isinstance(output, Stream) and holds_secret(output.text):
                    self._area.redraw(output)
            self._area.redraw(self.failure)

    def finish(self) -> None:
        with self._area.lock:
            self._area.finish([*self.outputs, self.failure] if self.failure.size else self.outputs)

    def write(self, name: str, original: Write, text: str) -> None:
        with self._area.lock:
            if self._is_publishing:  # a terminal's way to display is to print
                original(text)
            elif (in_widget := self._in_widget()) is not None:
                list(in_widget.write(name, text))
                original(mask(text))
            else:
                for stream, part in self._kept.write(name, text):
                    self._area.show(stream, functools.partial(_write_masked, original, part))

    def formatted(self, value: object, data: Json) -> None:
        from turnwise._namespace.outputs.values import missing_picture

        learn_from([(None, value)])  # no variable need hold it
        picture = missing_picture(value, data) if data else {}
        if not any(kind.startswith("image/") for kind in data):
            data |= picture  # the user would see only a repr, too
        self._picture = data, picture

    def publish(self, original: Callable[..., None], data: Json, metadata: Json | None = None, **options: Any) -> None:
        def send() -> None:
            self._is_publishing = True
            try:
                original(dict(display.data), metadata, **options)
            finally:
                self._is_publishing = False

        display = Display(
            _masked_bundle(data), dict(metadata or {}), (options.get("transient") or {}).get("display_id")
        )
        display.picture = self._picture[1] if self._picture[0] is data else {}
        with self._area.lock:
            if options.get("update"):
                self._keep_update(display)
                self._area.update(display, send)
            elif (in_widget := self._in_widget()) is not None:
                in_widget.display(display)
                send()
            else:
                self._kept.display(display)
                self._area.show(display, send)

    def clear_output(self, original: Callable[..., None], wait: bool = False) -> None:
        with self._area.lock:
            if (in_widget := self._in_widget()) is not None:
                in_widget.clear(wait=wait)
                original(wait)
            else:
                self._kept.clear(wait=wait)

    def _keep_update(self, display: Display) -> None:
        updated = [old for kept in (self._kept, *self._in_widgets.values()) for old in kept.update(display)]
        if not updated:
            display.is_elsewhere = True
            self._kept.display(display)

    def _in_widget(self) -> KeptOutputs | None:
        """An `Output` widget takes the messages in the front end, so they must be sent as they are."""
        if (id := self._area.capturing_widget) is None:
            return None
        return self._in_widgets.setdefault(id, KeptOutputs())


def _write_masked(write: Write, text: str) -> None:
    write(mask(text))


def _masked_bundle(data: Json) -> Json:
    """A picture is left as it is."""
    masked = dict(data)
    for kind in data:
        if kind.startswith("text/") or kind.endswith(("json", "xml", "javascript")):
            masked[kind] = mask_json(data[kind], mask if kind in ("text/plain", "text/markdown") else mask_values)
    return masked
