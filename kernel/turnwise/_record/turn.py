"""The turns of this kernel, each with its cell, its message, what Claude saw in it and what it changed.

A change belongs to the turn that ends next. That keeps changes in the order in which they happened, which is the only
order in which they can be taken back, even where a background agent works on under later turns.
"""

import contextlib
import copy
import itertools
import threading
from collections.abc import Callable, Sequence
from uuid import uuid4

from msgspec import Struct, field

from turnwise._driver import events as e
from turnwise._driver.effects import Kind
from turnwise._record.cell_run import CellRun
from turnwise._record.changes.changes import Changes
from turnwise._record.outgoing import Outgoing
from turnwise._record.recorded import Fact, FileEdit, RecordedTurn, ToldCell
from turnwise._session.content import Finished
from turnwise._session.exchange import Exchange, Origin, lineage

NO_VALUE = object()


class Turn(Struct, eq=False):
    """One message or command, live or replayed. A turn that the CLI started has no `kind` and no prompt."""

    origin: Origin
    on_change: Callable[["Turn"], None] = lambda _: None  # hears when it ends, and of any change after that

    # What was asked
    kind: Kind | None = None
    prompt: str = ""
    told: Sequence[CellRun] = ()  # the Python cells that went with it
    is_call: bool = False  # of `turnwise.ask`

    # What happened
    contents: list[e.Content] = []  # its transcript, until it has been stored
    updates: list[e.Thinking] = []  # what Claude said between its calls
    usage: Finished = field(default_factory=Finished)
    facts: list[Fact] = []  # what its calls showed Claude, if the log `takes_facts`
    file_edits: list[FileEdit] = []  # likewise
    changes: Changes = field(default_factory=Changes)

    # How it ended
    answer: str | None = None
    value: object = NO_VALUE  # that a call of `ask` returned
    bound_to: str | None = None  # by `--out`
    bound_late_in: int | None = None  # with `--bg`, the number of the last cell that had begun by then
    start: Exchange | None = None  # where the conversation stood before it
    exchange: Exchange | None = None  # its place in the conversation, with its checkpoint
    ended: int = 0  # higher for a turn that ended later
    undone_in: int | None = None  # the number of that cell

    # Beside a recording
    recorded: RecordedTurn | None = None  # the one that it was played from, or was made into
    is_replayed: bool = False
    is_stored: bool = False  # in the recording
    cell_digests: Sequence[ToldCell] = ()  # of the Python cells that ran here ahead of it, or in it
    has_recorded_cells: bool = True  # up to here, the cells that ran are exactly those in the recording

    @classmethod
    def of(cls, outgoing: Outgoing, origin: Origin, on_change: Callable[["Turn"], None]) -> "Turn":
        """It keeps nothing that the message attaches."""
        return cls(origin, on_change, outgoing.kind, outgoing.text, outgoing.cells, is_call=outgoing.alone)

    def successor(self) -> "Turn":
        """For one that the CLI starts after this one, and that shows in the same cell."""
        return Turn(self.origin, self.on_change)

    @property
    def cell_number(self) -> int:
        return self.origin.number

    @property
    def cell_id(self) -> str | None:
        return self.origin.cell

    @property
    def is_undone(self) -> bool:
        return self.undone_in is not None

    @property
    def binds(self) -> str | None:
        """The name that `--out` gave its answer. A rewind leaves that bound, and an undo does not."""
        return None if self.is_undone else self.bound_to

    def keep_value(self, value: object) -> None:
        """As it is now: the user may go on to change it."""
        self.value = value
        with contextlib.suppress(Exception):  # from the class's own code
            self.value = copy.deepcopy(value)


class SetAside(Struct, frozen=True):
    """Turns that `%rewind auto` took out of the conversation, and that their cells still show."""

    turns: Sequence[Exchange] = ()
    head: Exchange | None = None  # at which that left the conversation
    origin: Origin | None = None  # of the cell that it did so for

    def at(self, head: Exchange | None) -> Sequence[Exchange]:
        """None of them, once the user has taken the conversation elsewhere or cleared it."""
        for turn in lineage(head):
            if self.origin is not None and turn.origin == self.origin:
                return self.turns
            if turn is self.head or turn.kind == "clear":
                break
        return self.turns if head is self.head else ()


class SentTogether:
    """The calls that Claude sent in one message, before it knew how any of them would go."""

    def __init__(self) -> None:
        self._edits: dict[str, list[str]] = {}  # the calls that edit cells, by their message
        self._edits_before: dict[str, tuple[str, ...]] = {}  # by call
        self._made: set[str] = set()

    def hear(self, call: e.ToolCall, *, edits_cells: bool) -> None:
        if earlier := self._edits.get(call.message):
            self._edits_before[call.id] = tuple(earlier)
        if edits_cells and call.message:
            self._edits.setdefault(call.message, []).append(call.id)

    def note_made(self, call_id: str) -> None:
        self._made.add(call_id)

    def follows_a_refused_edit(self, call_id: str) -> bool:
        return not self._made.issuperset(self._edits_before.get(call_id, ()))


class TurnLog:
    """A live turn begins on its cell's thread, and ends on the worker. `open` has the changes of the one under way."""

    def __init__(self) -> None:
        self.turns: list[Turn] = []
        self.open = Changes()
        self.set_aside = SetAside()
        self.takes_facts = False  # since digests cost time, not until there is a recording for them
        self.shown_by_our_tools: dict[str, Sequence[Fact]] = {}  # by call id, until the call's result is heard
        self.sent_together = SentTogether()
        self._kernel = uuid4().hex[:8]
        self._finished: dict[str, Turn] = {}  # by the id of its exchange
        self._lock, self._endings = threading.Lock(), itertools.count(1)

    def origin(self, number: int, cell_id: str | None) -> Origin:
        return Origin(cell_id, self._kernel, number)

    def is_ours(self, origin: Origin | None) -> bool:
        return origin is not None and origin.kernel == self._kernel

    # Writing

    def add(self, turn: Turn, start: Exchange | None) -> None:
        turn.start = start
        self.turns.append(turn)

    def end(self, turn: Turn, exchange: Exchange | None, head: Exchange | None) -> None:
        """It gets the changes that are open. `head` is where the conversation stands, for a turn with no exchange."""
        with self._lock:
            turn.changes, self.open, turn.ended = self.open, Changes(), next(self._endings)
        turn.exchange, turn.start = exchange, exchange.previous if exchange else head
        turn.on_change(turn)

    def finish(self, turn: Turn) -> None:
        """All is known of it now, so others may look it up."""
        turn.contents = []
        if turn.exchange is not None:
            self._finished[turn.exchange.id] = turn

    def close_unfinished(self, head: Exchange | None) -> None:
        """With nothing running, open changes are from work that was stopped, and no turn will come for them."""
        if self.open:
            number = self.open.runs[0].number if self.open.runs else 0
            self.add(turn := Turn(self.origin(number, self.open.cell_id)), head)
            self.end(turn, None, head)

    def changed_late(self, changes: Changes) -> None:
        """A turn that is cut short can end before its call does."""
        if changes is not self.open:
            for turn in (it for it in reversed(self.turns) if it.changes is changes):
                turn.on_change(turn)

    # Reading

    def finished(self, id: str) -> Turn | None:
        """By the id of its exchange. None for one from another kernel, or one that has only just ended."""
        return self._finished.get(id)

    def first_of(self, cell_number: int) -> Exchange | None:
        """Of the turns that a cell asked for and that have finished."""
        return next((it.exchange for it in self.turns if it.cell_number == cell_number and it.exchange), None)

    def standing(self, head: Exchange | None) -> list[Turn]:
        """Those that have not been undone or rewound. A recorded turn can be played twice, and counts once."""
        line = {exchange.id for exchange in lineage(head)}
        turns = [turn for turn in self.turns if not turn.is_undone]
        latest = {turn.exchange.id: turn.exchange for turn in turns if turn.exchange}

        def stands(turn: Turn) -> bool:
            if turn.exchange is None:
                return turn.start is None or turn.start.id in line
            return turn.exchange.id in line and latest[turn.exchange.id] is turn.exchange

        return list(filter(stands, turns))
