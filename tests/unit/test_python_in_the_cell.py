import re

import pytest

from support.screen import Screen
from turnwise._cell.tool_output import ToolOutputArea
from turnwise._cli.tool_profiles import full_name
from turnwise._driver import events as e
from turnwise._namespace.outputs.kept import Display
from turnwise._session.content import Finished
from turnwise._views.footer import Footer


def turn_of(calls, data):
    screen = Screen()
    for number in range(calls):
        screen.feed(e.ToolCall(str(number), full_name("run_python"), {"code": f"step({number})"}))
        area = ToolOutputArea(screen.display, None)
        area.show(Display(data(number)), None)
        area.finish([])
        screen.feed(e.ToolResult(str(number), ""))
        screen.display.paint()
    screen.display.close()
    return screen


def plot(number):
    return {"image/png": f"x{number:03}" * 5000, "text/plain": "<Figure>"}


@pytest.mark.parametrize("data", [plot, lambda number: {"text/plain": f"x{number:03}" * 50}], ids=["plots", "text"])
def test_ten_times_the_calls_cost_at_most_twelve_times_the_bytes(data):
    few, many = turn_of(20, data), turn_of(200, data)
    assert len("".join(many.everything_sent)) <= 12 * len("".join(few.everything_sent))
    assert len(many.outputs) < 50
    whole = str(many.outputs)
    places = [whole.index(f"x{number:03}" * 50) for number in range(200)]
    assert places == sorted(places)


def test_a_table_stays_a_table_while_there_is_room_and_is_then_its_text():
    def data(number):
        return {"text/html": f"<table><tr><td>cell {number}"} if number % 5 == 0 else plot(number)

    screen = turn_of(200, data)
    tables = [bundle["text/html"] for bundle in screen.outputs.values() if "text/html" in bundle]
    as_text = re.findall(r"cell (\d+)</pre>", str(screen.outputs))
    assert (len(screen.outputs) < 50, len(tables) >= 10) == (True, True)
    assert [it.split()[-1] for it in tables] + as_text == [str(number) for number in range(0, 200, 5)]


def test_a_total_keeps_what_was_replayed_apart_from_what_was_spent():
    total = Footer()
    for replayed in (True, False, False):
        total.count(Finished(1.0, 400_000, 10, 0.25), replayed=replayed)
    said = "3 turns in all · 1 replayed · 3.0 s · 1.2M tokens in, 30 out · $0.50 · $0.25 when recorded"
    assert total.render().plain == said
