"""A look never computes: a listing runs no code of an unknown type, a query is not run, and Stop ends any look."""

import collections
import contextlib
import dataclasses
import datetime
import enum
import signal
import time
import types
from decimal import Decimal
from pathlib import PurePosixPath

import dask
import dask.array
import dask.dataframe
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest

from support.databases import press_stop
from turnwise._namespace import foreign_code, mentions
from turnwise._namespace.describe import describe, summary

SPECIAL = "repr str format len iter getitem getattr getattribute bool contains float int index".split()  # noqa: SIM905
Colour = enum.Enum("Colour", ["RED"])


@dataclasses.dataclass
class Report:
    rows: object


class Frame(pd.DataFrame):
    pass


@pytest.mark.parametrize("base", [object, str, bytes, int, float, list, tuple, set, dict, collections.deque, Exception])
def test_a_listing_runs_no_code_of_an_unknown_type(base):
    ran = []
    methods = [*(f"__{name}__" for name in SPECIAL), "items", "keys", "values", "bit_length", "is_integer"]
    entries = {name: lambda *_, name=name: ran.append(name) for name in methods}
    for name in ("__class__", "__dict__", "shape", "_fields"):
        entries[name] = property(lambda _, name=name: ran.append(name))
    it = type("Unknown", (base,), entries)()
    holders = [[it], {"key": it}, Report(it), ValueError(it), {1: it}.values(), types.MethodType(print, it), slice(it)]
    lines = [summary("it", value) for value in (it, *holders)]
    assert (ran, [line for line in lines if "raised" in line]) == ([], [])


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        (Report([1]), "<Report rows=[… 1 more]>"),
        (Frame({"a": [1]}), "<Frame of shape (1, 1)>"),
        (Colour.RED, "<Colour.RED: 1>"),
        *((it, repr(it)) for it in (None, True, 7, Decimal("1.10"), datetime.date(2024, 1, 2), PurePosixPath("a"))),
        *((it, repr(it)) for it in (np.int64(3), np.dtype("f4"), pd.Timestamp(0), pd.NA, range(3), len, int, Report)),
    ],
    ids=lambda it: it if type(it) is str else "",
)
def test_a_listing_still_shows_plain_values(value, shown):
    assert summary("it", value).partition(" = ")[2] == shown


def queries(con, ran):
    """Each notes in `ran` that it was run."""

    def noted(value):
        ran.append(value)
        return value

    con.create_function("noted", noted, ["BIGINT"], "BIGINT", side_effects=True)
    prices = pd.DataFrame({"price": [1]})
    return {
        "duckdb": con.sql("SELECT noted(range) AS price FROM range(3)"),
        "polars": pl.LazyFrame({"price": [1]}).map_batches(noted),
        "dask": dask.dataframe.from_delayed([dask.delayed(noted)(prices)], meta=prices),
        "array": dask.array.from_delayed(dask.delayed(noted)(np.ones(3)), (3,), "int64"),
        "delayed": dask.delayed(noted)(1),
    }


@pytest.mark.parametrize(
    ("kind", "schema"),
    [
        ("duckdb", "price: BIGINT"),
        ("polars", "'price': Int64"),
        ("dask", "price: int64"),
        ("array", "Shape (3,), dtype int64"),
        ("delayed", "Not computed"),
    ],
)
def test_a_query_is_described_by_its_schema_and_is_not_run_wherever_it_is_held(kind, schema):
    con = duckdb.connect()
    query = queries(con, ran := [])[kind]
    assert schema in describe("it", query).text
    for value in (query, [query], {"a": query}, Report(query), Report([query])):
        assert "raised" not in describe("it", value).text + summary("it", value)
    if "price" in schema:
        (column,) = mentions.variables("@it.price", {"it": query}).values.values()
        assert schema in describe("it.price", column).text
    assert ran == []


@pytest.mark.parametrize("method", ["__repr__", "_repr_html_"])
@pytest.mark.parametrize("error", [None, RuntimeError("Query interrupted")], ids=["swallowed", "replaced"])
def test_stop_ends_a_look_whatever_the_value_makes_of_it(method, error):
    calls = []

    def show(self):
        calls.append(self)
        with contextlib.suppress(KeyboardInterrupt):
            press_stop()
        if error:
            raise error
        return "shown"

    it = type("Slow", (), {method: show})()
    with pytest.raises(KeyboardInterrupt):
        describe("it", [it, it] if method == "__repr__" else it)
    assert len(calls) == 1


@pytest.mark.parametrize("kind", ["duckdb", "dask"])
def test_a_repr_is_ended_before_it_runs_a_query(kind):
    con = duckdb.connect()
    query = queries(con, ran := [])[kind]
    it = type("Preview", (), {"__repr__": lambda _: repr(query if kind == "duckdb" else query.compute())})()
    assert ("WouldRunAQuery" in describe("it", it).text, ran) == (True, [])


def test_stop_is_not_lost_in_a_call_that_has_outlasted_its_time_limit(monkeypatch):
    def handle(number, frame):
        raise KeyboardInterrupt

    now, previous = [time.monotonic()], signal.signal(signal.SIGINT, handle)
    monkeypatch.setattr(foreign_code, "time", types.SimpleNamespace(monotonic=lambda: now[0]))
    try:
        with pytest.raises(KeyboardInterrupt), foreign_code.time_limit(1):
            now[0] += 100  # this frame was entered before the limit, so like compiled code it is not ended
            signal.raise_signal(signal.SIGINT)
    finally:
        signal.signal(signal.SIGINT, previous)
