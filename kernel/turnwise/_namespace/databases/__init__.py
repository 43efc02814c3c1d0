"""A database's tables, views, columns and keys in words. No row is read, and no library is imported for it.

The user's connection may be in the middle of a transaction or of a result, and a look must leave both as they are. Each
library needs its own way to do that:

    survey     what is to be read, what has been so far, and the words for it
    sqlite     reads through the user's own connection, where reading changes nothing
    duckdb     reads through a second connection
    alchemy    gives an SQLite or DuckDB connection to those two, and inspects any other over a second connection
"""

from typing import Any

from turnwise._namespace.databases import alchemy, duckdb, sqlite
from turnwise._namespace.databases.survey import Survey
from turnwise._namespace.libraries import is_a
from turnwise._namespace.members import NamedTable


def look_at(value: Any) -> Survey:
    """At a database, or at one table in it."""
    database, table = (value.database, value.name) if type(value) is NamedTable else (value, "")
    survey = Survey(table)
    try:
        if is_a(database, "sqlite3", "Connection"):
            sqlite.read(database, survey)
        elif is_a(database, "duckdb", "DuckDBPyConnection"):
            duckdb.read(database, survey)
        else:
            alchemy.read(database, survey)
    except Exception as error:  # each driver has its own
        survey.fail(error)
    return survey
