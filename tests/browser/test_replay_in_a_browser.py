"""Replay and `%rewind auto` with a page, which knows the order of the cells and lets Claude change them."""

import re

from playwright.sync_api import expect

from support.lab import button, text_of
from support.model import call, python


def test_claude_has_the_turns_above_a_cell_in_the_order_of_the_page(lab, model):
    lab.create("%rewind auto", "one", "two", "three", "four")
    for index in (0, 3, 1, 2):
        lab.run(index)
    assert model.heard() == ["one", "two"]
    expect(lab.run(4)).to_contain_text("1 came back")
    sent = model.sent()
    assert sent.index("echo: one") < sent.index("echo: two") < sent.index("echo: three")


def test_a_notebook_that_claude_repaired_replays_whole_after_a_rename(lab, model):
    edits = [
        {"op": "replace", "id": "c1", "source": "total = 2\ntotal"},
        {"op": "replace", "id": "c4", "source": "answer = total * 21\nprint(answer)"},
    ]
    looking = call("read_cells"), call("read_cells", ids=["c1"]), call("describe_variable", name="total")
    trying = python("total += 5\ntotal")
    checking = call("describe_variable", name="answer"), python("answer")
    running = call("edit_cells", edits=edits), call("run_cells", ids=["c1", "c4"])
    repair = model.scene(*looking, trying, *running, *checking, "Done.")
    later = model.scene(call("read_cells", ids=["c1", "c2"]), "It is.")
    first = "%config Turnwise.allowed_tools = ['run_python']\n%replay"
    lab.create(first, "%%python\ntotal = 1\ntotal", f"Fix @total {repair}", f"Is @total right? {later}", "%%python\n0")
    for index in (0, 1, 4):
        lab.run(index)
    lab.start(2)
    for asked in ("+total = 2", "wants to use run_cells"):
        expect(lab.output(2).filter(has=button(lab.page, "Allow"))).to_contain_text(asked)
        button(lab.output(2), "Allow").click()
    lab.finish(2)
    lab.run(3)
    lab.set_source("c0", f"{first} --strict")
    lab.evaluate("await panel.context.rename('renamed.ipynb')")
    lab.saved("renamed.ipynb")
    lab.shut_down_kernels()
    calls = len(model.prompts)
    lab.open("renamed.ipynb")
    lab.command("notebook:run-all-cells")
    expect(lab.output(4)).to_contain_text("42")
    assert ["replayed" in text_of(cell) for cell in lab.saved("renamed.ipynb")[2:4]] == [True, True]
    expect(lab.output(2)).to_contain_text("set by cells that Claude ran in this turn: total, answer")
    assert len(model.prompts) == calls


def test_the_outputs_of_cells_that_claude_ran_are_checked(lab, model, folder):
    def run_all():
        lab.saved()
        lab.shut_down_kernels()
        lab.open()
        lab.command("notebook:run-all-cells")
        return text_of(lab.saved()[3])

    first = "%config Turnwise.allowed_tools = ['run_cells', 'edit_cells']\n%replay"
    running = call("run_cells", ids=["c1", "c2"])
    repair = call("edit_cells", edits=[{"op": "replace", "id": "c1", "source": "total = int(open('data').read())"}])
    scene = model.scene(running, call("read_cells", ids=["c2"]), repair, running, "It is 6.")
    (folder / "data").write_text("3")
    lab.create(first, "%%python\ntotal = None", "%%python\nprint('Total')\ntotal * 2", scene)
    for index in (0, 1, 3):
        lab.run(index)
    lab.set_source("c0", f"{first} --strict")
    assert "replayed" in (said := run_all()) and "nchecked" not in said
    (folder / "data").write_text("4")
    run_all()
    expect(lab.output(3)).to_contain_text("the output of a cell that Claude read has changed")


def test_after_resume_claude_still_has_every_turn_above_a_cell(lab, model):
    def restart_and_run(index):
        lab.saved()
        lab.shut_down_kernels()
        lab.open()
        lab.command("notebook:clear-all-cell-outputs")
        for it in (0, 1, index):
            lab.run(it)
        return re.findall(r"echo: (\w+)", model.sent())

    lab.create("%rewind auto", "%resume", "one", "two", "three", "four")
    for index in (0, 2, 3, 4):
        lab.run(index)
    assert restart_and_run(3) == ["one"]
    assert restart_and_run(5) == ["one", "two", "three"]  # which was set aside, and comes back as text
    assert restart_and_run(5) == ["one", "two", "three"]
