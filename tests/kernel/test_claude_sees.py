"""What the model receives of outputs, through a real kernel and the real CLI."""

import base64
import io
import re

import nbformat
import PIL.Image

from support.machine import descendants, eventually, is_gone
from support.model import call, python
from support.rich_outputs import CHANGING, RICH, SET_UP, assert_is_final, missing


def new_images(model, before):
    return [PIL.Image.open(io.BytesIO(base64.b64decode(it["data"]))) for it in model.images()[before:]]


def test_claudes_python_gives_the_content_in_its_final_state(magics, model):
    def run(code):
        before = len(model.images()) if model.prompts else 0
        magics.run(f"%ask {model.scene(python(code), 'Done.')}")
        return model.result(), len(new_images(model, before))

    magics.run(SET_UP)
    assert missing(run(RICH)[0]) == []
    assert_is_final(run(CHANGING)[0])
    assert run("handle.update('later')")[0].strip() == "'later'"
    assert run("grid = sns.relplot(df, x='region', y='revenue'); grid")[1] == 1
    assert run("grid")[1] == 1
    assert run("%config InlineBackend.figure_formats = ['svg']\nplt.plot([1, 2]);")[1] == 1
    frames = "for n in range(9):\n    clear_output(wait=True); print('epoch', n); plt.plot([n]); plt.show()"
    text, images = run(frames)
    assert (re.findall(r"epoch \d", text), images) == (["epoch 8"], 1)

    magics.run("drawing._is_installed = lambda name: name == 'resvg_py'")
    svg = python("""display({'image/svg+xml': '<svg width="9" height="9"/>'}, raw=True)""")
    assert "shell command" not in magics.run(f"%ask {model.scene(svg, 'Done.')}").text  # the drawing is ours
    assert "[image 1]" in model.result()

    magics.run("styled, figure = df.style, px.line(df, y='revenue')")
    before = len(model.images())
    magics.run("%ask See @styled, @figure and @grid")
    assert missing(model.newest(), ["north | 18.25", "scatter (lines)", "y: [18.25, 7.5]"]) == []
    assert len(new_images(model, before)) == 1


def test_with_no_page_claude_reads_what_the_users_cells_showed(magics, model, folder):
    plot = "display(df); plt.figure(figsize=(9, 2)).gca().plot([1]);"
    for code in (SET_UP, RICH, CHANGING):
        magics.run(code)
    magics.run(plot, cell_id="plot")
    magics.run(f"%ask {model.scene(call('read_cells'))}")
    _, _, rich, changing, plotted = re.split(r"\n\[\d+\]\n", model.result())
    assert missing(rich.partition("output:")[2]) == []
    assert_is_final(changing.partition("output:")[2])
    assert re.search(r"0  north +18.25.*\[image 1\]", plotted, re.DOTALL)
    assert [image.width > 3 * image.height for image in new_images(model, 0)] == [True]

    cells = [nbformat.v4.new_code_cell(plot, id="plot")]  # saved before it ran
    nbformat.write(nbformat.v4.new_notebook(cells=cells), folder / "work.ipynb")
    magics.run(f"%ask {model.scene(call('read_cells', ids=['plot']))}")
    assert ("0  north" in model.result(), len(model.images())) == (True, 2)


def test_an_interrupt_ends_the_drawing_of_a_chart(magics, model):
    magics.run("from turnwise._namespace.outputs import drawing\ndrawing.MAX_SECONDS = 600")
    magics.run("drawing._PROGRAM = 'import signal; signal.signal(2, signal.SIG_IGN); signal.pause()'")
    svg = python("""display({'image/svg+xml': '<svg width="9" height="9"/>'}, raw=True)""")
    cell = magics.start(f"%ask {model.scene(svg)}")
    (drawing,) = eventually(lambda: [it for it in descendants(magics.pid) if "signal.pause()" in str(it.cmdline())])
    magics.interrupt()
    assert ("Interrupted" in magics.finish(cell).error, is_gone(drawing)) == (True, True)
