import re

from support.model import call
from support.rich_outputs import CHANGING, RICH, SET_UP, assert_is_final, missing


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
        _, rich, changing, *plotted = re.split(r"(?m)^(?:── c\d code.*|c\d:)$", "\n".join(prompt.results))
        assert missing(rich.split("output:")[-1]) == []
        assert_is_final(changing.split("output:")[-1].replace("0/3", "", 1))  # JupyterLab leaves that line on show
        assert [text.count("[image ") for text in plotted] == [1, 1]
    # plotly's own extension adds a picture of its chart to the output, once it has drawn it.
    assert len(model.images()) == len(re.findall(r"\[image \d\]", model.sent())) >= 4
