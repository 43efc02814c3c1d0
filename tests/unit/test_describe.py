import base64
import dataclasses
import io
import tracemalloc

import numpy as np
import pandas as pd
import PIL.Image
import polars as pl
import pyarrow as pa
import pytest
from matplotlib.figure import Figure

from turnwise._namespace import mentions
from turnwise._namespace.describe import MAX_CHARACTERS, describe, summary
from turnwise._secrets import mask

KEY = "sk-ant-" + "x1" * 20


class Broken:
    def __repr__(self):
        raise RuntimeError


class Endless:
    def __repr__(self):
        while True:
            pass


@dataclasses.dataclass
class Holder:
    items: object
    password: str = ""


def double(x):
    return 2 * x


@pytest.mark.parametrize(
    ("value", "parts"),
    [
        (pd.DataFrame({"a": [1.5, None], "b": ["x", "y"]}), ["2 rows × 2 columns", "a: float64, 1", "0 | 1.5 | 'x'"]),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), ["0 | 1 | 2"]),
        (pd.DataFrame(np.zeros((2, 5000))), ["4,940 more"]),
        (pd.Series([1], name="s"), ["s: int64, 0"]),
        (pl.DataFrame({"a": [1, None]}), ["2 rows × 1 column\n", "a: Int64, 1"]),
        (pa.table({"a": [1, None], "b": ["x", "y"]}), ["2 rows × 2 columns", "a: int64, 1", "1 | 'x'"]),
        (pd.Index(["price", "cost"]), ["2 rows", "1 | 'cost'"]),
        (pl.LazyFrame({"a": [1]}), ["Not collected", "Int64"]),
        (np.arange(12).reshape(3, 4).T, ["shape (4, 3)", "int64", "[0, 4, 8"]),
        ({"rows": list(range(10**6))}, ["length 1", "999,995 more"]),
        (Holder(list(range(10**6))), ["items=[0, 1"]),
        ("é" * 10**7, ["length 10,000,000"]),
        (10**10_000, ["bits"]),
        (double, ["return 2 * x"]),
        (Broken(), ["repr raised RuntimeError"]),
        ([Endless()], ["repr raised TimeoutError"]),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_description_is_short_and_says_what_matters(value, parts):
    text = describe("it", value).text
    assert [part for part in parts if part not in text] == []
    assert len(text) < MAX_CHARACTERS + 100
    assert len(summary("it", value)) < 200


def test_describing_ten_million_rows_copies_nothing():
    frame = pd.DataFrame({"a": np.zeros(10**7), "b": np.zeros(10**7, dtype="int8")})
    tracemalloc.start()
    text = describe("frame", frame).text
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "10,000,000 rows" in text
    assert "nulls in the first 10,000 rows" in text
    assert peak < 1_000_000  # the smaller column alone is ten times that


@pytest.mark.parametrize("value", [Figure(figsize=(40, 2)), PIL.Image.new("CMYK", (5000, 100))])
def test_pictures_are_scaled_to_what_the_api_accepts(value):
    image = describe("it", value).image
    assert max(PIL.Image.open(io.BytesIO(base64.b64decode(image.base64))).size) <= 2576


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("db_password", "hunter2"),
        ("OPENAI_KEY", "hunter2"),
        ("anything", f"use {KEY}"),
        ("config", {"nested": {"apiKey": "hunter2"}}),
        ("url", "postgres://me:hunter2@host/db"),
        ("holder", Holder(1, "hunter2")),
        ("users", pd.DataFrame({"password": ["hunter2"], "note": [KEY]})),
    ],
)
def test_secrets_are_masked(name, value):
    text = describe(name, value).text + summary(name, value)
    assert "[masked]" in text
    assert "hunter2" not in text
    assert "x1x1" not in text


def test_what_only_sounds_secret_is_not_masked():
    assert "masked" not in describe("tokens", ["a"]).text + describe("sort_key", "a").text + mask("max_tokens=5")


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("Compare @df, @données and (@df).", ["df", "données"]),
        ("@df\nWhat is this?", ["df"]),
        ("この@dfを見て", ["df"]),
        ("Write to me@df or me@df.org", []),
        ("@cache\n@df\ndef f(): ...", []),
        ("`@df` and\n```\n@df\n```", []),
        ("@df.csv, @df/part and @unknown", []),
    ],
)
def test_only_a_variables_name_is_a_mention(text, names):
    assert list(mentions.variables(text, dict.fromkeys(["df", "données", "cache"])).values) == names


class Lazy:
    __slots__ = ("__dict__", "slot")

    def __init__(self):
        self.slot, self.inner = 1, {"rate": 0.5}

    @property
    def costly(self):
        raise AssertionError("a property was run")

    def __getattr__(self, name):
        raise AssertionError("__getattr__ was run")


@pytest.mark.parametrize("library", [pd, pl])
@pytest.mark.parametrize(
    ("text", "title", "first"),
    [
        ("Is @df.price skewed?", "df.price", 1.5),
        ("See @df.price.", "df.price", 1.5),
        ("@df.price.mean() is odd", "df.price", 1.5),
        ("この@df.priceを見て", "df.price", 1.5),
        ("@df.count, which is also a method", "df.count", 7),
        ("@df['unit cost']", "df['unit cost']", 3),
    ],
)
def test_a_mention_can_name_a_column(library, text, title, first):
    found = mentions.variables(text, {"df": library.DataFrame({"price": [1.5], "count": [7], "unit cost": [3]})})
    assert ({name: value.to_list() for name, value in found.values.items()}, found.problems) == ({title: [first]}, [])


def test_a_mention_reaches_what_is_stored_and_runs_no_code():
    found = mentions.variables("@it.inner.rate @it.slot @it.costly @it.other", {"it": (it := Lazy())})
    assert found.values == {"it.inner.rate": 0.5, "it.slot": 1, "it": it}
    assert found.problems == [
        "@it.costly would run code, so @it was attached instead.",
        "@it.other was not attached: it has no other.",
    ]


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("@dff", "@dff was not attached: there is no such variable. Did you mean @df?"),
        ("@DF.price", "@DF.price was not attached: there is no such variable or file. Did you mean @df?"),
        ("@df.Prise", "@df.Prise was not attached: df has no Prise. Did you mean @df.price?"),
        ("@df.unit_cost", '@df.unit_cost was not attached: df has no unit_cost. Did you mean @df["unit cost"]?'),
        ("@sales", "@sales was not attached: there is no such variable."),
        ("@df.csv, @data, @server:thing, @agent-helper and me@dff.org", None),
    ],
)
def test_a_mention_of_nothing_says_so_with_the_nearest_name(text, problem):
    frame = pd.DataFrame({"price": [1], "unit cost": [1]})
    found = mentions.variables(text, {"df": frame}, is_file={"df.csv", "data"}.__contains__)
    assert (found.values, found.problems) == ({}, [problem] * bool(problem))
