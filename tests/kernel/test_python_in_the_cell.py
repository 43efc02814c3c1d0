"""What the user gets of Claude's Python, and of many calls in one cell."""

import base64
import re

import pytest
from playwright.sync_api import expect

from support.model import Gate, call, python
from support.screen import Screen
from turnwise._cell.tool_output import ToolOutputArea
from turnwise._driver import events as e
from turnwise._namespace.outputs.kept import Display
from turnwise._offline.server import Answer
from turnwise._session.content import Finished
from turnwise._session.tool_names import RUN_PYTHON
from turnwise._views.footer import Footer

TRAINING = """
from IPython.display import HTML, clear_output
import matplotlib.pyplot as plt
print("warming" + " up")
display("named" + " display", display_id=True)
for n in range(4):
    clear_output(wait=True)
    print("epoch", n)
    display(HTML(f"<b>loss {n}</b>"))
    plt.figure(figsize=(3, 1)).gca().plot([n]); plt.show()
clear_output(wait=True)
"""
IN_A_WIDGET = """
import ipywidgets
print("out" + "side")
display(out := ipywidgets.Output())
for n in range(3):
    with out:
        clear_output()
        print("inside", n)
"""
SVG = '<svg xmlns="http://www.w3.org/2000/svg" width="{}" height="9"><rect width="99" height="9" fill="teal"/></svg>'


def turn_of(calls, data):
    screen = Screen()
    for number in range(calls):
        screen.feed(e.ToolCall(str(number), RUN_PYTHON, {"code": f"step({number})"}))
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


def test_calls_in_one_cell_share_a_total_and_leave_room_for_the_result(magics, model):
    magics.run("import asyncio, turnwise\nfrom IPython.display import clear_output")
    cell = magics.run("for n in range(60): print(turnwise.ask(str(n)))\n'result'")
    (total,) = re.findall(r".*tokens in.*", cell.text)
    assert (total.startswith("60 turns in all"), cell.text.endswith("echo: 59\n'result'")) == (True, True)
    assert shown(cell) < 6

    model.fallback = Answer(["Yes."], thinking="Hmm.")
    cell = magics.run("for n in range(60): print(turnwise.ask(str(n)))")
    assert (shown(cell) < 50, cell.text.count("Thinking: Hmm."), cell.text.count("Yes.")) == (True, 60, 60)
    assert re.findall("Hmm|Yes", cell.text)[:20] == ["Hmm", "Yes"] * 10

    model.fallback = None
    cell = magics.start(
        f"await asyncio.gather(*map(turnwise.ask_async, ['{model.scene(gate := Gate(''))}', *'abcde']))"
    )
    magics.until(lambda: "…" in cell.text)
    gate.open()
    assert (shown(magics.finish(cell)) < 5, "6 turns in all" in cell.text) == (True, True)

    cell = magics.run("for n in range(3): clear_output(); turnwise.ask('again')")
    after_clearing = [it for it in cell.messages if it["msg_type"] in ("clear_output", "display_data")][-1]
    assert "3 turns in all" in after_clearing["content"]["data"]["text/plain"]


def shown(cell):
    """How many outputs a front end makes, which joins neighbouring prints."""
    kinds = [it["msg_type"] for it in cell.messages if it["msg_type"] in ("stream", "display_data", "execute_result")]
    return sum(kind != "stream" or before != "stream" for before, kind in zip(["", *kinds], kinds, strict=False))


def test_a_large_image_is_a_thumbnail_in_the_cell_and_whole_for_claude(magics, model, folder):
    magics.run("import os, PIL.Image\nphoto = PIL.Image.frombytes('RGB', (1000, 1000), os.urandom(3_000_000))")
    magics.run("photo.save('photo.png')")
    cell = magics.run(f"%ask @photo {model.scene(call('Read', file_path=str(folder / 'photo.png')), 'Seen.')}")
    assert (cell.markdown.count("<img"), len(cell.markdown) < 300_000) == (2, True)
    assert len(base64.b64decode(model.images()[0]["data"])) > 200_000


def test_a_flood_shows_its_start_and_its_end_and_a_forked_child_is_heard(magics, model):
    code = "import os\nif not os.fork(): print('chi' + 'ld', flush=True); os._exit(0)\nos.wait()\n"
    code += "for n in range(10**5): print(n)\n1 / 0"
    cell = magics.run(f"%ask {model.scene(python(code), 'Done.')}")
    assert re.search(r"\n0\n1\n.*only the end is shown.*99999\n.*ZeroDivisionError", cell.text, re.DOTALL)
    assert "child" in cell.text


def test_in_jupyterlab_a_clear_takes_only_its_own_call_and_svg_plots_all_stay(lab, model):
    first = Answer(["Training now."], [("run_python", {"code": "print('ke' + 'pt')"})])
    training = model.scene(first, python(TRAINING), python(IN_A_WIDGET), "The answer.")
    plots = [python(f"display({{'image/svg+xml': {SVG.format(100 + n)!r}}}, raw=True)") for n in range(30)]
    allow = "%config Turnwise.allowed_tools = ['run_python']"
    lab.create(allow, training, model.scene(*plots, "All drawn."))
    lab.run(0)
    expect(output := lab.run(1)).to_contain_text("The answer.")
    said = re.findall(
        r"Training now|kept|warming up|named display|epoch \d|loss \d|outside|inside \d", output.inner_text()
    )
    assert said == ["Training now", "kept", "epoch 3", "loss 3", "outside", "inside 2"]
    expect(output.locator("img")).to_have_count(1)
    assert set(re.findall(r"outside|inside \d", model.result())) == {"outside", "inside 2"}

    expect(output := lab.run(2)).to_contain_text("All drawn.")
    expect(output.locator("img")).to_have_count(30)
    assert output.locator("img").evaluate_all("all => all.map(it => it.naturalWidth)") == list(range(100, 130))
