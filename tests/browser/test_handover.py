"""The box, Fix with Claude and Run All, and the way from a broken notebook to one that can be handed over."""

import itertools
import json
import re
import subprocess
import sys
from unittest.mock import ANY

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_output
from playwright.sync_api import expect

from support import machine
from support.lab import api, button, own_lab, text_of
from support.model import Gate, call, python
from turnwise._offline.server import Answer

LONG_CELL = """import os, time
print('started')
while not os.path.exists('go'):
    time.sleep(0.05)
os.remove('go')
(answer := 42)"""
RESTARTED_IN_A_CELL = re.compile(r"Traceback.*\n(?: .*\n)+zmq.error.ZMQError")  # ipykernel replies on a closed socket
_names = (f"notebook-{number}.ipynb" for number in itertools.count())


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with own_lab(tmp_path_factory, size=(1400, 900)) as it:
        yield it


@pytest.fixture
def lab(shared):
    yield shared[0]
    shared[0].shut_down_kernels()
    assert not re.search("Traceback|UNKNOWN CONTROL", RESTARTED_IN_A_CELL.sub("", shared[0].log.read_text()))


@pytest.fixture
def model(shared):
    shared[1].prompts.clear()
    return shared[1]


def create(lab, *cells, kernel="python3"):
    """In a workspace of its own, so that no earlier notebook opens with it."""
    lab.create(*cells, kernel=kernel, name=(name := next(_names)), app=f"lab/workspaces/{name[:-6]}/tree")
    return name


def ask(lab, text):
    lab.command("turnwise:ask")
    field = lab.page.get_by_role("textbox", name="Ask Claude")
    field.fill(text)
    field.press("Enter")
    return entries(lab).nth(entries(lab).count() - 1)


def entries(lab):
    return lab.page.locator(".turnwise-entry")


def test_from_a_broken_notebook_to_a_clean_export_with_no_message_cell(lab, model, plain_python, tmp_path):
    error = new_output("error", ename="NameError", evalue="", traceback=["NameError: name 'prise' is not defined"])
    broken = new_code_cell("total = sum(prise)\ntotal", outputs=[error])  # from an earlier kernel
    plot = "import PIL.Image\nPIL.Image.new('RGB', (40, 10 * total), 'teal')"
    name = create(lab, new_markdown_cell("# Sales"), "prices = [1, 2]", broken, plot)
    lab.run(0)
    assert not model.prompts
    edits = [{"op": "replace", "id": "c2", "source": "total = sum(prices)\ntotal"}]
    steps = iter([call("read_cells", ids=["c2"]), call("edit_cells", edits=edits), call("check_notebook"), "Proven."])
    model.fallback = lambda _: next(steps)
    button(lab.output(1), "Fix with Claude").click()
    fixing = entries(lab).last
    expect(button(fixing, "Allow")).to_be_visible()
    assert "name 'prise' is not defined" in model.sent()
    button(fixing, "Allow").click()
    expect(fixing).to_contain_text("side effects happen again")
    button(fixing, "Allow").click()
    expect(fixing).to_contain_text("Proven.")
    model.fallback = None
    assert "The notebook runs from the top" in model.result()
    lab.until_idle()
    lab.command("notebook:run-all-cells")
    expect(ask(lab, "%export clean.ipynb --clean --check")).to_contain_text("3 variables the same as in this kernel")
    assert len(lab.saved(name)) == 4
    cells = [it for it in nbformat.read(lab.folder / "clean.ipynb", 4).cells if "Exported from" not in it.source]
    assert [it.source for it in cells] == list(lab.sources().values())
    assert (text_of(cells[2]), "image/png" in cells[3].outputs[0].data) == ("3", True)
    running = "import nbclient, nbformat; print(nbclient.execute(nbformat.read('clean.ipynb', 4)).cells[-2].outputs)"
    env = machine.environment(tmp_path, model)
    assert "'3'" in subprocess.check_output([plain_python, "-c", running], cwd=lab.folder, env=env, text=True)


def test_the_box_is_a_whole_turn_that_knows_the_cell_and_adds_none(lab, model):
    name = create(lab, "rate = 0.25 * 4")
    lab.run(0)
    lab.cell(0).locator(".cm-content").click()
    for key in ("End", *["Shift+ArrowLeft"] * 8, "Alt+k"):
        lab.page.keyboard.press(key)
    lab.page.keyboard.type(model.scene(python("rate = 9"), "Changed it.") + "\n")
    button(first := entries(lab).first, "Allow").click()
    expect(first).to_contain_text("Changed it.")
    assert re.search(r"\bc0\b", model.sent()) and re.search(r"(?<!= )0\.25 \* 4", model.sent())
    expect(ask(lab, "%undo --yes")).to_contain_text("Undid")
    lab.until_idle()
    expect(ask(lab, "and @rate")).to_contain_text("echo: and @rate")
    assert "1.0" in model.newest()

    expect(ask(lab, model.scene(gate := Gate()))).to_contain_text("begun")
    assert len(lab.saved(name)) == 1
    lab.page.reload()
    expect(entries(lab).first).to_contain_text("Changed it.")
    expect(button(lab.page.locator(".turnwise-box"), "Stop")).to_be_enabled()
    gate.open()
    expect(entries(lab).last).to_contain_text("begun ended")
    button(entries(lab).nth(2), "Keep as a cell").click()
    cells = lab.saved(name)
    assert [it.source for it in cells[1:]] == ["%load_ext turnwise", "%%ask\nand @rate"]
    assert ("echo: and @rate" in text_of(cells[2]), cells[2].metadata.turnwise_answer.variables) == (True, [])

    lab.evaluate("await panel.context.rename('renamed.ipynb')")
    stored = lab.evaluate("return Object.keys(sessionStorage)")
    assert (f"turnwise-box:{name}" in stored, "turnwise-box:renamed.ipynb" in stored) == (False, True)
    lab.evaluate("panel.content.activeCell.model.sharedModel.setSource('#' + 'x'.repeat(3e6))")
    lab.evaluate("panel.content.activeCell.editor.editor.dispatch({selection: {anchor: 0, head: 9}})")
    expect(ask(lab, "and this?")).to_contain_text("over 3 million characters. Nothing was sent")


def test_a_double_click_on_fix_asks_once_and_no_selection_goes_that_spans_cells(lab, model):
    create(lab, "print('one' + 'two')", "print('three' + 'four')", "1 / 0")
    for index in range(3):
        lab.run(index)
    button(lab.output(2), "Fix with Claude").evaluate("it => { it.click(); it.click() }")
    expect(entries(lab).first).to_contain_text("echo:")
    expect(entries(lab)).to_have_count(1)

    for last, is_sent in ((0, True), (1, False)):
        lab.until_idle()
        lab.cell(0).locator(".jp-InputPrompt").click()
        lab.evaluate(
            f"""const texts = panel.node.querySelectorAll('.jp-OutputArea pre');
            getSelection().setBaseAndExtent(texts[0], 0, texts[{last}], 1);"""
        )
        expect(ask(lab, f"about {last}")).to_contain_text(f"echo: about {last}")
        assert ("onetwo" in model.newest()) == is_sent


def test_the_answers_of_both_views_survive_a_reload_beside_one_that_is_too_large(lab):
    create(lab, "1")
    expect(ask(lab, "in the first view")).to_contain_text("echo: in the first view")
    lab.command("docmanager:clone")
    lab.page.locator(".jp-NotebookPanel").nth(1).locator(".jp-InputPrompt").click()
    lab.until_idle()
    expect(ask(lab, "in the second view")).to_contain_text("echo: in the second view")
    lab.until_idle()
    expect(ask(lab, "%time display({'text/html': ' ' * 2_100_000}, raw=True)")).to_contain_text("Wall time")
    lab.evaluate("await panel.context.save(); await panel.sessionContext.shutdown()")  # so the kernel repaints nothing
    lab.page.reload()
    expect(entries(lab)).to_contain_text(["echo: in the first view", "echo: in the second view", "too large to keep"])


def test_the_box_loads_and_works_while_a_cell_runs_and_gets_python_when_that_ends(lab, model):
    name = create(lab, LONG_CELL)
    expect(lab.start(0)).to_contain_text("started")
    reading = model.scene(call("read_cells", ids=["c0"]), python("1"), call("list_variables"), "Looked.")
    expect(ask(lab, reading)).to_contain_text("Looked.")
    assert ("time.sleep" in model.sent(), model.sent().count("Python is busy running")) == (True, 2)
    touching = ask(lab, model.scene(call("Bash", command="touch made"), Gate()))
    expect(button(lab.pinned, "Allow")).to_be_visible()
    expect(button(lab.pinned, "Go to its cell")).to_have_count(0)
    lab.page.keyboard.press("Alt+j")
    expect(button(lab.pinned, "Allow")).to_be_focused()
    button(lab.pinned, "Allow").click()
    expect(touching).to_contain_text("begun")
    expect(ask(lab, "/btw is it slow?")).to_contain_text("A side answer")
    button(lab.page.locator(".turnwise-box"), "Stop").click()
    expect(lab.toolbar).to_contain_text("Idle", ignore_case=True)
    assert (lab.folder / "made").exists()
    expect(lab.output(0)).to_have_text("started")

    gate, printing = Gate(), python("print(answer + 1)")
    later = ask(lab, model.scene(lambda prompt: Answer(gate(prompt).words, printing.calls), "Had it."))
    expect(later).to_contain_text("begun")
    with lab.page.expect_event("console", lambda it: it.text == "%wait"):
        lab.evaluate("panel.sessionContext.iopubMessage.connect((_, it) => console.log(it.content.code))")
        (lab.folder / "go").touch()
    gate.open()
    button(later, "Allow").click()
    expect(later).to_contain_text(re.compile("Had it.*43", re.DOTALL))
    lab.until_idle()
    assert (text_of(cell := lab.saved(name)[0]), cell.metadata.get("turnwise_answer")) == ("started\n\n42", None)

    expect(lab.start(0)).to_contain_text("started")
    expect(ask(lab, model.scene(Gate()))).to_contain_text("begun")
    expect(ask(lab, "/clear")).to_contain_text("Waiting for the running cell")
    lab.evaluate("await panel.sessionContext.restartKernel()")
    expect(entries(lab).filter(has_text="The kernel ended before the answer did")).to_have_count(2)
    expect(button(entries(lab), "Keep as a cell")).to_have_count(2)  # the whole answers alone
    lab.until_idle()


def test_the_box_does_not_wait_behind_a_cell_of_which_the_server_has_said_nothing_yet(lab, model):
    create(lab, LONG_CELL)
    expect(ask(lab, "loaded")).to_contain_text("echo: loaded")
    lab.until_idle()
    lab.evaluate(
        """panel.sessionContext.session.kernel.requestExecute({code: panel.model.sharedModel.cells[0].source});
        const field = document.querySelector('.turnwise-composer textarea');
        field.value = 'at once';
        field.dispatchEvent(new KeyboardEvent('keydown', {key: 'Enter'}));"""
    )
    expect(entries(lab).last).to_contain_text("echo: at once")
    (lab.folder / "go").touch()
    lab.until_idle()


def test_the_box_says_what_keeps_it_from_asking(lab, model):
    create(
        lab, f"import sys\nsys.path[:] = [it for it in sys.path if not it.endswith(('kernel', 'magics'))]\n{LONG_CELL}"
    )
    expect(lab.start(0)).to_contain_text("started")
    expect(lab.page.locator(".turnwise-box")).to_have_count(0)
    for toolbar in (".jp-NotebookPanel-toolbar", ".jp-cell-toolbar"):
        lab.page.locator(f"{toolbar} [data-command='turnwise:ask']").first.click()
        expect(field := lab.page.get_by_role("textbox", name="Ask Claude")).to_be_focused()
    lab.page.wait_for_function("document.querySelector('.turnwise-box').clientWidth > 400")
    expect(ask(lab, "hello")).to_contain_text("%pip install")
    expect(field).to_have_value("hello")
    assert [it["execution_state"] for it in api(lab.port, "/kernels")] == ["busy"]  # or it could be culled
    (lab.folder / "go").touch()
    lab.finish(0)
    lab.until_idle()
    expect(ask(lab, "hello")).to_contain_text("%pip install")

    launch = ["-c", "from ipykernel.kernelapp import launch_new_instance as it; it()", "-f", "{connection_file}"]
    for language in ("python", "R"):
        (spec := lab.log.parent / f"data/kernels/other-{language.lower()}").mkdir(parents=True)
        described = {"argv": [sys.executable, *launch], "display_name": language, "language": language}
        (spec / "kernel.json").write_text(json.dumps(described))
    lab.evaluate("await panel.sessionContext.changeKernel({name: 'other-r'})")
    lab.until_idle()
    expect(ask(lab, "hello")).to_contain_text("needs a Python kernel")
    lab.evaluate("await panel.sessionContext.changeKernel({name: 'other-python'})")
    lab.until_idle()
    lab.set_source("c0", LONG_CELL)
    expect(lab.start(0)).to_contain_text("started")
    expect(waiting := ask(lab, "at last")).to_contain_text("This kernel cannot load Turnwise during one")
    assert not model.prompts
    (lab.folder / "go").touch()
    expect(waiting).to_contain_text("echo: at last")
    lab.evaluate("await panel.sessionContext.shutdown()")
    expect(ask(lab, "hello")).to_contain_text("has no kernel")


def test_run_all_offers_to_keep_the_answers(lab, model):
    allowing = "%config Turnwise.allowed_tools = ['run_python']"
    making, binding = model.scene(python("made = 1"), "Made."), "%%ask --out title\nbound"
    name = create(lab, allowing, making, binding, "before an edit", "%%python\nprint('last')", kernel="turnwise")
    lab.command("notebook:run-all-cells")  # with no answers yet, it does not ask
    lab.set_source("c3", "after an edit")
    lab.saved(name)
    lab.page.reload()
    expect(lab.cell(0)).to_be_visible()
    lab.until_idle()
    model.prompts.clear()
    lab.command("notebook:restart-run-all", wait=False)
    (dialog := lab.page.locator(".jp-Dialog")).get_by_role("button", name="Confirm Kernel Restart").click()
    expect(dialog).to_contain_text("1 message already has an answer")
    expect(dialog).to_contain_text("That Python set made, which will be missing")
    button(dialog, "Keep answers").click()
    expect(lab.cell(4).locator(".jp-InputPrompt")).to_have_text("[4]:")
    assert model.heard() == ["bound", "after an edit"]
    kept = lab.saved(name)[1]
    assert re.match(r"(?s)Kept from an earlier run.*Made\.", text_of(kept))
    assert kept.metadata.turnwise_answer == {"format": 1, "text": ANY, "variables": ["made"]}

    lab.command("notebook:run-all-cells", wait=False)
    expect(dialog).to_be_visible()
    lab.page.keyboard.press("Escape")  # which runs nothing, as the next number shows
    expect(dialog).to_have_count(0)
    lab.command("notebook:run-all-cells", wait=False)
    button(dialog, "Ask again").click()
    expect(lab.cell(4).locator(".jp-InputPrompt")).to_have_text("[9]:")
    assert "Kept from" not in text_of(lab.saved(name)[1])

    for command, last in (("run-all-above", 2), ("run-all-below", 4)):
        lab.act_on("c3")
        lab.command(f"notebook:{command}", wait=False)
        expect(dialog).to_contain_text("1 message already has an answer")
        button(dialog, "Keep answers").click()
        expect(lab.cell(last).locator(".jp-InputPrompt")).to_have_text(re.compile(r"\[1\d\]"))
    assert model.heard()[-2:] == ["after an edit", "bound"]
    lab.set_source("c0", f"{allowing}\n%replay")
    lab.command("notebook:run-all-cells")  # nor does it with a recording


def test_only_a_whole_answer_can_be_kept_and_so_can_one_noted_in_format_1(lab, model):
    saved = nbformat.from_dict(json.loads((machine.ROOT / "tests/fixtures/answered-1.json").read_text()))
    create(lab, saved, kernel="turnwise")
    lab.command("notebook:run-all-cells", wait=False)
    expect(dialog := lab.page.locator(".jp-Dialog")).to_contain_text("That Python set total")
    button(dialog, "Keep answers").click()
    expect(lab.output(0)).to_contain_text(re.compile("Kept from an earlier run.*It is 3", re.DOTALL))
    assert not model.prompts

    lab.refill("whole", f"%%ask --bg\n{model.scene(gate := Gate())}", model.scene(Gate()), "%%python\n1", ids="d")
    lab.run(0)
    lab.act_on("d1")
    lab.command("notebook:run-all-above", wait=False)
    button(dialog, "Keep answers").click()
    expect(lab.run(1)).to_contain_text("begun")  # the status line moves here from the kept cell
    gate.open()
    lab.page.wait_for_function("jupyterapp.shell.currentWidget.model.cells.get(1).metadata.turnwise_answer")
    expect(lab.output(0)).to_contain_text(re.compile("Kept from an earlier run.*echo: whole", re.DOTALL))
    expect(lab.start(2)).to_contain_text("begun")
    lab.evaluate("await panel.sessionContext.restartKernel()")
    lab.command("notebook:run-all-cells", wait=False)
    expect(dialog).to_contain_text("2 messages already have answers")  # and not the one that was cut short
    lab.until_idle()


def test_for_replay_a_question_in_the_box_is_like_a_deleted_message(lab, model):
    create(lab, "%replay", "What follows?", kernel="turnwise")
    lab.run(0)
    expect(ask(lab, "in the box")).to_contain_text("echo: in the box")
    lab.run(1)
    assert model.heard() == ["What follows?"]  # as Run All will have it
    lab.command("notebook:run-all-cells")
    expect(lab.output(1)).to_contain_text("replayed")
    assert len(model.prompts) == 2
