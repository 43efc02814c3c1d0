"""DuckDB, through a second connection to the same database.

A query on the user's own would discard a result that they have yet to fetch, and a failed one would abort their
transaction.
"""

import contextlib
from collections.abc import Iterator
from typing import Any

from turnwise._namespace.databases.survey import Column, Definition, Relation, Survey, quoted

_RELATIONS = """
    SELECT database_name, schema_name, table_name, 'table' FROM duckdb_tables() WHERE NOT internal
    UNION ALL SELECT database_name, schema_name, view_name, 'view' FROM duckdb_views() WHERE NOT internal
"""
_KEYWORDS = "SELECT keyword_name FROM duckdb_keywords() WHERE keyword_category IN ('reserved', 'type_function')"
_OF_ONE = "WHERE database_name = ? AND schema_name = ? AND table_name = ?"
_COLUMNS = f"SELECT column_name, data_type, NOT is_nullable FROM duckdb_columns() {_OF_ONE} ORDER BY column_index"
_KEYS = f"""
    SELECT constraint_text FROM duckdb_constraints() {_OF_ONE}
    AND constraint_type IN ('PRIMARY KEY', 'UNIQUE', 'FOREIGN KEY') ORDER BY constraint_index
"""


def read(connection: Any, survey: Survey) -> None:
    survey.title = "A DuckDB database"
    survey.caveat = "Temporary tables, registered frames, and changes that are not committed, are not shown."

    def work() -> None:
        with contextlib.closing(connection.duplicate()) as own:
            survey.read(_DuckDbCatalog(own))

    survey.on_a_thread(work)  # an attached database may be far away


class _DuckDbCatalog:
    def __init__(self, connection: Any) -> None:
        self._connection = connection
        self._keywords = {word for (word,) in self._rows(_KEYWORDS)}

    def relations(self) -> Iterator[list[Relation]]:
        """The user's `USE` is not known here, so a name is short only where it could mean nothing else."""
        found = [(tuple(path), kind) for *path, kind in self._rows(_RELATIONS)]
        (default,) = self._rows("SELECT current_database(), current_schema()")
        places = {default, *(path[:2] for path, _ in found)}
        start = 2 if len(places) == 1 else 1 if len({database for database, _ in places}) == 1 else 0
        yield [Relation(".".join(map(self._quote, path[start:])), path, kind) for path, kind in found]

    def definition(self, relation: Relation) -> Definition:
        columns = [Column(self._quote(name), *rest) for name, *rest in self._rows(_COLUMNS, *relation.path)]
        return Definition(columns, [text for (text,) in self._rows(_KEYS, *relation.path)])

    def _quote(self, name: str) -> str:
        return quoted(name, lambda it: it.lower() in self._keywords)

    def _rows(self, query: str, *parameters: str) -> list[Any]:
        return list(self._connection.execute(query, parameters).fetchall())
