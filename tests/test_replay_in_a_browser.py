"""Replay and `%rewind auto` with a page, which knows the order of the cells and lets Claude change them."""

from playwright.sync_api import expect

from support.lab import button, text_of
from support.model import call


def test_claude_has_the_turns_above_a_cell_in_the_order_of_the_page(lab, model):
    lab.create("%rewind auto", "one", "two", "three", "four")
    for index in (0, 3, 1, 2):
        lab.run(index)
    assert model.heard() == ["one", "two"]
    expect(lab.run(4)).to_contain_text("1 came back")
    sent = model.sent()
    assert sent.index("echo: one") < sent.index("echo: two") < sent.index("echo: three")


def test_a_notebook_that_claude_repaired_replays_whole_after_a_rename(lab, model):
    edit = call("edit_cells", edits=[{"op": "replace", "id": "c1", "source": "total = 2\ntotal"}])
    reading = call("read_cells"), call("read_cells", ids=["c1"])
    repair = model.scene(*reading, edit, call("run_cells", ids=["c1"]), "Done.")
    lab.create("%replay", "%%python\ntotal = 1\ntotal", repair, "Is @total right?", "%%python\nprint(total * 21)")
    for index in (0, 1, 4):
        lab.run(index)
    lab.start(2)
    for asked in ("+total = 2", "wants to use run_cells"):
        expect(lab.output(2).filter(has=button(lab.page, "Allow"))).to_contain_text(asked)
        button(lab.output(2), "Allow").click()
    lab.finish(2)
    lab.run(3)
    lab.set_source("c0", "%replay --strict")
    lab.evaluate("await panel.context.rename('renamed.ipynb')")
    lab.saved("renamed.ipynb")
    lab.shut_down_kernels()
    calls = len(model.prompts)
    lab.open("renamed.ipynb")
    lab.command("notebook:run-all-cells")
    expect(lab.output(4)).to_contain_text("42")
    assert ["replayed" in text_of(cell) for cell in lab.saved("renamed.ipynb")[2:4]] == [True, True]
    assert len(model.prompts) == calls
