"""What Claude is told of a database in this process, and that looking leaves the user's work alone."""

import contextlib
import socket
import sqlite3
import threading

import duckdb
import pandas as pd
import pytest
import sqlalchemy as sa
import sqlalchemy.orm
from sqlalchemy.ext.asyncio import create_async_engine

from support.databases import SHOP, assert_shows_the_shop, look, press_stop
from turnwise._namespace import mentions
from turnwise._namespace.databases import look_at, sqlite, survey
from turnwise._namespace.describe import MAX_CHARACTERS, summary
from turnwise._namespace.members import NamedTable

ENGINES = {
    "memory": lambda folder: sa.create_engine("sqlite://"),
    "static": lambda folder: sa.create_engine("sqlite://", poolclass=sa.StaticPool),
    "file": lambda folder: sa.create_engine(f"sqlite:///{folder}/shop.db", pool_size=1, max_overflow=0),
}


def with_shop(connection):
    for statement in SHOP:
        connection.execute(statement)
    connection.commit()
    return connection


@pytest.fixture(params=[sqlite3, duckdb], ids=["sqlite3", "duckdb"])
def con(request):
    with contextlib.closing(with_shop(request.param.connect(":memory:"))) as connection:
        yield connection


@pytest.fixture
def silent_engine():
    """For a server that takes the connection and never answers. Gives it, and the server's socket."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield sa.create_engine(f"postgresql+psycopg://me:hunter22@127.0.0.1:{listener.getsockname()[1]}/db"), listener


def test_tables_views_columns_and_keys_are_given_and_no_row(con):
    assert_shows_the_shop(look(con))
    assert summary("con", con).endswith(", a database>")


def test_a_transaction_stays_open_and_can_be_rolled_back(con):
    con.execute("BEGIN")
    con.execute("INSERT INTO customers VALUES (2, 'b', '')")
    assert_shows_the_shop(look(con))
    assert con.execute("SELECT count(*) FROM customers").fetchall() == [(2,)]
    con.rollback()
    assert con.execute("SELECT count(*) FROM customers").fetchall() == [(1,)]


def test_a_result_that_is_half_read_can_still_be_read(con):
    result = con.execute(
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 5000) SELECT i FROM n"
    )
    result.fetchone()
    assert_shows_the_shop(look(con))
    assert result.fetchall() == [(number,) for number in range(2, 5001)]


def test_a_closed_connection_gives_one_line(con):
    con.close()
    _, line = look(con).splitlines()
    assert "could not be read" in line and "closed" in line


def test_an_attached_database_has_its_name_before_its_tables(con):
    con.execute("ATTACH ':memory:' AS \"last year\"")
    con.execute('CREATE TABLE "last year".customers (old INTEGER)')
    label = look(con).partition(" (old INTEGER")[0].rpartition("table ")[2]
    assert con.execute(f"SELECT old FROM {label}").fetchall() == []
    assert look(NamedTable(con, label)).count("\ntable ") == 1


def test_of_many_tables_the_list_is_bounded_and_any_one_can_be_asked_for(con):
    for number in range(600):
        con.execute(f"CREATE TABLE sales_of_shop_{number:03} (amount_{number} INTEGER)")
    text = look(con)
    assert ("602 tables" in text, "more\n" in text, "with `table`" in text, "_599" in text) == (True, True, True, False)
    assert len(text) < MAX_CHARACTERS and "characters cut" not in text
    assert "(amount_599 INTEGER)" in look(NamedTable(con, ' "Sales_Of_Shop_599" '))
    assert look(NamedTable(con, "shop_59")).count("sales_of_shop_59") == 10
    assert "no table custmers.\nSimilar names: customers" in look(NamedTable(con, "custmers"))


def test_a_wide_table_leaves_room_for_the_others(con):
    con.execute(f"CREATE TABLE all_answers ({', '.join(f'question_{number} INTEGER' for number in range(1500))})")
    text = look(con)
    assert ("more columns" in text, "table customers (" in text, "characters cut" in text) == (True, True, False)


def test_a_tables_name_is_never_a_query(con):
    con.execute('CREATE TABLE "x\'); DROP TABLE ""customers""; --" (odd INTEGER)')
    assert "odd INTEGER" in look(con) and "no table" in look(NamedTable(con, "'; DROP TABLE customers; --"))
    assert con.execute("SELECT count(*) FROM customers").fetchall() == [(1,)]


@pytest.mark.parametrize("name", ["order", "Group", "current_date", "user", "left", "index", "null", "true", "year"])
def test_names_are_written_so_that_a_query_finds_them(con, name):
    con.execute(f'CREATE TABLE "{name}" AS SELECT 7 AS "{name}"')
    _, table, column, *_ = look(NamedTable(con, name)).splitlines()[2].replace("(", "").replace(")", "").split()
    assert con.execute(f"SELECT {column} FROM {table}").fetchall() == [(7,)]


def test_a_table_made_from_a_categorical_column_gives_none_of_its_values():
    frame = pd.DataFrame({"patient": pd.Categorical(["Ada", "O'Neil (Bo)"])})
    (con := duckdb.connect()).from_df(frame).create("visits")
    assert "table visits (patient ENUM)\n" in look(con)


def test_a_table_that_a_second_connection_cannot_see_is_not_said_to_be_missing():
    (con := duckdb.connect()).execute("CREATE TEMP TABLE scratch (a INTEGER)")
    assert "Temporary tables" in look_at(NamedTable(con, "scratch")).problem()


def test_a_mention_can_name_a_table(con):
    found = mentions.variables('@con.main.customers and @con["order lines"]', {"con": con})
    first, second = map(look, found.values.values())
    assert ("email" in first, "Order Lines" in first, "(line, customer)" in second) == (True, False, True)


def test_sqlite_keeps_its_settings_and_shows_what_is_not_committed():
    con = with_shop(sqlite3.connect(":memory:", timeout=77))
    con.executescript("BEGIN; CREATE TEMP TABLE scratch (a); CREATE VIEW broken AS SELECT * FROM gone")
    con.row_factory, con.text_factory = lambda cursor, row: {"row": row}, bytes
    text = look(con)
    assert "table temp.scratch (a)" in text and "view broken: its columns could not be read. no such table" in text
    assert con.execute("SELECT 'a', * FROM pragma_busy_timeout").fetchall() == [{"row": (b"a", 77_000)}]
    assert con.in_transaction


def test_a_look_leaves_no_lock_on_a_file_whose_transaction_is_always_open(folder):
    class AlwaysOpen(sqlite3.Connection):
        autocommit = False  # as from Python 3.12

    writer = with_shop(sqlite3.connect(path := folder / "a #1?.db", timeout=0))
    (con := sqlite3.connect(path, factory=AlwaysOpen)).execute("BEGIN")
    assert_shows_the_shop(look(con))
    writer.executescript("BEGIN EXCLUSIVE; COMMIT")


def test_a_locked_file_gives_one_line_in_time_and_stop_ends_the_wait(folder, monkeypatch):
    writer = with_shop(sqlite3.connect(folder / "shop.db"))
    writer.execute("BEGIN EXCLUSIVE")
    con = sqlite3.connect(folder / "shop.db", timeout=3600)
    monkeypatch.setattr(survey, "SECONDS", 0.2)
    assert look(con).endswith("could not be read. database is locked")
    monkeypatch.setattr(survey, "SECONDS", 3600)
    monkeypatch.setattr(sqlite.time, "sleep", lambda _: press_stop())
    with pytest.raises(KeyboardInterrupt):
        look(con)
    assert con.execute("PRAGMA busy_timeout").fetchall() == [(3_600_000,)]


@pytest.mark.parametrize("kind", ENGINES)
def test_sqlalchemy_keeps_the_transaction_on_a_pools_only_connection(folder, kind):
    engine = ENGINES[kind](folder)
    with engine.begin() as connection:
        for statement in SHOP:
            connection.exec_driver_sql(statement)
    assert_shows_the_shop(look(engine))
    with engine.connect() as connection:
        assert_shows_the_shop(look(connection))
        assert not connection.in_transaction()
        connection.exec_driver_sql("INSERT INTO customers VALUES (2, 'b', '')")
        for value in (engine, connection, sa.orm.Session(engine), sa.orm.scoped_session(sa.orm.sessionmaker(engine))):
            assert_shows_the_shop(look(value))
        assert connection.exec_driver_sql("SELECT count(*) FROM customers").scalar() == 2
        connection.rollback()
        assert connection.exec_driver_sql("SELECT count(*) FROM customers").scalar() == 1
    assert look(connection).endswith("could not be read. The connection is closed.")


def test_a_server_that_never_answers_gives_one_line_in_time(silent_engine, monkeypatch):
    monkeypatch.setattr(survey, "SECONDS", 0.2)
    _, line = look(silent_engine[0]).splitlines()
    assert line == "A postgresql database, 127.0.0.1/db, which could not be read. It did not answer within 0.2 s."


def test_stop_ends_the_wait_for_a_server(silent_engine, monkeypatch):
    engine, listener = silent_engine
    monkeypatch.setattr(survey, "SECONDS", 3600)
    accepted = []
    threading.Thread(target=lambda: (accepted.append(listener.accept()[0]), press_stop())).start()
    with pytest.raises(KeyboardInterrupt):
        look(engine)
    accepted[0].close()


def test_an_error_that_quotes_the_password_is_given_without_it():
    def connect():
        raise OSError("the driver did not take abc")

    text = look(engine := sa.create_engine("postgresql+psycopg://me:abc@127.0.0.1/db?sslpassword=xyz", creator=connect))
    assert text.endswith("the driver did not take [masked]")
    assert "abc" not in text + summary("it", engine) and "xyz" not in text + summary("it", engine)


def test_a_look_at_a_mistyped_path_creates_no_file(folder, monkeypatch):
    monkeypatch.chdir(folder)
    with_shop(sqlite3.connect("shop.db")).close()
    right, mistyped = (sa.create_engine(f"sqlite:///{name}.db") for name in ("shop", "shpo"))
    monkeypatch.chdir(folder.parent)
    assert_shows_the_shop(look(right))
    assert f"There is no file {folder}/shpo.db" in look(mistyped)
    assert "There is no file" in look(create_async_engine(f"sqlite+aiosqlite:///{folder}/shpo.db"))
    assert not (folder / "shpo.db").exists()
    mistyped.connect().close()  # the user still can
