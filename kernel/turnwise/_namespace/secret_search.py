"""Searching the user's variables for secrets, so that their values are masked wherever they turn up later.

Any object is searched by what it stores, so a mapping, a client or a settings class needs no case of its own, and none
of the user's code runs. Only tables are asked for their columns, since they keep their values out of Python's sight.
"""

import collections
import contextlib
import functools
import gc
import inspect
import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from types import FunctionType, MappingProxyType, ModuleType
from typing import Any

from turnwise._namespace.libraries import is_a, is_users
from turnwise._namespace.members import slots_of, stored
from turnwise._secrets import is_secret_name, is_secret_pair, learn, learn_from_code, sources
from turnwise._secrets.masking import is_masking, not_yet_learnt
from turnwise._secrets.names import SOUNDS_SECRET, is_secret_in_column, names_a_secret_column, needs_of

MAX_ITEMS = 100_000  # of one mapping or list
_PATIENCE = 1000  # how many parts of a variable are looked at, after the last one that held a secret
_PLAIN = {int, float, bool, complex, type(None), FunctionType}
_CELL_TYPES = {str, int, float}
_COLLECTIONS = (list, tuple, set, frozenset, collections.deque)
_Parts = Iterable[tuple[object, Any]]  # each with its name
_slots_of: Callable[..., list[Any]] = functools.lru_cache(maxsize=1024)(slots_of)


class SecretSearch:
    """For the main thread. A whole search reads every column of passwords, so it waits until text is about to leave."""

    def __init__(self, namespace: Callable[[], Mapping[str, Any]], folder: Path) -> None:
        self._namespace, self._folder = namespace, folder
        self._searched: dict[str, int] = {}  # the id of each variable's value
        self._is_due = True

    def python_ran(self, source: str) -> None:
        """New values are searched at once, since the next cell may delete one that an output still shows."""
        self._is_due = True
        if is_masking():
            self._read(source)
            self._search({name: it for name, it in self._namespace().items() if self._searched.get(name) != id(it)})

    def catch_up(self, *, is_python_running: bool = False) -> None:
        """Call it before anything is described or sent."""
        if is_masking():
            sources.learn_from_surroundings(os.environ, self._folder)
            if self._is_due or is_python_running:
                self._is_due = False
                self._search(self._namespace())

    @contextlib.contextmanager
    def running(self, source: str) -> Iterator[None]:
        """For Claude's Python. What it prints is shown as it comes, so the files that it names are read first."""
        self._read(source)
        self.catch_up()
        try:
            yield
        finally:
            self.catch_up(is_python_running=True)

    def _read(self, source: str) -> None:
        learn_from_code(source)
        with contextlib.suppress(OSError):  # the working directory may have been deleted
            sources.learn_from_files(sources.files_named(source, Path.cwd()), self._folder)

    def _search(self, variables: Mapping[str, Any]) -> None:
        self._searched |= {name: id(value) for name, value in variables.items()}
        learn_from(variables.items())


def learn_from(variables: _Parts) -> None:
    if is_masking():
        seen: dict[int, object] = {}  # the value is kept, so that its id is not used again
        learn(secret for variable in variables for secret in _secrets_in(variable, seen))


def _secrets_in(variable: tuple[object, Any], seen: dict[int, object]) -> Iterator[str]:
    """It takes one part of each container in turn, so that a long list hides nothing beside it."""
    pending, patience = collections.deque([iter([variable])]), _PATIENCE
    while pending and patience > 0:
        patience -= 1
        try:
            name, value = next(parts := pending.popleft())
            pending.append(parts)
            if type(value) in _PLAIN or id(value) in seen:
                continue
            found, inner = _look_at(name, value)
        except Exception:  # the end of a container, or one that another thread is changing
            continue
        if inner is not None:
            seen[id(value)] = value
            pending.appendleft(iter(inner))
        if found:
            patience = _PATIENCE
            yield from found


def _look_at(name: object, value: Any) -> tuple[list[str], _Parts | None]:
    """The secrets that a value holds under a name of its own, and the parts that are yet to be looked at."""
    kind = type(value)
    if issubclass(kind, str):
        return list(sources.secrets_of(name, str.__str__(value))), None
    if issubclass(kind, bytes):
        return list(sources.secrets_of(name, bytes.decode(value, "latin-1"))) if needs_of(name) else [], None
    if is_secret_pair(name, value):
        return [], [("password", value[1])]
    if is_a(value, "ipywidgets", "Password"):
        return [], [("password", value.value)]
    if (columns := _columns(name, value)) is not None:
        return [secret for heading, values in columns for secret in _in_column(heading, values)], ()
    if (fields := _fields(value)) is not None:
        return _in_fields(name, fields)
    if collection := next((it for it in _COLLECTIONS if issubclass(kind, it)), None):
        items = itertools.islice(collection.__iter__(value), MAX_ITEMS)
        return [], zip(itertools.repeat(name if is_secret_name(name) else None), items, strict=False)
    return [], None


def _in_fields(name: object, fields: list[tuple[object, Any]]) -> tuple[list[str], _Parts]:
    """Every key is read. In `passwords = {"bob": …}`, the name of the whole stands for those of the parts."""
    if is_secret_name(name) or name == "secrets":
        fields = [(key if needs_of(key) else name, item) for key, item in fields]
    named = [it for it in fields if type(it[0]) is str and SOUNDS_SECRET.search(it[0].lower())]
    found = [secret for key, item in named if type(item) is str for secret in sources.secrets_of(key, item)]
    return found, itertools.chain(named, fields) if len(fields) > _PATIENCE // 10 else fields


def _fields(value: Any) -> list[tuple[object, Any]] | None:
    kind = type(value)
    if kind is MappingProxyType:
        return [(None, mapping) for mapping in gc.get_referents(value)]  # its own methods call the mapping's
    if issubclass(kind, dict):
        return list(itertools.islice(dict.items(value), MAX_ITEMS))
    if kind is not tuple and issubclass(kind, tuple) and (names := inspect.getattr_static(kind, "_fields", None)):
        return list(zip(names, tuple.__iter__(value), strict=False))
    if is_a(value, "pandas", "Series"):  # a row, or settings by their names
        return list(value.iloc[:_PATIENCE].items()) if value.index.dtype.kind in "OU" else []
    if issubclass(kind, ModuleType):
        return list(vars(value).items()) if is_users(value) else []
    if issubclass(kind, type):
        entries = type.__getattribute__(value, "__dict__")
        return list(entries.items()) if is_users(entries.get("__module__")) else []
    return None if issubclass(kind, _COLLECTIONS) else list(stored(value, _slots_of(kind, built_in=True)))


def _columns(name: object, value: Any) -> list[tuple[object, list[Any]]] | None:
    """Those with a secret's name. None if it is no table, or a Series that may be a row."""
    most = sources.MAX_COLUMN_VALUES
    if is_a(value, "pandas", "DataFrame"):
        places = [place for place, heading in enumerate(value.columns) if _is_secret_heading(heading)]
        return [*(it for at in places for it in _columns(None, value.iloc[:, at]) or ()), *_levels(value.index)]
    if is_a(value, "pandas", "Series") or is_a(value, "polars", "Series"):
        heading = next(filter(_is_secret_heading, (value.name, name)), None)
        return [(heading, value.head(most).to_list())] if heading else None
    if is_a(value, "polars", "DataFrame"):
        return [(it, value[it].head(most).to_list()) for it in value.columns if _is_secret_heading(it)]
    if is_a(value, "pyarrow", "Table") or is_a(value, "pyarrow", "RecordBatch"):
        places = [place for place, heading in enumerate(value.column_names) if _is_secret_heading(heading)]
        return [(value.column_names[at], value.column(at)[:most].to_pylist()) for at in places]
    if is_a(value, "numpy", "ndarray"):
        fields = [(it, value[it]) for it in value.dtype.names] if value.dtype.names else [(name, value)]
        return [(heading, it.flat[:most].tolist()) for heading, it in fields if _is_secret_heading(heading)]
    return None


def _levels(index: Any) -> Iterator[tuple[object, list[Any]]]:
    for level, heading in enumerate(index.names):
        if _is_secret_heading(heading):
            yield heading, index.get_level_values(level)[: sources.MAX_COLUMN_VALUES].tolist()


def _is_secret_heading(heading: object) -> bool:
    return any(map(names_a_secret_column, heading)) if type(heading) is tuple else names_a_secret_column(heading)


def _in_column(heading: object, values: list[Any]) -> Iterator[str]:
    name = next(filter(names_a_secret_column, heading)) if type(heading) is tuple else heading
    texts = {str(it).removesuffix(".0") if type(it) in (int, float) else it for it in values if type(it) in _CELL_TYPES}
    return (text.strip() for text in not_yet_learnt(texts) if is_secret_in_column(name, text))
