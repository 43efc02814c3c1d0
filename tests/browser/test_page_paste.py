"""A cell that is pasted, restored or moved in mid-turn still gets the rest of its answer."""

import threading

import pytest
from nbformat.v4 import new_code_cell, new_output
from playwright.sync_api import expect

from support.lab import button, everywhere, text_of
from support.model import PATIENCE, Gate, call
from turnwise._offline.server import Answer

PART, WHOLE = "The mean is 4", "The mean is 42.5"


def mean():
    return Gate(PART, WHOLE.removeprefix(PART))


def in_background(model, *steps):
    return f"%%ask --bg\n{model.scene(*steps)}"


def answers(lab):
    """For each cell as it is saved: its id, and whether it holds the whole answer."""
    return [(cell.id, WHOLE in text_of(cell)) for cell in lab.saved()]


def record_repaints(lab):
    lab.evaluate(
        "window.repaints = [];"
        "panel.sessionContext.iopubMessage.connect((_, { content: { data } }) => {"
        "  if (data?.kind == 'repaint') window.repaints.push(data.cell) })"
    )
    return lambda: lab.evaluate("return window.repaints")


@everywhere
def test_a_cell_that_is_cut_and_pasted_in_mid_turn_gets_the_rest(lab, model, app):
    lab.create(in_background(model, gate := mean()), "%%python\npass", app=app)
    expect(lab.run(0)).to_contain_text(PART)
    lab.act_on("c0", "cut-cell", "paste-cell-below")
    gate.open()
    expect(lab.output(1)).to_contain_text(WHOLE)
    expect(lab.output(1)).to_contain_text("idle at")
    assert answers(lab) == [("c1", False), ("c0", True)]
    assert "widget-view" not in str(lab.saved())


@pytest.mark.parametrize(
    ("away", "back"),
    [
        ("cut-cell", "paste-cell-above"),
        ("delete-cell", "undo-cell-action"),
        ("change-cell-to-raw", "change-cell-to-code"),
    ],
    ids=["paste", "undo", "type"],
)
def test_a_cell_that_comes_back_after_its_turn_has_ended_gets_the_rest(lab, model, away, back):
    lab.create(in_background(model, gate := mean()), "%%python\npass")
    expect(lab.run(0)).to_contain_text(PART)
    lab.act_on("c0", away)
    gate.open()
    expect(lab.toolbar).to_contain_text("idle")
    lab.command(f"notebook:{back}")
    expect(lab.output(0)).to_contain_text(WHOLE)
    assert answers(lab) == [("c0", True), ("c1", False)]


def test_a_waiting_cell_and_a_queued_one_finish_where_they_are_pasted(lab, model):
    lab.create(model.scene(call("Bash", command="touch made"), WHOLE), "next", "%%python\npass")
    expect(button(lab.start(0), "Allow")).to_be_visible()
    lab.start(1)
    lab.set_source("c0", "edited while it runs")
    for id in ("c0", "c1"):
        lab.act_on(id, "cut-cell")
        lab.act_on("c2", "paste-cell-above")
    expect(lab.cell(0).locator(".jp-InputPrompt")).to_have_text("[*]:")
    button(lab.output(0), "Allow").click()
    expect(lab.finish(0)).to_contain_text(WHOLE)
    expect(lab.finish(1)).to_contain_text("echo: next")
    assert "waiting for you" not in str(lab.saved())


def test_a_copy_gets_the_rest_too_but_a_namesake_from_elsewhere_keeps_its_own_answer(lab, model):
    lab.create(source := in_background(model, gate := mean()))
    expect(lab.run(0)).to_contain_text(PART)
    namesake = new_code_cell(source, execution_count=1, outputs=[new_output("display_data", {"text/plain": "It is 7"})])
    lab.page.evaluate("it => void window.jupyterapp.shell.currentWidget.model.sharedModel.addCell(it)", namesake)
    lab.act_on("c0", "copy-cell", "paste-cell-below")
    lab.set_source("c0", "%%python\nprint('ot' + 'her')")
    expect(lab.start(0)).to_contain_text("other")
    gate.open()
    expect(lab.output(1)).to_contain_text(WHOLE)
    original, _, pasted = lab.saved()
    assert (text_of(original), text_of(pasted)) == ("other\n", "It is 7")


def test_a_cell_that_claude_moves_during_its_own_turn_gets_the_rest(lab, model):
    waiting = threading.Event()

    def move(_):
        waiting.wait(PATIENCE)
        return call("edit_cells", edits=[{"op": "move", "id": "c1", "after": None}])

    lab.create("%config Turnwise.allowed_tools = ['edit_cells']", in_background(model, move, WHOLE), "%wait")
    for index in (0, 1):
        lab.run(index)
    expect(lab.start(2)).to_contain_text("Working…")
    waiting.set()
    expect(lab.output(0)).to_contain_text(WHOLE)
    assert answers(lab) == [("c1", True), ("c0", False), ("c2", False)]


def test_a_cell_that_is_moved_after_a_reload_gets_the_rest(lab, model):
    lab.create(model.scene(gate := mean()), "%%python\npass")
    expect(lab.start(0)).to_contain_text(PART)
    lab.open(ready=False)
    expect(lab.output(0)).to_contain_text(PART)
    lab.act_on("c0", "move-cell-down")
    gate.open()
    expect(lab.finish(1)).to_contain_text(WHOLE)


def test_a_repainted_cell_that_is_run_again_holds_only_its_new_run(lab, model):
    more, end = threading.Event(), threading.Event()

    def stream():
        for words, then in ((PART, more), ("2.5", end)):
            yield words
            then.wait(PATIENCE)

    lab.create(model.scene(Answer(stream())))
    expect(lab.start(0)).to_contain_text(PART)
    lab.open(ready=False)
    expect(lab.output(0)).to_contain_text(PART)
    lab.set_source("c0", "again")
    lab.start(0)
    record_repaints(lab)
    more.set()
    lab.page.wait_for_function("window.repaints.length")  # of the first run, while the second is queued
    end.set()
    expect(lab.output(0)).to_contain_text("echo: again")
    expect(lab.finish(0)).not_to_contain_text(PART)


def test_nothing_is_repainted_in_an_ordinary_cell_or_in_one_that_was_cleared(lab, model):
    lab.create("one", "%wait", "two", "three")
    repaints = record_repaints(lab)
    for index in (0, 1):
        lab.run(index)
    lab.act_on("c0", "clear-cell-output", "cut-cell", "paste-cell-above")
    for index in (2, 3):
        expect(lab.run(index)).to_contain_text("idle at")
    assert (repaints(), lab.saved()[0].outputs) == ([], [])
