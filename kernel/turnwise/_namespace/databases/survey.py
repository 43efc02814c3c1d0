"""One look at a database: which tables it reads, how long it may take, and what Claude is told."""

import concurrent.futures
import difflib
import re
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Protocol

from msgspec import Struct

from turnwise._secrets import MASK, mask
from turnwise._text import count, one_line

SECONDS = 10
MAX_CHARACTERS = 7000
MAX_TABLES_IN_FULL = 30  # of a database with more, only the names are given
_MAX_NAMESAKES = 3
_MAX_SCHEMAS = 30
_WAKE_SECONDS = 0.05
_VALUES_IN_A_TYPE = re.compile(r"\((?:'(?:[^']|'')*'(?:, ?)?)+\)")  # an ENUM made from a frame's column holds its data
_HOW_TO_ASK = "describe_variable with `table` gives one table in full, or the names that hold a word."


class Relation(Struct, frozen=True, order=True):
    """A table or a view. `path` is the catalog's own way to it, and `label` is its name as a query would have it."""

    label: str
    path: tuple[str, ...]
    kind: str

    @property
    def name(self) -> str:
        return self.path[-1]


class Column(Struct, frozen=True):
    name: str
    type: str
    is_required: bool


class Definition(Struct, frozen=True):
    """It has no defaults, checks or view's query, since those can hold data."""

    columns: Sequence[Column]
    keys: Sequence[str]


class Catalog(Protocol):
    """A database as its own library tells of it."""

    def relations(self) -> Iterable[Sequence[Relation]]:
        """In batches, such as one for each schema, the likeliest first."""

    def definition(self, relation: Relation) -> Definition: ...


def quoted(name: str, is_keyword: Callable[[str], bool]) -> str:
    """Unquoted, a column called `order` fails a query, and one called `current_date` gives today."""
    is_plain = re.fullmatch(r"[^\W\d]\w*", name) and not is_keyword(name)
    return name if is_plain else '"' + name.replace('"', '""') + '"'


def key(kind: str, columns: Iterable[str], target: str = "", target_columns: Sequence[str] = ()) -> str:
    """The names must be quoted already."""
    text = f"{kind} ({', '.join(columns)})"
    if target:
        text += f" REFERENCES {target} ({', '.join(target_columns)})" if target_columns else f" REFERENCES {target}"
    return text


class Survey:
    """One thread fills it, and the caller's may give up on that one and read what there is."""

    def __init__(self, wanted: str) -> None:
        self.wanted = wanted.strip()
        self.title, self.caveat = "A database", ""
        self.passwords: list[str] = []  # to take out of an error
        self.deadline = time.monotonic() + SECONDS
        self._relations: list[Relation] = []
        self._definitions: dict[Relation, Definition | str] = {}  # or why there is none
        self._is_given_up = False
        self._problem = ""

    def read(self, catalog: Catalog) -> None:
        for batch in catalog.relations():
            self._check_time()
            self._relations = [*self._relations, *sorted(batch)]
            if any(relation.label == self.wanted for relation in batch):
                break
        for relation in self._chosen():
            self._check_time()
            try:
                self._definitions[relation] = catalog.definition(relation)
            except Exception as error:  # such as a view of a table that is gone
                self._definitions[relation] = self._words_of(error)

    def on_a_thread(self, work: Callable[[], None]) -> None:
        """For a driver that may wait on the network, where neither a time-out nor Stop could reach it."""
        done = concurrent.futures.Future[None]()

        def run() -> None:
            try:
                work()
                done.set_result(None)
            except BaseException as error:
                done.set_exception(error)

        threading.Thread(target=run, name="turnwise-database", daemon=True).start()
        try:
            while not concurrent.futures.wait([done], _WAKE_SECONDS).done:
                self._check_time()
        finally:
            self._is_given_up = True
        done.result()

    def fail(self, error: Exception) -> None:
        is_late = isinstance(error, TimeoutError)
        self._problem = f"It did not answer within {SECONDS} s." if is_late else self._words_of(error)

    def text(self) -> str:
        relations = self._relations
        if not relations and self._problem:
            return f"{self.title}, which could not be read. {self._problem}"
        lines = self._about_the_wanted() if self.wanted else self._overview(relations)
        if self._problem:
            lines.append(f"This is not all of it. {self._problem}")
        return "\n".join(filter(None, [*lines, self.caveat]))

    def problem(self) -> str:
        if self._problem:
            return f"The database could not be read. {self._problem}"
        return f"No such table was found. {self.caveat}".strip() if self.wanted and not self._chosen() else ""

    def _check_time(self) -> None:
        if self._is_given_up or time.monotonic() > self.deadline:
            raise TimeoutError

    def _words_of(self, error: Exception) -> str:
        words = str(getattr(error, "orig", None) or error)  # SQLAlchemy's own has the whole query
        for password in self.passwords:
            words = words.replace(password, MASK)
        return one_line(mask(words), 300) or type(error).__name__

    def _chosen(self) -> list[Relation]:
        """Those to give in full."""
        if not self.wanted:
            return self._relations if len(self._relations) <= MAX_TABLES_IN_FULL else []
        if exact := [it for it in self._relations if it.label == self.wanted]:
            return exact
        wanted = _plain(self.wanted)
        return [it for it in self._relations if f".{_plain('.'.join(it.path))}".endswith(f".{wanted}")][:_MAX_NAMESAKES]

    def _overview(self, relations: list[Relation]) -> list[str]:
        kinds = " and ".join(count(number, kind) for kind, number in Counter(it.kind for it in relations).items())
        lines, only_named, room = [f"{self.title}, with {kinds or 'no tables'}."], [], MAX_CHARACTERS * 3 // 4
        for relation in relations:
            line = self._line(relation, room // 2) if relation in self._definitions else ""
            if line and len(line) <= room:
                lines.append(line)
                room -= len(line)
            else:
                only_named.append(relation)
        if only_named:
            schemas = Counter(".".join(filter(None, it.path[:-1])) for it in only_named)
            if len(schemas) > 1:
                sizes = (f"{name} ({size:,})" for name, size in schemas.most_common(_MAX_SCHEMAS))
                lines.append(f"By schema: {one_line(', '.join(sizes), 800)}")
            lines.append(f"Names only: {_names(only_named, MAX_CHARACTERS - sum(map(len, lines)) - 500)}")
        return [*lines, _HOW_TO_ASK] if only_named or any("more columns" in line for line in lines) else lines

    def _about_the_wanted(self) -> list[str]:
        if chosen := [it for it in self._chosen() if it in self._definitions]:
            return [f"{self.title}.", *(self._line(it, MAX_CHARACTERS // len(chosen) - 500) for it in chosen)]
        wanted = _plain(self.wanted)
        similar = [it for it in self._relations if wanted in _plain(it.label)]
        if not similar:
            by_name = {_plain(it.name): it for it in self._relations}
            similar = [by_name[name] for name in difflib.get_close_matches(wanted[:100], by_name)]
        lines = [f"{self.title}." if self._problem else f"{self.title}, with no table {one_line(self.wanted)}."]
        return [*lines, f"Similar names: {_names(similar, MAX_CHARACTERS - 1000)}"] if similar else lines

    def _line(self, relation: Relation, room: int) -> str:
        start, definition = f"{relation.kind} {one_line(relation.label, 300)}", self._definitions[relation]
        if isinstance(definition, str):
            return f"{start}: its columns could not be read. {definition}"
        keys = one_line("".join(f"; {it}" for it in definition.keys), max(room // 3, 200))
        columns = (
            one_line(
                f"{it.name} {one_line(_VALUES_IN_A_TYPE.sub('', it.type), 100)} {'NOT NULL' if it.is_required else ''}",
                300,
            )
            for it in definition.columns
        )
        return f"{start} ({_as_many_as_fit(columns, len(definition.columns), room - len(keys), 'more columns')}{keys})"


def _plain(name: str) -> str:
    return re.sub(r'["`\[\]]', "", name).casefold()


def _names(relations: list[Relation], room: int) -> str:
    return _as_many_as_fit((one_line(it.label, 300) for it in relations), len(relations), room, "more")


def _as_many_as_fit(parts: Iterable[str], total: int, room: int, the_rest: str) -> str:
    shown: list[str] = []
    for part in parts:
        if (room := room - len(part) - 2) < 0:
            return ", ".join([*shown, f"… {total - len(shown):,} {the_rest}"])
        shown.append(part)
    return ", ".join(shown)
