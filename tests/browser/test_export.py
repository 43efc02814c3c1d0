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
        "%%python\nmask = ('é' * 399 + '\\n') * 3000\nprint(mask, end='')",
    )
    for index in (0, 1, 2, 1, 3, 4):
        run(index)
    run(8)
    run(2, appending("first"))
    run(2, appending("in the same cell"))
    lab.set_source("c3", "Edited since")
    lab.evaluate("panel.model.sharedModel.deleteCell(5)")
    said = lab.run(6).inner_text()
    warnings = ["1 message that", "ran before", "edited since"]
    assert [it for it in warnings if it not in said] == []
    assert value_after("out.ipynb", "log") == "['first', 'in the same cell', 'mine', 'added']"
    cells = nbformat.read(folder / "out.ipynb", 4).cells
    assert cells[1].source == "# My *notes*"
    assert [it.text.count("é") for it in cells[-1].outputs] == [399 * 3000]  # over 2 MB, which takes several messages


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
    assert "The export" not in said
    script = (folder / "out.py").read_text()
    assert (script.count("# You: first"), script.count("# Claude: The key finding.")) == (1, 1)
    assert value_after("out.py", "total, title") == "(3, 'A title')"


def test_cells_that_are_not_what_ran_are_named(lab, model, value_after):
    edits = [{"op": "replace", "id": "c5", "source": "fixed = 2"}]
    fixing = model.scene(call("edit_cells", edits=edits), call("run_cells", ids=["c5"]), "Fixed.")
    first = "import random\n%load_ext turnwise\n%config Turnwise.allowed_tools = ['edit_cells', 'run_cells']"
    naming, reused = f"%%ask --out title\n{model.scene('A title')}", f"%%ask --out one\n{model.scene('1')}"
    cells = ["random.seed(1)", "title = 'TODO'", naming, "size = len(title)", "fixed = 1", f"%ask {fixing}", reused]
    lab.create(first, *cells, "limit = 1", "random.random()", "%export out.py", kernel="python3")
    run_again(lab, *range(9))
    lab.set_source("c0", first.replace("'edit_cells', ", ""))
    lab.set_source("c4", "size = len(title)  # only a comment")
    lab.set_source("c7", f"%%ask --out two\n{model.scene('2')}")
    run_again(lab, 7)
    lab.set_source("c8", "limit = 2")
    lab.evaluate("for (const index of [3, 1]) panel.model.sharedModel.deleteCell(index)")
    said = re.findall(r"(.*) \(“.*”\) (.*)\. The export", run_again(lab, 8))
    assert said == [
        ("Cell [2]", "was deleted"),
        ("The message that set title", "is from a cell that was deleted or sent again"),
        ("Cell 7", "was edited after it ran"),
        ("Cell 8", "has not run in this kernel"),
    ]
    assert value_after("out.py", "one, two") == "('1', '2')"


def test_the_same_python_counts_each_time_that_it_ran(lab, model):
    halving = model.scene(python("import math\nhalve()"), "Halved.")
    first = "%config Turnwise.allowed_tools = ['run_python']\n%rewind auto"
    data = "%%python\nrows = [8]\ndef halve():\n    rows[0] /= 2"
    lab.create(first, data, halving, f"Again {halving}", *(f"%export {name}.py" for name in "abc"))
    said = run_again(lab, 0, 1, 2, 3, 1, 2, 3, 4)
    assert "The export" not in said
    said = run_again(lab, 3, 5)
    assert "Claude's Python (“import math ↵ halve()”) ran" in said
    run_again(lab, 1, 2, 3)
    lab.evaluate("panel.model.sharedModel.deleteCell(3)")
    assert "halve()”) is from a cell that was deleted" in run_again(lab, 5)


def test_a_check_drops_a_warning_unless_the_value_was_shown_and_then_replaced(lab, folder):
    cells = ["rows = [1]\nrevenue = [100]", "rows.sort()", "revenue[0] *= 2", "print(rows, revenue)", "revenue = [7]"]
    lab.create("%load_ext turnwise", *cells, "%export out.ipynb --clean --check", kernel="python3")
    said = run_again(lab, 0, 1, 2, 2, 3, 3, 4, 5, 6)
    assert ("2 variables the same" in said, "rows.sort()" in said) == (True, False)
    warning = "ran twice. The export runs it once. The check cannot tell what was shown or saved of revenue"
    assert (warning in said, warning in (folder / "out.ipynb").read_text()) == (True, True)
