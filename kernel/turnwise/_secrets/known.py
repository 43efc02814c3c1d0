"""The values that have been seen to be secrets, so that they are masked under any name or none."""

import collections
import functools
import itertools
import os
import re
import threading
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import quote, quote_plus, unquote

from turnwise._secrets import shapes
from turnwise._secrets.names import Span, is_secret, is_secret_pair, needs_of

MAX_KNOWN = 500
_SHORTEST, _LONGEST = 6, 5000  # a shorter value would turn up by chance
_DEFAULTS = ("postgres", "airflow", "testing", "jupyter", "mongodb", "123456")  # and words of the trade
_SETTINGS_SIZE = 50  # a dict or an object that holds more is data, and is not looked into
_NESTED_VALUES = 500  # how many values inside variables are looked at each time
_RECORD_MODULES = ("__main__", "argparse", "types")


class KnownSecrets:
    """A secret is kept after its variable has gone, since outputs still hold it. Any thread may use this."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._spellings: dict[str, set[str]] = {}  # by value, oldest first. Replaced, so that readers need no lock

    def add(self, value: str) -> None:
        if value in self._spellings or not _SHORTEST <= len(value) <= _LONGEST or value.lower() in _DEFAULTS:
            return
        encoded = value.encode(errors="replace")
        spellings = {value, repr(value)[1:-1], quote(encoded, safe=""), quote_plus(encoded)}
        with self._lock:
            self._spellings = dict([*self._spellings.items(), (value, spellings)][-MAX_KNOWN:])

    def add_from_environment(self) -> None:
        for name in list(os.environ):
            if needs_of(name) or name.upper().endswith(("URL", "URI", "DSN", "PROXY")):
                self._consider(name, os.environ.get(name, ""))

    def add_from_variables(self, variables: Mapping[str, object]) -> None:
        """Every text, and what the newest small dicts and records hold. None of the user's code runs."""
        pending: collections.deque[tuple[object, Any]] = collections.deque(reversed(list(variables.items())))
        room = _NESTED_VALUES
        while pending:
            name, value = pending.popleft()
            kind: type = type(value)
            if kind is str:
                self._consider(name, value)
            elif (kind is tuple or kind is list) and is_secret_pair(name, value):
                pending.append(("password", value[1]))
            elif room > 0 and (kind is dict or _is_record(kind)):
                fields = value if kind is dict else object.__getattribute__(value, "__dict__")
                if len(fields) <= _SETTINGS_SIZE:
                    room -= len(fields) + 1
                    pending += list(fields.items())

    def find(self, text: str) -> Iterator[Span]:
        for spelling in itertools.chain.from_iterable(self._spellings.values()):
            if spelling in text:
                yield from (match.span() for match in re.finditer(_pattern(spelling), text))

    def _consider(self, name: object, value: str) -> None:
        if len(value) > _LONGEST:
            return
        if is_secret(name, value):
            self.add(value.strip())
        elif "://" in value[:50]:
            for start, end in shapes.find(value):
                self.add(unquote(value[start:end]))


@functools.lru_cache(maxsize=256)
def _is_record(kind: type) -> bool:
    """A class of the user's, a dataclass or a pydantic model, whose instances have an ordinary `__dict__`."""
    entries = collections.ChainMap(*map(dict, map(vars, kind.__mro__)))
    has_fields = "__dataclass_fields__" in entries or "__pydantic_fields_set__" in entries
    is_stored = type(entries.get("__dict__")).__name__ in ("getset_descriptor", "member_descriptor")
    return is_stored and (has_fields or kind.__module__ in _RECORD_MODULES) and not issubclass(kind, type)


def _pattern(value: str) -> str:
    """A word or a number is a secret only when it stands alone, and not as a part of a longer one."""
    if value.isdigit():
        return rf"(?<![\d.]){value}(?!\.?\d)"
    return rf"(?<![^\W\d_]){value}(?![^\W\d_])" if value.isalpha() else re.escape(value)
