"""What Claude is told of a database on a real server, and that looking leaves the user's work alone."""

import asyncio

import pytest
import sqlalchemy as sa
import sqlalchemy.orm
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine

from support import machine, postgres
from support.databases import SHOP, assert_shows_the_shop, look
from turnwise._namespace.members import NamedTable

COUNT = "SELECT count(*) FROM customers"
BUSY = "SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'client backend' AND state != 'idle'"


@pytest.fixture(scope="module")
def url():
    with postgres.server() as url:
        with sa.create_engine(url, poolclass=sa.NullPool).begin() as connection:
            for statement in SHOP:
                connection.exec_driver_sql(statement)
        yield url


@pytest.fixture(params=[{"pool_size": 1, "max_overflow": 0}, {"poolclass": sa.StaticPool}], ids=["full", "static"])
def engine(request, url):
    yield (engine := sa.create_engine(url, isolation_level="REPEATABLE READ", **request.param))
    engine.dispose()


def test_an_engine_a_connection_and_a_session_give_the_tables_and_begin_nothing(engine):
    assert_shows_the_shop(look(engine))
    with engine.connect() as connection, sa.orm.Session(engine) as session:
        for value in (connection, session):
            assert_shows_the_shop(text := look(value))
            assert (value.in_transaction(), postgres.PASSWORD in text) == (False, False)
        assert connection.exec_driver_sql(BUSY).scalar() == 1


def test_a_transaction_is_neither_committed_nor_rolled_back(engine):
    with engine.connect() as connection:
        connection.exec_driver_sql("INSERT INTO customers VALUES (2, 'b', '')")
        for value in (engine, connection):
            assert_shows_the_shop(look(value))
        assert connection.exec_driver_sql(COUNT).scalar() == 2
        connection.rollback()
        assert connection.exec_driver_sql(COUNT).scalar() == 1


def test_a_look_does_not_wait_for_a_table_that_the_users_transaction_has_locked(engine):
    with engine.connect() as connection:
        connection.exec_driver_sql("ALTER TABLE customers ADD COLUMN draft TEXT")
        text = look(connection)
        assert 'table "Order Lines" (' in text and "did not answer" not in text
        assert ("table customers" in text, "draft" in text, "not committed" in text) == (True, False, True)
        assert connection.exec_driver_sql("SELECT count(*) FROM pg_locks WHERE NOT granted").scalar() == 0


def test_a_transaction_that_has_failed_does_not_spoil_the_look(engine):
    with engine.connect() as connection:
        with pytest.raises(sa.exc.DBAPIError):
            connection.exec_driver_sql("SELECT 1 / 0")
        assert_shows_the_shop(look(connection))


def test_an_async_engine_is_read_from_inside_its_loop(url):
    async def main():
        engine = create_async_engine(url)
        async with engine.connect() as connection:
            await connection.exec_driver_sql("INSERT INTO customers VALUES (2, 'b', '')")
            for value in (engine, connection, AsyncSession(engine)):
                assert_shows_the_shop(look(value))
            assert (await connection.exec_driver_sql(COUNT)).scalar() == 2
        await engine.dispose()

    asyncio.run(main())


def test_other_schemas_and_kinds_of_table_are_named_as_a_query_needs(url):
    engine = sa.create_engine(url, poolclass=sa.NullPool, isolation_level="AUTOCOMMIT")
    with engine.connect() as connection:
        connection.exec_driver_sql('CREATE SCHEMA "Sales"')
        try:
            connection.exec_driver_sql(
                'CREATE TABLE "Sales"."order" (tags TEXT[], at POINT, who INT REFERENCES customers)'
            )
            connection.exec_driver_sql('CREATE MATERIALIZED VIEW "Sales".totals AS SELECT 1.5::numeric(4, 1) AS total')
            assert 'materialized view "Sales".totals (total NUMERIC(4, 1))' in look(engine)
            text = look(NamedTable(engine, "sales.order"))
            assert 'table "Sales"."order" (tags TEXT[], at ' in text and "REFERENCES customers (id)" in text
        finally:
            connection.exec_driver_sql('DROP SCHEMA "Sales" CASCADE')


@pytest.mark.parametrize("wrong", ["password", "port"])
def test_a_server_that_refuses_gives_one_line_with_its_reason(url, wrong):
    url = sa.make_url(url).set(**{wrong: "hunter22" if wrong == "password" else machine.free_port()})
    _, line = look(sa.create_engine(url)).splitlines()
    assert "could not be read" in line and ("authentication failed" if wrong == "password" else "refused") in line
    assert url.password not in line
