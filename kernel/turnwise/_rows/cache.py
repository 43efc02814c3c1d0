"""Answers on disk, a JSON line each. docs/formats.md describes the format.

Lines are only appended, under a lock, so several processes can share a file. It holds digests of the questions and the
rows, and never their text.
"""

import json
from pathlib import Path

import msgspec
from msgspec import Struct

from turnwise import _jsonl as jsonl
from turnwise._errors import TurnwiseError
from turnwise._storage import data_folder, make_room

VERSION = 1


class CachedAnswer(Struct, frozen=True):
    """What was paid for, whether or not it fits its type."""

    row: str  # the digest
    text: str
    model: str  # the one that really answered


class _CacheLine(Struct, frozen=True):
    version: int
    question: str
    row: str
    answer: str
    model: str


class Cache:
    """One question's answers in one file. One thread may read it, while any writes."""

    def __init__(self, path: Path, question: str) -> None:
        self.path, self._question = path, question
        self._bytes_read = self._lines_read = 0

    @classmethod
    def at(cls, place: Path | None, question: str) -> "Cache":
        """In a folder, each question has a file, so that no call reads the answers to others."""
        if place is None or place.is_dir():
            place = (place or data_folder("rows")) / f"{question}.jsonl"
        return cls(place, question)

    def read_new(self) -> list[CachedAnswer]:
        """What has been added since the last call. Raises for a damaged file, so that nothing is added to one."""
        try:
            with self.path.open("rb") as file:
                if file.seek(0, 2) < self._bytes_read:  # it has been cleared
                    self._bytes_read = self._lines_read = 0
                file.seek(self._bytes_read)
                data = file.read()
        except FileNotFoundError:
            self._bytes_read = self._lines_read = 0
            return []
        except OSError as error:
            raise TurnwiseError(f"The cache {self.path} cannot be read: {error.strerror}.") from None
        lines = [self._decode(line, self._lines_read + number) for number, line in jsonl.lines(data)]
        self._bytes_read += data.rfind(b"\n") + 1  # a last line may still be being written
        self._lines_read += data.count(b"\n")
        return [CachedAnswer(it.row, it.answer, it.model) for it in lines if it.question == self._question]

    def check_writable(self) -> None:
        try:
            make_room(self.path)
            self.path.open("ab").close()
        except OSError as error:
            raise self._unwritable(error) from None

    def add(self, answer: CachedAnswer) -> None:
        line = _CacheLine(VERSION, self._question, answer.row, answer.text, answer.model)
        try:
            make_room(self.path)
            jsonl.append(self.path, msgspec.structs.asdict(line))
        except OSError as error:
            raise self._unwritable(error) from None

    def _decode(self, line: bytes, number: int) -> _CacheLine:
        try:
            match entry := json.loads(line.decode()):
                case {"version": int(version)} if version > VERSION:
                    problem = f"this is format {version}, from a newer Turnwise. Upgrade to read it"
                case _:
                    return msgspec.convert(entry, _CacheLine)
        except (ValueError, RecursionError):
            problem = "this is not an answer of ask_each. Delete that line, or name another file"
        raise TurnwiseError(f"{self.path}, line {number}: {problem}. The file was left as it is.")

    def _unwritable(self, error: OSError) -> TurnwiseError:
        return TurnwiseError(f"The cache {self.path} cannot be written: {error.strerror}.")
