"""`%export` with a page, which gives the notebook as it stands."""

import itertools
import re

import nbformat
import pytest
from nbformat.v4 import new_markdown_cell
from playwright.sync_api import expect

from support.model import call, python


def test_with_a_page_the_notebook_is_exported_as_it_stands(lab, model, folder, value_after):
    def appending(word, *steps):
        return model.scene(python(f"log.append('{word}')"), *steps, "Done.")

    def run(index, source=None):
        """Waits for this run, where `lab.run` could take the last one's number for its end."""
        if source is not None:
            lab.set_source(f"c{index + 1}", source)
        lab.start(index)
        expect(lab.cell(index).locator(".jp-InputPrompt")).to_have_text(f"[{next(numbers)}]:")

    numbers, edits = itertools.count(1), [{"op": "insert", "after": "c5", "source": "%%python\nlog.append('added')"}]
    lab.create(
        new_markdown_cell("# My *notes*"),
        "%config Turnwise.allowed_tools = ['run_python', 'edit_cells']",
        "%%python\nlog = []",
        appending("before starting afresh"),
        "%%python\nlog.append('mine')",
        model.scene(python("scratch = 1"), call("edit_cells", edits=edits), "Scratched."),
        "A message that was never sent",
        "%export out.ipynb",
    )
    for index in (0, 1, 2, 1, 3, 4):
        run(index)
    run(2, appending("first"))
    run(2, appending("in the same cell"))
    lab.set_source("c3", "Edited since")
    lab.evaluate("panel.model.sharedModel.deleteCell(5)")
    said = lab.run(6).inner_text()
    warnings = ["It changed log", "It changed scratch", "1 message that", "in another order", "edited since"]
    assert [it for it in warnings if it not in said] == []
    assert value_after("out.ipynb", "log") == "['first', 'in the same cell', 'mine', 'added']"
    assert nbformat.read(folder / "out.ipynb", 4).cells[1].source == "# My *notes*"


def test_cells_that_are_not_what_ran_are_named(lab, model):
    def run(*indexes):
        for index in indexes:
            lab.start(index)
            expect(lab.cell(index).locator(".jp-InputPrompt")).to_have_text(f"[{next(numbers)}]:")

    harmless = ["rows = {'a': 1}; rows.get('a')", "rows['b'] = rows['a'] * 2", "scratch = rows['b']"]
    harmful = ["%%time\nrows['a'] *= 2", "kept = [0]", "kept.append('deleted')", "limit = 1", "fresh = 1", "fresh += 1"]
    scene = model.scene(python("fresh = 5"), call("run_cells", ids=["c9"]), call("propose_cell", code="kept = []"))
    allow = "%load_ext turnwise\n%config Turnwise.allowed_tools = ['run_python', 'run_cells']"
    lab.create(allow, *harmless, *harmful, f"%ask {scene}", "%export out.py", kernel="python3")
    numbers = itertools.count(1)
    lab.set_source("c2", "rows['b'] = rows['typo']")
    run(0, 1, 2)
    lab.set_source("c2", harmless[1])
    run(2, 2, 3, 4, 4, *range(5, 11))
    lab.set_source("c7", "limit = 2")
    lab.evaluate("for (const index of [6, 3]) panel.model.sharedModel.deleteCell(index)")
    said = re.findall(r"(.*) may differ: “(.*)” goes into it (\d) .* kernel, and (\d)", lab.run(10).inner_text())
    assert said == [
        ("rows", "rows['a'] *= 2", "2", "1"),
        ("kept", "kept = [0]", "1", "0"),
        ("kept", "kept.append('deleted')", "1", "0"),
        ("kept", "kept = []", "0", "1"),
        ("limit", "limit = 1", "1", "0"),
    ]
    expect(lab.output(10)).to_contain_text("2 more statements")  # limit = 2, and the cell that Claude ran again


def run_again(lab, *indexes):
    """Waits for each new run, where `lab.run` could take the last one's number for its end."""
    for index in indexes:
        prompt = lab.cell(index).locator(".jp-InputPrompt")
        expect(prompt).to_have_text(re.compile(r"\[.+\]"))
        before = re.escape(prompt.text_content())
        lab.start(index)
        expect(prompt).to_have_text(re.compile(rf"^(?!{before})\[\d+\]"))
    return lab.output(index).inner_text()


@pytest.mark.parametrize("rewinding", ["%replay", "%rewind auto"])
def test_turns_that_their_cells_still_show_are_exported(lab, model, folder, value_after, rewinding):
    first = f"%config Turnwise.allowed_tools = ['run_python']\n{rewinding}"
    finding = model.scene(python("total = 3"), "The key finding.")
    naming = f"%%ask --out title\n{model.scene('A title')}"
    lab.create(first, "first", finding, "%%python\ntitle = 'TODO'", naming, "%export out.py")
    said = run_again(lab, 0, 1, 2, 3, 4, 1, 5)
    assert ("left out" in said, "differ" in said) == (False, False)
    script = (folder / "out.py").read_text()
    assert (script.count("# You: first"), script.count("# Claude: The key finding.")) == (1, 1)
    assert value_after("out.py", "total, title") == "(3, 'A title')"


def test_an_answer_that_is_left_out_is_named_with_what_it_went_into(lab, model, value_after):
    naming, reused = f"%%ask --out title\n{model.scene('A title')}", f"%%ask --out one\n{model.scene('1')}"
    lab.create(
        "%load_ext turnwise", "title = 'TODO'", naming, "size = len(title)", reused, "%export out.py", kernel="python3"
    )
    run_again(lab, 0, 1, 2, 3, 4)
    lab.set_source("c4", f"%%ask --out two\n{model.scene('2')}")
    run_again(lab, 4)
    lab.evaluate("panel.model.sharedModel.deleteCell(2)")
    said = run_again(lab, 4)
    assert "its cell has gone, so its answer is left out. It set title." in said
    assert "title, size may differ: “title = 'A title'” goes into it 1 time in this kernel, and 0" in said
    assert value_after("out.py", "one, two") == "('1', '2')"


def test_cells_that_have_not_run_as_they_stand_are_named(lab, model, folder):
    edits = [{"op": "replace", "id": "c4", "source": "fixed = 2"}]
    fixing = model.scene(call("edit_cells", edits=edits), call("run_cells", ids=["c4"]), "Fixed.")
    first = "import random\n%load_ext turnwise\n%config Turnwise.allowed_tools = ['edit_cells', 'run_cells']"
    cells = ["random.seed(1)", "draw = random.random()", "draw", "fixed = 1", f"%ask {fixing}", "random.random()"]
    lab.create(first, *cells, "%export out.py", kernel="python3")
    run_again(lab, *range(6))
    lab.set_source("c0", first.replace("'edit_cells', ", ""))
    lab.set_source("c1", "random.seed(2)")
    lab.set_source("c2", "draw = random.random()  # only a comment")
    lab.set_source("c3", "%ask a new question")
    said = run_again(lab, 7)
    named = "“random.seed(2)” · “%ask a new question” · “random.random()”."
    assert f"has not run 3 cells as the notebook now has them, so the results may differ: {named}" in said
    assert "# You: a new question" in (folder / "out.py").read_text()


def test_the_same_python_counts_each_time_that_it_ran(lab, model):
    halving = model.scene(python("import math\nhalve()"), "Halved.")
    first = "%config Turnwise.allowed_tools = ['run_python']\n%rewind auto"
    data = "%%python\nrows = [8]\ndef halve():\n    rows[0] /= 2"
    lab.create(first, data, halving, f"Again {halving}", *(f"%export {name}.py" for name in "abc"))
    said = run_again(lab, 0, 1, 2, 3, 1, 2, 3, 4)
    assert ("left out" in said, "differ" in said) == (False, False)
    said = run_again(lab, 3, 5)
    assert "rows may differ: “import math halve()” goes into it 3 times in this kernel, and 2 times" in said
    run_again(lab, 1, 2, 3)
    lab.evaluate("panel.model.sharedModel.deleteCell(3)")
    assert "its cell has gone, so its Python is left out. It changed rows" in run_again(lab, 5)
