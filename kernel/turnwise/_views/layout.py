"""Which of a cell's outputs each block goes in.

A block gets an output of its own, so that an update resends that block and not the whole answer. But outputs cannot be
removed or inserted, so an emptied one is used again. JupyterLab hides all after the fiftieth, so a crowded cell folds
its older blocks into one. And once the cell has ended none can be added, so new blocks join the last output, which an
update reaches at any time and which is saved with the notebook.

Folding resends the blocks, so those that have been folded least often go first. With 36 outputs, a block is folded once
among the first 600, and twice among the first 7,000.
"""

import itertools
from uuid import uuid4

from msgspec import Struct, field

from turnwise._driver.events import Json
from turnwise._views.markup import Rendered

_FEWEST_TO_FOLD = 4


class Bundle(Struct, frozen=True):
    """What one output shows."""

    data: Json
    metadata: Json = {}


class Block:
    """One thing that a cell shows. Its rendering is kept until it has `changed`."""

    growing = False  # it is being streamed, so a moment's delay loses nothing
    size = 0  # while growing: about how long it is
    widget: Json | None = None  # shown in place of the Markdown
    is_pinned = False  # it is never folded
    slot: "Slot | None" = None
    _rendered: Rendered | None = None

    @property
    def busy(self) -> bool:
        """It shows by itself that something is going on."""
        return self.growing or self.widget is not None

    def render(self) -> Rendered:
        raise NotImplementedError

    def bundle(self) -> Bundle | None:
        """What to show in place of the Markdown while it has an output to itself."""
        return None

    def overflow(self) -> "Block | None":
        """Seal what is finished, and give the rest as a new block."""
        return None

    def rendered(self) -> Rendered:
        if self._rendered is None:
            self._rendered = self.render()
        return self._rendered

    def changed(self) -> None:
        self._rendered = None


class Slot(Struct, eq=False):
    """One output, and what the front end has of it."""

    blocks: list[Block] = []
    id: str = field(default_factory=lambda: uuid4().hex[:16])
    sent: int | None = None  # a hash
    sent_size: int = 0
    sent_growth: int = 0  # the size of its last block at the time
    sent_at: float = 0.0
    folds: int = 0  # how often its oldest block has been folded

    @property
    def is_movable(self) -> bool:
        return not any(block.widget or block.is_pinned for block in self.blocks[:1])


class Layout:
    """The slots of one cell, and which of them must be sent again."""

    def __init__(self) -> None:
        self.slots: list[Slot] = []
        self.dirty: dict[Slot, None] = {}  # in the order in which they must be sent
        self.is_closed = False
        self._fence = 0  # the slots before this one have somebody else's output after them

    def add(self, block: Block, *, crowded: bool) -> None:
        if self.is_closed and self.slots:
            self.put([block], self.slots[-1])
            return
        if crowded and not self._spare():
            self._fold()
        if not self._spare():
            self.slots.append(Slot())
        self.put([block], self._spare()[0])

    def movable(self) -> list[Slot]:
        """The last slots, as far back as blocks can be moved among them."""
        return list(itertools.takewhile(lambda slot: slot.is_movable, reversed(self.slots[self._fence :])))[::-1]

    def pack(self) -> None:
        """Fold all that can be, since a pinned block is about to close it off."""
        self._join([slot for slot in self.movable() if slot.blocks])

    def remove(self, block: Block) -> None:
        if (slot := block.slot) is not None:
            slot.blocks.remove(block)
            block.slot, self.dirty[slot] = None, None

    def fence(self) -> None:
        self._fence = len(self.slots)

    def fill_up(self) -> None:
        """Spread the last folded blocks over the spare outputs, so that none is saved empty."""
        movable = self.movable()
        folded = [index for index, slot in enumerate(movable) if len(slot.blocks) > 1]
        if folded and self._spare():
            slots = movable[folded[-1] :]
            blocks = self._empty(slots)
            extra = max(len(blocks) - len(slots), 0)
            self.put(blocks[: extra + 1], slots[0])
            for block, slot in zip(blocks[extra + 1 :], slots[1:], strict=False):
                self.put([block], slot)

    def _spare(self) -> list[Slot]:
        return list(itertools.takewhile(lambda slot: not slot.blocks, reversed(self.slots[self._fence :])))[::-1]

    def _fold(self) -> None:
        movable = self.movable()
        for folds in sorted({slot.folds for slot in movable}):
            if self._join(movable[max((at + 1 for at, it in enumerate(movable) if it.folds > folds), default=0) :]):
                return

    def _join(self, slots: list[Slot]) -> bool:
        """A call that has only just begun is left out, or its end would resend all the rest."""
        if len(slots) < _FEWEST_TO_FOLD:
            return False
        last = slots[max(len(slots) // 2, len(slots) - 3) :]
        apart = list(itertools.dropwhile(lambda it: not (len(it.blocks) == 1 and it.blocks[0].busy), last))
        moved, folds = [self._empty([slot]) for slot in apart], max(slot.folds for slot in slots)
        self.put(self._empty(slots), slots[0])
        slots[0].folds = folds + 1
        for blocks, slot in zip(moved, slots[1:], strict=False):
            self.put(blocks, slot)
        return True

    def _empty(self, slots: list[Slot]) -> list[Block]:
        blocks = [block for slot in slots for block in slot.blocks]
        for slot in slots:
            slot.blocks, slot.folds, self.dirty[slot] = [], 0, None
        return blocks

    def put(self, blocks: list[Block], slot: Slot) -> None:
        slot.blocks += blocks
        self.dirty[slot] = None
        for block in blocks:
            block.slot = slot
