"""What the model receives of outputs, through a real kernel and the real CLI."""

import base64
import io
import re

import nbformat
import PIL.Image

from support.machine import descendants, eventually, is_gone
from support.model import call, python

SET_UP = """
import altair as alt, pandas as pd, plotly.express as px, polars as pl, seaborn as sns, matplotlib.pyplot as plt
import ipywidgets, tqdm, tqdm.notebook
from IPython.display import HTML, JSON, Math, clear_output
from turnwise._namespace.outputs import drawing
drawing._is_installed = lambda name: False
df = pd.DataFrame({"region": ["north", "south"], "revenue": [18.25, 7.5]})
"""
RICH = """
display(df.style.format("{:.1f} EUR", subset="revenue"), HTML("<b>bo" + "ld</b>"), Math(r"\\beta"), JSON({"k": 6 * 7}))
display(pl.DataFrame({f"c{n}": [n] for n in range(12)}))
px.bar(df, x="region", y="revenue").show()
alt.Chart(df).mark_point().encode(x="revenue")
"""
CONTENT = ["north | 18.2 EUR", "bold", r"\beta", '{"k": 42}', "4 | 5 | 6", "bar:", "y: [18.25, 7.5]", "point:", "7.5}"]
CHANGING = """
handle = display("fir" + "st", display_id=True)
for _ in tqdm.tqdm(range(500), mininterval=0, miniters=1): pass
print("the res" + "ult")
for _ in tqdm.trange(3, desc="outer", mininterval=0):
    for _ in tqdm.trange(100, desc="inner", mininterval=0, miniters=1, leave=False): pass
for _ in tqdm.notebook.trange(7): pass
handle.update("fin" + "al")
"""


def missing(text, parts=CONTENT):
    return [part for part in parts if part not in text]


def assert_is_final(text):
    assert re.findall(r"'first'|'final'|\d+/\d+|the result", text) == ["'final'", "500/500", "the result", "3/3", "7/7"]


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


def test_with_a_page_claude_reads_and_runs_cells_and_gets_the_same(lab, model):
    ids = ["c1", "c2", "c3", "c4"]
    plots = ["plt.plot([1]);", "sns.relplot(df, x='region', y='revenue');"]
    steps = call("read_cells", ids=ids), call("run_cells", ids=ids), "Done."
    asking = f"%load_ext turnwise\n%config Turnwise.allowed_tools = ['run_cells']\n%ask {model.scene(*steps)}"
    lab.create(SET_UP, RICH, CHANGING, *plots, kernel="python3")
    lab.command("notebook:run-all-cells")
    lab.set_source("c0", asking)
    lab.evaluate("panel.content.activeCellIndex = 0")
    lab.command("notebook:run-cell")
    for prompt in list(model.prompts)[-2:]:
        _, rich, changing, *plotted = re.split(r"(?m)^c\d(?: code.*|:)$", "\n".join(prompt.results))
        assert missing(rich.split("output:")[-1]) == []
        assert_is_final(changing.split("output:")[-1].replace("0/3", "", 1))  # JupyterLab leaves that line on show
        assert [text.count("[image ") for text in plotted] == [1, 1]
    # plotly's own extension adds a picture of its chart to the output, once it has drawn it.
    assert len(model.images()) == len(re.findall(r"\[image \d\]", model.sent())) >= 4


def test_an_interrupt_ends_the_drawing_of_a_chart(magics, model):
    magics.run("from turnwise._namespace.outputs import drawing\ndrawing.MAX_SECONDS = 600")
    magics.run("drawing._PROGRAM = 'import signal; signal.signal(2, signal.SIG_IGN); signal.pause()'")
    svg = python("""display({'image/svg+xml': '<svg width="9" height="9"/>'}, raw=True)""")
    cell = magics.start(f"%ask {model.scene(svg)}")
    (drawing,) = eventually(lambda: [it for it in descendants(magics.pid) if "signal.pause()" in str(it.cmdline())])
    magics.interrupt()
    assert ("Interrupted" in magics.finish(cell).error, is_gone(drawing)) == (True, True)
