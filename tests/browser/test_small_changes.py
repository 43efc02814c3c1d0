"""Claude knows where it is, and a small change is small. The cases share one page and one kernel."""

import re
import string

import pytest
from nbformat.v4 import new_markdown_cell
from playwright.sync_api import expect

from support.edits import edit, insert, patch
from support.lab import button, own_lab, text_of
from support.model import call
from turnwise._offline.server import Answer

_prefixes = (f"{letter}_" for letter in string.ascii_lowercase)


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with own_lab(tmp_path_factory) as (lab, model):
        lab.create("%load_ext turnwise", kernel="python3")
        lab.run(0)
        yield lab, model


@pytest.fixture
def desk(shared):
    """A way to fill the notebook, in a new conversation, and the start of the ids that its cells get."""
    lab, model = shared
    lab.refill("%config Turnwise.allowed_tools = []\n%config Turnwise.share_cells = True\n%clear", ids=next(_prefixes))
    lab.run(0)
    ids = next(_prefixes)
    return lab, model, lambda *sources: lab.refill(*sources, ids=ids), ids


def ask(model, *steps):
    return f"%ask {model.scene(*steps)}"


def allow(lab, label="Allow"):
    button(lab.page.locator(".turnwise-request"), label).first.click()


def test_a_message_says_where_it_is_and_repeats_nothing(desk):
    lab, model, fill, c = desk
    secret, long = "password = 'hunter2-x9'\n1 / 0", "far = 1  # " + "x" * 3000
    fill(new_markdown_cell("# Quokkas"), "import numpy", secret, long, "", "%ask one", "%ask two", "%clear\n%ask three")
    for index in (0, 1):
        lab.run(index)
    lab.set_source(f"{c}1", "import numpy as np")
    lab.run(4)
    note = next(it for it in model.prompts[-1].texts if "This message is in" in it)
    assert re.search(
        rf"in cell {c}5\..*{c}0 markdown\n# Quokkas.*{c}1 code \[\d+\], edited since it ran\nimport numpy as np"
        rf".*{c}2 .*failed\n\(its text is below\).*{c}3 code, not run in this kernel\nfar = 1",
        note,
        re.DOTALL,
    )
    assert (len(note) < 1400, "hunter2" in model.sent(), "kernel: numpy " in model.newest()) == (True, False, True)
    first = model.prompts[-1].body
    lab.run(5)
    assert (model.newest().count("(as you last saw it)"), "Imported" in model.newest()) == (4, False)
    assert model.prompts[-1].body["system"] == first["system"]
    lab.run(6)
    assert ("# Quokkas" in model.newest(), "Imported" in model.newest(), "two" in model.heard()) == (True, True, False)
    lab.set_source(f"{c}7", "%config Turnwise.share_cells = False\n%clear\n%ask four")
    lab.act_on(f"{c}7", "run-cell")
    assert (model.heard(), "Quokkas" in model.sent()) == (["four"], False)


def test_cells_are_read_by_range_by_search_and_without_outputs(desk):
    lab, model, fill, c = desk
    reads = [{}, {"from": f"{c}0", "to": f"{c}1"}, {"outputs": False}, {"search": "TOTAL"}]
    fill(
        "print('pri' + 'nted')", "x = 1\ntotal = 2", "last = 3", ask(model, *(call("read_cells", **it) for it in reads))
    )
    lab.run(0)
    lab.run(3)
    outline, part, text, found = (it.results[0] for it in list(model.prompts)[-4:])
    assert re.search(rf"{c}0 code \[\d+\] \(output\), has run: .*{c}1 code, not run in this kernel", outline, re.DOTALL)
    assert [("printed" in it, "last = 3" in it) for it in (part, text)] == [(True, False), (False, True)]
    assert ("| total = 2" in found, "x = 1" in found) == (True, False)


def test_a_patch_is_approved_and_run_with_one_click_and_its_cell_looks_run(desk):
    lab, model, fill, c = desk
    waits = "import os, time\nprint('fir' + 'st')\nwhile not os.path.exists('go'): time.sleep(0.02)\n\n\n\n\nn = 1"
    before = len(model.prompts)
    fill(waits, ask(model, edit(patch(f"{c}0", "n = 1", "print('second'); 1 / 0"), run=True), "Done."))
    lab.start(1)
    review = lab.cell(0).get_by_role("group", name="Claude's change to this cell")
    expect(review).to_contain_text(re.compile(r"and run it.*import os.*-n = 1.*\+print", re.DOTALL))
    allow(lab)
    expect(lab.output(0)).to_contain_text("first")
    expect(lab.cell(0).locator(".jp-InputPrompt")).to_have_text("[*]:")
    expect(review).to_have_count(0)
    (lab.folder / "go").touch()
    lab.finish(1)
    ran, message = lab.saved()
    assert (text_of(ran).split(), ran.execution_count) == (["first", "second"], message.execution_count)
    assert (len(model.prompts) - before, "ZeroDivisionError" in model.result()) == (2, True)
    expect(button(lab.output(0), "Fix with Claude")).to_be_visible()


def test_a_cell_can_be_left_out_and_what_depends_on_it_is_not_run(desk):
    lab, model, fill, c = desk
    edits = patch(f"{c}0", "1", "2"), patch(f"{c}2", "3", "4"), insert(f"{c}2", "print('added', k)")
    calls = [*edit(*edits, run=True, **{"from": f"{c}0"}).calls, *call("run_cells", ids=[f"{c}1"]).calls]
    fill("rate = 1", "print(rate)", "k = 3", ask(model, Answer(calls=calls), "Done."))
    expect(lab.start(3)).to_contain_text(re.compile(r"3 cells, and runs 4.*Run the cell “print\(rate", re.DOTALL))
    lab.cell(0).get_by_role("checkbox").click()
    expect(lab.output(3).get_by_role("checkbox").first).not_to_be_checked()
    allow(lab)
    expect(lab.finish(4)).to_contain_text("with 1 cell left out")
    edited, sent_along = model.prompts[-1].results
    assert re.search(
        rf"left out edit 1 \(of cell {c}0\).*depend on what was left out: {c}1\..*added 4", edited, re.DOTALL
    )
    assert "sent along" in sent_along
    cells = [(it.source, text_of(it).strip()) for it in lab.saved()[:4]]
    assert cells == [("rate = 1", ""), ("print(rate)", ""), ("k = 4", ""), ("print('added', k)", "added 4")]


def test_a_run_that_was_sent_with_a_denied_edit_is_not_asked_about(desk):
    lab, model, fill, c = desk
    calls = [*edit(patch(f"{c}0", "1", "2")).calls, *call("run_cells", to=f"{c}0").calls]
    fill("print(1)", ask(model, Answer(calls=calls), call("run_cells", to=f"{c}0"), "Done."))
    lab.start(1)
    allow(lab, "Deny")
    expect(lab.output(1).locator("form")).to_contain_text("run_cells")
    assert "sent along" in model.result()
    allow(lab)
    lab.finish(1)
    assert text_of(lab.saved()[0]) == "1\n"


def test_an_edit_that_cannot_be_made_is_refused_before_the_user_is_asked(desk):
    lab, model, fill, c = desk
    locked = new_markdown_cell("locked", metadata={"editable": False})
    fill(locked, ask(model, *(edit(patch(f"{c}{it}", old, "x")) for it, old in ((0, "no"), (0, "ock"), (1, "ask")))))
    lab.run(0)
    results = [it.results[0] for it in list(model.prompts)[-3:]]
    assert all(why in it for why, it in zip(("is not in", "is locked", "running or queued"), results, strict=True))


def test_leave_to_edit_is_no_leave_to_run(desk):
    lab, model, fill, c = desk
    steps = edit(patch(f"{c}0", "1", "2")), edit(patch(f"{c}0", "2", "3"), run=True), "Done."
    by_rule = "%config Turnwise.allowed_tools = ['edit_cells']\n" + ask(model, steps[1], "Done.")
    fill("print(1)", ask(model, *steps), by_rule)
    lab.start(1)
    allow(lab, "Always in this conversation")
    expect(lab.output(1).locator("form")).to_contain_text("and any Python in this kernel")
    allow(lab, "Deny")
    lab.finish(1)
    lab.run(2)
    assert ("allowed edits alone" in model.result(), lab.saved()[0].source, lab.saved()[0].outputs) == (
        True,
        "print(3)",
        [],
    )


def test_fix_gives_the_cells_id_and_counts_as_reading_it(desk):
    lab, model, fill, c = desk
    fix = model.scene(edit({"op": "replace", "id": f"{c}0", "source": "1 / 2"}), "Done.")
    fill("old", ask(model, call("read_cells", ids=[f"{c}0"])), *"abcd", f"%fix {fix}")
    lab.run(1)
    lab.set_source(f"{c}0", "1 / 0")
    lab.run(0)
    lab.start(6)
    allow(lab)
    lab.finish(6)
    assert (f"has the id {c}0. You need not read it" in model.sent(), lab.sources()[f"{c}0"]) == (True, "1 / 2")


def test_replay_goes_by_the_text_of_the_cells_above_and_by_what_a_patch_did(shared):
    lab, model = shared
    question = ask(model, call("read_cells", ids=["r2"]), edit(patch("r2", "1", "2"), run=True), "Done.")
    lab.create(
        "%load_ext turnwise\n%replay",
        new_markdown_cell("Notes"),
        "n = 1\nn",
        question,
        kernel="python3",
        name="r.ipynb",
        app="lab/workspaces/r/tree",
        ids="r",
    )

    def run_again():
        lab.evaluate("await panel.sessionContext.restartKernel()")
        lab.until_idle()
        for id in ("r0", "r2", "r3"):
            lab.act_on(id, "run-cell")

    for id in ("r0", "r2"):
        lab.act_on(id, "run-cell")
    lab.start(2)
    allow(lab)
    lab.finish(2)
    lab.act_on("r1", "move-cell-down")
    before = len(model.prompts)
    run_again()
    assert len(model.prompts) == before
    lab.set_source("r1", "Other notes")
    run_again()
    expect(lab.output(2)).to_contain_text("a cell above it has changed")
