"""Making a finished turn into a recorded one, and adding that to the recording."""

from collections.abc import Iterator
from dataclasses import dataclass

from turnwise._driver import events as e
from turnwise._record import recorded
from turnwise._record.recorded import UNPROMPTED, RecordedTurn, short_digest
from turnwise._record.stored.recording import Recording
from turnwise._record.turn import Turn
from turnwise._replay.context import Query, ReplayHistory
from turnwise._secrets import holds_secret
from turnwise._session.content import Listener


@dataclass(frozen=True)
class Recorder:
    """`show` is told if a turn is left out."""

    recording: Recording
    history: ReplayHistory

    def record(self, question: Query, show: Listener, turn: Turn) -> None:
        """For the worker."""
        self.prepare(question, show, turn)
        self.write(show, turn)

    def prepare(self, question: Query, show: Listener, turn: Turn) -> None:
        """A subagent's answer usually comes in a turn that the CLI starts, so those are recorded too."""
        if turn.answer is None or turn.exchange is None:
            return
        if turn.kind is None:
            question = Query(UNPROMPTED, "", question.origin)
        turn.recorded = self._as_recorded(turn, question)
        turn.cell_digests = (*question.told, *turn.recorded.ran)
        if any(map(holds_secret, _texts([question.text, turn.answer, *turn.contents]))):
            show(e.Notice("This turn holds a secret, so it is left out of the recording.", warning=True))
        else:
            turn.is_stored = question.fits(turn.answer)

    def write(self, show: Listener, turn: Turn) -> None:
        """For the worker, which also moves the file when its notebook is renamed."""
        try:
            if turn.is_stored and turn.recorded:
                self.recording.add(turn.recorded)
        except Exception as error:
            cause = error.strerror if isinstance(error, OSError) else error
            show(e.Notice(f"This turn was not recorded: {self.recording.path}: {cause}.", warning=True))

    def _as_recorded(self, turn: Turn, question: Query) -> RecordedTurn:
        exchange, usage = turn.exchange, turn.usage
        assert exchange is not None and turn.answer is not None
        here, facts = self.history.position(exchange.previous), (*question.facts, *turn.facts)
        earlier_cells = () if here.has_recorded_cells else self.history.cells(exchange.previous)
        rested_on = [(fact.digest, fact.parts) for fact in facts], [cell.digest for cell in question.told]
        checkpoint = exchange.checkpoint
        return RecordedTurn(
            version=2,
            id=exchange.id,
            question=question.digest,
            gist=short_digest(question.digest, turn.answer, rested_on),
            after=here.after,
            then=here.then,
            origin=question.origin,
            replaces=question.replaces,
            facts=facts,
            told=(*earlier_cells, *question.told),
            told_is_all=not here.has_recorded_cells,
            ran=tuple(run.as_told(run.id) for run in turn.changes.runs if run.id),
            file_edits=tuple(turn.file_edits),
            kind=exchange.kind,
            prompt=exchange.prompt,
            answer=turn.answer,
            checkpoint=(checkpoint.session_id, checkpoint.message_id) if checkpoint else None,
            usage=(round(usage.seconds, 1), usage.tokens_in, usage.tokens_out, round(usage.cost, 6)),
            scripted=usage.scripted,
            events=list(filter(None, map(recorded.event_of, turn.contents))),
        )


def _texts(value: object) -> Iterator[str]:
    """All that a recording would store of it."""
    match value:
        case str():
            yield value
        case list():
            yield from (text for item in value for text in _texts(item))
        case dict():
            for key, item in value.items():
                if isinstance(item, str) and len(item) < 200:
                    yield f"{key}={item!r}"
                yield from _texts(item)
        case e.ToolCall(input=arguments):
            yield from _texts(arguments)
        case e.Content():
            yield getattr(value, "text", "")
