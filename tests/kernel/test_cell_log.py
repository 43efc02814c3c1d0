"""Which of the user's cells Claude hears of, and which error `%fix` takes."""

import contextlib
import re
import shutil

import nbformat

from support import machine
from support.kernel import Kernel
from support.model import call, python
from turnwise._namespace.withheld import WithheldCells
from turnwise._offline.server import Answer

OFF, ON = "%config Turnwise.share_cells = False", "%config Turnwise.share_cells = True"


def test_secrets_go_out_by_no_route_and_ordinary_names_do(start_kernel, model):
    kernel = start_kernel("python3", WAREHOUSE_PASSWORD="from-the-env")
    kernel.run('import os\ndb_pass = "sword" + "fish"\nauth = ("bob", "open sesame")\nJOIN_KEY = "customer_id"')
    kernel.attempt("print(auth[1], os.environ['WAREHOUSE_PASSWORD'])\ncopy = db_pass\nraise ValueError(f'bad {copy}')")
    kernel.run(f"%fix {model.scene(call('list_variables'), call('read_cells'))}")
    for hidden in ("swordfish", "open sesame", "from-the-env"):
        assert hidden not in model.sent()
    for shown in ("ValueError: bad [masked]", "copy: str = '[masked]'", "JOIN_KEY: str = 'customer_id'"):
        assert shown in model.sent()
    assert 'JOIN_KEY = "customer_id"' in "".join(model.prompts[0].texts)


def test_cells_that_ran_while_sharing_was_off_are_never_sent(magics, model):
    magics.run("print('public one')")
    magics.run(f"{OFF}\nprint('private one')")
    magics.attempt("raise ValueError('private two')")
    magics.run(f"print('private three')\n{ON}")
    magics.run(f"{OFF}\nprint('private four')\n{ON}")
    magics.run("print('public two')")
    for _ in range(2):
        assert "ran while share_cells was off" in magics.attempt("%fix").error
        magics.run(f"%ask {model.scene(call('read_cells'))}")
        assert all(text in model.result() for text in ("public one", "public two"))
        assert "private" not in " ".join([*model.prompts[-2].texts, model.result()])
        magics.run("%reload_ext turnwise")


def test_such_a_cell_is_not_read_from_the_saved_file(magics, model, folder):
    sources = {"shared": "'public'", "withheld": "'private'"}
    magics.run(sources["shared"], cell_id="shared")
    magics.run(OFF)
    magics.run(sources["withheld"], cell_id="withheld")
    magics.run(ON)
    cells = [nbformat.v4.new_code_cell(source, id=id) for id, source in sources.items()]
    cells[1].outputs = [nbformat.v4.new_output("stream", text="private output")]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), folder / "work.ipynb")
    magics.run(f"%ask {model.scene(call('read_cells'), call('read_cells', ids=[*sources]))}")
    assert ("'public'" in model.result(), "Not shared" in model.result()) == (True, True)
    assert not re.search("'private'|private output", model.sent())


def test_a_cell_stays_withheld_after_its_kernel_has_died(start_kernel, monkeypatch, tmp_path):
    monkeypatch.setenv("JUPYTER_DATA_DIR", str(tmp_path))
    shutil.copytree(machine.ROOT / "tests/fixtures/withheld-1", tmp_path / "turnwise/withheld-1")
    kernel = start_kernel("python3")
    kernel.run(OFF, cell_id="run-again")
    kernel.run(ON)
    kernel.run("pass", cell_id="run-again")
    cell = kernel.start(f"{OFF}\nprint('be' + 'gun', flush=True)\nimport time; time.sleep(600)", cell_id="endless")
    kernel.until(lambda: "begun" in cell.text)
    kernel.close()
    (later := WithheldCells()).keep_on_disk()
    assert [later.covers(id, "") for id in ("saved-cell", "endless", "run-again")] == [True, True, False]


def test_cells_and_errors_from_before_loading_are_there(env, folder, model):
    with contextlib.closing(Kernel("python3", folder, dict(env))) as kernel:
        kernel.run("rows = {'a': 1}\nprint('printed', 'early')")
        kernel.attempt("int('older')")
        kernel.attempt("def f():\n    return rows['missing']\nf()")
        kernel.run("pass")
        cell = kernel.run(f"%load_ext turnwise\n%fix {model.scene(call('read_cells'))}")
    assert "Attached cell [3]" in cell.text
    told = "\n".join(model.prompts[0].texts)
    for part in ("rows = {'a': 1}", "raised ValueError: invalid literal", "line 2, in f", "KeyError: 'missing'"):
        assert part in told
    assert "printed early" in model.result()


def test_cells_from_before_loading_are_withheld_if_sharing_is_off_then(env, folder, model):
    with contextlib.closing(Kernel("python3", folder, {**env, "TURNWISE_SHARE_CELLS": "off"})) as kernel:
        for code in ("'private one'", "%load_ext turnwise", ON, f"%ask {model.scene(call('read_cells'))}"):
            kernel.run(code)
    assert "private one" not in model.sent()


def test_fix_takes_the_latest_error_ours_included(magics, model):
    magics.attempt("1 / 0")
    model.fallback = "Not a number."
    magics.attempt("import turnwise\nturnwise.ask('How many?', returns=int)")
    assert "Attached cell [3]" in magics.run("%fix").text
    assert "returns=int)\n\nAnswerError" in model.newest()

    magics.attempt("%%ask --out 1x\nHello")
    model.fallback = Answer(status=400)
    magics.attempt("%fix")
    model.fallback = "Fixed."
    magics.run("%fix")  # which means the same error, and not that of the fix that got no answer
    assert "%%ask --out 1x\nHello\n\nTurnwiseError: --out needs a variable's name" in model.newest()


def test_claudes_python_sees_an_edited_module_under_autoreload(magics, model, folder):
    def edit_then_call(prompt):
        (folder / "helpers.py").write_text("def answer():\n    return 'the new code'\n")
        return python("helpers.answer()")

    (folder / "helpers.py").write_text("def answer():\n    return 'old'\n")
    magics.run("%load_ext autoreload\n%autoreload 2\nimport helpers")
    magics.run(f"%ask {model.scene(edit_then_call)}")
    assert "the new code" in model.result()
