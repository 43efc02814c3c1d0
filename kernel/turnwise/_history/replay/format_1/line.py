"""A line of a recording in format 1."""

from typing import Literal

import msgspec

from turnwise._history.replay import events
from turnwise._history.replay.events import AnyEvent, Usage
from turnwise._history.replay.turn import Turn
from turnwise._session.content import Finished
from turnwise._session.exchange import Checkpoint, TurnKind


class _Line(msgspec.Struct):
    version: Literal[1]
    id: str
    after: str | None
    fingerprint: str
    kind: TurnKind
    prompt: str
    answer: str
    checkpoint: tuple[str, str] | None
    usage: Usage
    scripted: bool
    events: list[AnyEvent]


def decode(entry: object) -> Turn:
    """Raises msgspec.ValidationError."""
    line = msgspec.convert(entry, _Line)
    return Turn(
        id=line.id,
        question=line.fingerprint,
        gist=line.id,
        after=line.after,
        kind=line.kind,
        prompt=line.prompt,
        answer=line.answer,
        checkpoint=Checkpoint(*line.checkpoint) if line.checkpoint else None,
        usage=Finished(*line.usage, line.scripted),
        contents=tuple(map(events.decode, line.events)),
        version=1,
    )
