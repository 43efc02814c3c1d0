"""A typed answer is what Claude said, or it does not fit."""

import dataclasses
import enum
import json
import sys
import typing
import uuid
from collections import Counter
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import pydantic
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel, Field
from typing_extensions import TypedDict

import turnwise
from turnwise._session.typed import Shape

YesNo = Literal["yes", "no"]
Mood = enum.StrEnum("Mood", ["glad", "sad"])
Stars = enum.IntEnum("Stars", ["ONE", "TWO"])
Small = Annotated[int, Field(le=5)]


class Item(BaseModel):
    price: float = 0.0


class Order(BaseModel):
    items: list[Item]
    due: date | None = None
    total: Decimal = Field(Decimal(0), alias="grandTotal")


class Open(BaseModel, extra="allow"):
    name: str


class Tidied(BaseModel, strict=True):
    name: Annotated[str, pydantic.AfterValidator(str.title)]
    size: tuple[int, int]


class Prepared(BaseModel):
    day: date
    mood: Mood

    @pydantic.model_validator(mode="before")
    @classmethod
    def unchanged(cls, data):
        return data


class Odd(BaseModel):
    number: int

    @pydantic.field_validator("number")
    @classmethod
    def is_odd(cls, number):
        assert number % 2, "it is even"
        return number


class Cat(BaseModel):
    kind: Literal["cat"]


class Dog(BaseModel):
    kind: Literal["dog"]
    friend: "Annotated[Cat | Dog, Field(discriminator='kind')] | None" = None


@dataclasses.dataclass
class Point:
    x: int
    y: int = 0


class Pair(NamedTuple):
    left: int
    right: str


class Note(TypedDict, total=False):
    text: str


RIGHT = [
    (str, '"as it is"', '"as it is"'),
    (int, "\ufeff 4\r\n", 4),
    *((int, said, 42) for said in ("**42**", "`42`", "42.", '"42"', "42.0", "4.2e1", "+42", "```json\r\n42\r\n```")),
    (int, "Of 120 rows, those that are late:\n```\n42\n```\nThat is 42 in all.", 42),
    (int, str(10**30 + 1), 10**30 + 1),
    (Item, '{"price": 12.5}\nThe price is 12.5, from 120 rows.', Item(price=12.5)),
    (Item, '{"price": 12.50}\nThat price is $12.5.', Item(price=12.5)),
    (list[int], "[1, 2]\nThese are all that the 120 rows have.", [1, 2]),
    (float, ".85", 0.85),
    (float, "-.5", -0.5),
    (float, "3", 3.0),
    (float, "6.022e23", 6.022e23),
    (float, "3.14159265358979323846", 3.141592653589793),
    (float | int, str(2**60 + 1), 2**60 + 1),
    (Decimal, "12345678901234567.89", Decimal("12345678901234567.89")),
    (list[Decimal], '[12.50, "0.10", 3]', [Decimal("12.50"), Decimal("0.10"), Decimal(3)]),
    (Fraction, '"1/3"', Fraction(1, 3)),
    (Fraction, "0.12345678901234567890123", Fraction(12345678901234567890123, 10**23)),
    *((bool, said, True) for said in ("true", "True", "Yes.", '"true"')),
    *((str | None, said, None) for said in ("null", "None", "NULL", "None.", "`null`")),
    (str | None, '"None"', "None"),
    (str | None, "'None'", "None"),
    (str | None, "Paris", "Paris"),
    (int, "```yaml\n42\n```", 42),
    (bool, "true\n\nThere is no doubt.", True),
    (str | None, "1.10", "1.10"),
    (str | None, '"See [1]."', "See [1]."),
    (str | None, ".NET", ".NET"),
    (int | str, '"5"', "5"),
    (YesNo, "**yes**", "yes"),
    (YesNo, "**Yes.**", "yes"),
    (YesNo, "```\nno\n```", "no"),
    (YesNo, '"yes"\n\nIt says "late", by 2 weeks.', "yes"),
    (Literal["spam", "not spam"], "Not  Spam.", "not spam"),
    (Literal["U.S.", "C++"], "u.s.", "U.S."),
    (Literal["none", "mild"], "None", "none"),
    (Literal["1", "2"], "2", "2"),
    (Literal["us", "US"], "US", "US"),
    (Stars, '"2"', Stars.TWO),
    (dict[str, list[YesNo | int]], '{"Yes": ["NO", 1, "Yes"]}', {"Yes": ["no", 1, "yes"]}),
    (tuple[str, Mood | None], '["Glad", "Glad"]', ("Glad", Mood.glad)),
    (dict[Mood, int], '{"Glad": 1}', {Mood.glad: 1}),
    (dict[int, bool], '{"1": true}', {1: True}),
    (Counter[str], '{"a": 2}', Counter(a=2)),
    (set[int], "[2, 1]", {1, 2}),
    (Pair, '[1, "a"]', Pair(1, "a")),
    (Any, '{"a": [1, 1.0, null, "1"]}', {"a": [1, 1.0, None, "1"]}),
    (date, "2024-01-31.", date(2024, 1, 31)),
    (datetime, '"2024-01-31"', datetime(2024, 1, 31)),
    (date | str, '"soon"', "soon"),
    (timedelta, '"1 day, 2:00:00"', timedelta(hours=26)),
    (list[str], 'Here:\n```json\n["a"]\n```\nDone.', ["a"]),
    (list[str], 'From df["city"][0], as [the docs](x) say:\n["a"]', ["a"]),
    (list[int], "The counts are: [1, 2]. Anything else?", [1, 2]),
    (Point, 'Sure.\n{"x": 1}', Point(1)),
    (Point, '{"x": 1}\n\nI read all 3 rows [of the file].', Point(1)),
    (Point, 'The columns are ["x", "z"].\n```json\n{"x": 1}\n```', Point(1)),
    (Point, 'It is {"x": 1}, I think.', Point(1)),
    (Point, '```python\ndf.x.max()\n```\n```json\n{"x": 1}\n```', Point(1)),
    (Point, '{"x":1}\nOnce more:\n{"x": 1}', Point(1)),
    (Note, '{"text": "a } and a ``` and a \\""}', {"text": 'a } and a ``` and a "'}),
    (Open, '{"name": "Ünal", "age": 3}', Open(name="Ünal", age=3)),
    (Tidied, '{"name": "ann", "size": [1, 2]}', Tidied(name="Ann", size=(1, 2))),
    (Prepared, '{"day": "2024-01-31", "mood": "Sad"}', Prepared(day=date(2024, 1, 31), mood=Mood.sad)),
    (Order, '{"items": [{"price": "1.5"}], "grandTotal": 1.50}', Order(items=[Item(price=1.5)], grandTotal="1.50")),
    (Dog, '{"kind": "Dog", "friend": {"kind": "CAT"}}', Dog(kind="dog", friend=Cat(kind="cat"))),
]
WRONG = [
    *((int, said, "is not a whole number") for said in (".5", "true", "1,200", "007", "12%", "12.000", "1e9999")),
    *((int, said, "no JSON value") for said in ("It is not 42.", "1 200", "3 million", "", "**1** or **2**")),
    (int, "41\n42", "more than one"),
    (int, "```\n42\n```\nSorry, I meant 43.", "name another"),
    (int | None, "null\nOn second thought, 12.", "name another"),
    (YesNo, '```json\n"yes"\n```\nActually, no.', "name another"),
    (bool, "true\nCorrection: False.", "name another"),
    (Item, '{"price": 12.5}\nSorry, the `price` should be 13.', "name another"),
    (Order, '{"items": [{"price": 1}, {"price": 2}]}\nWait, the second price is 3.', "name another"),
    (dict[str, YesNo], '{"late": "yes"}\nOn reflection, late: no.', "name another"),
    (list[int], "[1, 2]\nSorry, I meant 1 and 3.", "name another"),
    (bool, "false\n\nActually, yes.", "name another"),
    (int, "```41\n42```", "more than one"),
    (YesNo, "```yes\nno\n```", "no JSON value"),
    (str | None, "*.csv*", "needs quotes"),
    (dict[Decimal, int], '{"1.0": 1, "1.00": 2}', "given twice"),
    (dict[date, int], '{"2024-01-31": 1, "2024-01-31T00:00": 2}', "given twice"),
    (bool, "1", "is not true or false"),
    (list[bool], '["off"]', '0: "off" is not true or false'),
    (Literal[0, 1], "true", "is not one of [0, 1]"),
    (Stars, "true", "is not one of"),
    (Literal["us", "US"], "Us", "is not one of"),
    (Literal["us"] | Literal["US"] | int, '"Us"', "more than one"),
    (YesNo | None, "Yes and no", "no JSON value"),
    *((float, said, "is not a number") for said in ("NaN", '"inf"', "1_000", "false", "$5")),
    *((float, said, "cannot be held") for said in ("1e400", "1e-400", str(2**60 + 1), "12345678901234567.89")),
    (list[float], "[NaN]", "NaN is not a number"),
    (list[str], "[1]", "0: 1 is not a string"),
    (str | None, "Inc.", "needs quotes"),
    (Annotated[str, Field(min_length=1)], "null", "is not a string"),
    *((datetime, said, "is not a") for said in ("2024", '"2024"', "1700000000", '"2024-01-31T00:00:00.123456789"')),
    (datetime | str, '"2024"', "is not a time"),
    (list[date] | list[str], '["0"]', "is not a date"),
    (dict[date, int], '{"0": 1}', "is not a date"),
    (list[Small | datetime], "[2024]", "less than or equal to 5"),
    (date, '"2024-01-31T00:00:00+05:00"', "is not a date"),
    (date, '"2024-02-30"', "day value is outside"),
    (time, "3600", "is not a"),
    *((timedelta, said, "is not a") for said in ("90", '"P1M"', '"P1Y"', '"01:30"', '"-1 day, 23:00:00"')),
    (Item, '{"Price": 12.5}', "Price: unknown key"),
    (Order, '{"items": [{}, {"cost": 1}]}', "items.1.cost: unknown key"),
    (Order, '{"items": [], "total": 5}', "total: unknown key"),
    (Order, '{"items": [], "due": 0}', "due: 0 is not a"),
    (Point, '{"x": 1, "Y": 2}', "Y: unknown key"),
    (Point, '{"x": "many"}', 'x: "many" is not a whole number'),
    (Point, "{}", "x: missing"),
    (Note, '{"txt": "a"}', "txt: unknown key"),
    (Odd | Item, '{"number": 2}', "it is even"),
    (Point, '{"x": 1, "x": 2}', '"x" is given twice'),
    (dict[Mood, int], '{"glad": 1, "Glad": 2}', "Glad: given twice"),
    (dict[int, int], '{"1": 1, "01": 2}', "is not a whole number"),
    (set[int], "[1, 1.0]", "an item twice"),
    (tuple[int, int], "[1, 2, 3]", "at most 2 items"),
    (Point, '```json\n{"x": 1}\n```\nNo, wait:\n{"x": 2}', "more than one"),
    (Point, '```json\n{"x": 1}\n```\nMake that {x: 2}.', "more than one"),
    (Point, '{"x": 1}{"x": 2}', "more than one"),
    (list[str] | None, 'null\nNo, it is ["a"].', "more than one"),
    (Point, 'At first {"x": 1}, but:\n{"x": 2}', "more than one"),
    (list[int], "[1][2]", "more than one"),
    (list[int], "```\n[1]\n```\nOr rather [1, 2].", "more than one"),
    (list[int], "I cannot tell from source [1].", "no JSON value"),
    (list[int], "[1] does not say.", "no JSON value"),
    (list[int], '{"rows":\n[1, 2]\n', "not valid JSON"),
    (list[int], "[1, 2],\n3]", "not valid JSON"),
    (Item, '{"price": 1}, "tax": 2}', "not valid JSON"),
    (Any, "[" * 100_000 + "]" * 100_000, "nested too deeply"),
]


def short(value):
    return value[:40] if isinstance(value, str) else None


@pytest.mark.parametrize(("returns", "answer", "value"), RIGHT, ids=short)
def test_a_right_answer_becomes_its_value(returns, answer, value):
    assert repr(Shape(returns).value(answer)) == repr(value)


@pytest.mark.parametrize(("returns", "answer", "reason"), WRONG, ids=short)
def test_any_other_does_not_fit_and_the_error_says_why(returns, answer, reason):
    with pytest.raises(turnwise.AnswerError) as raised:
        Shape(returns).value(answer)
    assert raised.value.raw == answer and reason in str(raised.value.__cause__)


def test_the_prompt_by_which_recorded_answers_are_found_is_unchanged():
    assert Shape(dict[int, bool]).context == (
        "<answer-format>\nA program reads your final reply to the next message. Reply with one JSON value and nothing "
        'else. It must match this JSON Schema:\n{"additionalProperties": {"type": "boolean"}, "type": "object"}\n'
        "</answer-format>",
    )


def test_a_typed_dict_works_or_the_error_says_what_to_import():
    class Plain(typing.TypedDict):
        a: int

    if sys.version_info >= (3, 12):
        assert Shape(list[Plain]).value('[{"a": 1}]') == [{"a": 1}]
    else:
        with pytest.raises(turnwise.TurnwiseError, match="from typing_extensions import TypedDict"):
            Shape(list[Plain])


class Case(NamedTuple):
    """A value of a type, in JSON and in one of the other ways that a model might write it."""

    returns: Any
    value: Any
    json: str
    loose: str


def scalars(returns, values, *spellings):
    def case(value, spell):
        exact = str(value) if returns is Decimal else pydantic.TypeAdapter(returns).dump_json(value).decode()
        return Case(returns, value, exact, spell(value))

    return st.builds(case, values, st.sampled_from([str, lambda it: json.dumps(str(it)), *spellings]))


def without_zero(number):
    return str(number).replace("0.", ".", 1) if abs(number) < 1 else str(number)


ZONES = st.sampled_from([None, UTC, timezone(timedelta(hours=-3, minutes=-30))])
GROUPED = ["{:,}".format, "{:_}".format, lambda it: f"{it:,}".replace(",", " ")]
SCALARS = st.one_of(
    scalars(int, st.integers(), "{:+}".format, "{}.0".format, "{:04}".format, "{}00%".format),
    scalars(float, st.floats(allow_nan=False, allow_infinity=False), without_zero, "{:.17e}".format),
    scalars(Decimal, st.decimals(allow_nan=False, allow_infinity=False), without_zero),
    scalars(bool, st.booleans(), lambda it: str(int(it)), lambda it: "Yes" if it else "No"),
    scalars(YesNo, st.sampled_from(["yes", "no"]), str.upper, lambda it: json.dumps(it.title())),
    scalars(Mood, st.sampled_from(Mood), str.title),
    scalars(Stars, st.sampled_from(Stars), lambda it: it.name),
    scalars(date, st.dates(), lambda it: str(it.year), lambda it: f'"{it:%Y%m%d}"', lambda it: f'"{it:%d/%m/%Y}"'),
    scalars(datetime, st.datetimes(timezones=ZONES), lambda it: str(it.year), lambda it: f'"{it:%Y%m%d%H%M}"'),
    scalars(time, st.times(timezones=ZONES), lambda it: f"{it:%H%M}"),
    scalars(timedelta, st.timedeltas(timedelta(-364), timedelta(364)), lambda it: str(it.days)),
    scalars(uuid.UUID, st.uuids(), lambda it: it.hex.upper()),
    scalars(Path, st.sampled_from([Path(".env"), Path("../a.b"), Path("etc.")])),
    scalars(str | None, st.none(), lambda _: "NULL").filter(lambda it: it.loose != '"None"'),
    st.text().map(lambda it: Case(str | None, it, json.dumps(it), json.dumps(it, ensure_ascii=False))),
)
GROUPED_NUMBERS = scalars(int, st.integers(1000), *GROUPED, lambda it: f"{it:,}".replace(",", "."))


@st.composite
def nested(draw, inner):
    it, key = draw(inner), draw(st.sampled_from(["field", "Field", "the field"]))
    record = draw(
        st.sampled_from(
            [
                pydantic.create_model("Model", field=(it.returns, None)),
                dataclasses.make_dataclass("Record", [("field", it.returns, None)]),
                TypedDict("Fields", {"field": it.returns}, total=False),
            ]
        )
    )
    return draw(
        st.sampled_from(
            [
                Case(list[it.returns], [it.value], f"[{it.json}]", f"[{it.loose}]"),
                Case(tuple[it.returns, bool], (it.value, True), f"[{it.json}, true]", f"[{it.loose}, true]"),
                Case(dict[int, it.returns], {7: it.value}, f'{{"7": {it.json}}}', f'{{"7": {it.loose}}}'),
                Case(it.returns | None, *it[1:]),
                Case(record, record(field=it.value), f'{{"field": {it.json}}}', f'{{"{key}": {it.loose}}}'),
            ]
        )
    )


CASES = st.one_of(SCALARS, nested(SCALARS), nested(nested(SCALARS)))
SETTINGS = [
    "{}",
    " {}\r\n",
    "```json\n{}\n```",
    "Here:\n\n{}",
    "{}\n\nI hope that helps.",
    "So:\n```\n{}\n```\nOK?",
]
LOOSE_SETTINGS = [*SETTINGS, "{}.", "**{}**", "`{}`", "The answer is {}.", "Answer: {}"]


def is_that_value_or_does_not_fit(case, reply):
    shape = Shape(case.returns)
    return not shape.fits(reply) or shape.value(reply) == case.value


@settings(max_examples=300)
@given(CASES, st.sampled_from(SETTINGS))
def test_any_value_in_json_fits(case, setting):
    assert Shape(case.returns).value(setting.format(case.json)) == case.value


@settings(max_examples=600)
@given(CASES | GROUPED_NUMBERS, st.sampled_from(LOOSE_SETTINGS))
def test_however_a_value_is_spelled_the_result_is_that_value_or_does_not_fit(case, setting):
    assert is_that_value_or_does_not_fit(case, setting.format(case.loose))


@settings(max_examples=200)
@given(
    st.sampled_from([(int, st.integers()), (list[int], st.lists(st.integers())), (bool, st.booleans())]).flatmap(
        lambda it: st.tuples(st.just(it[0]), it[1], it[1])
    ),
    st.sampled_from(SETTINGS),
    st.sampled_from(LOOSE_SETTINGS),
)
def test_a_draft_is_never_taken_for_its_correction(values, first, second):
    returns, draft, value = values
    reply = f"{first.format(json.dumps(draft))}\nThat was wrong.\n{second.format(json.dumps(value))}"
    assert is_that_value_or_does_not_fit(Case(returns, value, "", ""), reply)
