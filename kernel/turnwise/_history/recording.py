"""A notebook's turns in a file beside it, `NAME.turns.jsonl`. docs/history.md describes it.

Turns are only ever added. Each names the one before it, so the file is a tree, and undoing an edit finds the old
answers again. The file is untrusted: everything in it is checked here, and then treated like live output.
"""

import json
from pathlib import Path
from typing import Any

from turnwise._errors import TurnwiseError
from turnwise._history import jsonl
from turnwise._history.turn import Turn

SUFFIX = ".turns.jsonl"
MAX_BYTES = 500 * 2**20


class Recording:
    """One thread may add turns while another finds them."""

    def __init__(self, path: Path) -> None:
        """Raises TurnwiseError for a file that is not wholly readable, so that nothing is ever added to one."""
        from turnwise._history import recording_format  # only for a notebook that replays

        self.path, self._format = path, recording_format
        self._turns: dict[tuple[str | None, str], Turn] = {}
        self.ids: set[str] = set()
        for number, line in jsonl.lines(self._read()):
            try:
                self._index(self._format.decode(_parse(line)))
            except ValueError as problem:
                raise TurnwiseError(
                    f"{path}, line {number}: {problem}. The file was left as it is. "
                    "Fix that line, or move the file away to record afresh."
                ) from None

    def find(self, after: str | None, fingerprint: str) -> Turn | None:
        return self._turns.get((after, fingerprint))

    def add(self, turn: Turn) -> None:
        """Raises OSError."""
        entry = self._format.encode(turn)
        jsonl.append(self.path, entry)
        self._index(self._format.decode(entry))

    def _index(self, turn: Turn) -> None:
        self._turns[turn.after, turn.fingerprint] = turn
        self.ids.add(turn.id)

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


def _parse(line: bytes) -> Any:
    if line.startswith((b"<<<<<<<", b"=======", b">>>>>>>", b"|||||||")):
        raise ValueError("this is a merge marker (delete the markers and keep both sides)")
    try:
        return json.loads(line.decode())
    except UnicodeDecodeError:
        raise ValueError("this is not UTF-8") from None
    except (ValueError, RecursionError):
        raise ValueError("this is not valid JSON") from None
