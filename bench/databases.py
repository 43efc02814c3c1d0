"""Describing a database of many tables."""

import contextlib
import sqlite3

import duckdb
import sqlalchemy

from bench.rig import compare, timed
from support import postgres
from turnwise._namespace.describe import describe

MANY, FEW, LOOKS = 5000, 500, 15


@contextlib.contextmanager
def in_memory(library):
    with contextlib.closing(library.connect(":memory:")) as connection:
        yield connection, connection.execute


@contextlib.contextmanager
def on_a_server():
    with postgres.server() as url:
        engine = sqlalchemy.create_engine(url, isolation_level="AUTOCOMMIT")
        with engine.connect() as connection:
            yield sqlalchemy.create_engine(url), connection.exec_driver_sql


KINDS = {"SQLite": lambda: in_memory(sqlite3), "DuckDB": lambda: in_memory(duckdb), "PostgreSQL": on_a_server}


def many_tables(rig):
    for name, start in KINDS.items():
        with start() as (large, in_large), start() as (small, in_small):
            for size, database, execute in ((MANY, large, in_large), (FEW, small, in_small)):
                for number in range(size):
                    execute(f"CREATE TABLE sales_{number} (id INTEGER PRIMARY KEY, day DATE, amount REAL)")
                assert f"with {size:,} tables" in describe("con", database).text
            pairs = [[timed(describe, "con", it) for it in (large, small)] for _ in range(LOOKS)]
        ours, beside = zip(*pairs, strict=True)
        compare(f"describing {MANY:,} tables in {name}", ours, f"{FEW} tables", beside, 12)
