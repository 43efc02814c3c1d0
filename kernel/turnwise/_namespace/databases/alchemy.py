"""Any SQLAlchemy engine, connection or session, through SQLAlchemy's inspector.

A server is asked over a second connection. On the user's own, a query would begin a transaction or fix its snapshot,
and one that failed or was given up would abort it.
"""

import asyncio
import contextlib
import re
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from turnwise._errors import TurnwiseError
from turnwise._namespace.databases import duckdb, sqlite
from turnwise._namespace.databases.survey import SECONDS, Column, Definition, Relation, Survey, key
from turnwise._namespace.libraries import is_a

_IN_THIS_PROCESS = {"sqlite": sqlite.read, "duckdb": duckdb.read}  # whose second connection may be another database
_NO_PATH = re.compile(r"(\w{2,})?:")  # such as :memory: or a URI, but not a drive
_SERVERS_OWN_SCHEMAS = re.compile(r"information_schema|pg_.*|mysql|performance_schema|sys", re.IGNORECASE)
_OTHER_KINDS = {
    "get_view_names": "view",
    "get_materialized_view_names": "materialized view",
    "get_foreign_table_names": "foreign table",
}
# The user's own transaction may hold a table's lock, and a look that was given up must not go on waiting there.
_POSTGRESQL_LIMITS = ("SET LOCAL lock_timeout = '200ms'", f"SET LOCAL statement_timeout = '{SECONDS}s'")


def read(value: Any, survey: Survey) -> None:
    if is_a(value, "sqlalchemy.ext.asyncio", "AsyncSession"):
        value = value.sync_session
    if is_a(value, "sqlalchemy.orm", "Session") or is_a(value, "sqlalchemy.orm", "scoped_session"):
        value = value.get_bind()
    engine = value.sync_engine if hasattr(value, "sync_engine") else value.engine
    url, dialect = engine.url, engine.dialect
    survey.passwords = [str(url.password)] if url.password else []
    where = "/".join(filter(None, [url.host, url.database]))
    survey.title = f"A {dialect.name} database" + (f", {where}" if where else "")
    if getattr(value, "closed", False):
        raise TurnwiseError("The connection is closed.")
    if dialect.name in _IN_THIS_PROCESS and not dialect.is_async:
        with _creating_no_file(engine), _driver_connection(value, engine) as connection:
            _IN_THIS_PROCESS[dialect.name](connection, survey)
        return
    if dialect.name in _IN_THIS_PROCESS and _shares_one_connection(engine.pool):
        raise TurnwiseError("It has only one connection, which must be awaited. Use run_python.")
    survey.caveat = "Temporary tables, and changes that are not committed, are not shown."
    with warnings.catch_warnings(action="ignore", category=sys.modules["sqlalchemy.exc"].SAWarning):  # of odd types
        survey.on_a_thread(lambda: _inspect(engine, survey))


def _shares_one_connection(pool: Any) -> bool:
    return is_a(pool, "sqlalchemy.pool", "StaticPool") or is_a(pool, "sqlalchemy.pool", "SingletonThreadPool")


def _is_all_in_use(pool: Any) -> bool:
    return is_a(pool, "sqlalchemy.pool", "QueuePool") and pool.checkedout() > 0 and pool.checkedin() == 0


@contextlib.contextmanager
def _creating_no_file(engine: Any) -> Iterator[None]:
    """Connecting creates a missing file, so a mistyped path would pass for an empty database."""

    def check(_dialect: Any, _record: Any, arguments: list[Any], named: dict[str, Any]) -> None:
        name = str(arguments[0] if arguments else named.get("database", ""))  # the URL's may be from before a %cd
        if name and not _NO_PATH.match(name) and not Path(name).exists():
            raise TurnwiseError(f"There is no file {name}.")

    events = sys.modules["sqlalchemy.event"]
    events.listen(engine, "do_connect", check)
    try:
        yield
    finally:
        events.remove(engine, "do_connect", check)


@contextlib.contextmanager
def _spare(engine: Any) -> Iterator[Any]:
    """An engine like it, with a pool of its own."""
    spare = sys.modules["sqlalchemy.engine"].Engine(engine.pool.recreate(), engine.dialect, engine.url)
    try:
        yield spare
    finally:
        if not engine.dialect.is_async:  # whose connections are closed on their own loop
            spare.dispose()


@contextlib.contextmanager
def _driver_connection(value: Any, engine: Any) -> Iterator[Any]:
    """Giving a connection back to its pool rolls it back, so one that the user may hold is never checked out."""
    if value is not engine:
        yield value.connection.dbapi_connection
    elif is_a(engine.pool, "sqlalchemy.pool", "StaticPool"):
        yield engine.pool.connection.dbapi_connection
    else:  # a SingletonThreadPool counts its borrowers, and rolls back only after the last
        with contextlib.ExitStack() as stack:
            engine = stack.enter_context(_spare(engine)) if _is_all_in_use(engine.pool) else engine
            yield stack.enter_context(contextlib.closing(engine.raw_connection())).dbapi_connection


def _inspect(engine: Any, survey: Survey) -> None:
    def read_over(connection: Any) -> None:
        survey.read(_EngineCatalog(connection, survey.wanted))

    async def read_async(spare: Any) -> None:
        try:
            async with spare.connect() as connection:
                await connection.run_sync(read_over)
        finally:
            await spare.dispose()

    with contextlib.ExitStack() as stack:
        if engine.dialect.is_async or _shares_one_connection(engine.pool) or _is_all_in_use(engine.pool):
            engine = stack.enter_context(_spare(engine))
        if engine.dialect.name in _IN_THIS_PROCESS:
            stack.enter_context(_creating_no_file(engine))
        if engine.dialect.is_async:
            asyncio.run(read_async(sys.modules["sqlalchemy.ext.asyncio"].AsyncEngine(engine)))
        else:
            read_over(stack.enter_context(engine.connect()))


class _EngineCatalog:
    """Its connection is not the user's."""

    def __init__(self, connection: Any, wanted: str) -> None:
        self._connection, self._dialect, self._wanted = connection, connection.dialect, wanted
        self._inspector = sys.modules["sqlalchemy"].inspect(connection)
        self._quote = connection.dialect.identifier_preparer.quote

    def relations(self) -> Iterator[list[Relation]]:
        inspector, default = self._inspector, self._inspector.default_schema_name or ""
        with self._transaction():
            others = [
                it for it in inspector.get_schema_names() if it != default and not _SERVERS_OWN_SCHEMAS.fullmatch(it)
            ]
        for schema in sorted([default, *others], key=lambda it: not self._wanted.startswith(f"{it}.")):
            with self._transaction():
                found = dict.fromkeys(inspector.get_table_names(schema or None), "table")
                for method, kind in _OTHER_KINDS.items():
                    with contextlib.suppress(NotImplementedError, AttributeError):  # not in this dialect
                        found |= dict.fromkeys(getattr(inspector, method)(schema or None), kind)
            yield [Relation(self._label(schema, name), (schema, name), kind) for name, kind in found.items()]

    def definition(self, relation: Relation) -> Definition:
        inspector, quote, place = self._inspector, self._quote, (relation.name, relation.path[0] or None)
        keys = []
        with self._transaction():
            found = inspector.get_columns(*place)
            if relation.kind == "table":
                with contextlib.suppress(NotImplementedError):
                    if primary := inspector.get_pk_constraint(*place).get("constrained_columns"):
                        keys.append(key("PRIMARY KEY", map(quote, primary)))
                with contextlib.suppress(NotImplementedError):
                    keys += (
                        key("UNIQUE", map(quote, it["column_names"])) for it in inspector.get_unique_constraints(*place)
                    )
                with contextlib.suppress(NotImplementedError):
                    keys += map(self._foreign_key, inspector.get_foreign_keys(*place))
        columns = [Column(quote(it["name"]), self._type(it["type"]), not it.get("nullable", True)) for it in found]
        return Definition(columns, keys)

    @contextlib.contextmanager
    def _transaction(self) -> Iterator[None]:
        """One for each step, so that an error spoils no other."""
        transaction = self._connection.get_transaction() or self._connection.begin()
        try:
            for statement in _POSTGRESQL_LIMITS if self._dialect.name == "postgresql" else ():
                self._connection.exec_driver_sql(statement)
            yield
        finally:
            transaction.rollback()

    def _label(self, schema: str | None, name: str) -> str:
        is_default = not schema or schema == self._inspector.default_schema_name
        return str(self._quote(name)) if is_default else f"{self._quote(schema)}.{self._quote(name)}"

    def _foreign_key(self, found: dict[str, Any]) -> str:
        target = self._label(found["referred_schema"], found["referred_table"])
        sources, targets = (list(map(self._quote, found[side])) for side in ("constrained_columns", "referred_columns"))
        return key("FOREIGN KEY", sources, target, targets)

    def _type(self, kind: Any) -> str:
        try:
            return str(kind.compile(self._dialect))
        except sys.modules["sqlalchemy.exc"].CompileError:
            return "(type unknown)"
