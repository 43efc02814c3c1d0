"""The turns of this kernel, each with its message, its answer and what it changed.

A change belongs to the turn that ends next. That keeps changes in the order in which they happened, which is the only
order in which they can be taken back, even where a background agent works on under later turns.
"""

import contextlib
import copy
import functools
import itertools
import threading
import weakref
from collections.abc import Callable
from typing import Any

from msgspec import Struct, field

from turnwise._cell.cell import Cell
from turnwise._cell.outgoing import Outgoing
from turnwise._driver.effects import Kind, Outcome
from turnwise._driver.events import Content
from turnwise._history.undo.budget import Budget
from turnwise._history.undo.changes import Changes, Recorded
from turnwise._session.content import Finished
from turnwise._session.exchange import Exchange, lineage
from turnwise._session.reply import Reply
from turnwise._views.display import CellDisplay
from turnwise._views.layout import Block

NO_VALUE = object()


class Turn(Struct, eq=False):
    """One message or command. A turn that the CLI started has no `kind` and no prompt."""

    cell_number: int
    cell_id: str | None
    kind: Kind | None = None
    prompt: str = ""
    answer: str | None = None
    was_scripted: bool = False  # when it was recorded
    is_call: bool = False  # of `turnwise.ask`
    value: object = NO_VALUE  # that such a call returned
    bound_to: str | None = None  # by `--out`
    bound_late_in: int | None = None  # with `--bg`, the number of the last cell that had begun by then
    first_cell_told: int | None = None  # of the Python cells that went with it
    start: Exchange | None = None  # where the conversation stood, for a turn that never got its exchange
    exchange: Exchange | None = None
    changes: Changes = field(default_factory=Changes)
    ended: int = 0  # higher for a turn that ended later
    undone_in: int | None = None  # the number of that cell
    outgoing_id: int = 0  # not the object, which holds whatever it attaches

    @property
    def is_undone(self) -> bool:
        return self.undone_in is not None

    @property
    def binds(self) -> str | None:
        """The name that `--out` gave its answer. A rewind leaves that bound, and an undo does not."""
        return None if self.is_undone else self.bound_to


class Ledger:
    """Turns begin on a cell's thread, and end on the delivery thread. `open` has the changes of the turn under way."""

    def __init__(self, head: Callable[[], Exchange | None], namespace: dict[str, Any], budget: Budget) -> None:
        self.turns: list[Turn] = []
        self.open = Changes()
        self.listeners: list[Callable[[Content], None]] = []  # hear all that live turns say
        self._head, self._namespace, self._budget = head, namespace, budget
        self._lock, self._endings = threading.Lock(), itertools.count(1)

    def follow(self, reply: Reply, cell: Cell, outgoing: Outgoing) -> None:
        turn, display = self._begin(cell, outgoing), cell.display

        def hear(content: Content) -> None:
            for listener in self.listeners:
                listener(content)
            if isinstance(content, Finished) and not content.goes_on:
                exchange = content.exchange
                if exchange.kind == "unprompted" if exchange else reply.ended.done():
                    answer = exchange.answer if exchange else None
                    self.turns.append(own := Turn(turn.cell_number, turn.cell_id, answer=answer))
                    self._end(own, exchange, display)
                else:
                    self._end(turn, exchange, display)

        def on_end(reply: Reply) -> None:
            turn.exchange, turn.answer = reply.exchange, reply.text if reply.outcome is Outcome.ANSWERED else None

        reply.listeners.append(hear)
        reply.on_end.insert(0, on_end)

    def replayed(
        self, cell: Cell, outgoing: Outgoing, exchange: Exchange, answer: str, recorded: Recorded, *, is_scripted: bool
    ) -> None:
        """Call this once its Python has run again."""
        turn = self._begin(cell, outgoing)
        turn.answer, turn.was_scripted = answer, is_scripted
        self._end(turn, exchange, cell.display)
        turn.changes.recorded = recorded

    def roll_back_rerun(self, cell: Cell) -> list[str]:
        """Put back the variables that recorded Python has just changed in this cell, for a turn that proved stale.

        Returns a phrase for each thing that it could not take back.
        """
        from turnwise._history.undo import variables
        from turnwise._history.undo.plan import Plan

        changes, plan = self.open, Plan()
        own = [it for it in changes.variables if it.cell_number == cell.number]
        variables.add_to(plan, own, self._namespace)
        failed = plan.carry_out()
        self._budget.release(own)
        changes.variables[:] = [it for it in changes.variables if it.cell_number != cell.number]
        changes.runs[:] = [it for it in changes.runs if it.cell_number != cell.number]
        return [*plan.cannot, *failed, *map(str, dict.fromkeys(it for it in changes.lasting if it.is_pythons))]

    def note_value(self, outgoing: Outgoing, value: object) -> None:
        """As it is now: the user may go on to change it."""
        turn = self.turn_of(outgoing)
        turn.value = value
        with contextlib.suppress(Exception):  # from the class's own code
            turn.value = copy.deepcopy(value)

    def turn_of(self, outgoing: Outgoing) -> Turn:
        return next(turn for turn in reversed(self.turns) if turn.outgoing_id == id(outgoing))

    def close_unfinished(self) -> None:
        """With nothing running, open changes are from work that was stopped, and no turn will come for them."""
        if self.open:
            runs = self.open.runs
            self.turns.append(turn := Turn(runs[0].cell_number, runs[0].cell_id) if runs else Turn(0, None))
            self._end(turn, None, None)

    def standing(self) -> list[Turn]:
        """Those that have not been undone or rewound. A recorded turn can be played twice, and counts once."""
        line = {exchange.id for exchange in lineage(self._head())}
        turns = [turn for turn in self.turns if not turn.is_undone]
        latest = {turn.exchange.id: turn.exchange for turn in turns if turn.exchange}

        def stands(turn: Turn) -> bool:
            if turn.exchange is None:
                return turn.start is None or turn.start.id in line
            return turn.exchange.id in line and latest[turn.exchange.id] is turn.exchange

        return list(filter(stands, turns))

    def mark_undone(self, turn: Turn, cell_number: int) -> None:
        turn.undone_in = cell_number
        self._budget.release([*turn.changes.variables, *turn.changes.files])

    def _begin(self, cell: Cell, outgoing: Outgoing) -> Turn:
        turn = Turn(cell.number, cell.outputs.cell_id, outgoing.kind, outgoing.text, is_call=outgoing.alone)
        turn.first_cell_told = outgoing.cells[0].number if outgoing.cells else None
        turn.start, turn.outgoing_id = self._head(), id(outgoing)
        self.turns.append(turn)
        return turn

    def _end(self, turn: Turn, exchange: Exchange | None, display: CellDisplay | None) -> None:
        with self._lock:
            turn.changes, self.open, turn.ended = self.open, Changes(), next(self._endings)
        turn.exchange, turn.start = exchange, exchange.previous if exchange else self._head()
        if display is not None:
            turn.changes.show = functools.partial(_show_footer, turn.changes, weakref.ref(display), [])
            turn.changes.show()


def _show_footer(changes: Changes, display_ref: Callable[[], CellDisplay | None], shown: list[Block]) -> None:
    if not changes or (display := display_ref()) is None:
        return
    from turnwise._history.undo.footer import footer  # most turns change nothing

    with display.lock:
        if shown:
            display.remove(shown.pop())
        if (line := footer(changes)) is not None:
            shown.append(line)
            display.add(line)
        display.paint()
