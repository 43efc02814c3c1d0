import re

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell

from support.edits import edit, insert, picture
from support.model import call


@pytest.mark.parametrize("step", [edit(insert(None, "x")), call("run_cells", ids=["a"])], ids=["edit", "run"])
def test_with_no_page_editing_and_running_say_so_at_once(kernel, model, step):
    assert not kernel.run(model.scene(step)).prompts
    assert "No notebook page is connected" in model.result()


def test_with_no_page_the_saved_file_and_the_history_are_read_and_named(kernel, model, folder):
    cells = [
        new_markdown_cell("# Saved\nnotes", id="top"),
        new_code_cell("1", outputs=[nbformat.v4.new_output("display_data", picture())], id="plot"),
    ]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), folder / "work.ipynb")
    kernel.run("%%python\nran = 1")
    kernel.run(model.scene(call("read_cells"), call("read_cells", ids=["plot"])))
    outline = model.prompts[-2].results[0]
    assert re.search(r"from the saved file.*top markdown: # Saved notes.*kernel's history.*ran = 1", outline, re.DOTALL)
    assert len(model.images()) == 1
