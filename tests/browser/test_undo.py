"""`%undo` with a page: of cells, and by its buttons."""

import re

from nbformat.v4 import new_code_cell, new_markdown_cell, new_output
from playwright.sync_api import expect

from support.lab import Lab, button, text_of
from support.model import call, python

DOT = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="


def test_cell_edits_and_runs_are_taken_back(lab, model):
    edits = [
        {"op": "replace", "id": "c0", "source": "total = 2"},
        {"op": "insert", "after": "c0", "source": "added"},
        {"op": "delete", "id": "c1"},
        {"op": "move", "id": "c2", "after": None},
    ]
    scene = model.scene(
        call("edit_cells", edits=edits), call("run_cells", ids=["c0"]), call("propose_cell", code="x"), "Edited."
    )
    allow = "%config Turnwise.allowed_tools = ['edit_cells', 'run_cells']"
    lab.create("%%python\ntotal = 1\ntotal", new_markdown_cell("# Notes"), allow, scene, "%undo", "%%python\ntotal")
    before = [(cell.id, cell.cell_type, cell.source) for cell in lab.saved()]
    for index in (0, 1):
        lab.run(index)
    lab.start(2)
    expect(lab.page.locator(".jp-Notebook")).to_contain_text(
        re.compile(".*".join(["Edited", "1 cell edited", "2 cells added", "total: 1 → 2"]), re.DOTALL)
    )
    lab.until_idle()
    lab.set_source("c0", "mine")
    asking = lab.start(5)
    expect(asking).to_contain_text("the cell “total = 1” has changed since")
    expect(asking).not_to_contain_text("the outputs of")
    button(asking, "Yes").click()
    expect(lab.finish(3)).to_contain_text("Undid")
    assert [(cell.id, cell.cell_type, cell.source) for cell in lab.saved()] == before
    assert (text_of(edited := lab.saved()[0]), edited.execution_count) == ("1", 1)
    expect(lab.output(0)).to_have_text(re.compile("1$"))
    expect(lab.run(4)).to_contain_text(re.compile(r"1$"))


def test_the_question_outlives_a_reload_and_stop_is_a_no(lab, model):
    allow = "%config Turnwise.allowed_tools = ['run_python']"
    lab.create(allow, model.scene(python("total = 1"), "Set."), "%undo", "%undo", "%%python\n'total' in dir()")
    for index in (0, 1):
        lab.run(index)
    expect(button(lab.start(2), "No")).to_be_visible()
    button(lab.toolbar, "Stop").click()
    expect(lab.finish(2)).to_contain_text("Nothing was changed")
    expect(lab.start(3)).to_contain_text("Undo it?")
    lab.open(ready=False)
    expect(lab.toolbar).to_contain_text("waiting for you")
    button(lab.output(3), "Yes").click()
    expect(lab.finish(3)).to_contain_text("Undid")
    expect(lab.run(4)).to_contain_text("False")


def test_the_pinned_question_says_what_it_is_about(lab, model):
    scene = model.scene(python("total = 2"), call("Bash", command="touch marker"), "Set.")
    allow = "%config Turnwise.allowed_tools = ['run_python', 'Bash']"
    lab.create(allow, f"Set the total {scene}", "%%python\ntotal = 3", "%undo")
    for index in range(3):
        lab.run(index)
    expect(button(lab.start(3), "Yes")).to_be_visible()
    lab.evaluate("panel.content.widgets[3].outputHidden = true")
    expect(lab.pinned).to_contain_text(re.compile("Undoing “Set the total .*” takes back total: new · its place in"))
    expect(lab.pinned).to_contain_text("It overwrites later work. It cannot take back 1 other thing. Undo it?")


def test_cells_that_cannot_be_found_are_named(lab, model):
    edits = [
        {"op": "insert", "after": "c1", "source": "added = 1"},
        {"op": "replace", "id": "c2", "source": "edited = 2"},
        {"op": "delete", "id": "c3"},
        {"op": "move", "id": "c4", "after": None},
    ]
    allow = "%load_ext turnwise\n%config Turnwise.allowed_tools = ['edit_cells']"
    cells = [
        "kept = 1",
        "edited = 1",
        "deleted = 1",
        "moved = 1",
        f"%ask {model.scene(call('edit_cells', edits=edits))}",
    ]
    lab.create(allow, *cells, "%undo --yes", kernel="python3")
    lab.run(0)
    other_tab = Lab(lab.page.context.new_page(), lab.port, lab.folder, lab.log)
    other_tab.open(app="lab/workspaces/other/tree")
    lab.run(5)
    said = other_tab.run(6).inner_text()
    restored, _, left = said.partition("It cannot take back:")
    assert ("the cell" in restored, "but for what cannot be taken back" in left) == (False, True)
    assert re.findall(r"the cell “(\w+) = 1”: \1, since .* another tab", left) == [
        "added",
        "edited",
        "deleted",
        "moved",
    ]


def test_an_added_cell_that_was_merged_is_named(lab, model):
    scene = model.scene(call("edit_cells", edits=[{"op": "insert", "after": "c1", "source": "b = 2"}]), "Added.")
    allow = "%load_ext turnwise\n%config Turnwise.allowed_tools = ['edit_cells']"
    lab.create(allow, "a = 1", f"%ask {scene}", "%undo --yes", kernel="python3")
    lab.run(0)
    lab.start(2)
    expect(lab.output(3)).to_contain_text("1 cell added")
    lab.evaluate("panel.content.activeCellIndex = 1")
    lab.command("notebook:merge-cell-below")
    assert "It cannot take back:\n• the cell “b = 2”: added, since it is not in this tab" in lab.run(3).inner_text()


def test_a_deleted_or_edited_cell_comes_back_whole_and_no_more_trusted(lab, model):
    picture = new_markdown_cell("![dot](attachment:dot.png)", attachments={"dot.png": {"image/png": DOT}})
    picture.metadata.tags = ["figure"]
    code = new_code_cell("%%python\nprint('kept')", metadata={"tags": ["parameters"]})
    scene = model.scene(call("edit_cells", edits=[{"op": "delete", "id": id} for id in ("c1", "c2")]), "Deleted.")
    lab.create("%config Turnwise.allowed_tools = ['edit_cells']", picture, code, scene, "%undo --yes")
    for index in (0, 1):
        lab.run(index)
    before = lab.saved()[1:3]
    lab.start(2)
    expect(lab.page.locator(".jp-Notebook")).to_contain_text("2 cells deleted")
    lab.until_idle()
    lab.start(2)
    expect(lab.page.locator(".jp-Notebook")).to_contain_text("Undid")
    expect(lab.page.locator(".jp-MarkdownCell img")).to_have_attribute("src", re.compile("^data:image/png"))
    expect(lab.page.locator(".jp-Notebook")).not_to_contain_text("cannot take back")
    assert (lab.saved()[1:3], before[1].outputs[0].text) == (before, "kept\n")

    def showing(source, data):
        return new_code_cell(f"%%python\n{source}", execution_count=70, outputs=[new_output("display_data", data)])

    strangers = showing("fit = 1", {"text/html": "<b onclick='1'>An hour's fit</b>"})
    huge = showing("huge = 1", {"text/plain": "huge", "application/x-data": "x" * 3_000_000})
    edits = [{"op": "replace", "id": id, "source": "%%python\n0"} for id in ("d1", "d2", "d3")]
    deleting = call("edit_cells", edits=[{"op": "delete", "id": "d2"}])
    scene = model.scene(call("read_cells"), call("edit_cells", edits=edits, run=True), deleting, "Edited.")
    allow = "%config Turnwise.allowed_tools = ['edit_cells', 'run_cells']"
    lab.refill(allow, strangers, strangers, huge, scene, "%undo --yes", ids="d")
    before = lab.saved()[1:3]
    lab.run(0)
    lab.start(4)
    expect(notebook := lab.page.locator(".jp-Notebook")).to_contain_text("1 cell deleted")
    lab.until_idle()
    lab.start(4)
    expect(notebook).to_contain_text("Undid")
    expect(notebook).to_contain_text("the outputs of the cell “huge = 1”, which were too large to keep")
    expect(notebook.locator("b:not([onclick])", has_text="An hour's fit")).to_have_count(2)
    assert (lab.saved()[1:3], lab.saved()[3].outputs) == (before, [])
