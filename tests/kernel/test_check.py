"""`%check` and `check_notebook`, on the cells of a saved notebook."""

import itertools

import nbformat
import psutil
import pytest
from nbformat.v4 import new_code_cell, new_notebook

from support.machine import eventually
from support.model import call, python

from .test_page_protocol import Page


@pytest.fixture
def save(folder):
    """Writes the notebook, whose cells are given by their ids."""

    def write(cells, may_raise=()):
        tags = {id: {"tags": ["raises-exception"]} for id in may_raise}
        made = [new_code_cell(text, id=id, metadata=tags.get(id, {})) for id, text in cells.items()]
        nbformat.write(new_notebook(cells=made), folder / "work.ipynb")

    return write


def run(kernel, cells, *ids):
    for id in ids or cells:
        kernel.attempt(cells[id], cell_id=id)


def test_a_notebook_with_answers_is_clean_with_no_model_call(magics, model, folder, save):
    (folder / "inner").mkdir()
    order, one, two = model.scene('{"size": 2}'), model.scene("1"), model.scene("2")
    model.on_notification = "7"  # which is what the scripted model takes a row for
    cells = {
        "load": "%load_ext turnwise\n%config Turnwise.effort = None\nimport os, turnwise\nfrom turnwise import ask",
        "folder": "_start = start = os.getcwd()\n%cd inner\nopen('runs', 'a').write('x')",
        "typed": f"import dataclasses\n@dataclasses.dataclass\nclass Order:\n    size: int\n"
        f"order = ask('{order}', returns=Order)\norder.size += 1",
        "loop": f"looped = [await turnwise.ask_async(it, returns=int) for it in ('{one}', '{two}')]",
        "rows": "rows = turnwise.ask_each('Count', ['a', 'b'], returns=int, cache=False, workers=1)\nrows.append(0)",
        "out": f"%%ask --out title\n{model.scene('A title')}",
        "line": f"line = %ask {model.scene('A line')}\nsize = len(line + title)",
        "tool": "@turnwise.tool(read_only=True)\ndef double(n: int) -> int:\n    'Doubles.'\n    return 2 * n",
        "raises": "1 / 0",
        "ours": "%undo --yes\n%export never.py\n%check",
        "among": "last = 1\n%export never.py\n%check\n%clear",
    }
    save(cells, may_raise=["raises"])
    run(magics, cells, *list(cells)[:-2])
    magics.run("last = 1")
    calls, names = len(model.prompts), magics.value("sorted(it for it in dir() if it[0] != '_')")
    said = magics.run("%check").text
    assert said.startswith("The code runs again, so its side effects happen again")
    assert said.splitlines()[1:] == ["The notebook runs from the top, with 13 variables the same as in this kernel."]
    assert (len(model.prompts), (folder / "inner/runs").read_text()) == (calls, "xx")
    assert magics.value("sorted(it for it in dir() if it[0] != '_')") == names
    assert not list(folder.rglob("never.py"))


def test_each_row_takes_its_own_answer_or_the_check_stops(magics, model, folder, save):
    numbers = itertools.count()
    model.on_notification = lambda prompt: "no number" if "<row>\nbad" in prompt.texts[-1] else str(next(numbers))
    ask = "turnwise.ask_each('Count', {}, returns=int, cache=False, retries=0, errors='{}')".format
    cells = {
        "train": f"import turnwise\ntrain = {ask(['a', 'b'], 'raise')}\nopen('saved', 'w').write(str(train));",
        "again": f"again = {ask(['a', 'b'], 'raise')}",
        "test": f"test = {ask(['x', None, 'bad'], 'none')}",
        "raises": f"try:\n    {ask(['bad', 'y'], 'raise')}\nexcept turnwise.RowsError as it:\n    some = it.results",
    }
    run(magics, cells)
    save(cells)
    saved = (folder / "saved").read_text()
    for command in ("%check", "%export out.py --check", "%export out.ipynb --check"):
        assert "with 4 variables the same" in magics.run(command).text
        assert (folder / "saved").read_text() == saved
    save(cells | {"train": cells["train"].replace("'b'", "'c'")})
    assert "has not asked “Count” about 1 row that this call has" in magics.run("%check").text
    assert (folder / "saved").read_text() == saved


def test_a_question_in_other_words_takes_its_answer_and_is_named(magics, model, save):
    model.fallback = "Yes."
    cells = {"a": "import turnwise\nprice = 1", "b": "price *= 2", "c": "said = turnwise.ask(f'Is {price} dear?')"}
    save(cells := cells | {"d": "del price"})
    run(magics, cells, *"abbcd")
    assert magics.run("%check").text.splitlines()[1:] == [
        "The notebook runs from the top, but does not end as this kernel has.",
        "It asks “Is 2 dear?”. That was not asked here, so it may get another answer.",
    ]
    magics.run("%config Turnwise.share_cells = False")
    run(magics, cells, *"abbcd")
    said = magics.run("%check").text
    assert ("It asks “…”" in said, "dear" in said) == (True, False)


def test_hidden_state_that_was_shown_and_then_overwritten_is_named(magics, save):
    save(cells := {"a": "revenue = [100]", "b": "revenue[0] *= 2", "c": "print(revenue)", "d": "revenue = [7]"})
    run(magics, cells, *"abbcd")
    assert magics.run("%check").text.splitlines()[1:] == [
        "The notebook runs from the top, with 1 variable the same as in this kernel.",
        "Cell 2 (“revenue[0] *= 2”) ran twice. The check cannot tell what was shown or saved of revenue, "
        "before a later change.",
    ]
    run(magics, cells)
    assert "cannot tell" not in magics.run("%check").text


def test_hidden_state_is_named_with_its_cause_and_told_from_chance(start_kernel, model, save):
    kernel = start_kernel(TURNWISE_ALLOWED_TOOLS="run_python,check_notebook")
    cells = {
        "a": "import os, random\nprices = [1.0]\nluck = random.random()\nlines = (it for it in 'ab')",
        "twice": "prices[0] *= 2",
        "total": "_total = sum(prices)",
        "edited": "limit = 1",
        "deleted": "scratch = 1\nos.environ['COLOUR'] = 'red'",
        "colour": "colour = os.environ.get('COLOUR')",
    }
    cells = {id: f"%%python\n{text}" for id, text in cells.items()}
    run(kernel, cells, "a", "twice", "twice", "total", "edited", "deleted", "colour")
    kernel.run(cells.setdefault("message", model.scene(python("helper = 5"), "Made.")), cell_id="message")
    del cells["deleted"]
    save(cells := cells | {"edited": "%%python\nlimit = 2\nnew = 1"})
    assert kernel.run("%check").text.splitlines()[1:] == [
        "The notebook runs from the top, but does not end as this kernel has.",
        "Differs: prices, _total. Likely cause: cell 2 (“prices[0] *= 2”) ran twice.",
        "Differs: limit. Likely cause: cell 4 (“limit = 2 ↵ new = 1”) was edited after it ran.",
        "Differs: colour. Likely cause: cell [6] (“scratch = 1 ↵ os.environ['COLOUR'] = 'red'”) was deleted.",
        "Missing: scratch. Likely cause: cell [6] (“scratch = 1 ↵ os.environ['COLOUR'] = 'red'”) was deleted.",
        "Missing: helper. Likely cause: Claude's Python (“helper = 5”) is in no cell.",
        "Different on every run, as without a seed or with a clock: luck.",
        "Could not be compared in full: lines.",
        "Not in this kernel, so not compared: new.",
    ]

    save({"a": "%%python\ntoken = 'sk-ant-' + 'a1B2' * 9", "uses": "%%python\nprint(token, helper)"})
    kernel.run(model.scene(call("check_notebook")))
    assert "fails at cell uses (“print(token, helper)”).\nNameError: name 'helper'" in model.result()
    assert "Likely cause: Claude's Python (“helper = 5”) is in no cell." in model.result()


def test_a_replayed_notebook_is_checked_with_its_recorded_answers(start_kernel, model, folder, save):
    cells = {
        "replay": "%replay",
        "typed": f"import turnwise\nsize = turnwise.ask('{model.scene('3')}', returns=int)",
        "out": f"%%ask --out title\n{model.scene(python('helper = 5'), 'A title')}",
        "reads": "text = title + open('made.txt').read()",
    }
    save(cells)
    for _ in ("recorded", "replayed"):
        kernel, calls = start_kernel("python3", TURNWISE_ALLOWED_TOOLS="run_python"), len(model.prompts)
        run(kernel, cells | {"deleted": "open('made.txt', 'w').close()"}, *list(cells)[:3], "deleted", "reads")
    files = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    assert kernel.run("%check").text.splitlines()[1:] == [
        "The notebook runs from the top, but does not end as this kernel has.",
        "Missing: helper. Likely cause: Claude's Python (“helper = 5”) is in no cell.",
        "The code needs made.txt, which may be from cell [5] (“open('made.txt', 'w').close()”). That was deleted.",
    ]
    assert (len(model.prompts), {path: path.read_bytes() for path in files}) == (calls, files)


def test_claude_needs_approval_and_learns_nothing_of_a_withheld_cell(magics, model, folder, save):
    save(cells := {"a": "open('ran', 'w').close()\nraise ValueError('private' + ' words')"})
    asked = magics.run(f"%ask {model.scene(call('check_notebook'))}", answers=["n"])
    assert "side effects happen again" in str(asked.messages)
    assert not (folder / "ran").exists()
    magics.run("%config Turnwise.share_cells = False")
    run(magics, cells)
    magics.run("%config Turnwise.share_cells = True")
    magics.run(f"%ask {model.scene(call('check_notebook'))}")
    assert "ran while share_cells was off" in model.result()
    said = magics.run("%check")
    assert said.text.endswith("The notebook fails at cell 1.\nValueError")
    assert "private" not in str(said.messages)


def test_a_check_shows_progress_and_leaves_no_process_however_it_ends(magics, folder, save):
    assert "cells are not known here" in magics.attempt("%check").error
    start = "import os, subprocess\nchild = subprocess.Popen(['sleep', '600'], start_new_session=True)\n"
    start += (
        "with open('draft', 'w') as file:\n    print(os.getpid(), child.pid, file=file)\nos.rename('draft', 'pids')"
    )

    def are_gone():
        pids = list(map(int, (folder / "pids").read_text().split()))
        (folder / "pids").unlink()
        return not any(map(psutil.pid_exists, pids))

    save({"a": start, "b": "child.wait()"})
    page = Page(magics)
    page.until("status")
    page.send("leaving")  # so that the cells are read from the file
    for stop in (magics.interrupt, lambda: page.send("stop")):
        checking = magics.start("%check")
        magics.until(lambda cell=checking: "Running 2 of 2: cell 2 (“child.wait()”)" in cell.text)
        eventually((folder / "pids").exists)
        stop()
        assert "Interrupted" in magics.finish(checking).error
        assert are_gone()

    save({"a": start, "b": "os._exit(3)"})
    assert "fails at cell 2 (“os._exit(3)”).\nThe kernel died: it exited with code 3" in magics.run("%check").text
    assert are_gone()
