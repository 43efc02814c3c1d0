"""Whether the messages and the Python cells before a recorded turn are as they were.

A message that has a new answer changes all that follows it. One that was only deleted, or run out of order, does not.
Nor need the cells be the same ones in the same order: a scratch cell may be gone, and one may have run early or late.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from msgspec import Struct

from turnwise._record.names import ANYTHING, words_in
from turnwise._record.recorded import Fact, RecordedTurn, ToldCell
from turnwise._record.stored.recording import Recording
from turnwise._record.turn import Turn, TurnLog
from turnwise._session.exchange import TEXT_ONLY, Exchange, Origin, lineage, remembered
from turnwise._text import count, one_line

_ALSO_WORDS = {"a", "i"}


class Query(Struct):
    """A message or a command, and all that is known of it before it is answered."""

    digest: str
    text: str
    origin: Origin  # where the front end gives no cell id, with the one from the saved notebook
    facts: tuple[Fact, ...] = ()
    told: tuple[ToldCell, ...] = ()
    fits: Callable[[str], bool] = lambda _: True  # whether an answer has the type that it asks for
    replaces: str | None = None  # a recorded turn that was tried, and did not hold


class Position(Struct, frozen=True):
    """The turns that Claude has seen, in the form that a recording stores."""

    after: str | None
    then: tuple[str, ...]
    has_recorded_cells: bool

    def is_that_of(self, turn: RecordedTurn) -> bool:
        return (self.after, self.then) == (turn.after, turn.then)


class ReplayHistory:
    """The log's turns since `%replay`, as a recording sees them. One that failed counts for nothing."""

    def __init__(self, log: TurnLog, replay_cell: int) -> None:
        self._log, self._earlier = log, set(log.turns)
        self.replay_cell = replay_cell

    def __contains__(self, recorded: RecordedTurn) -> bool:
        """Even if the conversation has left it since."""
        return self._turn(recorded.id) is not None

    def position(self, head: Exchange | None) -> Position:
        then: list[str] = []
        for exchange, turn in self._remembered(head):
            if turn and turn.is_stored and exchange.checkpoint != TEXT_ONLY:
                return Position(exchange.id, tuple(reversed(then)), turn.has_recorded_cells and not then)
            then.append(turn.recorded.gist if turn and turn.recorded else exchange.id)
        return Position(None, tuple(reversed(then)), not then)

    def turns(self, head: Exchange | None) -> list[tuple[Exchange, Turn | None]]:
        """Oldest first. The log has no turn for one that was resumed, or has only just ended."""
        return list(self._remembered(head))[::-1]

    def cells(self, head: Exchange | None) -> list[ToldCell]:
        return [cell for _, turn in self.turns(head) if turn for cell in turn.cell_digests]

    def last_answered(self, head: Exchange | None) -> str | None:
        """Across clears, which is how format 1 files a turn."""
        return next((it.id for it in lineage(head) if self._counts(it)), None)

    def has_only_replayed(self, start: Exchange | None, head: Exchange | None) -> bool:
        """Whether that is all that lies between these, as when several threads replay at once."""
        for exchange in lineage(head):
            if exchange is start:
                return True
            if self._counts(exchange) and not ((turn := self._turn(exchange.id)) and turn.is_replayed):
                return False
        return start is None

    def _turn(self, id: str) -> Turn | None:
        turn = self._log.finished(id)
        return None if turn in self._earlier else turn

    def _remembered(self, head: Exchange | None) -> Iterator[tuple[Exchange, Turn | None]]:
        return ((it, self._turn(it.id)) for it in remembered(head) if self._counts(it))

    def _counts(self, exchange: Exchange) -> bool:
        return (turn := self._turn(exchange.id)) is None or turn.answer is not None


class Context:
    """One recorded turn's, beside the conversation at `head`."""

    def __init__(
        self, turn: RecordedTurn, question: Query, head: Exchange | None, recording: Recording, history: ReplayHistory
    ) -> None:
        self._turn, self._question, self._head = turn, question, head
        self._recording, self._history, position = recording, history, history.position(head)
        self._has_same_ids = bool(question.origin.cell) and question.origin.cell == turn.cell
        is_same_history = position.is_that_of(turn)
        self.has_same_cells = (
            is_same_history
            and position.has_recorded_cells
            and not turn.told_is_all
            and [it.digest for it in turn.told] == [it.digest for it in question.told]
        )
        seen = [] if is_same_history else recording.history(turn)
        now = [] if is_same_history else history.turns(head)
        seen_gists, present = set(seen), {it.recorded.gist for _, it in now if it and it.recorded}
        self._gone = [recording.gists.get(gist) for gist in seen if gist not in present]
        self._new = [(at, it) for at, it in now if not (it and it.recorded and it.recorded.gist in seen_gists)]

    def changes(self, rewritten: Callable[[], Mapping[str, str]]) -> Iterator[str]:
        """`rewritten` gives a cell id for each source that Claude wrote later."""
        for exchange, turn in self._new:
            if turn is None and exchange.origin and exchange.origin.kernel != self._question.origin.kernel:
                yield f"“{one_line(exchange.prompt, 40)}”, before it, was resumed from another conversation"
            elif not (turn and turn.recorded and turn.is_replayed):
                yield f"“{one_line(exchange.prompt, 40)}”, before it, has a new answer"
            elif any(self._may_replace(turn.recorded, gone) for gone in self._gone):
                yield f"“{one_line(exchange.prompt, 40)}”, before it, has changed"
        if None in self._gone:
            yield "a turn before it is not in the recording"
        for gone in self.left_out():
            if gone in self._history:
                yield f"“{one_line(gone.prompt, 40)}” has been taken out of the conversation"
        if not self.has_same_cells:
            yield from self._cell_changes(rewritten())

    def left_out(self) -> list[RecordedTurn]:
        """The turns that Claude had seen, and that are not above it now."""
        return [it for it in self._gone if it and not _in_one_run(it, self._turn)]

    def remarks(self) -> Iterator[str]:
        if gone := sum(not _in_one_run(it, self._turn) for it in self._gone):
            yield f"When this was recorded, Claude had also seen {count(gone, 'message')} not above it now."
        if new := sum(not (turn and _in_one_run(turn.recorded, self._turn)) for _, turn in self._new):
            yield f"When this was recorded, Claude had not seen {count(new, 'message')} now above it."

    def _may_replace(self, new: RecordedTurn, old: RecordedTurn | None) -> bool:
        if old is None or _in_one_run(new, old):
            return False
        return not (self._has_same_ids and new.cell and old.cell) or new.cell == old.cell

    def _cell_changes(self, rewritten: Mapping[str, str]) -> Iterator[str]:
        known = {cell.digest: cell for cell in _latest(self._recording.cells_seen(self._turn)) if not cell.failed}
        now = _latest([*self._history.cells(self._head), *self._question.told])
        if any(cell.failed and cell.digest in known for cell in now):
            yield "a Python cell that it was told of fails now"
        now = _without_claudes_edits([cell for cell in now if not cell.failed], known, rewritten)
        as_now = {cell.digest: cell for cell in now}  # what one cell was found to set can differ between runs
        then, later = _last_bindings(as_now.get(digest, it) for digest, it in known.items()), _last_bindings(now)
        matter = (then.keys() & later) | (words_in(self._question.text) - _ALSO_WORDS) | {ANYTHING}
        names = [name for name in then | later if then.get(name) != later.get(name) and name in matter]
        present = {cell.digest for cell in now}
        gone, new = (
            [it for it in known.values() if it.digest not in present],
            [it for it in now if it.digest not in known],
        )
        if ANYTHING in names:
            yield "the Python cells have changed"
        elif names:
            yield f"the Python that sets `{names[0]}` has changed"
        elif any(not (self._has_same_ids and old.id and it.id) or old.id == it.id for old in gone for it in new):
            yield "a Python cell that it was told of has changed"


def _in_one_run(first: RecordedTurn | None, second: RecordedTurn) -> bool:
    """Calls from one cell's threads come in any order."""
    return first is not None and first.origin is not None and first.origin == second.origin


def _latest(cells: Iterable[ToldCell]) -> list[ToldCell]:
    """The last run of each, in the order of those runs."""
    latest: dict[str, ToldCell] = {}
    for cell in cells:
        latest.pop(key := cell.id or cell.digest, None)
        latest[key] = cell
    return list(latest.values())


def _without_claudes_edits(
    now: Sequence[ToldCell], known: Mapping[str, ToldCell], rewritten: Mapping[str, str]
) -> list[ToldCell]:
    """Its own later edits are a part of what was recorded."""
    by_id = {cell.id: cell for cell in known.values()}
    claudes = rewritten.keys() - known
    return list(filter(None, (by_id.get(rewritten[it.digest]) if it.digest in claudes else it for it in now)))


def _last_bindings(cells: Iterable[ToldCell]) -> dict[str, str]:
    return {name: statements for cell in cells for name, statements in cell.binds.items()}
