"""One recording at work: answering a cell from it, or saying why not and recording the live answer."""

import functools
import threading
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass

from msgspec.structs import replace

from turnwise._cell.cell import Cell
from turnwise._cli.options import Options
from turnwise._driver import events as e
from turnwise._driver.effects import Kind, Outcome
from turnwise._errors import TurnwiseError
from turnwise._record.changes.changes import NotRepeated
from turnwise._record.facts.cells import OUTPUT_CHANGED, NearbyFacts, OutputFacts
from turnwise._record.facts.folder import FileFacts, SettingFacts
from turnwise._record.facts.variables import AttachmentFacts
from turnwise._record.outgoing import Outgoing
from turnwise._record.record import Record
from turnwise._record.recorded import Fact, RecordedTurn, short_digest
from turnwise._record.turn import Turn
from turnwise._replay.context import Query
from turnwise._replay.finder import Found, TurnFinder
from turnwise._replay.playback import Playback, stale
from turnwise._replay.recorder import Recorder
from turnwise._session.content import Finished, Listener
from turnwise._session.exchange import Exchange, Origin
from turnwise._session.reply import Advance
from turnwise._text import one_line
from turnwise._tools.toolbox import Toolbox
from turnwise._views import markup
from turnwise._views.transcript import Transcript

_OVERTAKEN = "another turn finished first"
_UPGRADED = "This answer is from an earlier release, and is kept unchecked. It is recorded anew, with today's facts."


@dataclass(frozen=True)
class MessageFacts:
    """The kinds of fact about what comes with a message."""

    settings: SettingFacts
    attachments: AttachmentFacts
    files: FileFacts

    def capture(self, outgoing: Outgoing, options: Options) -> tuple[Fact, ...]:
        return (
            *self.settings.capture(options),
            *map(self.attachments.capture, outgoing.attachments),
            *(self.files.capture(it.path) for it in outgoing.files),
            *NearbyFacts.of(outgoing.nearby),
        )


class Replayer:
    """Called from cells, which may be on several threads."""

    def __init__(
        self,
        record: Record,
        toolbox: Toolbox,
        finder: TurnFinder,
        facts: MessageFacts,
        outputs: OutputFacts,
        *,
        strict: bool,
        allow_stale: bool,
    ) -> None:
        self.recording = finder.recording
        self._record, self._conversation, self._toolbox = record, record.conversation, toolbox
        self._finder, self._message_facts, self._outputs = finder, facts, outputs
        self._recorder = Recorder(finder.recording, finder.history)
        self._strict, self._allow_stale = strict, allow_stale
        self._lock = threading.Lock()
        self._playing: set[str] = set()
        # For each replayed message, the outputs that it rests on and that Run All has yet to reach.
        self._pending: list[tuple[str, dict[str, str], Listener]] = []

    def query(self, cell: Cell, outgoing: Outgoing, origin: Origin, options: Options) -> Query:
        saved, source = self._finder.saved, cell.outputs.source
        guessed = saved.id_of(source) if cell.outputs.frontend.can_ask else saved.id_in_batch_run(source, cell.number)
        with cell.interruptible():  # a large value takes a while
            facts = self._message_facts.capture(outgoing, options)
        offered = (fact for kind in self._toolbox.fact_kinds.values() for fact in kind.offered())
        text = unicodedata.normalize("NFC", outgoing.text).replace("\r\n", "\n").strip()
        return Query(
            short_digest(outgoing.kind.value, text, outgoing.format),
            outgoing.text,
            Origin(origin.cell or guessed, origin.kernel, origin.number),
            (*facts, *offered),
            tuple(it.as_told(it.id or saved.id_of(it.source)) for it in outgoing.cells),
            outgoing.fits,
        )

    async def replay(self, cell: Cell, question: Query, turn: Turn, begin: Callable[[], Transcript]) -> bool:
        """Returns whether it was answered, and is in the log. `begin` is called only if there is something to show."""
        with self._lock, cell.interruptible():
            found, change = self._find(question, turn)
            if is_usable := found is not None and (change is None or self._may_keep(found, question)):
                self._playing.add(found.turn.id)
        if found is not None and is_usable:
            try:
                change = await self._play(cell, question, turn, found, begin())
            finally:
                self._playing.discard(found.turn.id)
            if change is None:
                return True
            if lasting := self._record.notebook.roll_back(cell.number):
                cell.say(f"The recorded Python ran, and this is not taken back: {'; '.join(lasting)}.", markup.AMBER)
        elif found is not None and found.turn.version == 1:
            question.replaces = found.turn.id
        if self._strict:
            raise _strict_error(question, change)
        if change is not None:
            cell.say(f"Asked again, because {change}.", markup.AMBER)
        return False

    def recorder_for(self, cell: Cell, question: Query, show: Listener) -> Callable[[Turn], None]:
        """For a question that goes live."""
        cell.display.mark(self._finder.saved.mark(question.origin, question.origin.cell))
        return functools.partial(self._recorder.record, question, show)

    @property
    def awaits_outputs(self) -> bool:
        return bool(self._pending)

    def check_output(self, number: int) -> None:
        """Of a cell that has just ended, which Claude may have read from further up. Each is checked once."""
        proved_stale = []
        for message, outputs, show in self._pending:
            now = self._outputs.just_shown(outputs, number)
            if now != {key: outputs.pop(key) for key in now}:
                outputs.clear()
                proved_stale.append(message)
                show(stale(f"{OUTPUT_CHANGED}. Run this cell again"))
        self._pending = [(message, outputs, show) for message, outputs, show in self._pending if outputs]
        if proved_stale and self._strict and not self._allow_stale:
            raise TurnwiseError(
                f"The answer that was replayed for “{one_line(proved_stale[0], 40)}” is stale: Claude had read this "
                "cell's output, which has changed. Run that message again without --strict to record it."
            )

    def _may_keep(self, found: Found, question: Query) -> bool:
        """Not if it does not fit its type, since it would only raise."""
        return self._allow_stale and question.fits(found.turn.answer)

    def _find(self, question: Query, turn: Turn) -> tuple[Found | None, str | None]:
        """The best recorded turn, and why it does not hold or there is none."""
        # With a live turn under way, the conversation has left the recording. Waiting for it would block `--bg`.
        if not (status := self._conversation.status()).at_rest or status.tasks:
            is_recorded = bool(self.recording.answers_to(question.digest))
            return None, "live work is still going on before it" if is_recorded else None
        if (found := self._finder.find(question, self._conversation.head, self._playing)) is not None:
            return found, found.change
        return None, self._finder.why_not_found(question, is_message=turn.kind is Kind.MESSAGE)

    async def _play(self, cell: Cell, question: Query, turn: Turn, found: Found, shown: Transcript) -> str | None:
        turns = [turn, *(turn.successor() for _ in found.checks[1:])]
        shown.replayed = True
        cell.display.mark(self._finder.saved.mark(found.turn.origin or question.origin, question.origin.cell))
        if found.is_too_old:
            shown(e.Notice(_UPGRADED, warning=True))
        elif found.change is not None:
            shown(stale(found.change))
        playback = Playback(
            self._conversation,
            self._toolbox,
            self._record.calls.facts,
            self._finder,
            cell,
            shown,
            found,
            self._strict,
            self._allow_stale,
        )
        try:
            change = await playback.play(turns)
        except BaseException:
            shown(Finished())
            raise
        if change is not None:
            question.replaces = found.turn.id
            return change

        def show_later(content: e.Content) -> None:
            shown(content)
            cell.display.paint()

        if pending := {key: digest for check in found.checks for key, digest in check.pending.items()}:
            self._pending.append((question.text, pending, show_later))
        return await self._move_past(cell, question, turns, found, show_later)

    async def _move_past(
        self, cell: Cell, question: Query, turns: list[Turn], found: Found, show: Listener
    ) -> str | None:
        with self._lock:
            head = self._conversation.head
            if not self._finder.history.has_only_replayed(found.head, head):
                return _OVERTAKEN
            self._conversation.submit(move := Advance("Replaying", head, *self._exchanges(turns, found, head)))
            if _has_moved(move):  # before another thread looks at what lies behind the head
                self._note(question, turns, found, move, show)
                return None
        await cell.finish([move])  # the CLI has just started a turn of its own
        if move.outcome is Outcome.WITHDRAWN:
            move.answer()
        if not _has_moved(move):
            return _OVERTAKEN
        self._note(question, turns, found, move, show)
        return None

    def _exchanges(self, turns: list[Turn], found: Found, head: Exchange | None) -> list[Exchange]:
        history, exchanges = self._finder.history, []
        if found.turn.version == 1:
            is_same = found.turn.after == history.last_answered(head)
        else:
            is_same = history.position(head).is_that_of(found.turn)
        for turn, check in zip(turns, found.checks, strict=True):
            head = check.turn.as_exchange(turn.kind, turn.prompt, turn.origin).placed_after(head, same_history=is_same)
            exchanges.append(head)
        return exchanges

    def _note(self, question: Query, turns: list[Turn], found: Found, move: Advance, show: Listener) -> None:
        log = self._record.turns
        for turn, check, exchange in zip(turns, found.checks, move.steps, strict=True):
            recorded = turn.recorded = check.turn
            turn.answer, turn.usage, turn.is_replayed = recorded.answer, recorded.finished, True
            log.add(turn, move.start)
            log.end(turn, exchange, move.start)
            turn.changes.not_repeated = NotRepeated.of(recorded, self._finder.profiles, self._conversation.folder)
            if recorded.version == 1:
                self._recorder.prepare(question, show, turn)
            else:
                turn.is_stored, turn.cell_digests = True, question.told if turn.kind else ()
                turn.has_recorded_cells = found.has_same_cells and not recorded.ran
                if found.is_too_old:
                    turn.recorded = self._with_new_facts(recorded, [*question.facts, *turn.facts])
            if found.is_too_old:
                self._conversation.offload(self._recorder.write, show, turn)
            log.finish(turn)

    def _with_new_facts(self, recorded: RecordedTurn, todays: list[Fact]) -> RecordedTurn:
        """Those that could be checked stay, so that a change among them is not recorded away."""
        new = {(it.about, it.subject, it.call): it for it in todays}
        facts = (
            new.get((it.about, it.subject, it.call), it) if self._finder.is_outdated(it) else it
            for it in recorded.facts
        )
        return replace(recorded, facts=tuple(facts))


def _has_moved(move: Advance) -> bool:
    return move.outcome is Outcome.ANSWERED


def _strict_error(question: Query, change: str | None) -> TurnwiseError:
    why = f"{change}." if change else "this cell is new, or it or something before it has changed."
    return TurnwiseError(
        f"“{one_line(question.text, 40)}” is not in the recording as it stands: {why} "
        "--strict forbids calling the model. Run without it to record this."
    )
