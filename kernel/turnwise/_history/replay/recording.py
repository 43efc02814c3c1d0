"""A notebook's turns in a file beside it, `NAME.turns.jsonl`. docs/history.md describes it.

Turns are only ever added, so undoing an edit finds the old answers again. The file is untrusted: everything in it is
checked here, and then treated like live output.
"""

import json
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec

from turnwise import _jsonl as jsonl
from turnwise._errors import TurnwiseError
from turnwise._history.replay import format_2
from turnwise._history.replay.format_1 import line as format_1
from turnwise._history.replay.turn import ToldCell, Turn

MAX_BYTES = 500 * 2**20


class Recording:
    """One thread may add turns while others look at them."""

    def __init__(self, path: Path) -> None:
        """Raises TurnwiseError for a file that is not wholly readable, so that nothing is ever added to one."""
        self.path = path
        self.ids: dict[str, Turn] = {}
        self.gists: dict[str, Turn] = {}
        self.cell_ids = defaultdict[str, set[str | None]](set)  # that each kernel has heard of
        self.followed_in_format_1: set[str | None] = set()
        self._turns: list[Turn] = []
        self._places: dict[str, int] = {}
        self._answers: defaultdict[str, list[Turn]] = defaultdict(list)
        for number, line in jsonl.lines(self._read()):
            try:
                self._index(_decode(_parse(line)))
            except ValueError as problem:
                raise TurnwiseError(
                    f"{path}, line {number}: {problem}. The file was left as it is. "
                    "Fix that line, or move the file away to record afresh."
                ) from None

    def answers_to(self, question: str) -> Sequence[Turn]:
        """Oldest first."""
        return tuple(self._answers.get(question, ()))

    def since(self, turn: Turn | None = None) -> Sequence[Turn]:
        """This turn and all that were recorded after it."""
        return self._turns[self._places[turn.id] if turn else 0 :]

    def history(self, turn: Turn) -> list[str]:
        """The gists of the turns that Claude had seen, oldest first."""
        gists, visited = [*reversed(turn.then)], {turn.id}
        while (id := turn.after) is not None and id not in visited:
            if id not in self.ids:
                return [id, *reversed(gists)]
            visited.add(id)
            turn = self.ids[id]
            gists += [turn.gist, *reversed(turn.then)]
        return gists[::-1]

    def cells_seen(self, turn: Turn) -> list[ToldCell]:
        """The Python cells that had run when it was asked, oldest first."""
        cells, visited = [*reversed(turn.told)], {turn.id}
        while not turn.told_is_all and turn.after in self.ids and turn.after not in visited:
            visited.add(turn.after)
            turn = self.ids[turn.after]
            cells += reversed((*turn.told, *turn.ran))
        return cells[::-1]

    def add(self, turn: Turn) -> None:
        """Raises OSError."""
        entry = format_2.encode(turn)
        jsonl.append(self.path, entry)
        self._index(format_2.decode(entry))

    def _index(self, turn: Turn) -> None:
        self._places[turn.id] = len(self._turns)
        self._turns.append(turn)
        self.ids[turn.id] = self.gists[turn.gist] = turn
        self._answers[turn.question].append(turn)
        if turn.origin is not None:
            self.cell_ids[turn.origin.kernel] |= {turn.origin.cell, *(cell.id for cell in turn.told)}
        if turn.version == 1:
            self.followed_in_format_1.add(turn.after)

    def _read(self) -> bytes:
        try:
            if self.path.stat().st_size > MAX_BYTES:
                raise TurnwiseError(f"{self.path} is over the limit of {MAX_BYTES >> 20} MB for a recording.")
            data = self.path.read_bytes()
        except FileNotFoundError:
            return b""
        except OSError as error:
            raise TurnwiseError(f"{self.path} cannot be read: {error.strerror}.") from None
        if data[:2] in (b"\xff\xfe", b"\xfe\xff"):
            raise TurnwiseError(f"{self.path}, line 1: it was saved as UTF-16. Save it as UTF-8.")
        return data


def _decode(entry: object) -> Turn:
    try:
        match entry:
            case {"version": 1}:
                return format_1.decode(entry)
            case {"version": int(version)} if version > 2:
                raise ValueError(f"this is format {version}, from a newer Turnwise (upgrade to read it)")
        return format_2.decode(entry)
    except msgspec.ValidationError as error:
        raise ValueError(f"this is not a recorded turn ({error})") from None


def _parse(line: bytes) -> Any:
    if line.startswith((b"<<<<<<<", b"=======", b">>>>>>>", b"|||||||")):
        raise ValueError("this is a merge marker (delete the markers and keep both sides)")
    try:
        return json.loads(line.decode())
    except UnicodeDecodeError:
        raise ValueError("this is not UTF-8") from None
    except (ValueError, RecursionError):
        raise ValueError("this is not valid JSON") from None
