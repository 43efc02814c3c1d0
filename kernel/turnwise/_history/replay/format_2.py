"""A line of a recording in format 2. docs/history.md describes it."""

from typing import Literal

import msgspec

from turnwise._driver.events import Json
from turnwise._history.replay import events
from turnwise._history.replay.events import AnyEvent, Usage
from turnwise._history.replay.turn import Fact, FileEdit, ToldCell, Turn
from turnwise._session.content import Finished
from turnwise._session.exchange import Checkpoint, Origin, TurnKind


class _Line(msgspec.Struct, kw_only=True, omit_defaults=True):
    version: Literal[2]
    id: str
    question: str
    gist: str
    after: str | None
    then: tuple[str, ...] = ()
    origin: Origin | None = None
    replaces: str | None = None
    facts: tuple[Fact, ...] = ()
    told: tuple[ToldCell, ...] = ()
    told_is_all: bool = False
    ran: tuple[ToldCell, ...] = ()
    file_edits: tuple[FileEdit, ...] = ()
    kind: TurnKind
    prompt: str
    answer: str
    checkpoint: tuple[str, str] | None
    usage: Usage
    scripted: bool
    events: list[AnyEvent]


_AS_IN_A_TURN = _Line.__struct_fields__[1 : _Line.__struct_fields__.index("checkpoint")]


def decode(entry: object) -> Turn:
    """Raises msgspec.ValidationError."""
    line = msgspec.convert(entry, _Line)
    return Turn(
        **{name: getattr(line, name) for name in _AS_IN_A_TURN},
        checkpoint=Checkpoint(*line.checkpoint) if line.checkpoint else None,
        usage=Finished(*line.usage, line.scripted),
        contents=tuple(map(events.decode, line.events)),
    )


def encode(turn: Turn) -> Json:
    usage, point = turn.usage, turn.checkpoint
    line = _Line(
        version=2,
        **{name: getattr(turn, name) for name in _AS_IN_A_TURN},
        checkpoint=(point.session_id, point.message_id) if point else None,
        usage=(round(usage.seconds, 1), usage.tokens_in, usage.tokens_out, round(usage.cost, 6)),
        scripted=usage.scripted,
        events=list(filter(None, map(events.encode, turn.contents))),
    )
    return dict(msgspec.to_builtins(line))
