"""A notebook's turns in a file beside it, `NAME.turns.jsonl`. docs/formats.md describes it.

Turns are only ever added, so undoing an edit finds the old answers again. The file is untrusted: everything in it is
checked here, and then treated like live output.
"""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import msgspec

from turnwise import _jsonl as jsonl
from turnwise._errors import TurnwiseError
from turnwise._record.recorded import SUFFIX, RecordedTurn, ToldCell
from turnwise._record.stored import format_1

MAX_BYTES = 500 * 2**20
_FORMAT = jsonl.LineFormat("a recorded turn", {1: format_1.decode, 2: lambda line: msgspec.convert(line, RecordedTurn)})
_LOCK_SECONDS = 30


def beside(notebook: Path) -> Path:
    return notebook.with_name(notebook.stem + SUFFIX)


def rows_beside(recording: Path) -> Path:
    """Where the answers of `ask_each` are kept."""
    return recording.with_name(recording.name.removesuffix(SUFFIX) + ".rows.jsonl")


class Recording:
    """The worker adds turns while cells look at them."""

    def __init__(self, path: Path) -> None:
        """Raises TurnwiseError for a file that is not wholly readable, so that nothing is ever added to one."""
        self.path = path
        self.ids: dict[str, RecordedTurn] = {}
        self.gists: dict[str, RecordedTurn] = {}
        self.cell_ids = defaultdict[str, set[str | None]](set)  # that each kernel has heard of
        self._turns: list[RecordedTurn] = []
        self._places: dict[str, int] = {}
        self._answers: defaultdict[str, list[RecordedTurn]] = defaultdict(list)
        try:
            for turn in _FORMAT.read(self._read()):
                self._index(turn)
        except jsonl.DamagedLine as problem:
            raise TurnwiseError(
                f"{path}, {problem}. The file was left as it is. Fix that line, or move the file away to record afresh."
            ) from None

    def answers_to(self, question: str) -> Sequence[RecordedTurn]:
        """Oldest first."""
        return tuple(self._answers.get(question, ()))

    def since(self, turn: RecordedTurn | None = None) -> Sequence[RecordedTurn]:
        """This turn and all that were recorded after it."""
        return self._turns[self._places[turn.id] if turn else 0 :]

    def in_format_1(self) -> list[RecordedTurn]:
        """Oldest first."""
        return [turn for turn in self._turns if turn.version == 1]

    def history(self, turn: RecordedTurn) -> list[str]:
        """The gists of the turns that Claude had seen, oldest first."""
        gists, visited = [*reversed(turn.then)], {turn.id}
        while (id := turn.after) is not None and id not in visited:
            if id not in self.ids:
                return [id, *reversed(gists)]
            visited.add(id)
            turn = self.ids[id]
            gists += [turn.gist, *reversed(turn.then)]
        return gists[::-1]

    def cells_seen(self, turn: RecordedTurn) -> list[ToldCell]:
        """The Python cells that had run when it was asked, oldest first."""
        cells, visited = [*reversed(turn.told)], {turn.id}
        while not turn.told_is_all and turn.after in self.ids and turn.after not in visited:
            visited.add(turn.after)
            turn = self.ids[turn.after]
            cells += reversed((*turn.told, *turn.ran))
        return cells[::-1]

    def add(self, turn: RecordedTurn) -> None:
        """Raises OSError."""
        checked = msgspec.convert(
            line := msgspec.to_builtins(turn), RecordedTurn
        )  # or the file could not be read again
        jsonl.append(self.path, line, _LOCK_SECONDS)
        self._index(checked)

    def _index(self, turn: RecordedTurn) -> None:
        """A turn that was recorded anew keeps its id, and takes its old place."""
        if (earlier := self.ids.get(turn.id)) is not None:
            self._answers[earlier.question].remove(earlier)
            self._turns[self._places[turn.id]] = turn
        else:
            self._places[turn.id] = len(self._turns)
            self._turns.append(turn)
        self.ids[turn.id] = self.gists[turn.gist] = turn
        self._answers[turn.question].append(turn)
        if turn.origin is not None:
            self.cell_ids[turn.origin.kernel] |= {turn.origin.cell, *(cell.id for cell in turn.told)}

    def _read(self) -> bytes:
        try:
            if self.path.stat().st_size > MAX_BYTES:
                raise TurnwiseError(f"{self.path} is over the limit of {MAX_BYTES >> 20} MB for a recording.")
            data = self.path.read_bytes()
        except FileNotFoundError:
            return b""
        except OSError as error:
            raise TurnwiseError(f"{self.path} cannot be read: {error.strerror}.") from None
        return data
