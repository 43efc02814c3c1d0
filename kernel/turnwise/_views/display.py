"""Blocks on a cell's outputs, sent no more often than is worth it."""

import threading
import time
from collections.abc import Callable
from typing import Any, Protocol

from turnwise._driver.events import Json
from turnwise._jupyter.cell_outputs import OutputCount
from turnwise._jupyter.frontend import CROWDED, FULL
from turnwise._namespace.outputs.kept import Display
from turnwise._session.alarm import Alarm
from turnwise._views.footer import Footer
from turnwise._views.layout import Block, Bundle, Layout, Slot

PAINT_SECONDS = 0.07
# A larger output that is still growing is resent when it has doubled, or else at no more than this rate. That keeps the
# bytes linear for one huge table or code block, which cannot be cut into pieces.
_SMALL_CHARACTERS = 2000
_CHARACTERS_PER_SECOND = 6000
_SETTLED_CHARACTERS_PER_SECOND = 200_000
_WORTH_FOLDING = 10  # outputs. With fewer to fold into, each block would be resent many times
_PACKED_FROM = 12


class Screen(Protocol):
    """One cell's outputs."""

    count: OutputCount
    shared: Any

    @property
    def can_update(self) -> bool: ...

    @property
    def is_crowded(self) -> bool:
        """It has nearly as many outputs as a front end will show."""

    def show(self, display_id: str, bundle: Json, *, update: bool, metadata: Json | None = None) -> None: ...

    def at_end(self, callback: Callable[[], None]) -> None: ...


class _Canvas:
    """What the displays of one run of a cell share, and the sending of it."""

    def __init__(self, screen: Screen) -> None:
        self.lock = threading.RLock()
        self.layout = Layout()
        self.open_displays = 0
        self.hint: Block | None = None
        self.total = Footer(is_pinned=True)  # it changes too often to be resent with others
        self.named: dict[str, tuple[Display, Block]] = {}
        self.metadata: Json = {}
        self._screen = screen
        self._by_others, self._clears = screen.count.by_others, screen.count.clears

    def catch_up(self) -> None:
        """With what the user's code has done to the cell. Once it is crowded, room matters more than order."""
        count = self._screen.count
        if self._clears != count.clears:
            self.layout, self.total.slot, self.hint = Layout(), None, None
        elif self._by_others != count.by_others and not self._screen.is_crowded:
            self.layout.fence()
        self._by_others, self._clears = count.by_others, count.clears

    def fill_up(self) -> None:
        with self.lock:
            self.layout.fill_up()
            for slot in list(self.layout.dirty):
                self.send(slot)

    def send(self, slot: Slot) -> None:
        del self.layout.dirty[slot]
        can_update = self._screen.can_update
        blocks = [block for block in slot.blocks if can_update or not block.growing]
        bundle = (blocks[0].bundle() if len(blocks) == 1 else None) or _as_markdown(blocks)
        text = str(bundle) if can_update else bundle.data["text/plain"]
        if not text or hash(text) == slot.sent:
            return
        metadata = {**bundle.metadata, **self.metadata}
        self._screen.show(slot.id, bundle.data, update=can_update and slot.sent is not None, metadata=metadata)
        size = len(str(bundle.data.get("text/markdown", text)))
        slot.sent, slot.sent_size, slot.sent_at = hash(text), size, time.monotonic()
        slot.sent_growth = blocks[-1].size if blocks else 0


class CellDisplay:
    """The blocks of one cell, for one use of the conversation in it.

    Hold `lock` while changing a block, then `touch` it. Any thread may.
    """

    def __init__(self, screen: Screen) -> None:
        screen.shared = screen.shared or _Canvas(screen)
        self._canvas: _Canvas = screen.shared
        self.screen, self.lock, self.named = screen, self._canvas.lock, self._canvas.named
        self.is_closed = False
        self.on_close: set[Callable[[], None]] = set()  # called with the lock held, before the last painting
        self._lasting_hint: Block | None = None
        self._painted_at = 0.0
        self._alarm = Alarm(self.paint_what_is_due)
        with self.lock:
            self._canvas.open_displays += 1
            self._layout.is_closed = False

    @property
    def _layout(self) -> Layout:
        return self._canvas.layout

    def mark(self, metadata: Json) -> None:
        """Save this with each output from now on."""
        self._canvas.metadata = metadata

    @property
    def last(self) -> Block | None:
        blocks = (block for slot in reversed(self._layout.slots) for block in reversed(slot.blocks))
        return next((block for block in blocks if block is not self._canvas.hint), None)

    def total(self) -> Footer:
        """The footer that the cell's calls share. It has no slot until it is added, or after the cell is cleared."""
        self._canvas.catch_up()
        return self._canvas.total

    def add(self, block: Block) -> None:
        with self.lock:
            self.hint(None)
            self._canvas.catch_up()
            if self._layout.slots and self._layout.slots[-1].sent is None and len(self._layout.dirty) > 4:
                self.paint()  # or a burst would make more outputs than the screen knows of
            is_worth_it = self.screen.count.used >= FULL or len(self._layout.movable()) >= _WORTH_FOLDING
            self._layout.add(block, crowded=self.screen.is_crowded and is_worth_it)

    def make_room_to_pin(self) -> bool:
        """Whether a pinned block would leave enough outputs for all that may follow it."""
        with self.lock:
            self.hint(None)
            self.paint()
            if self.screen.count.used - len(self._layout.movable()) + 2 > CROWDED:
                return False
            if self.screen.count.used >= _PACKED_FROM:
                self._layout.pack()
            return True

    def remove(self, block: Block) -> None:
        with self.lock:
            self._layout.remove(block)

    def touch(self, block: Block) -> None:
        block.changed()
        if block.slot is not None:
            self._layout.dirty[block.slot] = None

    def hint(self, block: Block | None, *, lasting: bool = False) -> None:
        """A last line that gives way to whatever is added next. Unless it is `lasting`, it also goes at `close`."""
        with self.lock:
            old, self._canvas.hint = self._canvas.hint, None
            if old is not None:
                self.remove(old)
            if block is None or not self.screen.can_update:
                return
            if (slot := self.total().slot) is not None and not lasting:
                self._layout.put([block], slot)  # or a loop that prints would leave an empty output each time
            else:
                self.add(block)
            self._canvas.hint, self._lasting_hint = block, block if lasting else None

    def fence(self) -> None:
        """Other output is about to be written to the cell."""
        with self.lock:
            self.hint(None)
            self._canvas.fill_up()
            self._layout.fence()

    def close(self) -> None:
        with self.lock:
            if self._canvas.hint is not self._lasting_hint:
                self.hint(None)
            self.is_closed = self.screen.can_update
            while self.on_close:
                self.on_close.pop()()
            self.paint()
            self._canvas.open_displays -= 1
            self._layout.is_closed = self.is_closed and not self._canvas.open_displays
            self.screen.at_end(self._canvas.fill_up)

    def paint(self) -> None:
        with self.lock:
            self._alarm.cancel()
            while self._layout.dirty:
                self._canvas.send(next(iter(self._layout.dirty)))

    def paint_later(self) -> None:
        self._alarm.set(PAINT_SECONDS)

    def paint_soon(self) -> None:
        """At once after a pause, and otherwise together with whatever else comes in the next moment."""
        with self.lock:
            if self._layout.dirty and (wait := self._painted_at + PAINT_SECONDS - time.monotonic()) > 0:
                self._alarm.set(wait)
            elif self._layout.dirty:
                self.paint_what_is_due()

    def paint_what_is_due(self) -> None:
        with self.lock:
            self._painted_at = now = time.monotonic()
            last, dirty = self.last, self._layout.dirty
            if last and last.slot in dirty and not self._layout.is_closed and _is_due(last.slot, now):
                self._seal(last)
            for slot in [slot for slot in dirty if _is_due(slot, now)]:
                self._canvas.send(slot)
            if dirty:
                self._alarm.set(PAINT_SECONDS)

    def _seal(self, block: Block) -> None:
        if (rest := block.overflow()) is not None:
            self.touch(block)
            self.add(rest)


def _as_markdown(blocks: list[Block]) -> Bundle:
    parts = [block.rendered() for block in blocks]
    markdown = "\n\n".join(filter(None, (part.markdown for part in parts)))
    plain = "\n".join(filter(None, (part.plain for part in parts)))
    return Bundle({**((blocks and blocks[0].widget) or {"text/markdown": markdown}), "text/plain": plain})


def _is_due(slot: Slot, now: float) -> bool:
    if slot.sent_size < _SMALL_CHARACTERS or not slot.blocks:
        return True
    if not slot.blocks[-1].growing:  # such as a subagent's call, with all its work so far
        return now - slot.sent_at >= slot.sent_size / _SETTLED_CHARACTERS_PER_SECOND
    doubled = slot.blocks[-1].size - slot.sent_growth >= slot.sent_size
    return doubled or now - slot.sent_at >= slot.sent_size / _CHARACTERS_PER_SECOND
