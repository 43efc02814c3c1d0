"""Blocks on a cell's outputs, sent no more often than is worth it."""

import threading
import time
from typing import Protocol

from turnwise._driver.events import Json
from turnwise._session.alarm import Alarm
from turnwise._views.layout import Block, Layout, Slot

PAINT_SECONDS = 0.07
# A larger output that is still growing is resent when it has doubled, or else at no more than this rate. That keeps the
# bytes linear for one huge table or code block, which cannot be cut into pieces.
_SMALL_CHARACTERS = 2000
_CHARACTERS_PER_SECOND = 6000
_SETTLED_CHARACTERS_PER_SECOND = 200_000


class Screen(Protocol):
    """One cell's outputs."""

    @property
    def can_update(self) -> bool: ...

    @property
    def is_crowded(self) -> bool:
        """It has nearly as many outputs as a front end will show."""

    def show(self, display_id: str, bundle: Json, *, update: bool) -> None: ...


class CellDisplay:
    """The blocks of one cell. Hold `lock` while changing a block, then `touch` it. Any thread may."""

    def __init__(self, screen: Screen) -> None:
        self.lock = threading.RLock()
        self.screen = screen
        self._layout = Layout()
        self._hint: Block | None = None
        self._hint_lasts = False
        self._painted_at = 0.0
        self._alarm = Alarm(self.paint_what_is_due)

    @property
    def last(self) -> Block | None:
        blocks = (block for slot in reversed(self._layout.slots) for block in reversed(slot.blocks))
        return next((block for block in blocks if block is not self._hint), None)

    @property
    def is_closed(self) -> bool:
        return self._layout.is_closed

    def add(self, block: Block) -> None:
        with self.lock:
            self.hint(None)
            if self._layout.slots and self._layout.slots[-1].sent is None and len(self._layout.dirty) > 4:
                self.paint()  # or a burst would make more outputs than the screen knows of
            self._layout.add(block, crowded=self.screen.is_crowded)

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
            old, self._hint, self._hint_lasts = self._hint, None, False
            if old is not None:
                self.remove(old)
            if block is not None and self.screen.can_update:
                self.add(block)
                self._hint, self._hint_lasts = block, lasting

    def fence(self) -> None:
        """Other output is about to be written to the cell."""
        with self.lock:
            self.hint(None)
            self.paint()
            self._layout.fence()

    def close(self) -> None:
        with self.lock:
            if not self._hint_lasts:
                self.hint(None)
            self._layout.fill_up()
            self.paint()
            self._layout.is_closed = self.screen.can_update

    def paint(self) -> None:
        with self.lock:
            self._alarm.cancel()
            for slot in list(self._layout.dirty):
                self._send(slot)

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
            if last and last.slot in dirty and not self.is_closed and _is_due(last.slot, now):
                self._seal(last)
            for slot in [slot for slot in dirty if _is_due(slot, now)]:
                self._send(slot)
            if dirty:
                self._alarm.set(PAINT_SECONDS)

    def _seal(self, block: Block) -> None:
        if (rest := block.overflow()) is not None:
            self.touch(block)
            self.add(rest)

    def _send(self, slot: Slot) -> None:
        del self._layout.dirty[slot]
        can_update = self.screen.can_update
        blocks = [block for block in slot.blocks if can_update or not block.growing]
        parts = [block.rendered() for block in blocks]
        markdown = "\n\n".join(filter(None, (part.markdown for part in parts)))
        plain = "\n".join(filter(None, (part.plain for part in parts)))
        widget = blocks[0].widget if blocks else None
        content = hash((markdown, plain, str(widget)) if can_update else plain)
        if content == slot.sent or not (can_update or plain):
            return
        bundle = {**(widget or {"text/markdown": markdown}), "text/plain": plain}
        self.screen.show(slot.id, bundle, update=can_update and slot.sent is not None)
        slot.sent, slot.sent_size, slot.sent_at = content, len(markdown), time.monotonic()
        slot.sent_growth = blocks[-1].size if blocks else 0


def _is_due(slot: Slot, now: float) -> bool:
    if slot.sent_size < _SMALL_CHARACTERS or not slot.blocks:
        return True
    if not slot.blocks[-1].growing:  # such as a subagent's call, with all its work so far
        return now - slot.sent_at >= slot.sent_size / _SETTLED_CHARACTERS_PER_SECOND
    doubled = slot.blocks[-1].size - slot.sent_growth >= slot.sent_size
    return doubled or now - slot.sent_at >= slot.sent_size / _CHARACTERS_PER_SECOND
