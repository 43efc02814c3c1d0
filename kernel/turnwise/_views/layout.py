"""Which of a cell's outputs each block goes in.

A block gets an output of its own, so that an update resends that block and not the whole answer. But outputs cannot be
removed or inserted, so an emptied one is used again. JupyterLab hides all after the fiftieth, so a crowded cell folds
its older blocks into one. And once the cell has ended none can be added, so new blocks join the last output, which an
update reaches at any time and which is saved with the notebook.
"""

import itertools
from dataclasses import dataclass, field
from uuid import uuid4

from turnwise._driver.events import Json
from turnwise._views.markup import Rendered

_FEWEST_TO_FOLD = 4


class Block:
    """One thing that a cell shows. Its rendering is kept until it has `changed`."""

    growing = False  # it is being streamed, so a moment's delay loses nothing
    size = 0  # while growing: about how long it is
    widget: Json | None = None  # shown in place of the Markdown
    slot: "Slot | None" = None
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
class Slot:
    """One output, and what the front end has of it."""

    blocks: list[Block] = field(default_factory=list)
    id: str = field(default_factory=lambda: uuid4().hex[:16])
    sent: int | None = None  # a hash
    sent_size: int = 0
    sent_growth: int = 0  # the size of its last block at the time
    sent_at: float = 0.0


class Layout:
    """The slots of one cell, and which of them must be sent again."""

    def __init__(self) -> None:
        self.slots: list[Slot] = []
        self.dirty: dict[Slot, None] = {}  # in the order in which they must be sent
        self.is_closed = False
        self._fence = 0  # the slots before this one have somebody else's output after them

    def add(self, block: Block, *, crowded: bool) -> None:
        if self.is_closed and self.slots:
            self._put([block], self.slots[-1])
            return
        if crowded and not self._spare():
            self._fold()
        if not self._spare():
            self.slots.append(Slot())
        self._put([block], self._spare()[0])

    def remove(self, block: Block) -> None:
        if (slot := block.slot) is not None:
            slot.blocks.remove(block)
            block.slot, self.dirty[slot] = None, None

    def fence(self) -> None:
        self._fence = len(self.slots)

    def fill_up(self) -> None:
        """Spread the last folded blocks over the spare outputs, so that none is saved empty."""
        folded = [index for index, slot in enumerate(self.slots) if index >= self._fence and len(slot.blocks) > 1]
        if folded and self._spare():
            slots = self.slots[folded[-1] :]
            blocks = self._empty(slots)
            extra = max(len(blocks) - len(slots), 0)
            self._put(blocks[: extra + 1], slots[0])
            for block, slot in zip(blocks[extra + 1 :], slots[1:], strict=False):
                self._put([block], slot)

    def _spare(self) -> list[Slot]:
        return list(itertools.takewhile(lambda slot: not slot.blocks, reversed(self.slots[self._fence :])))[::-1]

    def _fold(self) -> None:
        """Those that were folded before are left alone for as long as that frees enough, or they would be resent."""
        newest_first = reversed(self.slots[self._fence :])
        movable = list(itertools.takewhile(lambda slot: not any(it.widget for it in slot.blocks), newest_first))
        single = list(itertools.takewhile(lambda slot: len(slot.blocks) < 2, movable))
        if len(slots := (single if len(single) >= _FEWEST_TO_FOLD else movable)[::-1]) >= _FEWEST_TO_FOLD:
            self._put(self._empty(slots), slots[0])

    def _empty(self, slots: list[Slot]) -> list[Block]:
        blocks = [block for slot in slots for block in slot.blocks]
        for slot in slots:
            slot.blocks, self.dirty[slot] = [], None
        return blocks

    def _put(self, blocks: list[Block], slot: Slot) -> None:
        slot.blocks += blocks
        self.dirty[slot] = None
        for block in blocks:
            block.slot = slot
