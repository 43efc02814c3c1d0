"""Blocks laid out on a cell's outputs, and sent no more often than is worth it.

Each block has an output of its own, so an update resends one block and not the whole answer. Outputs cannot be removed
or inserted, so an emptied one is used again. Once the cell has ended they cannot be added either: from then on, new
blocks join the last output, which an update reaches at any time and which is saved with the notebook.
"""

import threading
import time
from dataclasses import dataclass, field
from typing import Protocol
from uuid import uuid4

from turnwise._driver.events import Json
from turnwise._session.alarm import Alarm
from turnwise._views.markup import Rendered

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

    def show(self, display_id: str, bundle: Json, *, update: bool) -> None: ...


class Block:
    growing = False  # it is being streamed, so a moment's delay loses nothing
    size = 0  # while growing: about how long it is
    widget: Json | None = None  # shown in place of the Markdown
    slot: "_Slot | None" = None
    _rendered: Rendered | None = None

    @property
    def busy(self) -> bool:
        """It shows by itself that something is going on."""
        return self.growing or self.widget is not None

    def render(self) -> Rendered:
        raise NotImplementedError

    def overflow(self) -> "Block | None":
        """Seal what is finished, and give the rest as a new block."""
        return None

    def rendered(self) -> Rendered:
        if self._rendered is None:
            self._rendered = self.render()
        return self._rendered

    def changed(self) -> None:
        self._rendered = None


@dataclass(eq=False)
class _Slot:
    blocks: list[Block] = field(default_factory=list)
    id: str = field(default_factory=lambda: uuid4().hex[:16])
    sent: int | None = None  # a hash of what the front end has
    sent_size: int = 0
    sent_growth: int = 0  # the size of its last block at the time
    sent_at: float = 0.0


class Page:
    """Hold `lock` while changing a block, then `touch` it. Any thread may."""

    def __init__(self, screen: Screen) -> None:
        self.lock = threading.RLock()
        self._screen = screen
        self._slots: list[_Slot] = []
        self._dirty: dict[_Slot, None] = {}
        self._fence = 0  # the slots before this one have somebody else's output after them
        self._closed = False
        self._hint: Block | None = None
        self._hint_lasts = False
        self._painted_at = 0.0
        self._alarm = Alarm(self.paint_what_is_due)

    @property
    def last(self) -> Block | None:
        blocks = (block for slot in reversed(self._slots) for block in reversed(slot.blocks))
        return next((block for block in blocks if block is not self._hint), None)

    def add(self, block: Block) -> None:
        with self.lock:
            self.hint(None)
            block.slot = self._free_slot()
            block.slot.blocks.append(block)
            self._dirty[block.slot] = None

    def remove(self, block: Block) -> None:
        with self.lock:
            if (slot := block.slot) is not None:
                slot.blocks.remove(block)
                block.slot = None
                self._dirty[slot] = None

    def touch(self, block: Block) -> None:
        block.changed()
        if block.slot is not None:
            self._dirty[block.slot] = None

    @property
    def can_update(self) -> bool:
        return self._screen.can_update

    @property
    def is_closed(self) -> bool:
        return self._closed

    def hint(self, block: Block | None, *, lasting: bool = False) -> None:
        """A last line that gives way to whatever is added next. Unless it is `lasting`, it also goes at `close`."""
        with self.lock:
            old, self._hint, self._hint_lasts = self._hint, None, False
            if old is not None:
                self.remove(old)
            if block is not None and self._screen.can_update:
                self.add(block)
                self._hint, self._hint_lasts = block, lasting

    def paint(self) -> None:
        with self.lock:
            self._alarm.cancel()
            for slot in list(self._dirty):
                self._send(slot)
            self._dirty.clear()

    def paint_soon(self) -> None:
        """At once after a pause, and otherwise together with whatever else comes in the next moment."""
        with self.lock:
            if self._dirty and (wait := self._painted_at + PAINT_SECONDS - time.monotonic()) > 0:
                self._alarm.set(wait)
            elif self._dirty:
                self.paint_what_is_due()

    def fence(self) -> None:
        """Other output is about to be written to the cell."""
        with self.lock:
            self.hint(None)
            self.paint()
            self._fence = len(self._slots)

    def close(self) -> None:
        with self.lock:
            if not self._hint_lasts:
                self.hint(None)
            self.paint()
            self._closed = self._screen.can_update

    def _free_slot(self) -> _Slot:
        if self._closed and self._slots:
            return self._slots[-1]
        index = len(self._slots)
        while index > self._fence and not self._slots[index - 1].blocks:
            index -= 1
        if index == len(self._slots):
            self._slots.append(_Slot())
        return self._slots[index]

    def paint_what_is_due(self) -> None:
        with self.lock:
            self._painted_at = now = time.monotonic()
            for slot in list(self._dirty):
                if self._is_due(slot, now):
                    self._seal(slot)
                    self._send(slot)
            for slot in [slot for slot in self._dirty if slot.sent is None]:  # what overflowed just now
                self._send(slot)
            if self._dirty:
                self._alarm.set(PAINT_SECONDS)

    def _is_due(self, slot: _Slot, now: float) -> bool:
        if slot.sent_size < _SMALL_CHARACTERS:
            return True
        if not (slot.blocks and slot.blocks[-1].growing):  # such as a subagent's call, with all its work so far
            return now - slot.sent_at >= slot.sent_size / _SETTLED_CHARACTERS_PER_SECOND
        doubled = slot.blocks[-1].size - slot.sent_growth >= slot.sent_size
        return doubled or now - slot.sent_at >= slot.sent_size / _CHARACTERS_PER_SECOND

    def _seal(self, slot: _Slot) -> None:
        if not self._closed and (last := self.last) in slot.blocks and last and (rest := last.overflow()):
            last.changed()
            self.add(rest)

    def _send(self, slot: _Slot) -> None:
        del self._dirty[slot]
        can_update = self._screen.can_update
        blocks = [block for block in slot.blocks if can_update or not block.growing]
        parts = [block.rendered() for block in blocks]
        markdown = "\n\n".join(filter(None, (part.markdown for part in parts)))
        plain = "\n".join(filter(None, (part.plain for part in parts)))
        widget = blocks[0].widget if blocks else None
        content = hash((markdown, plain, str(widget)) if can_update else plain)
        if content == slot.sent or not (can_update or plain):
            return
        bundle = {**(widget or {"text/markdown": markdown}), "text/plain": plain}
        self._screen.show(slot.id, bundle, update=can_update and slot.sent is not None)
        slot.sent_growth = blocks[-1].size if blocks else 0
        slot.sent, slot.sent_size, slot.sent_at = content, len(markdown), time.monotonic()
