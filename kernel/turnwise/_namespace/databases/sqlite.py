"""SQLite, through the user's own connection and on their thread.

No other connection would see a database in memory or an attached one. A read starts no transaction and ends none, and
leaves a half-read cursor as it is.
"""

import contextlib
import functools
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from turnwise._namespace.databases.survey import Column, Definition, Relation, Survey, key, quoted

_BUSY_MILLISECONDS = 50  # Stop cannot end SQLite's own wait for a lock, so it waits a little at a time


def read(connection: Any, survey: Survey) -> None:
    survey.title = "An SQLite database"
    with _settings_for_a_look(connection):
        catalog = _SqliteCatalog(connection, survey.deadline)
        files = {name: file for _, name, file in catalog.rows("PRAGMA database_list")}
        survey.title += f", {Path(files['main']).name}" if files["main"] else " in memory"
        if getattr(connection, "autocommit", None) is not False or not files["main"]:
            survey.read(catalog)
            return
    # With `autocommit=False` a transaction is always open, and a read would lock the file until the user ends it.
    survey.caveat = "Temporary tables, and changes that are not committed, are not shown."
    uris = {name: f"{Path(file).as_uri()}?mode=ro" for name, file in files.items() if file and name != "temp"}
    with contextlib.closing(sys.modules["sqlite3"].connect(uris.pop("main"), timeout=0, uri=True)) as own:
        catalog = _SqliteCatalog(own, survey.deadline)
        for name, uri in uris.items():
            catalog.rows("ATTACH ? AS ?", uri, name)
        with _settings_for_a_look(own):
            survey.read(catalog)


@contextlib.contextmanager
def _settings_for_a_look(connection: Any) -> Iterator[None]:
    ((busy_timeout,),), text_factory = _rows(connection, "PRAGMA busy_timeout"), connection.text_factory
    try:
        connection.text_factory = str
        _rows(connection, f"PRAGMA busy_timeout = {_BUSY_MILLISECONDS}")
        yield
    finally:
        connection.text_factory = text_factory
        _rows(connection, f"PRAGMA busy_timeout = {busy_timeout}")


def _rows(connection: Any, query: str, *parameters: str) -> list[Any]:
    with contextlib.closing(connection.cursor()) as cursor:
        cursor.row_factory = None
        return list(cursor.execute(query, parameters))


def _quote(name: str) -> str:
    return quoted(name, _is_keyword)


@functools.lru_cache(maxsize=4096)
def _is_keyword(word: str) -> bool:
    """Python cannot get SQLite's list of them, so the word is tried as a name, in an empty database."""
    if not word.replace("_", "").isalpha():
        return False
    sqlite3 = sys.modules["sqlite3"]
    with contextlib.closing(sqlite3.connect(":memory:")) as empty:
        try:
            return _rows(empty, f'WITH "{word}" ("{word}") AS (SELECT 7) SELECT {word} FROM {word}') != [(7,)]
        except sqlite3.OperationalError:
            return True


class _SqliteCatalog:
    def __init__(self, connection: Any, deadline: float) -> None:
        self._connection, self._deadline = connection, deadline

    def rows(self, query: str, *parameters: str) -> list[Any]:
        while True:
            try:
                return _rows(self._connection, query, *parameters)
            except self._connection.OperationalError as error:
                if "database is locked" not in str(error) or time.monotonic() > self._deadline:
                    raise
                time.sleep(_BUSY_MILLISECONDS / 1000)

    def relations(self) -> Iterator[list[Relation]]:
        for _, schema, _ in self.rows("PRAGMA database_list"):
            master = '"{}".sqlite_master'.format(schema.replace('"', '""'))
            found = self.rows(f"SELECT name, type FROM {master} WHERE type IN ('table', 'view')")
            prefix = "" if schema == "main" else f"{_quote(schema)}."
            yield [
                Relation(prefix + _quote(name), (schema, name), kind) for name, kind in found if name[:7] != "sqlite_"
            ]

    def definition(self, relation: Relation) -> Definition:
        schema, name = relation.path
        query = 'SELECT name, type, "notnull", pk FROM pragma_table_xinfo(?, ?) WHERE hidden != 1'
        found, keys = self.rows(query, name, schema), []
        if primary := sorted((place, column) for column, _, _, place in found if place):
            keys.append(key("PRIMARY KEY", (_quote(column) for _, column in primary)))
        query = """SELECT name FROM pragma_index_list(?, ?) WHERE "unique" AND origin != 'pk' AND NOT partial"""
        for (index,) in self.rows(query, name, schema):
            columns = [it for (it,) in self.rows("SELECT name FROM pragma_index_info(?, ?)", index, schema)]
            if all(columns):  # an expression has no name
                keys.append(key("UNIQUE", map(_quote, columns)))
        foreign = defaultdict(list)
        query = 'SELECT id, "table", "from", "to" FROM pragma_foreign_key_list(?, ?) ORDER BY id DESC, seq'
        for number, target, source, to in self.rows(query, name, schema):
            foreign[number, target].append((source, to))
        for (_, target), pairs in foreign.items():
            sources, targets = [_quote(it) for it, _ in pairs], [_quote(it) for _, it in pairs if it]
            keys.append(key("FOREIGN KEY", sources, _quote(target), targets))
        return Definition([Column(_quote(column), kind, bool(required)) for column, kind, required, _ in found], keys)
