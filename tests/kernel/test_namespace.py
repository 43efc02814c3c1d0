"""Claude in the notebook's own Python."""

import sys
from pathlib import Path

import pytest

from support.machine import eventually
from support.model import Gate, call, python

ASYNC = """
import asyncio
async def twice(x):
    async with asyncio.timeout(60):
        await asyncio.sleep(0)
    return 2 * x
"""


@pytest.fixture
def claude_runs(magics, model):
    return lambda code: magics.run(f"%%ask\n{model.scene(python(code), 'Done.')}")


@pytest.mark.quick
def test_python_runs_on_the_main_thread_in_the_users_namespace(cli, start_kernel, model):
    kernel = start_kernel()
    kernel.run("%%python\nx = 20")
    code = "import threading\ny = x + 1\nprint(threading.current_thread().name)\ny * 2"
    cell = kernel.run(model.scene(python(code), "Done."), answers=["y"])
    assert model.result().split() == ["MainThread", "42"]
    assert cell.text.index("y * 2") < cell.text.index("MainThread\n42") < cell.text.index("Done.")
    assert kernel.value("y") == "21"


def test_plots_and_tracebacks_go_to_the_cell_and_to_claude(claude_runs, model):
    cell = claude_runs("import matplotlib.pyplot as plt\nplt.plot([1, 2])\n1 / 0")
    assert sum("image/png" in output for output in cell.outputs) == 1
    for text in (cell.text, model.result()):
        assert "ZeroDivisionError" in text
        assert "turnwise/_" not in text
    claude_runs("plt.figure(figsize=(40, 3)).gca().plot([1]);")
    assert model.images()[-1]["media_type"] == "image/png"


@pytest.mark.parametrize("how", ["%%ask\n{}", "pass\n%ask {}"], ids=["awaiting", "blocking"])
def test_await_and_asyncio_run_both_work(magics, model, how):
    magics.run(ASYNC + "original = asyncio.run, asyncio.Task")
    for code in ("await twice(21)", "asyncio.run(twice(21))", "asyncio.run(twice(await twice(10.5)))"):
        magics.run(how.format(model.scene(python(code))))
        assert model.result().startswith("42")
    assert magics.run("await twice(1), original == (asyncio.run, asyncio.Task)").text == "(2, True)"


def test_run_all_with_ten_such_cells_runs_each_once(magics, model):
    magics.run(ASYNC + "ran = []")
    scenes = [model.scene(python(f"ran.append(asyncio.run(twice(await twice({n}))))")) for n in range(10)]
    cells = [magics.start(f"%%ask\n{scene}", stop_on_error=True) for scene in scenes]
    assert all(magics.finish(cell).ok for cell in cells)
    assert magics.value("ran") == str([4 * n for n in range(10)])


@pytest.mark.parametrize(
    ("code", "told"),
    [
        ("exit()", "SystemExit"),
        ("import sys; sys.exit(1)", "SystemExit"),
        ("input('name?')", "AskUserQuestion"),
        ("%ask again", "cannot use the conversation"),
        ("import turnwise; await turnwise.ask_async('again')", "cannot use the conversation"),
        (
            "import concurrent.futures as f, turnwise; f.ThreadPoolExecutor().submit(turnwise.ask, 'a').result()",
            "cannot use",
        ),
        ("for i in range(10**6): print(i)", "characters cut"),
        ("import sys; sys.stdout = None", "no output"),
        ("def broken(:", "SyntaxError"),
    ],
)
def test_unruly_code_neither_hangs_nor_kills_the_kernel(claude_runs, magics, model, code, told):
    cell = claude_runs(code)
    assert told in model.result()
    assert len(model.result()) < 17_000
    assert len(cell.text) < 110_000
    assert not cell.reply["payload"]
    assert magics.run("print('alive')").text == "alive"


def test_history_and_cell_numbers_are_left_alone(claude_runs, magics):
    number = magics.run("6 * 7").number
    claude_runs("'something else'")
    assert magics.run("_, list(Out), len(In)").text == f"(42, [{number}], {number + 3})"


@pytest.mark.parametrize("wait", ["import time; time.sleep(600)", "import asyncio; await asyncio.sleep(600)"])
@pytest.mark.parametrize("button", ["Jupyter's", "the widget's"])
def test_the_stop_button_ends_the_python_and_the_turn(magics, model, wait, button):
    cell = magics.start("%%ask\n" + model.scene(python(f"print('be' + 'gun', flush=True)\n{wait}")))
    magics.until(lambda: "begun" in cell.text)
    magics.interrupt() if button == "Jupyter's" else magics.click("Stop")
    assert "Interrupted" in magics.finish(cell).error
    assert len(model.prompts) == 1
    assert "echo: next" in magics.run("%ask next").text


def test_the_clis_own_time_out_does_not_cut_a_call_short(cli, start_kernel, model):
    kernel = start_kernel(TURNWISE_ALLOWED_TOOLS="run_python", MCP_TOOL_TIMEOUT="1000")
    kernel.run(model.scene(python("import time; time.sleep(2); 'finished'")))
    assert model.result().strip() == "'finished'"


def test_an_await_serves_python_for_a_thread_that_asked_first(magics, model):
    scene = model.scene(python("x = 1"))
    first = model.scene(gate := Gate())
    magics.run(f"import asyncio, turnwise\nasking = asyncio.create_task(asyncio.to_thread(turnwise.ask, '{first}'))")
    gate.reached()
    cell = magics.start(f"await turnwise.ask_async('{scene}')")
    magics.until_status("1 held")
    gate.open()
    assert (magics.finish(cell).ok, magics.value("x")) == (True, "1")


def test_with_no_cell_waiting_the_tool_fails_at_once(magics, model):
    magics.run(f"%%ask --bg\n{model.scene(python('x = 1'))}")
    eventually(lambda: len(model.prompts) == 2)
    assert "No cell is waiting" in model.result()


def test_the_read_only_tools_need_no_approval_and_take_no_expressions(kernel, model):
    kernel.run("%%python\nimport os\nrows = [1, 2]\nprint('printed')\nrows")
    for step, told in [
        (call("list_variables"), "rows: list = [1, 2]\nmodules: os"),
        (call("describe_variable", name="rows"), "length 2"),
        (call("describe_variable", name="rows.clear()"), "takes a variable's name"),
        (call("read_cells"), "output:\nprinted\n[1, 2]"),
    ]:
        kernel.run(model.scene(step))
        assert told in model.result()


def test_a_mention_attaches_a_description_or_an_image(magics, model, folder):
    (folder / "notes.txt").write_text("from a file")
    magics.run("import PIL.Image\nrows = [1, 2]\npicture = PIL.Image.new('RGB', (8, 8))")
    cell = magics.run("%%ask\nSee @rows, @picture and @notes.txt")
    assert "Attached @rows\nrows: list\nlength 2" in cell.text
    assert "rows: list" in model.newest()
    assert "from a file" in model.sent()
    assert len(model.images()) == 1
    assert model.heard() == ["See @rows, @picture and @notes.txt"]


def test_a_column_is_attached_and_completed_and_claude_hears_of_a_name_that_was_not(magics, model):
    magics.run("import pandas as pd\ndf = pd.DataFrame({'price': [1.25], 'other': ['unsent']})")
    shown = magics.run("%ask Compare @df.price with @dff").text
    assert "Attached @df.price" in shown
    assert "@dff was not attached: there is no such variable. Did you mean @df?" in shown
    assert all(part in model.newest() for part in ('name="@df.price"', "0 | 1.25", "Did you mean @df?"))
    assert "| 'unsent'" not in model.newest()
    assert magics.request("complete", "%ask See @df.pr")["matches"] == ["@df.price"]


def test_claude_is_told_how_to_behave_in_a_notebook(kernel, model):
    kernel.run("hi")
    told = str(model.prompts[-1].body["system"])
    for part in (str(Path(sys.executable).parent), "%pip install", "lands among the user's own", "not a terminal"):
        assert part in told


def test_claude_hears_once_of_the_cells_that_were_run(magics, model):
    for number in range(12):
        magics.run(f"step_{number} = '{'x' * 5000}'")
    magics.attempt("password = 'hunter2'; 1 / 0")
    magics.run("%ask one")
    assert all(part in model.newest() for part in ("5 earlier cells", "step_11", "raised ZeroDivisionError"))
    assert "hunter2" not in model.sent()
    assert model.newest().count("x") < 5000
    magics.run("%ask two")
    assert "notebook-activity" not in model.newest()


def test_a_setting_keeps_cells_on_the_machine(start_kernel, model):
    kernel = start_kernel("python3", TURNWISE_SHARE_CELLS="False")
    kernel.run("private_thing = 1")
    kernel.run(f"%ask {model.scene(call('read_cells'))}")
    assert "private_thing" not in model.sent()


def test_fix_sends_the_last_failure(kernel, model):
    assert "nothing to fix" in kernel.attempt("%fix").error
    kernel.attempt("%%python\ndef f():\n    return {}['missing']\nf()")
    kernel.run("%%python\npass")
    assert "Attached cell [2]" in kernel.run("%fix use get").text
    assert all(part in model.newest() for part in ("line 3, in f", "KeyError: 'missing'", "use get"))


def test_every_proposal_arrives_unrun(kernel, model):
    cell = kernel.run(model.scene(call("propose_cell", code="a = 1"), call("propose_cell", code="b = 2")))
    assert [payload["text"] for payload in cell.reply["payload"]] == ["%%python\na = 1\n\nb = 2"]
    assert "```python\nb = 2\n```" in cell.markdown
    assert kernel.value("'a' in dir()") == "False"


def test_code_that_equals_the_message_is_run_as_python(start_kernel, model):
    model.fallback = lambda prompt: "Done." if prompt.results else python("6 * 7")
    start_kernel(TURNWISE_ALLOWED_TOOLS="run_python").run("6 * 7")
    assert model.result().strip() == "42"
