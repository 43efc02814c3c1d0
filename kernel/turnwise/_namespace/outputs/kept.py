"""The outputs of some code, as they stand after every update, clear and redrawn line. The middle of a flood goes."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from turnwise._driver.events import Json
from turnwise._namespace.outputs.terminal import Terminal

# Each end of a flood keeps this much.
END_CHARACTERS = 100_000
END_OUTPUTS = 200
_PIECE_CHARACTERS = 4000  # a piece is sent whole each time that it grows
_LONGEST_PIECE = 50_000


class Stream:
    """A piece of what was printed. Any thread may read it while another writes."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.size = 0  # it counts what is written over, until that has been settled
        self.is_full = False
        self._terminal, self._lock = Terminal(), threading.RLock()
        self._unsettled: list[str] = []  # most writes are a word or two, and are cheaper together
        self._redraws = False

    @property
    def text(self) -> str:
        with self._lock:
            unsettled, self._unsettled = self._unsettled, []
            self._terminal.write("".join(unsettled).encode(errors="replace").decode())  # a lone surrogate is no JSON
            self.size = len(text := self._terminal.text)
            return text

    def is_redrawn_by(self, text: str) -> bool:
        """It ends in a progress bar that has not finished, and the text moves the cursor."""
        return self._redraws and text[0] in "\r\n\b\x1b" and bool(self.text) and not self._terminal.is_at_end

    def write(self, text: str) -> None:
        with self._lock:
            self._unsettled.append(text)
            self.size += len(text)
            self._redraws |= "\r" in text
            if self.size >= _LONGEST_PIECE:
                self.is_full = len(self.text) >= _LONGEST_PIECE // 2
            elif self.size >= _PIECE_CHARACTERS and text.endswith("\n"):
                self.is_full = len(self.text) >= _PIECE_CHARACTERS and self._terminal.is_at_end

    def as_json(self) -> Json:
        return {"output_type": "stream", "name": self.name, "text": self.text}

    for_claude = as_json


@dataclass(eq=False)
class Display:
    """A MIME bundle."""

    data: Json
    metadata: Json = field(default_factory=dict)
    id: str | None = None
    is_elsewhere: bool = False  # it is the new state of a display that other code made
    picture: Json = field(default_factory=dict)  # a PNG for Claude, where the user has an SVG
    size = 0

    def as_json(self) -> Json:
        return {"output_type": "display_data", "data": self.data, "metadata": self.metadata}

    def for_claude(self) -> Json:
        return self.as_json() | {"data": self.data | self.picture}


Output = Stream | Display


class KeptOutputs:
    """Its owner holds a lock around every use. `on_clear` is called when the outputs really go."""

    def __init__(self, on_clear: Callable[[], None] = lambda: None) -> None:
        self._on_clear = on_clear
        self._empty()

    def _empty(self) -> None:
        self._head: list[Output] = []
        self._tail: deque[Output] = deque()
        self._streams: dict[str, Stream] = {}  # the last piece of each
        self._latest: Stream | None = None
        self._by_id: dict[str, list[Display]] = {}
        self.cut_characters = self._cut_displays = 0
        self._clears_next = False

    def __iter__(self) -> Iterator[Output]:
        yield from self._head
        if self.cut_characters or self._cut_displays:
            gap, displays = Stream("stdout"), f" and {self._cut_displays:,} displays" if self._cut_displays else ""
            gap.write(f"\n… {self.cut_characters:,} characters{displays} cut …\n")
            yield gap
        yield from self._tail

    def write(self, name: str, text: str) -> Iterator[tuple[Stream, str]]:
        """Yields each piece, once it has been given its part of the text. A bar goes on where it began."""
        for start in range(0, len(text), _LONGEST_PIECE):
            self._clear_if_due()
            stream, part = self._streams.get(name), text[start : start + _LONGEST_PIECE]
            if stream is None or stream.is_full or not (stream is self._latest or stream.is_redrawn_by(part)):
                self._add(stream := Stream(name))
            self._latest = self._streams[name] = stream
            stream.write(part)
            yield stream, part

    def display(self, display: Display) -> None:
        if not display.is_elsewhere:
            self._clear_if_due()
        self._add(display)
        self._latest = None
        if display.id:
            self._by_id.setdefault(display.id, []).append(display)

    def update(self, new: Display) -> list[Display]:
        """Returns those that had its id."""
        for old in (displays := self._by_id.get(new.id or "", [])):
            old.data, old.metadata, old.picture = new.data, new.metadata, new.picture
        return displays

    def clear(self, *, wait: bool) -> None:
        self._clears_next = True
        if not wait:
            self._clear_if_due()

    def _clear_if_due(self) -> None:
        if self._clears_next:
            self._empty()
            self._on_clear()

    def _add(self, output: Output) -> None:
        if not self._tail and not _is_full(self._head):
            self._head.append(output)
            return
        while _is_full(self._tail):
            if isinstance(cut := self._tail.popleft(), Stream):
                self.cut_characters += len(cut.text)
                cut.is_full = True
            else:
                self._cut_displays += 1
                if cut.id:
                    self._by_id[cut.id].remove(cut)
        self._tail.append(output)


def _is_full(end: list[Output] | deque[Output]) -> bool:
    return len(end) >= END_OUTPUTS or sum(output.size for output in end) >= END_CHARACTERS


def joined(text: object) -> str:
    """A saved notebook splits its texts into lines."""
    return "".join(map(str, text)) if isinstance(text, list) else text if isinstance(text, str) else ""
