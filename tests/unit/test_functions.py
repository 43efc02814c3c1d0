"""What Claude is told of the user's function, and which arguments reach it."""

import dataclasses
import functools
from datetime import date
from typing import Annotated, Literal

import pandas as pd
import pytest
from matplotlib import pyplot
from pydantic import Field

import turnwise
from turnwise._driver.events import ToolCall
from turnwise._session.function_output import FunctionOutput
from turnwise._session.functions import Function
from turnwise._views.calls import ToolCallView


@dataclasses.dataclass
class Period:
    start: date


def revenue(
    year: int,
    /,
    period: "Period | None" = None,
    _region: Annotated[Literal["EU", "US"], Field(description="Where")] = "EU",
    limit: int = Field(10, le=100),
) -> "NotImported":  # noqa: F821
    """Net revenue.

    In euros.
    """


def defined(source):
    exec(source, scope := {"pd": pd})
    return [value for value in scope.values() if callable(value)][-1]


def test_the_schema_comes_from_the_annotations_and_the_docstring():
    spec = Function(revenue).spec
    assert (spec.name, spec.description, spec.required) == ("revenue", "Net revenue.\n\nIn euros.", ("year",))
    assert list(spec.parameters) == ["year", "period", "_region", "limit"]
    assert (spec.parameters["_region"]["description"], spec.parameters["limit"]["maximum"]) == ("Where", 100)
    assert spec.definitions["Period"]["properties"]["start"]["format"] == "date"


def test_arguments_become_their_types():
    given = {"year": 2024, "period": {"start": "2024-03-01"}, "_region": "us"}
    named = {"period": Period(date(2024, 3, 1)), "_region": "US", "limit": 10}
    assert Function(revenue).arguments(given) == ([2024], named)


@pytest.mark.parametrize(
    ("given", "reason"),
    [
        ({}, "year: missing"),
        ({"year": 2024.5}, "year: 2024.5 is not a whole number"),
        ({"year": 1, "Limit": 5}, "Limit: unknown key"),
        ({"year": 1, "limit": 101}, "limit: 101 is not less than"),
        ({"year": 1, "period": {"start": 2024}}, "period.start: 2024 is not"),
    ],
)
def test_bad_arguments_are_named_and_never_repaired(given, reason):
    with pytest.raises(turnwise.TurnwiseError, match=f"revenue was not called(?s:.*){reason}"):
        Function(revenue).arguments(given)


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("def f(x): ...", "x has no type"),
        ("def f(*xs: int): ...", "xs takes any number"),
        ("def f(df: pd.DataFrame): ...", "the type of df cannot be described"),
        ("def f(x: 'Unknown'): ...", "the type of x cannot be described"),
        ("def f(): yield", "a generator"),
        ("def Bash(): ...", "Claude's own tools has that name"),
        ("def größe(): ...", "ASCII letters"),
        ("f = lambda: 1", "ASCII letters"),
        ("class Order: ...", "A tool is a function"),
    ],
)
def test_what_cannot_be_a_tool_is_an_error_where_it_is_defined(source, reason):
    with pytest.raises(turnwise.TurnwiseError, match=reason):
        turnwise.tool(defined(source))


def test_the_function_comes_back_and_only_it_is_read_only():
    function = defined("def f(x: int = 1): return x")
    assert turnwise.tool(read_only=True)(function) is function
    wrapper = functools.wraps(function)(lambda x=1: None)
    assert [Function(it).spec.profile.needs_approval for it in (function, wrapper)] == [False, True]
    assert Function(turnwise.tool(function)).spec.profile.needs_approval


def test_a_secret_in_a_default_or_the_docstring_is_not_told():
    spec = Function(defined("def f(url: str = 'db://me:hunter22@host'): 'Uses db://me:hunter22@host'")).spec
    assert "hunter22" not in f"{spec.description} {spec.parameters}"
    spec = Function(defined("def f(password: str = 'swordfish', colour: str = 'red'): ...")).spec
    assert [it["default"] for it in spec.parameters.values()] == ["[masked]", "red"]


def test_each_call_in_a_session_draws_a_figure_of_its_own():
    pyplot.close("all")
    for _ in range(2):
        with (output := FunctionOutput()).listening():
            (line,) = pyplot.plot([1, 2])
        assert (len(output.pictures(None)), len(line.axes.lines)) == (1, 1)


def test_a_folded_call_shows_its_arguments():
    call = ToolCall("id", "mcp__turnwise__revenue", {"year": 2024, "_region": "US"})
    assert ToolCallView(call, Function(revenue).spec.profile, None).name == "revenue year=2024, _region='US'"
