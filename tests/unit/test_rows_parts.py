"""The parts of `ask_each` that need no CLI: rows, results, the cache, the digest and the pace."""

import dataclasses
import datetime
import enum
import itertools
import json
import os
import shutil
import subprocess
import sys
from decimal import Decimal
from pathlib import Path
from typing import Literal
from unittest import mock

import matplotlib.figure
import numpy as np
import pandas as pd
import PIL.Image
import polars as pl
import pyarrow as pa
import pydantic
import pytest

import turnwise
from support import machine
from turnwise._rows import batches, job, pace, row, script, table
from turnwise._rows.cache import Cache, CachedAnswer
from turnwise._rows.progress import RowsProgress
from turnwise._rows.worker import Verdict

FIXTURE = machine.ROOT / "tests/fixtures/rows-1.jsonl"


def calls(backend, prompt="Echo.", rows=("a",), **options):
    before = len(backend.asked)
    turnwise.ask_each(prompt, rows, errors="none", **options)
    return len(backend.asked) - before


@dataclasses.dataclass
class Order:
    id: int
    tags: set


class Colour(enum.StrEnum):
    RED = "red"


WIDE = {"id": [2**60 + 1, 2], "x": [0.5, None], "note": ["é" * 300, None]}
RECORDS = [f'{{"id": {2**60 + 1}, "x": 0.5, "note": "{"é" * 300}"}}', '{"id": 2, "x": null, "note": null}']


@pytest.mark.parametrize(
    ("rows", "sent"),
    [
        (pd.DataFrame(WIDE), RECORDS),
        (pl.DataFrame(WIDE), RECORDS),
        (pa.table(WIDE), RECORDS),
        (pa.record_batch(WIDE), RECORDS),
        (pa.chunked_array([["a"], [None, "b"]]).dictionary_encode(), ["a", None, "b"]),
        (list(pa.array([1, None])), ["1", None]),
        (pd.Series([0.1], dtype="float32"), ["0.1"]),
        (pd.DataFrame({"a": [0.1], "b": [True]}).astype({"a": "float32"}), ['{"a": 0.1, "b": true}']),
        (pd.Index([0.1], dtype="float32"), ["0.1"]),
        ([pd.Series({"a": 0.1}, dtype="float32")], ['{"a": 0.1}']),
        (pd.Series([0.1, None], dtype="Float32"), ["0.1", None]),
        (pd.Series([0.1], dtype="float32").astype("category"), ["0.1"]),
        (pl.Series([0.1, 3.4028235e38, float("nan")], dtype=pl.Float32), ["0.1", "3.4028235e+38", None]),
        (pl.Series(["a", None, " \n"]), ["a", None, None]),
        (pd.Series([1, None], dtype="Int64"), ["1", None]),
        (pd.Series(["a", None], dtype="category"), ["a", None]),
        (pd.to_datetime(pd.Series(["2024-01-02 03:04", None])), ["2024-01-02 03:04:00", None]),
        (pd.DataFrame({"a": [None], "b": [np.nan]}), [None]),
        (np.array([[0.1, np.nan]], dtype="float32"), ["[0.1, null]"]),
        (np.array(["2024-01-02", "NaT"], dtype="datetime64[ns]"), ["2024-01-02T00:00:00.000000000", None]),
        (np.ma.array([1, 2], mask=[0, 1]), ["1", None]),
        ([0, False, Decimal("1.10"), datetime.date(2024, 1, 2)], ["0", "false", "1.10", "2024-01-02"]),
        ([Order(1, {"b", "a"}), Colour.RED], ['{"id": 1, "tags": ["a", "b"]}', "red"]),
        ([pydantic.create_model("M", a=(int, 1))()], ['{"a": 1}']),
        (pd.DataFrame({"a": [1]}).itertuples(index=False), ['{"a": 1}']),
        ((text for text in "ab"), ["a", "b"]),
        ([], []),
    ],
)
def test_a_row_is_sent_whole_and_a_missing_one_is_not_sent(backend, rows, sent):
    results = turnwise.ask_each("Echo.", rows)
    assert isinstance(results, pd.Series if isinstance(rows, pd.Series | pd.DataFrame) else list)
    assert (list(results), backend.asked) == (sent, list(filter(None, sent)))


@pytest.mark.parametrize(
    ("column", "sent"),
    [
        (pa.array([0.1, None], pa.float32()), 0.1),
        (pa.array([0.1, None], pa.float16()), 0.1),
        (pa.array([0.10000000149011612, None]), 0.10000000149011612),
        (pa.array([[0.1, None], None], pa.list_(pa.float32())), [0.1, None]),
        (pa.array([{"x": 0.1}, None], pa.struct({"x": pa.float32()})), {"x": 0.1}),
        (pa.array([Decimal("1.10"), None]), "1.10"),
        (pa.array([10**18 + 1, None], pa.timestamp("ns")), "2001-09-09 01:46:40.000000001"),
        (pa.array([10**18, None], pa.timestamp("ns")), "2001-09-09 01:46:40"),
        (pa.array([-1, None], pa.timestamp("ns", "Asia/Tokyo")), "1970-01-01 08:59:59.999999999+09:00"),
        (pa.array([1001, None], pa.time64("ns")), "00:00:00.000001001"),
    ],
)
def test_a_value_arrives_as_its_column_holds_it_from_any_library(backend, column, sent):
    table = pa.table({"it": column})
    for frame in (table, pl.from_arrow(table), table.to_pandas(types_mapper=pd.ArrowDtype)):
        first, second = turnwise.ask_each("Echo.", frame)
        assert (json.loads(first), second) == ({"it": sent}, None), type(frame)


def test_a_duration_keeps_its_nanoseconds(backend):
    column = pa.array([10**9 + 1, -1, 10**9], pa.duration("ns"))
    sent = ["0:00:01.000000001", "-1 day, 23:59:59.999999999", "0:00:01"]
    assert turnwise.ask_each("Echo.", column) == turnwise.ask_each("Echo.", pl.from_arrow(column)) == sent


def test_a_row_is_named_by_its_plain_label():
    series = pd.Series(["a"], index=pd.MultiIndex.from_arrays([[1], [np.nan]]))
    assert table.Table(series, None).name_of(0) == "row 0 (index (1, nan))"


def test_results_keep_their_values_and_their_index(backend):
    def results(texts, returns):
        return turnwise.ask_each("Echo.", pd.Series(texts, index=index), returns=returns)

    index = pd.MultiIndex.from_tuples([("a", 1), ("a", 1)])
    assert results([str(2**60 + 1), None], int).tolist() == [2**60 + 1, None]
    assert results(["red", "red"], Colour).iloc[0] is Colour.RED
    assert (flags := results(["true", "false"], bool)).dtype == bool and flags.index.equals(index)
    assert (~results(["true", None], bool)).tolist() == [False, pd.NA]
    first, second = results(["[1]", "[1]"], list[int])
    assert first == second == [1] and first is not second


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"rows": "one text"}, "rows is one str"),
        ({"rows": {"a": 1}}, "values()"),
        ({"rows": pl.LazyFrame({"a": [1]})}, "collect()"),
        ({"rows": pd.DataFrame([[1, 2]], columns=["a", "a"])}, "two columns"),
        ({"rows": pa.table([[1], [2]], names=["a", "a"])}, "two columns"),
        ({"rows": itertools.count()}, "at most 50 rows"),
        ({"prompt": " "}, "empty"),
        ({"workers": 0}, "workers cannot be 0"),
        ({"retries": 1.5}, "retries cannot be 1.5"),
        ({"errors": "ignore"}, '"raise" or "none"'),
        ({"cache": None}, "True, False or a path"),
        ({"cache": "/dev/null/cache"}, "cannot be read"),
        ({"max_budget_usd": 0}, "more than 0"),
        ({"executor": object()}, "get_executor()"),
    ],
)
def test_a_bad_argument_is_named_before_anything_is_sent(backend, monkeypatch, arguments, words):
    monkeypatch.setattr(table, "MAX_ROWS", 50)
    with pytest.raises(turnwise.TurnwiseError) as caught:
        turnwise.ask_each(**{"prompt": "Echo.", "rows": ["a"]} | arguments)
    assert words in str(caught.value) and not backend.asked


def test_a_row_that_cannot_be_sent_fails_alone(backend, folder, monkeypatch):
    monkeypatch.setattr(row, "MAX_CHARACTERS", 100)
    (folder / ".claude").mkdir()
    (folder / ".claude/settings.json").write_text(json.dumps({"permissions": {"deny": ["Read(./private.png)"]}}))
    page = PIL.Image.new("L", (4, 4))
    page.save("private.png")
    page.save("scan.tiff", save_all=True, append_images=[page])
    (circle := []).append(circle)
    bad = {"object cannot": object(), "101 characters": "x" * 101, "holds itself": circle, "one name": {1: 1, "1": 2}}
    bad |= {"deny rule": Path("private.png"), "several pages": Path("scan.tiff"), "not a file": folder}
    with pytest.raises(turnwise.RowsError) as caught:
        turnwise.ask_each("Echo.", pd.Series([*bad.values(), "fine"], index=list("abcdefgh")))
    assert [
        words for words, error in zip(bad, caught.value.errors.values(), strict=True) if words not in str(error)
    ] == []
    assert backend.asked == ["fine"] and "row 0 (index a): " in str(caught.value) and "and 4 more" in str(caught.value)


def test_any_change_to_the_prompt_the_row_the_type_or_the_model_asks_again(backend):
    settings = Path(os.environ["HOME"], ".claude/settings.json")
    assert (calls(backend), calls(backend, workers=9, retries=0), calls(backend, cache=False)) == (1, 0, 1)
    changes = {"prompt": "Echo!"}, {"rows": ["a "]}, {"returns": Literal["a"]}, {"model": "haiku"}
    assert [calls(backend, **it) for it in changes * 2] == [1] * 4 + [0] * 4
    for name in ("ANTHROPIC_MODEL", "ANTHROPIC_DEFAULT_OPUS_MODEL", "CLAUDE_CODE_EFFORT_LEVEL", "TURNWISE_OFFLINE"):
        with mock.patch.dict(os.environ, {name: "other"}):
            assert calls(backend) == 1, name
    with mock.patch.dict(os.environ, TURNWISE_EFFORT="high"):
        assert calls(backend) == 1
    settings.parent.mkdir()
    settings.write_text('{"model": "sonnet"}')
    assert (calls(backend), calls(backend, model="sonnet")) == (1, 0)


def test_a_picture_is_known_by_its_content(backend):
    (picture := PIL.Image.new("P", (3000, 4))).save("a.png")
    shutil.copy("a.png", "b.png")
    assert calls(backend, rows=[Path("a.png"), Path("b.png"), picture, picture.copy()]) == 2
    picture.putpixel((0, 0), (1, 2, 3))
    picture.save("a.png")
    assert calls(backend, rows=[Path("a.png"), Path("b.png"), picture]) == 2


def test_a_name_of_a_file_is_sent_as_text_with_a_warning(backend, capsys):
    Path("a.pdf").write_text("%PDF-1.4")
    for name in ("a.pdf", "b.pdf"):
        assert turnwise.ask_each("Echo.", [name]) == [name]
        assert ("make each a Path" in capsys.readouterr().err) == (name == "a.pdf")


def test_a_scripts_calls_share_the_budget_in_its_environment(backend, monkeypatch):
    monkeypatch.setattr(script, "_spending", script._Spending())
    os.environ["TURNWISE_MAX_BUDGET_USD"] = "0.035"
    assert calls(backend, rows=range(3)) == 3
    with pytest.raises(turnwise.RowsError, match="No answer yet for 5 of 9"):
        calls(backend, rows=range(9))


def test_a_figure_is_a_picture(backend):
    figures = [matplotlib.figure.Figure(figsize=(1, 1)) for _ in range(3)]
    for figure, height in zip(figures, (1, 1, 2), strict=True):
        figure.gca().plot([0, height])
    assert calls(backend, rows=figures) == 2 and backend.asked == ["[attachment 1]"] * 2


def test_a_file_that_changes_during_the_run_is_not_answered_under_its_old_digest(backend):
    Path("a.pdf").write_text("%PDF-old")
    backend.respond = lambda text: (Path("a.pdf").write_text("%PDF-new") and Verdict.ANSWERED, text)
    with pytest.raises(turnwise.RowsError, match=r"a\.pdf changed while"):
        turnwise.ask_each("Echo.", ["first", Path("a.pdf")])


def test_an_answer_outlives_a_validator_that_crashes(backend):
    def checked_by(validator):
        return pydantic.create_model("M", __validators__={"v": pydantic.field_validator("a")(validator)}, a=(int, ...))

    with pytest.raises(KeyError):
        turnwise.ask_each("Echo.", [{"a": 1}], returns=checked_by(lambda value: {}[value]))
    assert calls(backend, rows=[{"a": 1}], returns=checked_by(lambda value: value)) == 0


@pytest.mark.parametrize("saved", [bytes, lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n\r\n").rstrip()])
def test_a_cache_of_format_1_is_still_read_and_added_to(backend, saved):
    Path("cache").write_bytes(saved(FIXTURE.read_bytes()))
    os.environ["TURNWISE_OFFLINE"] = "1"
    rows = ["Die Lampe kam zu spät.", {"stars": 5, "review": None}, b"%PDF-1.4 a letter", "no"]
    for _ in range(2):
        labels = turnwise.ask_each("Is this a complaint?", rows, returns=Literal["yes", "no"], cache="cache")
        assert (labels, backend.asked) == (["yes", "no", "yes", "no"], ["no"])


@pytest.mark.parametrize(("line", "words"), [("id,review", "not an answer"), ('{"version":2}', "newer Turnwise")])
def test_a_file_that_is_not_a_cache_is_left_alone(backend, line, words):
    Path("cache").write_text(text := f"{FIXTURE.read_text()}{line}\n")
    with pytest.raises(turnwise.TurnwiseError, match=f"line 4: .*{words}"):
        turnwise.ask_each("Echo.", ["a"], cache="cache")
    assert (Path("cache").read_text(), backend.asked) == (text, [])


def test_a_line_that_a_kill_tore_costs_only_its_row(backend):
    calls(backend, rows=["a", "b"], cache="cache")
    Path("cache").write_bytes(Path("cache").read_bytes()[:-9])
    assert [calls(backend, rows=["a", "b"], cache="cache") for _ in range(2)] == [1, 0]


def test_the_cache_is_where_the_docs_say_and_holds_no_row(backend, folder):
    place = Path(os.environ["HOME"], ".local/share/jupyter/turnwise/rows")
    assert calls(backend, cache=False) == 1 and not place.exists()
    backend.respond = lambda _: (Verdict.ANSWERED, "fine")
    assert [calls(backend, "A secret prompt", ["a secret row"], cache=it) for it in (True, folder, True)] == [1, 1, 0]
    assert ["secret" in file.read_text() for file in (*place.iterdir(), *folder.iterdir())] == [False, False]
    shutil.rmtree(place)
    assert calls(backend, "A secret prompt", ["a secret row"]) == 1


def test_a_cache_that_fails_stops_the_spending_and_keeps_the_answer(backend):
    def respond(text):
        Path("cache").unlink()
        Path("cache").mkdir()
        return Verdict.ANSWERED, text

    backend.respond = respond
    with pytest.raises(turnwise.RowsError, match=r"The cache .* cannot be") as caught:
        turnwise.ask_each("Echo.", ["a", "b"], cache="cache", workers=1)
    assert caught.value.results == ["a", None]


def test_two_processes_share_a_cache(folder):
    code = (
        "import sys, pathlib; from turnwise._rows.cache import *; cache = Cache(pathlib.Path('cache'), 'q')\n"
        "for n in range(200): cache.add(CachedAnswer(f'{sys.argv[1]}{n}', 'é' * 9000, 'm'))"
    )
    writers = [subprocess.Popen([sys.executable, "-c", code, name], cwd=folder) for name in "ab"]
    cache, read = Cache(folder / "cache", "q"), set()
    while any(writer.poll() is None for writer in writers):
        read.update(cache.read_new())
    assert {*read, *cache.read_new()} == {
        CachedAnswer(f"{name}{n}", "é" * 9000, "m") for name in "ab" for n in range(200)
    }


def test_what_another_call_answers_meanwhile_is_not_asked(backend):
    def respond(text):
        if text == "a":
            turnwise.ask_each("Echo.", ["b"])
        return Verdict.ANSWERED, text

    backend.respond = respond
    assert (turnwise.ask_each("Echo.", ["a", "b"]), backend.asked) == (["a", "b"], ["a", "b"])


@pytest.mark.parametrize("verdict", [Verdict.FAULT, Verdict.REJECTED])
def test_an_unexplained_error_never_passes_for_a_failed_row_and_holds_up_no_other(backend, verdict):
    backend.respond = lambda text: (verdict, "Nobody knows.") if text == "0" else (Verdict.ANSWERED, text)
    with pytest.raises(turnwise.RowsError, match=r"No answer yet for 1 of 3 rows\.\n  row 0: Nobody knows") as caught:
        turnwise.ask_each("Echo.", range(3), errors="none", workers=1)
    assert (caught.value.results, backend.asked.count("0")) == ([None, "1", "2"], job.MAX_TRIES[verdict])


@pytest.mark.parametrize("verdict", [Verdict.FAULT, Verdict.REJECTED])
def test_an_error_that_does_not_repeat_costs_no_row(backend, verdict):
    backend.respond = lambda text: (verdict, "Once.") if len(backend.asked) in (1, 3) else (Verdict.ANSWERED, text)
    assert turnwise.ask_each("Echo.", range(3), workers=1) == ["0", "1", "2"]


@pytest.mark.parametrize(("verdict", "workers", "asked"), [(Verdict.FAULT, 1, 8), (Verdict.REJECTED, 4, 4)])
def test_an_error_on_a_second_row_stops_the_run(backend, verdict, workers, asked):
    backend.respond = lambda _: (verdict, "It is down.")
    with pytest.raises(turnwise.RowsError, match=r"It is down\.\nNo answer yet for 1,000 of"):
        turnwise.ask_each("Echo.", range(1000), errors="none", workers=workers)
    assert len(backend.asked) == asked


def test_a_cached_answer_is_read_by_todays_rule_and_only_a_wrong_one_is_asked_again(backend):
    backend.respond = lambda text: (Verdict.ANSWERED, text)
    calls(backend, rows=[".5", "**7**"], returns=int, retries=0)  # the cache holds each reply as it came
    backend.asked, backend.respond = [], lambda _: (Verdict.ANSWERED, "1")
    for _ in range(2):
        assert (turnwise.ask_each("Echo.", [".5", "**7**"], returns=int), backend.asked) == ([1, 7], [".5"])


def test_a_rate_limit_that_never_lifts_stops_the_run(backend, monkeypatch):
    monkeypatch.setattr(pace, "FIRST_PAUSE_SECONDS", 0)
    backend.respond = lambda _: (Verdict.BUSY, "429")
    with pytest.raises(turnwise.RowsError, match="429\nNo answer yet for 100 of"):
        turnwise.ask_each("Echo.", range(100), workers=1)
    assert backend.asked == ["0"] * (pace.MAX_PAUSES + 1)


def test_429s_that_come_together_halve_the_pace_once():
    it = pace.Pace(8)
    for _ in range(8):
        it.turned_away(0, now=100)
    assert (it.limit, it.resumes_at) == (4, 101)
    it.turned_away(it.round, now=101)
    assert (it.limit, it.resumes_at) == (2, 103)
    limits = [it.answered(it.round) or it.limit for _ in range(40)]
    assert limits == sorted(limits) and (limits[0], limits[-1]) == (2, 8)


def test_progress_gives_the_counts_the_cost_and_the_time_left(backend, monkeypatch):
    line = RowsProgress(4000, 1000, 150, 0, 2, cost=1.5, projected_cost=5.8, seconds_left=3725).line()
    assert line == "1,152 of 4,000 rows: 1,000 answered, 150 cached, 2 failed · $1.50 of about $5.80 · 1 h 2 min left"
    calls(backend, rows=range(5))
    monkeypatch.setattr(job, "TICK_SECONDS", 0)
    monkeypatch.setattr("turnwise._rows.script.show", (shown := []).append)
    calls(backend, rows=[*range(15), *[14] * 50], workers=1)
    assert {round(it.projected_cost, 6) for it in shown if it.cost} == {0.10}


def test_a_machine_with_another_version_says_so():
    request = batches.RowRequest("digest", "text")
    assert "Install one version everywhere" in batches.run_batch("0.0", "id", None, [request], "")[0].text
