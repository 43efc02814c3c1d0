"""The extension in a real JupyterLab: the status, requests, reloads, renames and habits."""

import base64
import io
import json
import re
import threading

import PIL.Image
from playwright.sync_api import expect

from support import lab as jupyter
from support import machine
from support.lab import button, everywhere, text_of
from support.model import PATIENCE, Gate, call, python
from turnwise._offline.server import Answer

TOUCH = call("Bash", command="touch made")
FILLER = [f"%%python\n# filler {number}\n\n\n" for number in range(28)]


def run_by_id(lab, id):
    """For a long notebook, of which only a part is in the page."""
    lab.evaluate(f"panel.content.activeCellIndex = panel.content.widgets.findIndex(it => it.model.id == '{id}')")
    lab.command("notebook:run-cell", wait=False)


def scroll_to(lab, index):
    for _ in range(2):
        lab.evaluate(f"await panel.content.scrollToItem({index})")


@everywhere
def test_the_status_and_stop_are_in_view_at_the_bottom_of_a_long_notebook(lab, model, app):
    blocked = python("import time; time.sleep(600)")
    lab.create("hello", *FILLER, f"%%ask --bg\n{model.scene(Gate())}", "%clear", model.scene(blocked), app=app)
    lab.run(0)
    expect(button(lab.toolbar, "Stop")).to_be_disabled()
    scroll_to(lab, 31)
    for id in ("c29", "c30"):
        run_by_id(lab, id)
    expect(lab.toolbar).to_contain_text("running · 1 held: /clear")
    button(lab.toolbar, "Stop").click()
    expect(lab.toolbar).to_contain_text("idle")
    lab.until_idle()

    run_by_id(lab, "c31")
    button(lab.page, "Allow").first.click()
    expect(lab.page.get_by_text("Allowed by you")).to_be_attached()
    expect(lab.page.locator(".jp-Notebook-ExecutionIndicator")).to_have_attribute("data-status", "busy")
    button(lab.toolbar, "Stop").click()  # while Claude's Python holds the main thread
    lab.until_idle()
    expect(lab.page.locator(".jp-Notebook").get_by_text("idle at")).to_be_attached()
    cells = lab.saved()
    assert [cell.id for cell in cells if "default mode" in text_of(cell)] == ["c31"]
    assert "widget-view" not in str(cells)


def test_a_request_out_of_view_is_pinned_and_answered_by_keyboard(lab, model, folder):
    blocking = f"%%python\nimport turnwise\nturnwise.ask('{model.scene(TOUCH)}')"
    lab.create(blocking, "%%python\nopen('next', 'w').close()", *FILLER)
    expect(button(lab.start(0), "Allow")).to_be_visible()
    expect(lab.pinned.locator("form")).to_have_count(0)
    scroll_to(lab, 29)
    expect(button(lab.pinned, "Allow")).to_be_in_viewport()
    expect(lab.pinned).to_contain_text("touch made")
    button(lab.pinned, "Go to its cell").click()
    expect(lab.pinned.locator("form")).to_have_count(0)
    expect(button(lab.output(0), "Allow")).to_be_in_viewport()

    lab.page.keyboard.press("Alt+j")
    lab.page.keyboard.press("Enter")
    expect(lab.finish(0)).to_contain_text("Allowed by you")
    assert (folder / "made").exists()
    lab.page.keyboard.press("ArrowDown")
    lab.page.keyboard.press("Shift+Enter")
    machine.eventually((folder / "next").exists)


def test_a_background_request_is_pinned_and_a_choice_of_one_is_one(lab, model):
    options = [{"label": label, "description": "<img src=x>"} for label in ("Bar", "Line")]
    asked = call("AskUserQuestion", questions=[{"question": "Which <b>chart</b>?", "header": "h", "options": options}])
    lab.create(f"%%ask --bg\n{model.scene(asked, call('Bash', command='touch a'))}")
    lab.run(0)
    button(lab.pinned, "Answer").click()
    expect(lab.pinned).to_contain_text("Which <b>chart</b>?: Choose or write an answer")
    lab.pinned.get_by_role("textbox").fill("Pie")
    for label in ("Bar", "Line"):
        lab.pinned.get_by_role("radio", name=label).check()
    expect(lab.pinned.locator("img, legend b")).to_have_count(0)
    button(lab.pinned, "Answer").click()
    lab.pinned.get_by_placeholder("tell Claude why").press_sequentially("not now\n")
    expect(lab.output(0)).to_contain_text(re.compile("You answered: Line.*Denied by you: not now", re.DOTALL))


@everywhere
def test_after_a_reload_the_cell_is_repainted_and_goes_on_streaming(lab, model, app):
    words, gates = [f"word{number} " for number in range(100)], [threading.Event() for _ in range(2)]

    def stream():
        for number, word in enumerate(words):
            if number in (9, 50):
                gates[number > 9].wait(PATIENCE)
            yield word

    lab.create("%%python\nx = 1", "an older text", app=app)
    lab.set_source("c1", scene := model.scene(python("print('pri' + 'nted')"), Answer(stream())))
    button(lab.start(1), "Allow").click()
    expect(lab.output(1)).to_contain_text("word8")
    lab.open(app=app, ready=False)
    expect(lab.output(1)).to_contain_text(re.compile("printed.*word8", re.DOTALL))
    expect(lab.cell(1).locator(".jp-InputPrompt")).to_have_text("[*]:")
    expect(lab.toolbar).to_contain_text("running")
    gates[0].set()
    expect(lab.output(1)).to_contain_text("word49")
    gates[1].set()
    expect(lab.finish(1)).to_contain_text("idle at")
    cell = lab.saved()[1]
    assert (cell.source, cell.execution_count, text_of(cell).count("printed")) == (scene, 1, 1)
    assert re.findall(r"word\d+ ", text_of(cell).replace("\n", " ") + " ") == words


def test_a_request_outlives_a_reload_and_a_second_tab_shows_the_same(lab, model, folder):
    lab.create("%%python\npass", "%%python\npass")
    lab.evaluate(f"panel.model.sharedModel.insertCell(1, {{cell_type: 'code', source: '{model.scene(TOUCH)}'}})")
    expect(button(lab.start(1), "Allow")).to_be_visible()
    lab.open(ready=False)
    expect(button(lab.output(1), "Allow")).to_be_visible()  # in a cell that was never saved
    second = jupyter.Lab(lab.page.context.new_page(), lab.port, folder, lab.log)
    lab.saved()
    second.open(app="lab/workspaces/second/tree", ready=False)
    expect(second.toolbar).to_contain_text("waiting for you")
    button(second.output(1), "Allow").click()
    for tab in (second, lab):
        tab.page.bring_to_front()
        expect(tab.finish(1)).to_contain_text(re.compile("Allowed by you.*tool said", re.DOTALL))
        expect(tab.toolbar).to_contain_text("idle")
    assert "waiting for you" not in text_of(lab.saved()[1])


def test_the_status_is_true_after_a_reload_at_rest_and_after_clearing(lab, model):
    gates = [Gate(), Gate()]
    lab.create("hello", *map(model.scene, gates))
    lab.run(0)
    lab.saved()
    for index, disturb in enumerate([lab.open, lambda: lab.command("notebook:clear-all-cell-outputs")], 1):
        disturb()
        expect(button(lab.start(index), "Stop")).to_be_enabled()
        expect(lab.output(index)).to_contain_text("running (started by you)")
        gates[index - 1].open()
        expect(lab.finish(index)).to_contain_text("idle at")
        assert [cell.id for cell in lab.saved() if "default mode" in text_of(cell)] == [f"c{index}"]


def test_a_status_does_not_outlive_its_kernel(lab, model):
    def statuses():
        return [cell.id for cell in lab.saved() if "default mode" in text_of(cell)]

    lab.create("hello", *(f"%%ask --bg\n{model.scene(Gate())}" for _ in range(2)), "again")
    lab.run(0)
    lab.saved()
    lab.shut_down_kernels()
    lab.open()
    expect(button(lab.start(1), "Stop")).to_be_enabled()
    assert statuses() == ["c1"]

    lab.shut_down_kernels()  # with the widget in the file
    lab.open()
    expect(lab.output(1)).to_contain_text(re.compile(r"(starting|running.*) at \d\d:\d\d on \d\d \w+"))
    assert not lab.evaluate("return panel.model.dirty")

    expect(button(lab.start(2), "Stop")).to_be_enabled()
    lab.evaluate("await panel.sessionContext.restartKernel()")
    lab.until_idle()
    expect(lab.run(3)).to_contain_text("idle at")
    expect(lab.output(2)).to_contain_text("The kernel ended while work was going on.")
    assert (statuses(), "widget-view" in str(lab.saved())) == (["c3"], False)


def test_a_second_view_leaves_the_status_live(lab, model):
    lab.create("hello", f"%%ask --bg\n{model.scene(Gate())}")
    lab.run(0)
    expect(button(lab.run(1), "Stop")).to_be_enabled()
    expect(lab.output(1)).to_contain_text("begun")
    lab.command("docmanager:clone")
    expect(lab.toolbar).to_have_count(2)
    assert "widget-view" in lab.evaluate("return panel.model.toString()")


def test_the_toolbar_has_room_for_a_modes_warning_and_for_what_is_held(lab, model):
    lab.create("%permissions acceptEdits", f"%%ask --bg\n{model.scene(Gate())}", "%clear")
    for index in (0, 1):
        lab.run(index)
    lab.start(2)
    expect(state := lab.toolbar.get_by_role("status")).to_have_text("running · 1 held: /clear")
    assert state.evaluate("it => it.scrollWidth <= it.clientWidth")
    expect(lab.toolbar.get_by_text("⚠ acceptEdits")).to_be_in_viewport(ratio=1)


def test_conversations_and_the_recording_follow_a_rename_and_no_namesake_gets_them(lab, model, folder):
    lab.create("%replay", "one", "two", "%resume", "three", name="Untitled.ipynb")
    for index in (0, 1):
        lab.run(index)
    lab.evaluate("await panel.context.rename('sales.ipynb')")
    machine.eventually((folder / "sales.turns.jsonl").exists)
    lab.run(2)
    assert [path.read_text().count("\n") for path in folder.glob("*.jsonl")] == [2]
    lab.evaluate("await panel.sessionContext.restartKernel()")
    lab.until_idle()
    expect(lab.run(3)).to_contain_text("Resumed “one”")
    lab.run(4)
    assert model.heard() == ["one", "two", "three"]

    lab.saved("sales.ipynb")
    lab.shut_down_kernels()
    (folder / "sales.ipynb").rename(folder / "closed.ipynb")
    lab.open("closed.ipynb", app="lab/workspaces/first/tree")
    expect(lab.toolbar).to_be_visible()
    expect(lab.run(0)).to_contain_text("closed.turns.jsonl, which holds 2 turns")
    expect(lab.run(3)).to_contain_text("Resumed “one”")
    lab.shut_down_kernels()
    for name, told in (("Untitled.ipynb", "nothing to resume"), ("closed.ipynb", "An earlier notebook of this name")):
        lab.create("%resume", name=name, app=f"lab/workspaces/{name[:3]}/tree", ids="new")
        expect(lab.toolbar).to_be_visible()
        expect(lab.run(0)).to_contain_text(told)
        expect(lab.output(0)).to_contain_text("nothing to resume")
    assert [path.name for path in folder.glob("*.jsonl")] == ["closed.earlier.turns.jsonl"]


def test_cells_are_coloured_by_what_they_are_and_an_image_can_be_pasted(lab, model):
    lab.create("%%python\nimport os", "import **os**", "What is")
    expect(lab.toolbar).to_be_visible()
    expect(lab.cell(0).locator(".cm-line span").filter(has_text="import")).to_have_count(1)
    expect(lab.cell(1).locator(".cm-line span").filter(has_text="os")).to_have_css("font-weight", "700")
    expect(lab.cell(1).locator(".cm-line span").filter(has_text="import")).to_have_count(0)

    PIL.Image.new("RGB", (7, 5), "red").save(png := io.BytesIO(), "png")
    lab.cell(2).locator(".cm-content").click()
    lab.paste_image(base64.b64encode(png.getvalue()).decode())
    expect(lab.cell(2)).to_contain_text("@pasted/")
    expect(lab.run(2)).to_contain_text("Attached @pasted/")
    assert PIL.Image.open(io.BytesIO(base64.b64decode(model.images()[0]["data"]))).size == (7, 5)


def test_it_shows_no_status_until_the_magics_are_loaded_and_a_traceback_has_a_button(lab, model):
    lab.create("1 / 0", "%load_ext turnwise", "{}['first']", "[][2]", "%unload_ext turnwise", kernel="python3")
    expect(lab.run(0)).to_contain_text("ZeroDivisionError")
    expect(lab.page.locator("[class*=turnwise]:not(.turnwise-fix)")).to_have_count(0)
    lab.run(1)
    expect(lab.toolbar).to_be_visible()
    for index in (2, 3):
        lab.run(index)
    button(lab.output(2), "Fix with Claude").click()
    expect(lab.page.locator(".turnwise-entry")).to_contain_text("The attached cell failed")
    attachment = model.newest().partition("<attachment")[2]
    assert ("KeyError" in attachment, "IndexError" in attachment) == (True, False)
    assert [cell.source for cell in lab.saved()][2:4] == ["{}['first']", "[][2]"]
    lab.run(4)
    expect(lab.toolbar).to_be_hidden()


def test_a_reload_never_undoes_a_save_or_doubles_a_cell_that_has_no_id(lab, model, folder):
    lab.create(model.scene(gate := Gate()))
    expect(lab.start(0)).to_contain_text("begun")
    lab.set_source("c0", "newer text")
    lab.command("notebook:clear-all-cell-outputs")
    lab.saved()
    lab.open(ready=False)
    expect(lab.toolbar).to_contain_text("running")
    gate.open()
    expect(lab.toolbar).to_contain_text("idle")
    assert [(cell.source, cell.outputs) for cell in lab.saved()] == [("newer text", [])]

    old = json.loads((folder / "test.ipynb").read_text()) | {"nbformat_minor": 4}
    old["cells"] = [{**old["cells"][0], "source": source} for source in ("hello", "%resume")]
    (folder / "old.ipynb").write_text(json.dumps(old).replace('"id": "c0", ', ""))
    lab.open("old.ipynb", app="lab/workspaces/old/tree")
    lab.run(0)
    lab.open("old.ipynb", app="lab/workspaces/old/tree")
    expect(lab.output(0)).to_contain_text("echo: hello")
    lab.evaluate("await panel.sessionContext.restartKernel()")
    lab.until_idle()
    expect(lab.run(1)).to_contain_text("Resumed “hello”")
    assert [cell.source for cell in lab.saved("old.ipynb")] == ["hello", "%resume"]
