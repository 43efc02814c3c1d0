"""A value's digest changes with any part of it, and with nothing else."""

import collections
import dataclasses
import datetime
import decimal
import fractions
import importlib.util
import re
import subprocess
import sys
import threading
from unittest import mock

import altair as alt
import numpy as np
import pandas as pd
import PIL.Image
import polars as pl
import pyarrow as pa
import pytest

from turnwise._namespace.describe import describe
from turnwise._record.facts.variables import of_value
from turnwise._record.values.digest import digest


@dataclasses.dataclass
class Point:
    x: object


def fact(value):
    return of_value("variable", "x", value, describe("x", value)).digest


def holding_itself(x):
    items = [x]
    items.append(items)
    return items


def column(x, dtype=None):
    return pd.Series([1] * 300_000 + [x], dtype=dtype)


KINDS = {
    "int": lambda x: x,
    "float": lambda x: 0.1 + x * 1e-16,
    "text": lambda x: "y" * 5000 + f"19{x}0s",
    "address": lambda x: f"at 0x7f00000{x}",
    "list": lambda x: [*range(300_000), x],
    "nesting": lambda x: [[0] * x, [0] * (3 - x)],
    "type": lambda x: [1, 1.0, True][x],
    "set": lambda x: {"a", "b", (x,)},
    "dict": lambda x: {"a": {"b": [x]}},
    "keys": lambda x: {x: 0},
    "counter": lambda x: collections.Counter(a=x),
    "default": lambda x: collections.defaultdict(list, a=[x]),
    "object": lambda x: Point(Point(x)),
    "circle": holding_itself,
    "date": lambda x: datetime.date(2000, 1, x),
    "decimal": lambda x: (decimal.Decimal(x), fractions.Fraction(1, 3)),
    "pattern": lambda x: re.compile("a" * x),
    "default argument": lambda x: lambda y=x: y,
    "array": lambda x: np.array([0] * 300_000 + [x]),
    "shape": lambda x: np.zeros((x, 2 // x)),
    "strided": lambda x: np.array([[0, 1, 2], [3, 4, x]]).T[::2],
    "objects": lambda x: np.array([None, [x]], dtype=object),
    "records": lambda x: np.array([(1, x)], dtype=np.dtype([("a", "u1"), ("b", "f8")], align=True)),
    "masked": lambda x: np.ma.array([1, 2, 3], mask=[x == 1, x == 2, False]),
    "scalar": lambda x: (np.float32(x), np.array(x), np.longdouble(x), np.array([x], dtype=np.longdouble)),
    "times": lambda x: np.array([x], dtype="M8[ns]"),
    "frame": lambda x: pd.DataFrame({"a": 0.5, "v": column(x)}),
    "names": lambda x: pd.DataFrame({f"c{x}": [1]}),
    "index": lambda x: pd.Series([1], index=pd.MultiIndex.from_tuples([("a", x)])),
    "order": lambda x: pd.Series([1, 2]).sort_values(ascending=x == 1),
    "strings": lambda x: pd.Series(["a", None, str(x)], dtype="string"),
    "mixed": lambda x: pd.Series(["a", {"b": x}]),
    "number or text": lambda x: pd.Series(["a", [0, 1, "1"][x]]),
    "nullable": lambda x: pd.Series([[0, 0, None][x]], dtype="Int64"),
    "category": lambda x: column(x, "category"),
    "zoned": lambda x: pd.to_datetime(pd.Series([x]), utc=True),
    "intervals": lambda x: pd.Series([pd.Interval(0, x)]),
    "polars": lambda x: pl.DataFrame({"a": ["x", None], "b": [[1], [x]]}),
    "nanoseconds": lambda x: pl.Series([x]).cast(pl.Datetime("ns")),
    "chart": lambda x: alt.Chart(pd.DataFrame({"a": [x]})).mark_point().encode(x="a").interactive(),
    "picture": lambda x: PIL.Image.new("RGB", (4, 4), (0, 0, x)),
}


@pytest.mark.parametrize("make", KINDS.values(), ids=KINDS)
def test_a_digest_follows_the_whole_value(make):
    assert digest(make(1)) == digest(make(1)) != digest(make(2))


def test_how_a_value_was_built_does_not_matter():
    shared, frame = [1], pd.DataFrame({"a": [1.0, 2.0], "b": [3.0, 4.0]})
    assert digest([shared, shared]) == digest([[1], [1]])
    assert digest(frame) == digest(pd.DataFrame(np.array([[1.0, 3.0], [2.0, 4.0]]), columns=["a", "b"]))
    assert digest(np.eye(3)[:2]) == digest(np.asfortranarray(np.eye(3)[:2]))


def test_a_groupby_counts_by_its_data_and_groups_and_not_by_its_use():
    def grouped(keys):
        return pd.DataFrame({"key": list(keys), "v": [1, 2, 3]}).groupby("key").v

    (used := grouped("aab")).sum()
    assert digest(used) == digest(grouped("aab"))
    assert len({digest(grouped(keys)) for keys in ("aab", "abb", "aac")}) == 3


def test_a_digest_is_the_same_in_another_process():
    code = "from turnwise._record.values.digest import digest; print(digest([{'a', 'b', 'c'}, {'k': object}]).hex)"
    there = subprocess.check_output([sys.executable, "-c", code], env={"PYTHONHASHSEED": "7"}, text=True)
    assert there.strip() == digest([{"a", "b", "c"}, {"k": object}]).hex


def test_a_part_that_is_held_many_times_is_read_once():
    value = [0]
    for _ in range(60):
        value = [value, value]
    assert digest(value) != digest(value[0])


def test_a_password_is_not_in_the_digest_of_its_dict():
    assert digest({"host": "a", "password": "hunter2"}) == digest({"host": "a", "password": "letmein9"})


@pytest.mark.parametrize(
    "value", [(it for it in "ab"), [threading.Lock()], pl.LazyFrame({"a": [1]})], ids=["generator", "lock", "query"]
)
def test_what_cannot_be_read_is_named_and_hides_nothing_beside_it(value):
    assert digest(value).unread and digest([value, 1]).hex != digest([value, 2]).hex


def test_equal_arrow_data_in_other_chunks_is_equal():
    table = pa.table({"n": [1, None, 3], "s": ["a", "b", None], "t": pa.array([1, 2, 3], "timestamp[ns]")})
    table = table.append_column("nested", [[{"a": [1]}, None, {"a": []}]]).append_column(
        "d", table["s"].dictionary_encode()
    )
    split = pa.concat_tables([table[:1], table[1:]])
    assert (fact(split), fact(split["n"])) == (fact(table), fact(table["n"]))
    assert digest(table[:2]) != digest(table[1:])


def test_reading_uses_up_no_stream():
    digest(reader := pa.table({"n": [1]}).to_reader())
    assert reader.read_all().num_rows == 1


@pytest.mark.parametrize("attached", ["own", "own.Report", "own.Report()", "[own.Report()]"])
@pytest.mark.parametrize("edit", [("[0.2]", "[0.3]"), ("* 2", "* 3"), ("LIMIT = 5", "LIMIT = 6")])
def test_the_users_own_module_counts_whole(attached, edit, tmp_path):
    def fact_with(source, folder):
        (file := tmp_path / folder / "own.py").parent.mkdir()
        file.write_text(source)
        own = importlib.util.module_from_spec(spec := importlib.util.spec_from_file_location("own", file))
        with mock.patch.dict(sys.modules, own=own):
            spec.loader.exec_module(own)
            return fact(eval(attached))

    source = (
        "LIMIT = 5\nclass Report:\n    RATES = [0.2]\n    @property\n    def total(self):\n        return LIMIT * 2\n"
    )
    assert fact_with(source, "here") == fact_with(source, "there") != fact_with(source.replace(*edit), "edited")


def test_what_was_shown_is_compared_whatever_the_type():
    locked = threading.Lock()
    locked.acquire()
    assert fact(threading.Lock()) == fact(threading.Lock()) != fact(locked)


def test_a_set_is_shown_alike_in_every_process():
    code = (
        "from turnwise._namespace.describe import describe; print(describe('x', {(str(i),) for i in range(99)}).text)"
    )
    assert len({subprocess.check_output([sys.executable, "-c", code], env={"PYTHONHASHSEED": it}) for it in "12"}) == 1
