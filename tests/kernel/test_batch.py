"""Notebooks run with nobody watching, the bundled ones among them."""

import subprocess

import nbclient
import nbformat
import pytest
from nbconvert import HTMLExporter, MarkdownExporter

from support.model import Gate, call
from turnwise._offline import demo_script
from turnwise._offline.server import Answer
from turnwise._setup.demo import notebooks

EXPECTED = {
    "1-tour": ["z-score", "is Altair", "I wrote three tips", "22 notes.md", "177.0", "have not told me"],
    "2-magics": ["Take your time", "['matplotlib', 'Altair', 'Plotly']", "effort is now"],
    "3-gate": ["commandQueued", "started this turn itself", "has finished"],
    "4-analysis": ["lacks 10 values", "by_region", "Its mean is", "Finding(region='north'"],
    "5-history": ["1 turn went", "is Altair", "turnwise cli --resume", "Resumed"],
    "6-repair": ["$5.00$5.00", "did not go through"],
    "7-rows": ["50 rows: 49 answered, 1 missing", "50 rows: 49 cached", "wants_refund"],
    "9-database": ["Lima** has the most", "€500.0", "Order 3 is refunded", "350.0"],
}


def execute(notebook, folder):
    return nbclient.execute(notebook, cwd=str(folder))


def text_of(notebook):
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    return "\n".join(output.get("text") or output.get("data", {}).get("text/plain", "") for output in outputs)


def notebook_of(kernel, *sources):
    cells = [nbformat.v4.new_code_cell(source) for source in sources]
    kernelspec = {"name": kernel, "display_name": kernel, "language": "python"}
    return nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernelspec})


@pytest.fixture
def offline(env, model, folder, monkeypatch):
    monkeypatch.setattr(demo_script, "_WORD_SECONDS", 0)
    model.fallback = model.on_notification = demo_script.script
    env.update(TURNWISE_ALLOWED_TOOLS="run_python,Write,Bash,refund", TURNWISE_NOTEBOOK="demo.ipynb")


@pytest.mark.parametrize("path", [it for it in notebooks() if it.stem != "8-handover"], ids=lambda path: path.stem)
def test_every_bundled_notebook_runs(offline, folder, path):
    """The one that is broken on purpose is followed in a browser."""
    text = text_of(execute(nbformat.read(path, 4), folder))
    assert [part for part in EXPECTED[path.stem] if part not in text] == []
    assert "only knows the prompts" not in text


def test_a_second_run_of_the_analysis_calls_no_model_and_ends_with_equal_variables(offline, model, folder):
    def run():
        notebook = nbformat.read(next(path for path in notebooks() if "analysis" in path.name), 4)
        notebook.cells.append(nbformat.v4.new_code_cell("print(df.to_csv(), by_region.to_csv(), best)"))
        before = len(model.prompts)
        return execute(notebook, folder), len(model.prompts) - before

    (first, first_calls), (second, second_calls) = run(), run()
    assert (first_calls > 0, second_calls) == (True, 0)
    assert first.cells[-1].outputs == second.cells[-1].outputs
    assert "stale" not in text_of(second)
    assert any("image/png" in out.get("data", {}) for cell in second.cells for out in cell.get("outputs", []))


@pytest.mark.parametrize("machine", ["the same", "a colleague's"])
def test_a_second_run_of_the_history_notebook_calls_no_model(offline, model, folder, env, tmp_path_factory, machine):
    path = next(path for path in notebooks() if "history" in path.name)
    execute(nbformat.read(path, 4), folder)
    calls = len(model.prompts)
    if machine != "the same":
        env["CLAUDE_CONFIG_DIR"] = str(tmp_path_factory.mktemp("config"))
    second = execute(nbformat.read(path, 4), folder)
    assert (len(model.prompts), text_of(second).count("replayed")) == (calls, 4)


def test_exports_read_whole_with_no_widgets(env, model, folder):
    gate = Gate("Late ", "answer.")
    gate.open()
    scene = model.scene(call("Bash", command="echo from-the-tool"), "| a |\n|-|\n| **b** |\n\n$5 and $10")
    notebook = execute(notebook_of("turnwise", scene, f"%%ask --bg\n{model.scene(gate)}", "!sleep 0", "%wait"), folder)
    html, markdown = (kind().from_notebook_node(notebook)[0] for kind in (HTMLExporter, MarkdownExporter))
    assert "<strong>b</strong>" in html
    for export in (html, markdown):
        assert all(part in export for part in ("from-the-tool", "Late answer.", "</span>5 and <span>"))
        assert "widget-view" not in export


@pytest.mark.parametrize("kernel", ["turnwise", "python3"])
def test_papermill_passes_parameters_and_a_failed_turn_fails_the_run(env, model, folder, kernel):
    python, ask = ("%%python\n", "") if kernel == "turnwise" else ("%load_ext turnwise\n", "%%ask\n")
    notebook = notebook_of(kernel, f"{python}city = 'Oslo'", f"{ask}About @city", ask + model.scene(Answer(status=400)))
    notebook.cells[0].metadata.tags = ["parameters"]
    nbformat.write(notebook, folder / "in.ipynb")
    papermill = ["papermill", "in.ipynb", "out.ipynb", "-p", "city", "Zürich"]
    for command, city in (
        (papermill, "Zürich"),
        (["jupyter", "nbconvert", "--execute", "--to", "html", "in.ipynb"], "Oslo"),
    ):
        model.prompts.clear()
        result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        assert (result.returncode, "API Error: 400" in result.stderr) == (1, True)
        assert city in "".join(model.prompts[0].texts)
        assert model.heard(0) == ["About @city"]
