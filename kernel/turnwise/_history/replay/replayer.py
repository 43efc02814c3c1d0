"""One recording at work: answering a cell from it, or saying why not and recording the live answer."""

import threading
from collections.abc import Callable
from dataclasses import dataclass

from turnwise._cell.cell import Cell
from turnwise._cell.outgoing import Outgoing
from turnwise._cli.options import Options
from turnwise._driver.effects import Kind, Outcome
from turnwise._driver.events import Content
from turnwise._errors import TurnwiseError
from turnwise._history.replay.finder import Finder, Found
from turnwise._history.replay.pending import PendingOutputs
from turnwise._history.replay.playback import Playback, stale
from turnwise._history.replay.python_cells import told_cell
from turnwise._history.replay.recorder import Recorder
from turnwise._history.replay.so_far import Step
from turnwise._history.replay.turn import Question
from turnwise._history.replay.witness import question_digest
from turnwise._session.content import Finished, Listener
from turnwise._session.conversation import Conversation
from turnwise._session.exchange import Exchange, Origin
from turnwise._session.reply import Move, Reply
from turnwise._text import one_line
from turnwise._views import markup
from turnwise._views.transcript import Transcript

_OVERTAKEN = "another turn finished first"


@dataclass
class Attempt:
    """One message or command on its way through a replay."""

    outgoing: Outgoing
    question: Question
    origin: Origin  # as the front end gives it
    replaces: str | None = None
    answer: str = ""
    is_scripted: bool = False
    contents: tuple[Content, ...] = ()  # of the recorded turns that were played
    exchange: Exchange | None = None  # once it has been replayed


class Replayer:
    """Called from cells, which may be on several threads."""

    def __init__(
        self, conversation: Conversation, finder: Finder, recorder: Recorder, *, strict: bool, allow_stale: bool
    ) -> None:
        self.recording, self.tool_ran = finder.recording, recorder.tool_ran
        self._conversation, self._finder, self._recorder = conversation, finder, recorder
        self._strict, self._allow_stale = strict, allow_stale
        self._lock = threading.Lock()
        self._playing: set[str] = set()
        self.pending = PendingOutputs(finder.witness)

    def attempt(self, cell: Cell, outgoing: Outgoing, origin: Origin, options: Options) -> Attempt:
        saved, source = self._finder.saved, cell.outputs.source
        guessed = saved.id_of(source) if cell.outputs.frontend.can_ask else saved.id_in_batch_run(source, cell.number)
        known = Origin(origin.cell or guessed, origin.kernel, origin.number)
        with cell.interruptible():  # a large value takes a while
            facts = tuple(self._finder.witness.of_message(outgoing, options))
        told = tuple(told_cell(it, it.id or saved.id_of(it.source)) for it in outgoing.cells)
        question = Question(question_digest(outgoing), outgoing.text, known, facts, told, outgoing.fits)
        return Attempt(outgoing, question, origin)

    async def replay(
        self, cell: Cell, attempt: Attempt, begin: Callable[[Outgoing], Transcript], roll_back: Callable[[], None]
    ) -> Exchange | None:
        """Returns its turn, if it was answered.

        `begin` is called only if there is something to show, and `roll_back` if that then proves stale.
        """
        with self._lock, cell.interruptible():
            found = self._find(attempt)
            change = found.change if found else self._why_not_found(attempt)
            if is_usable := found is not None and (change is None or self._allow_stale):
                self._playing.add(found.turns[0].id)
        if found is not None and is_usable:
            try:
                change = await self._play(cell, attempt, found, begin(attempt.outgoing))
            finally:
                self._playing.discard(found.turns[0].id)
            if change is None:
                return attempt.exchange
            roll_back()
        if self._strict:
            raise _strict_error(attempt.outgoing, change)
        if change is not None:
            cell.say(f"Asked again, because {change}.", markup.AMBER)
        return None

    def record(self, cell: Cell, attempt: Attempt, reply: Reply, show: Listener) -> None:
        origin = attempt.question.origin
        cell.display.mark(self._finder.saved.mark(origin, origin.cell))
        self._recorder.follow(reply, attempt.question, show, attempt.replaces)

    def check_output(self, number: int) -> None:
        """Of a cell that has just ended, which Claude may have read from further up."""
        if (messages := self.pending.check(number)) and self._strict and not self._allow_stale:
            raise TurnwiseError(
                f"The answer that was replayed for “{one_line(messages[0], 40)}” is stale: Claude had read this cell's "
                "output, which has changed. Run that message again without --strict to record it."
            )

    def _find(self, attempt: Attempt) -> Found | None:
        # With a live turn under way, the conversation has left the recording. Waiting for it would block `--bg`.
        if not (status := self._conversation.status()).at_rest or status.tasks:
            return None
        return self._finder.find(attempt.outgoing, attempt.question, self._conversation.head, self._playing)

    def _why_not_found(self, attempt: Attempt) -> str | None:
        if not (status := self._conversation.status()).at_rest or status.tasks:
            is_recorded = bool(self.recording.answers_to(attempt.question.digest))
            return "live work is still going on before it" if is_recorded else None
        is_edited = attempt.outgoing.kind is Kind.MESSAGE and self._finder.has_other_text(attempt.question)
        return "its text, or the type that it asks for, has changed" if is_edited else None

    async def _play(self, cell: Cell, attempt: Attempt, found: Found, transcript: Transcript) -> str | None:
        transcript.replayed = True
        cell.display.mark(self._finder.saved.mark(found.turns[0].origin, attempt.question.origin.cell))
        if found.change is not None:
            transcript(stale(found.change))
        playback = Playback(self._conversation, cell, transcript, found)
        try:
            change = await playback.play(allow_stale=self._allow_stale)
        except BaseException:
            transcript(Finished())
            raise
        if change is not None:
            attempt.replaces = found.turns[0].id
            return change

        def show_later(content: Content) -> None:
            transcript(content)
            cell.display.paint()

        self.pending.add(attempt.outgoing.text, found.checker.pending, show_later)
        return await self._move_past(cell, attempt, found)

    async def _move_past(self, cell: Cell, attempt: Attempt, found: Found) -> str | None:
        so_far, first, outgoing = self._finder.so_far, found.turns[0], attempt.outgoing
        with self._lock:
            head = previous = self._conversation.head
            if not so_far.has_only_replayed(found.head, head):
                return _OVERTAKEN
            is_same, steps = first.version == 1 or so_far.position(head).is_that_of(first), []
            for turn in found.turns:
                sent, text, told = (
                    (outgoing.kind, outgoing.text, attempt.question.told) if turn is first else (None, "", ())
                )
                previous = turn.as_exchange(sent, text, attempt.origin).placed_after(previous, same_history=is_same)
                steps.append(previous)
                so_far.note(turn.id, Step(turn, told, False, has_its_cells=found.has_same_cells and not turn.ran))
            self._conversation.submit(move := Move("Replaying", head, *steps))
        if move.outcome is None:  # the CLI has just started a turn of its own
            await cell.finish([move])
        if move.outcome is Outcome.WITHDRAWN:
            move.answer()
        if move.outcome is not Outcome.ANSWERED:
            return _OVERTAKEN
        attempt.answer, attempt.is_scripted, attempt.exchange = first.answer, first.usage.scripted, steps[0]
        attempt.contents = tuple(it for turn in found.turns for it in turn.contents)
        return None


def _strict_error(outgoing: Outgoing, change: str | None) -> TurnwiseError:
    why = f"{change}." if change else "this cell is new, or it or something before it has changed."
    return TurnwiseError(
        f"“{one_line(outgoing.text, 40)}” is not in the recording as it stands: {why} "
        "--strict forbids calling the model. Run without it to record this."
    )
