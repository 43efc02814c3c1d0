"""Importing a line of a recording in format 1, which does not say what its turn rested on."""

import re

import msgspec

from turnwise._driver import events as e
from turnwise._record.recorded import RecordedTurn
from turnwise._session.exchange import MAX_KEPT_CHARACTERS
from turnwise._text import cut_middle

_MASK = "[masked]"  # which that format stored in place of a secret
_NOBODY = "since nobody can be asked here"  # its only way to say who decided


def decode(line: e.Json) -> RecordedTurn:
    """Raises msgspec.ValidationError."""
    events = msgspec.convert(line.get("events"), list[e.Json])
    known = {"question": line.get("fingerprint"), "gist": line.get("id")}
    return msgspec.convert(line | known | {"events": [it for event in events for it in _imported(event)]}, RecordedTurn)


def is_prompt_of(turn: RecordedTurn, text: str) -> bool:
    """Its fingerprint cannot be made again, so it is known by its text."""
    pattern = ".+".join(map(re.escape, " ".join(turn.prompt.split()).split(_MASK)))
    return re.fullmatch(pattern, " ".join(cut_middle(text, MAX_KEPT_CHARACTERS).split())) is not None


def _imported(event: e.Json) -> list[e.Json]:
    match event:
        case {"type": "decision", "text": str(text)}:
            return [event | {"by": "nobody" if _NOBODY in text else "user"}]
        case {"type": "call", "id": id, "input": {"code": str(code)}} if _MASK in code:
            note = "A secret in this Python was masked, so it cannot run again. Its variables are missing"
            return [event, {"type": "decision", "id": id, "allowed": False, "text": note, "by": "rule"}]
    return [event]
