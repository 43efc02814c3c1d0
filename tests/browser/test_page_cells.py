"""Claude reads, edits and runs the notebook's cells, judged by the saved notebook and by what the model received."""

import base64
import io
import re
import shutil

import PIL.Image
from nbformat.v4 import new_code_cell, new_markdown_cell
from playwright.sync_api import expect

from support import machine
from support.edits import edit, insert, picture
from support.lab import button, everywhere, text_of
from support.model import call
from turnwise._offline import demo_script


def replace(id, source):
    return {"op": "replace", "id": id, "source": source}


def test_claude_reads_the_notebook_as_it_is_in_the_page(lab, model):
    notes = new_markdown_cell("# Notes ![](attachment:a.png)", attachments={"a.png": picture()})
    plot = "%%python\nimport PIL.Image\npassword = 'hunter2'\nprint('dr' + 'awn')\nPIL.Image.new('RGB', (3, 2))"
    reading = model.scene(call("read_cells"), call("read_cells", ids=["c0", "c1", "c2"]), "Read.")
    lab.create(notes, plot, "saved text", reading, "%config Turnwise.share_cells = False")
    lab.run(0)
    lab.set_source("c2", "unsaved text")
    lab.run(2)
    outline, detail = (prompt.results[0] for prompt in list(model.prompts)[-2:])
    assert outline.startswith("From the open notebook: 5 cells.\nc0 markdown (image): # Notes")
    assert ("c1 code [1] (output, image)" in outline, "drawn" in outline) == (True, False)
    assert ("drawn" in detail, "c2 message\nunsaved text" in detail, "hunter2" in model.sent()) == (True, True, False)
    assert [PIL.Image.open(io.BytesIO(base64.b64decode(it["data"]))).size for it in model.images()] == [(9, 4), (3, 2)]
    lab.run(3)
    expect(lab.run(2)).to_contain_text("Read.")
    assert "turned off sharing" in model.result()


@everywhere
def test_a_batch_is_one_diff_one_approval_and_one_undo(lab, model, app):
    batch = edit(
        replace("c0", "total = 2"),
        insert("c0", "# Summary", "markdown"),
        insert("c0", "total * 2"),
        {"op": "delete", "id": "c1"},
        {"op": "move", "id": "c2", "after": None},
    )
    sources = ["%%python\ntotal = 1\ntotal", "%%python\nscratch", "%%python\nimport os", model.scene(batch, "Edited.")]
    lab.create(*sources, app=app)
    lab.run(0)
    before = lab.saved()[:3]
    expect(lab.start(3)).to_contain_text(re.compile(r"-total = 1.*\+total = 2.*\+# Summary.*-scratch.*Move", re.DOTALL))
    button(lab.output(3), "Allow").click()
    expect(lab.finish(3)).to_contain_text("Edited.")
    expect(lab.page.locator(".jp-MarkdownCell h1")).to_contain_text("Summary")
    cells = lab.saved()
    assert [cell.source for cell in cells] == [
        sources[2],
        "%%python\ntotal = 2",
        "# Summary",
        "%%python\ntotal * 2",
        sources[3],
    ]
    assert (cells[0].id, cells[1].id, cells[1].outputs, cells[2].cell_type) == ("c2", "c0", [], "markdown")
    lab.command("notebook:undo-cell-action")
    assert lab.saved()[:-1] == before


def test_a_batch_is_refused_whole_if_the_user_has_changed_a_cell_meanwhile(lab, model):
    batch = edit(insert(None, "new"), replace("c0", "x = 2"))
    steps = (
        call("read_cells", ids=["c0"]),
        batch,
        call("read_cells", ids=["c0"]),
        batch,
        edit(insert(None, "a"), replace("c1", "b")),
    )
    lab.create("x = 1", f"%load_ext turnwise\n%ask {model.scene(*steps, 'Over.')}", kernel="python3")
    expect(button(lab.start(1), "Allow")).to_be_visible()
    lab.set_source("c0", "x = 'mine'")
    button(lab.output(1), "Always in this conversation").click()
    expect(lab.finish(2)).to_contain_text("Over.")
    results = [prompt.results[0] for prompt in model.prompts if prompt.results]
    assert "The user has changed cell c0 meanwhile" in results[1]
    assert ("x = 'mine'" in results[2], "Made 2 edits" in results[3], "running or queued" in results[4]) == (True,) * 3
    assert [cell.source for cell in lab.saved()][:-1] == ["new", "x = 2"]


def test_the_page_refuses_a_batch_that_is_overtaken_on_its_way_or_comes_too_late(lab, model):
    after_the_last_look = {
        "too slow": "const now = Date.now; Date.now = () => now() + 60_000",
        "just been changed by the user": "panel.model.sharedModel.cells[0].setSource('typed')",
    }
    asks = [f"%ask {model.scene(edit(insert(None, 'new'), replace('c0', 'x = 2')))}" for _ in after_the_last_look]
    lab.create("x = 1", "%load_ext turnwise", *asks, kernel="python3")
    lab.run(1)
    for index, (refusal, code) in enumerate(after_the_last_look.items(), 2):
        expect(allow := button(lab.start(index), "Allow")).to_be_visible()
        lab.evaluate(
            "const signal = panel.sessionContext.iopubMessage;"
            f"const once = (_, it) => {{ if (it.content.data?.op == 'cells') {{ signal.disconnect(once); {code} }} }};"
            "signal.connect(once)"
        )
        allow.click()
        lab.finish(index)
        assert refusal in model.result()
    assert [cell.source for cell in lab.saved()][:2] == ["typed", "%load_ext turnwise"]


def test_cells_are_run_with_approval_and_get_their_own_outputs(lab, model):
    sources = [
        "%%python\nx = 6\nprint(0); __import__('IPython').display.clear_output()\nprint('pri' + 'nted')\nx * 7",
        "%%python\nx / 0  # password = 'hunter2'",
        "%%python\nnever = 1",
        "a message",
    ]
    steps = call("run_cells", ids=["c0", "c3"]), call("run_cells", ids=["c0", "c1", "c2"]), "Ran."
    lab.create(*sources, model.scene(*steps))
    expect(lab.start(4).locator("form")).to_contain_text(re.compile("x = 6.*never = 1", re.DOTALL))
    assert "c3 is not Python" in model.result()
    button(lab.output(4), "Allow").click()
    lab.finish(4)
    assert re.search(r"printed\s+42.*ZeroDivisionError.*c2: not run", model.result(), re.DOTALL)
    cells = lab.saved()
    assert (text_of(cells[0]).split(), cells[1].outputs[0].ename, cells[2].outputs) == (
        ["printed", "42"],
        "ZeroDivisionError",
        [],
    )
    assert "stream" not in [output.output_type for output in cells[4].outputs]
    button(lab.output(1), "Fix with Claude").click()
    expect(lab.page.locator(".turnwise-entry")).to_contain_text("The attached cell failed")
    assert ("ZeroDivisionError" in model.newest(), "hunter2" in model.sent()) == (True, False)


def test_proposals_arrive_as_separate_cells(lab, model):
    steps = (
        call("propose_cell", code="a = 1"),
        call("propose_cell", code="# Why", type="markdown"),
        call("propose_cell", code="b = 2"),
    )
    lab.create(model.scene(*steps), "below")
    lab.run(0)
    assert [(cell.cell_type, cell.source) for cell in lab.saved()[1:]] == [
        ("code", "%%python\na = 1"),
        ("markdown", "# Why"),
        ("code", "%%python\nb = 2"),
        ("code", "below"),
    ]


def test_the_bundled_analysis_is_repaired_and_documented(lab, model, folder):
    model.fallback = demo_script.script
    shutil.copy(machine.ROOT / "notebooks/6-repair.ipynb", folder / "test.ipynb")
    lab.open()
    lab.command("notebook:run-all-cells", wait=False)
    button(lab.page.get_by_role("form", name="Claude wants to use edit_cells"), "Allow").first.click()
    expect(lab.finish(4)).to_contain_text("Revenue is now a number")
    cells = lab.saved()
    assert (cells[3].source[:11], text_of(cells[5])) == ("## Cleaning", "{'north': 18.0, 'south': 7.5}")
    assert [it.execution_count for it in cells[1:3]] == [1, 2]  # only the cells that it repairs run again


def test_the_page_has_the_last_word_on_what_is_edited_and_run(lab, model):
    moves = edit({"op": "move", "id": "c0", "after": "c1"}, {"op": "move", "id": "c1", "after": "c2"})
    steps = call("run_cells", ids=["c0"]), moves, edit(replace("c3", "x")), call("run_cells", ids=["c5"])
    locked = new_code_cell("d", metadata={"editable": False})
    lab.create("a", "b", "c", locked, f"%load_ext turnwise\n%ask {model.scene(*steps)}", "queued = 1", kernel="python3")
    lab.evaluate("panel.content.widgets.slice(4).forEach(it => it.node.dataset.mine = 1); window.first = panel")
    lab.command("docmanager:clone")
    lab.page.evaluate("window.jupyterapp.shell.activateById(window.first.id)")
    form = lab.page.locator("[data-mine]").get_by_role("form")
    lab.page.locator("[data-mine] .cm-content").first.click()
    lab.command("notebook:run-all-below", wait=False)
    expect(form).to_contain_text("run_cells")
    lab.set_source("c0", "swapped")
    button(form, "Allow").click()
    expect(form).to_contain_text("edit_cells")
    button(form, "Always in this conversation").click()
    expect(lab.page.locator("[data-mine]").first).to_contain_text("tool said")
    results = [prompt.results[0] for prompt in model.prompts if prompt.results]
    for result, said in zip(
        results, ["changed since the user was asked", "Made 2", "is locked", "run twice"], strict=True
    ):
        assert said in result
    assert [cell.source for cell in lab.saved()][:4] == ["swapped", "c", "b", "d"]


def test_what_claude_did_to_cells_outlives_a_reload(lab, model, folder):
    def cells():
        return [(cell.source, text_of(cell).strip()) for cell in lab.saved()[1:-1]]

    moved = {"op": "move", "id": "c4", "after": "c0"}
    edits = edit(replace("c1", "rate = 0.2\nrate"), insert("c1", "added = 1"), {"op": "delete", "id": "c2"}, moved)
    allow = "%config Turnwise.allowed_tools = ['edit_cells', 'run_cells']"
    scene = model.scene(edits, call("run_cells", ids=["c1"]), "Fixed.")
    lab.create(allow, "%%python\nrate = 0.1\nrate", "deleted", "untouched", "moved", scene)
    lab.run(0)
    expect(lab.start(5)).to_contain_text("Fixed.")
    lab.until_idle()
    for _ in range(2):
        lab.open()
        expect(lab.output(5)).to_contain_text("Fixed.")
    repaired = [("moved", ""), ("%%python\nrate = 0.2\nrate", "0.2"), ("%%python\nadded = 1", ""), ("untouched", "")]
    assert cells() == repaired
    lab.set_source("c1", "unsaved")
    (file := folder / "test.ipynb").write_text(file.read_text().replace("rate = 0.2", "rate = 0.3"))
    lab.open()
    assert cells()[1][0] == "%%python\nrate = 0.3\nrate"


def test_an_edit_outlives_a_reload_when_its_output_is_too_large_to_keep(lab, model):
    large = "display({'text/plain': 'large', 'application/x-filler': 'x' * 6_000_000}, raw=True)"
    allow = "%config Turnwise.allowed_tools = ['edit_cells', 'run_cells']"
    lab.create(allow, "%%python\n1", model.scene(edit(replace("c1", large)), call("run_cells", ids=["c1"]), "Fixed."))
    lab.run(0)
    expect(lab.start(2)).to_contain_text("Fixed.")
    expect(lab.output(1)).to_contain_text("large")
    lab.until_idle()
    lab.open()
    cell = lab.saved()[1]
    assert (cell.source, cell.outputs, cell.execution_count) == (f"%%python\n{large}", [], None)
