"""JupyterLab with the extensions that teams add. Each must save what a stock server saves."""

import contextlib
import re
import subprocess
import sys
import time

import nbformat
import pytest
from playwright.sync_api import expect

from support import lab as jupyter
from support.edits import edit, insert
from support.lab import button, text_of
from support.machine import eventually
from support.model import Gate, python
from turnwise._offline.server import Answer

pytestmark = pytest.mark.timeout(func_only=True)  # the first would otherwise be charged for the stock server too
WORDS = [f"word{number} " + "\n\n" * (number % 50 == 49) for number in range(200)]
VARIES = re.compile(
    r"scene-\d+|cells are \S+|at \d\d:\d\d on \d\d \w+|[\d.]+k? (?:s|tokens|out)\b|\$[\d.]+|context \S+ \S+"
)


def streamed(*calls):
    def words():
        for word in WORDS:
            time.sleep(0.006)  # a model's pace
            yield word

    return lambda prompt: Answer(words(), [it for step in calls for it in step.calls])


def begin(lab, model, name="test.ipynb"):
    """A notebook with a streamed turn, approvals and an edit, and with a turn that outlives its cell."""
    batch = edit({"op": "replace", "id": "c0", "source": "total = 2"}, insert("c3", "# Notes", "markdown"))
    turn = model.scene(streamed(python("print(total * 42)")), batch, "Edited.")
    lab.create("%%python\ntotal = 1\ntotal", turn, f"%%ask --bg\n{model.scene(gate := Gate())}", "%clear", name=name)
    return gate


def work(lab, gate, answering=None):
    lab.run(0)
    lab.start(1)
    for tool in ("run_python", "edit_cells"):
        form = (answering or lab).page.get_by_role("form", name=f"Claude wants to use {tool}").last
        button(form, "Allow").click()
    expect(lab.finish(1)).to_contain_text("Edited.")
    expect(lab.run(2)).to_contain_text("begun")
    gate.open()
    expect(lab.output(2)).to_contain_text(re.compile("idle at.*begun ended", re.DOTALL))


def use_the_box_and_keep_answers(lab):
    lab.refill("a message", "%%python\n1 / 0", ids="k")
    lab.run(0)
    button(lab.start(1), "Fix with Claude").click()
    expect(lab.page.locator(".turnwise-entry")).to_contain_text("echo: The attached cell failed")
    lab.set_source("k1", "%%python\nimport time\nopen('started', 'w')\ntime.sleep(600)")
    lab.command("notebook:run-all-cells", wait=False)
    expect(dialog := lab.page.locator(".jp-Dialog")).to_contain_text("1 message already has an answer")
    assert "not known which variables" not in dialog.inner_text()
    button(dialog, "Keep answers").click()
    eventually((lab.folder / "started").exists)
    lab.command("turnwise:ask")
    lab.page.get_by_role("textbox", name="Ask Claude").press_sequentially("meanwhile\n")
    expect(lab.page.locator(".turnwise-entry").last).to_contain_text("echo: meanwhile")
    expect(lab.output(0)).to_contain_text(re.compile("Kept from an earlier run.*echo: a message", re.DOTALL))
    lab.evaluate("await panel.sessionContext.session.kernel.interrupt()")


def essence(cells):
    """All but what differs from run to run. Where an answer is cut into outputs depends on its pace."""
    texts = (f"[{it.execution_count}] {it.source} → {text_of(it)}" if "outputs" in it else it.source for it in cells)
    return VARIES.sub("…", " § ".join(texts)).split()


def assert_saves(lab, wanted, name="test.ipynb"):
    """A shared document is saved by the server, a moment after it has changed."""

    def saved():
        with contextlib.suppress(nbformat.reader.NotJSONError):  # it is being written
            if not lab.evaluate("return panel.model.collaborative"):
                lab.evaluate("await panel.context.save()")
            return essence(nbformat.read(lab.folder / name, 4).cells)

    with contextlib.suppress(AssertionError):
        eventually(lambda: saved() == wanted)
    assert saved() == wanted


def words_in(area):
    return re.findall(r"word\d+", area.text_content())


@pytest.fixture(scope="module")
def stock(tmp_path_factory):
    with jupyter.own_lab(tmp_path_factory) as (lab, model):
        work(lab, begin(lab, model))
        expect(lab.toolbar).to_contain_text("idle")
        cells = lab.saved()
    assert re.findall(r"word\d+", text_of(cells[1])) == "".join(WORDS).split()
    return essence(cells)


@pytest.fixture
def start_lab(stock, env, folder):
    return lambda *hosts: jupyter.lab(folder, dict(env), hosts=hosts)


def test_two_tabs_on_a_shared_document_write_each_answer_once(stock, start_lab, model):
    with start_lab("collaboration") as lab:
        gate = begin(lab, model)
        second = lab.second_tab()
        expect(second.toolbar).to_be_visible()
        lab.slow_down(3)
        work(lab, gate, answering=second)
        assert_saves(lab, stock)
        assert words_in(second.output(1)) == "".join(WORDS).split()

        lab.slow_down(1)
        lab.set_source("c3", model.scene(gate := Gate()))
        expect(lab.start(3)).to_contain_text("begun")
        lab.page.goto("about:blank")  # so the other tab takes over
        gate.open()
        expect(second.finish(3)).to_contain_text(re.compile("idle at.*begun ended", re.DOTALL))
        assert second.evaluate("return panel.model.toString()").count('"text/plain":"begun') == 2
        use_the_box_and_keep_answers(second)


@pytest.mark.parametrize("host", ["documents", "nbmodel"])
def test_where_the_server_runs_the_cells_answers_are_whole_and_once(stock, start_lab, model, host):
    with start_lab(host) as lab:
        work(lab, begin(lab, model))
        assert_saves(lab, stock)
        assert words_in(lab.output(1)) == "".join(WORDS).split()
        use_the_box_and_keep_answers(lab)


def test_jupytext_keeps_python_and_conversations_and_jupysql_leaves_our_colours(stock, start_lab, model, folder):
    (folder / "jupytext.toml").write_text('formats = "ipynb,py:percent"')
    with start_lab("jupytext", "jupysql") as lab:
        work(lab, begin(lab, model))
        assert_saves(lab, stock)
        lab.open()  # from the script, with the outputs of the .ipynb
        assert_saves(lab, stock)
        lab.set_source("c3", "import **os**")
        expect(lab.cell(3).locator(".cm-line span").filter(has_text="os")).to_have_css("font-weight", "700")
        expect(lab.cell(3).locator(".cm-line span").filter(has_text="import")).to_have_count(0)

        (folder / "text").mkdir()
        (folder / "text/jupytext.toml").write_text("# not paired\nnotebook_extensions = 'ipynb,md'")
        lab.refill("%%python\nx = 1", "one", "%resume", "two", ids="t")
        lab.evaluate(
            """const content = panel.model.toJSON(), path = 'text/alone.md';
            delete content.metadata.jupytext.formats;
            await jupyterapp.serviceManager.contents.save(path, {type: 'notebook', content});
            await jupyterapp.commands.execute('docmanager:open', {path, factory: 'Jupytext Notebook'});
            panel.model.dirty = false;
            panel.dispose();"""
        )
        lab.until_idle()
        sources = list(lab.sources().values())
        assert sources == ["%%python\nx = 1", "one", "%resume", "two"]
        lab.run(1)
        lab.evaluate("await panel.context.save()")
        lab.page.reload()
        expect(lab.output(1)).to_contain_text("echo: one")
        assert list(lab.sources().values()) == sources
        lab.evaluate("await panel.sessionContext.restartKernel()")
        lab.until_idle()
        expect(lab.run(2)).to_contain_text("Resumed “one”")


def test_the_doctor_names_each_host_and_what_it_changes(env):
    def notes(*hosts):
        command = [sys.executable, "-m", "turnwise", "doctor"]
        said = subprocess.run(command, env=jupyter.with_hosts(dict(env), *hosts), capture_output=True, text=True)
        return re.findall(r"^note +(\S+): \w", said.stdout, re.MULTILINE)

    assert notes() == []
    assert notes("collaboration", "documents", "nbmodel", "jupytext", "jupysql") == [
        *("jupyter-collaboration", "jupyter-server-documents", "jupyter-server-nbmodel", "jupytext", "jupysql-plugin")
    ]
