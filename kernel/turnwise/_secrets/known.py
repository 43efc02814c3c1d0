"""The values that have been seen to be secrets, so that they are masked under any name or none.

One search for each value would take a minute with a column of passwords. So the values are kept in order, and a text is
looked up, by bisection, only at the places where the first characters of some value stand.
"""

import bisect
import html
import json
import re
import threading
from collections.abc import Iterable, Iterator
from urllib.parse import quote, quote_plus

from turnwise._secrets.names import Needs, Span, meets

SHORTEST, LONGEST = 6, 5000  # a shorter value would turn up by chance
_SHORTEST_START = 8  # of a value that has been cut short
_LONGEST_WORD = 11  # more letters than this are not met by chance
_FEW = 100  # up to this many, `str.find` for each is faster than a look at every place
_DEFAULTS = frozenset(["postgres", "airflow", "testing", "jupyter", "mongodb", "123456"])  # and words of the trade
_NEEDS_NO_ESCAPE = re.compile(r"[\w.~-]*", re.ASCII)
_CUT = ("..", "…", "\n…")
_NUMBER_GOES_ON = re.compile(r"\d|\.0*[1-9]")


class KnownValues:
    """A secret is kept after its variable has gone, since outputs still hold it. Any thread may use this."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self.values: set[str] = set()
        # In lower case. Both are replaced and never changed, so that readers need no lock.
        self._spellings: list[str] = []
        self._starts: frozenset[str] = frozenset()

    def add(self, values: Iterable[str]) -> None:
        if not (new := {value for value in values if value not in self.values and _is_telling(value)}):
            return
        spellings = {_folded(spelling) for value in new for spelling in _spellings(value)}
        with self._lock:
            self.values |= new
            self._spellings = sorted([*self._spellings, *spellings])
            self._starts = self._starts.union(spelling[:SHORTEST] for spelling in spellings)

    def find(self, text: str) -> Iterator[Span]:
        starts, spellings, folded = self._starts, self._spellings, _folded(text)
        for start in _places(starts, folded):
            rest = folded[start : start + LONGEST]
            for spelling in _prefixes_of(rest, spellings):
                if self._stands_for_itself(text, start, start + len(spelling)):
                    yield start, start + len(spelling)
                    break
            end = start + _longest_shared_start(rest, spellings)
            if end - start >= _SHORTEST_START and (text.startswith(_CUT, end) or meets(Needs.LONG, text[start:end])):
                yield start, end  # as pandas shows a long value, or a slice of it

    def _stands_for_itself(self, text: str, start: int, end: int) -> bool:
        """A word or a number is a secret only as it was given, and not as a part of a longer one."""
        found, before = text[start:end], text[start - 1 : start] if start else ""
        if found.isdigit():
            return not (before.isdigit() or before == "." or _NUMBER_GOES_ON.match(text, end, end + 20))
        if found.isalpha() and len(found) <= _LONGEST_WORD:
            return found in self.values and not (before.isalpha() or text[end : end + 1].isalpha())
        return True


def _is_telling(value: str) -> bool:
    return SHORTEST <= len(value) <= LONGEST and value.lower() not in _DEFAULTS


def _folded(text: str) -> str:
    return text.replace("İ", "i").lower()  # the one letter whose lower case is longer


def _spellings(value: str) -> set[str]:
    """As it stands in a repr, JSON, a URL, HTML and CSV."""
    if _NEEDS_NO_ESCAPE.fullmatch(value):
        return {value}
    encoded, in_json = value.encode(errors="replace"), json.dumps(value)[1:-1]
    return {
        *(value, repr(value)[1:-1], repr(encoded)[2:-1]),
        *(in_json, in_json.replace("/", "\\/"), json.dumps(value, ensure_ascii=False)[1:-1]),
        *(quote(encoded, safe=""), quote_plus(encoded)),
        *(html.escape(value), html.escape(value, quote=False), value.replace('"', '""')),
    }


def _places(starts: frozenset[str], text: str) -> Iterator[int]:
    if len(starts) > _FEW:
        yield from (place for place in range(len(text)) if text[place : place + SHORTEST] in starts)
        return
    for start in starts:
        place = -1
        while (place := text.find(start, place + 1)) >= 0:
            yield place


def _prefixes_of(text: str, ordered: list[str]) -> Iterator[str]:
    """Those of `ordered` that the text starts with, longest first."""
    while len(text) >= SHORTEST and (index := bisect.bisect_right(ordered, text)):
        if text.startswith(below := ordered[index - 1]):
            yield below
            text = below[:-1]
        else:
            text = text[: _shared_length(text, below)]


def _longest_shared_start(text: str, ordered: list[str]) -> int:
    """Of the text and a value that goes on differently."""
    index = bisect.bisect_right(ordered, text)
    neighbours = [it for it in ordered[max(index - 1, 0) : index + 1] if not text.startswith(it)]
    return max((_shared_length(text, it) for it in neighbours), default=0)


def _shared_length(one: str, other: str) -> int:
    differences = (place for place, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differences, min(len(one), len(other)))
