"""What a reload puts back, and where."""

import json

import pytest
from playwright.sync_api import expect

from support.lab import button, text_of
from support.model import Gate, call, python


def add(lab, index, source):
    """An unsaved cell. Its id is its last word."""
    cell = json.dumps({"id": source.split()[-1], "cell_type": "code", "source": source})
    lab.evaluate(f"panel.model.sharedModel.insertCell({index}, {cell})")
    return index


def test_unsaved_messages_come_back_after_a_rename(lab, model, folder):
    (folder / "moved").mkdir()
    lab.create("old question")
    lab.run(0)
    lab.saved()
    lab.set_source("c0", "new question")
    expect(lab.start(0)).to_contain_text("echo: new question")
    lab.run(add(lab, 1, "before"))
    lab.evaluate("await panel.context.rename('sales.ipynb')")
    lab.run(add(lab, 2, "between"))
    lab.evaluate("await window.jupyterapp.serviceManager.contents.rename('sales.ipynb', 'moved/sales.ipynb')")
    lab.page.wait_for_function("window.jupyterapp.shell.currentWidget.sessionContext.session.path.startsWith('moved')")
    lab.open("moved/sales.ipynb")
    expect(lab.page.locator(".jp-Notebook")).to_contain_text("echo: between")
    cells = lab.saved("moved/sales.ipynb")
    assert [cell.source for cell in cells] == ["new question", "before", "between"]
    assert all(f"echo: {cell.source}" in text_of(cell) for cell in cells)


def test_unsaved_messages_come_back_in_their_order_and_a_deleted_one_does_not(lab, model):
    lab.create("%%python\n'top'", "%%python\n'footer'")
    lab.run(0)
    for index, source in enumerate(["first", "%%python\n# python", "second", "deleted", "undeleted", "moved"], 1):
        lab.run(add(lab, index, source))
    lab.act_on("deleted", "delete-cell")
    lab.evaluate("panel.model.sharedModel.undoManager.stopCapturing()")  # or one undo takes back both
    lab.act_on("undeleted", "delete-cell", "undo-cell-action")
    lab.act_on("moved", "move-cell-down")
    lab.run(add(lab, 1, "latest"))
    for _ in range(2):
        lab.open()
        expect(lab.page.locator(".jp-Notebook")).to_contain_text("echo: latest")
    assert [cell.id for cell in lab.saved()] == ["c0", "latest", "first", "second", "undeleted", "c1", "moved"]


def test_an_unsaved_message_that_is_still_queued_keeps_its_place_through_two_reloads(lab, model):
    lab.create(model.scene(gate := Gate()), "%%python\n'footer'")
    expect(lab.start(0)).to_contain_text("begun")
    for index, source in enumerate(["%%python\n# python", "queued"], 1):
        lab.start(add(lab, index, source))
    for _ in range(2):
        lab.open(ready=False)
        expect(lab.output(0)).to_contain_text("begun")
    gate.open()
    expect(lab.page.locator(".jp-Notebook")).to_contain_text("echo: queued")
    assert [cell.id for cell in lab.saved()] == ["c0", "queued", "c1"]


@pytest.mark.parametrize("environment", [None, "older"], ids=["newest", "ipykernel 6.29"])
def test_the_status_line_is_true_after_a_reload_while_a_cell_blocks_the_kernel(lab, model, folder):
    blocking = "%%python\nimport os, time\nprint('blo' + 'cked')\nwhile not os.path.exists('go'): time.sleep(0.05)"
    scene = model.scene(call("Bash", command="touch made"), gate := Gate())
    lab.create(f"%%ask --bg\n{scene}", blocking)
    lab.run(0)
    expect(button(lab.output(0), "Stop")).to_be_enabled()
    expect(lab.start(1)).to_contain_text("blocked")
    lab.open(ready=False)
    expect(lab.output(0)).to_contain_text("waiting for you")
    button(lab.page, "Allow").first.click()
    expect(lab.output(0)).to_contain_text("running (started by you)")
    expect(lab.output(0)).not_to_contain_text("Loading widget")
    (folder / "go").touch()
    expect(button(lab.output(0), "Stop")).to_be_enabled()
    gate.open()
    expect(lab.output(0)).to_contain_text("idle at")


@pytest.mark.parametrize("environment", ["older"])
def test_the_status_line_outlives_a_reload_with_a_question_open_but_not_its_kernel(lab, model):
    lab.create("%config Turnwise.allowed_tools = ['run_python']", model.scene(python("x = 1"), "Done."), "%undo")
    for index in (0, 1):
        lab.run(index)
    expect(button(lab.start(2), "Yes")).to_be_visible()
    lab.open(ready=False)
    expect(lab.output(1)).to_contain_text("waiting for you at")
    lab.evaluate("await panel.sessionContext.restartKernel()")
    expect(lab.output(1)).to_contain_text("The kernel ended while work was going on.")
