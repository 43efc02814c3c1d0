"""`ask_each(columns=True)`: a frame of the rows' library, with a column for each field."""

import dataclasses
import enum
import json
import sys
from datetime import datetime
from decimal import Decimal
from typing import Annotated, Any, Literal, NamedTuple

import pandas as pd
import polars as pl
import pyarrow as pa
import pydantic
import pytest
from typing_extensions import TypedDict

import turnwise

LARGE = 2**60 + 1
Mood = enum.StrEnum("Mood", ["glad", "sad"])
ORDER = json.dumps({"id": LARGE, "paid": True})
FILLED = [{"id": LARGE, "paid": True}, {"id": None, "paid": None}]


@dataclasses.dataclass
class Order:
    id: int
    paid: bool


class OrderModel(pydantic.BaseModel):
    id: int
    paid: bool


class OrderKeys(TypedDict):
    id: int
    paid: bool


class OrderTuple(NamedTuple):
    id: int
    paid: bool


def frame_of(rows, returns=Order, **options):
    """The model echoes each row, so a row is its own answer."""
    return turnwise.ask_each("Echo.", rows, returns=returns, columns=True, retries=0, **options)


def one_field(kind, replies, rows=list):
    model = pydantic.create_model("One", it=(kind, ...))
    return frame_of(rows([*(f'{{"it": {reply}}}' for reply in replies), None]), model)["it"]


@pytest.mark.parametrize("returns", [Order, OrderModel, OrderKeys, OrderTuple, Annotated[Order | None, "an order"]])
def test_pandas_keeps_its_index_and_has_gaps_for_a_missing_row(backend, returns):
    index = pd.MultiIndex.from_tuples([("a", 1), ("a", 1)], names=["shop", "day"])
    expected = pd.DataFrame({"id": pd.array([LARGE, None], "Int64"), "paid": pd.array([True, None], "boolean")}, index)
    reply = f"[{LARGE}, true]" if returns is OrderTuple else ORDER
    pd.testing.assert_frame_equal(frame_of(pd.Series([reply, None], index), returns), expected)


def test_the_frame_is_of_the_rows_library_and_else_of_pandas(backend):
    for rows in (pl.Series([ORDER, None]), pl.DataFrame(FILLED)):
        assert frame_of(rows).to_dicts() == FILLED
    for rows in (pa.array([ORDER, None]), pa.Table.from_pylist(FILLED)):
        assert frame_of(rows).to_pylist() == FILLED
    pd.testing.assert_frame_equal(frame_of(iter([ORDER])), pd.DataFrame(FILLED[:1]))


@pytest.mark.parametrize("rows", [[], [None], pl.Series([None]), pa.array([None]), pd.Series([], dtype=str)])
def test_the_columns_are_there_when_no_row_has_an_answer(backend, rows):
    frame = frame_of(rows)
    assert (list(frame.column_names if isinstance(frame, pa.Table) else frame.columns), len(frame)) == (
        ["id", "paid"],
        len(rows),
    )


def test_a_failed_row_is_a_gap_and_the_error_holds_the_frame(backend):
    rows = pl.Series([ORDER, "no order"])
    with pytest.raises(turnwise.RowsError) as raised:
        frame_of(rows)
    assert raised.value.results.to_dicts() == frame_of(rows, errors="none").to_dicts() == FILLED


def test_answers_that_were_cached_without_columns_are_found(backend):
    turnwise.ask_each("Echo.", [ORDER], returns=Order)
    assert (len(frame_of([ORDER])), backend.asked) == (1, [ORDER])


def test_each_member_of_a_union_and_each_extra_key_has_its_columns(backend):
    class Refund(pydantic.BaseModel, extra="allow"):
        kind: Literal["refund"] = pydantic.Field(alias="Kind")

    frame = frame_of(pl.Series([ORDER, '{"Kind": "refund", "why": "late"}']), Order | Refund)
    assert frame.to_dicts() == [FILLED[0] | {"kind": None, "why": None}, FILLED[1] | {"kind": "refund", "why": "late"}]


@pytest.mark.parametrize(
    ("kind", "replies", "values"),
    [
        (float, ["0.1"], [0.1]),
        (int, [str(10**40)], [10**40]),
        (int | float, [str(LARGE), "0.5"], [LARGE, 0.5]),
        (int | str, ["1", '"a"'], [1, "a"]),
        (Decimal, ["1.5", "12345678901234567.891"], [Decimal("1.5"), Decimal("12345678901234567.891")]),
        (datetime, ['"0001-01-02"'], [datetime(1, 1, 2)]),
        (
            datetime,
            ['"2024-01-01"', '"2024-01-01T00:00Z"'],
            list(map(datetime.fromisoformat, ["20240101", "20240101T00Z"])),
        ),
        (Mood, ['"sad"'], [Mood.sad]),
        (list[int], ["[]", "[1]"], [[], [1]]),
        (Any, ['{"a": 1}', '{"b": 2}'], [{"a": 1}, {"b": 2}]),
    ],
)
def test_no_value_is_changed_to_fit_a_column(backend, kind, replies, values):
    column = one_field(kind, replies)
    assert (column.tolist()[:-1], column.isna().iloc[-1]) == (values, True)
    assert one_field(kind, replies, pl.Series).to_list() == [*values, None]
    try:
        assert one_field(kind, replies, pa.array).to_pylist() == [*values, None]
    except turnwise.RowsError as error:
        assert [result.it for result in error.results[:-1]] == values


def test_a_record_in_a_field_is_a_struct_in_polars(backend):
    assert one_field(Order, [ORDER], pl.Series).struct.field("id").to_list() == [LARGE, None]


@pytest.mark.parametrize("returns", [None, int, list[Order], dict[str, int], Order | str, pydantic.RootModel[int]])
def test_a_type_without_fields_is_refused_before_anything_is_sent(backend, returns):
    with pytest.raises(turnwise.TurnwiseError, match="needs returns to have fields"):
        frame_of([ORDER], returns)
    assert not backend.asked


def test_a_list_with_no_pandas_is_refused_before_anything_is_sent(backend, monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(turnwise.TurnwiseError, match="needs pandas"):
        frame_of([ORDER])
