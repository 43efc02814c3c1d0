"""The main job, outputs, approvals, interrupts and rewind where users' Python already is. ./dev builds each one."""

import contextlib
import re
import shutil
import subprocess

import pytest

from support import machine
from support.kernel import Kernel
from support.model import Gate, call, python

KERNELS = [("hosted", "python3"), ("older", "python3"), ("older", "turnwise"), ("newest", "turnwise")]
each_kernel = pytest.mark.parametrize(("environment", "name"), KERNELS)


@pytest.fixture
def kernel(start_kernel, name):
    return start_kernel(name, shows_widgets=True)


@pytest.fixture
def run_python(kernel, name):
    return lambda code, **options: kernel.run("%%python\n" * (name == "turnwise") + code, **options)


def allow(kernel, environment, code):
    """Only the newest ipykernel can deliver a click to a running cell."""
    if environment != "newest":
        return kernel.run(code, answers=["y"])
    cell = kernel.start(code)
    kernel.click("Allow")
    return kernel.finish(cell)


@pytest.mark.parametrize("environment", machine.ENVIRONMENTS)
def test_installing_changes_nothing_that_was_there(environment):
    interpreter = machine.python_of(environment)
    before = (interpreter.parents[1] / "before.txt").read_text().splitlines()
    after = subprocess.check_output([interpreter, "-m", "pip", "freeze"], text=True).splitlines()
    assert any(line.startswith("ipykernel==") for line in before)
    assert set(before) - set(after) == set()


@each_kernel
def test_claude_works_with_the_users_python(kernel, run_python, model, environment):
    number = run_python("rows = [3, 4]\nsum(rows)").number
    code = "import asyncio\nawait asyncio.sleep(0)\ntotal = sum(rows)\nprint('got', total)\ndisplay([total])"
    cell = allow(kernel, environment, f"%%ask\nAdd up @rows? {model.scene(python(code), '**Seven.**')}")
    assert (cell.ok, model.result().split(), kernel.value("total")) == (True, ["got", "7", "[7]"], "7")
    assert cell.text.index("Attached @rows") < cell.text.index("got 7") < cell.text.index("Seven.")
    assert f"[{number}]\nrows = [3, 4]" in "\n".join(model.prompts[0].texts)
    kernel.run(f"%ask {model.scene(call('read_cells'))}")
    assert "sum(rows)\noutput:\n7" in model.result()
    run_python(f"import turnwise\nx = await turnwise.ask_async('{model.scene('[1]')}', returns=list[int])")
    run_python(f"x += turnwise.ask('{model.scene('[2]')}', returns=list[int])")
    assert (kernel.value("x"), kernel.request("complete", "%rewi")["matches"]) == ("[1, 2]", ["%rewind"])
    kernel.run("%clear\n%ask why?")
    assert model.heard() == ["why?"]


@each_kernel
def test_a_request_is_answered_where_an_answer_can_arrive(kernel, run_python, model, folder, environment):
    cell = allow(kernel, environment, f"%ask {model.scene(call('Bash', command='touch one'))}")
    assert (len(cell.prompts), (folder / "one").exists()) == (environment != "newest", True)
    made = [it["content"]["data"].get("state", {}) for it in cell.messages if it["msg_type"] == "comm_open"]
    assert any(it.get("description") == "Allow" for it in made) == (environment == "newest")  # no dead button first
    if environment != "newest":
        scene = model.scene(call("Bash", command="touch denied"))
        run_python(f"import turnwise\nawait turnwise.ask_async('{scene}')", answers=["n not now"])
        assert ("not now" in model.result(), (folder / "denied").exists()) == (True, False)
    background = kernel.run(f"%%ask --bg\n{model.scene(call('Bash', command='touch two'))}")
    kernel.click("Allow")
    kernel.until(lambda: "tool said" in background.text)
    assert (folder / "two").exists()


@each_kernel
def test_the_stop_button_ends_a_turn_a_tool_or_a_prompt(kernel, model, environment):
    def stop(cell):
        kernel.interrupt()
        assert kernel.finish(cell).error == "Interrupted. The conversation is kept."

    kernel.run("%ask before")
    cell = kernel.start(f"%ask {model.scene(Gate())}")
    kernel.until_status("running")
    kernel.until(lambda: "begun" in cell.text)
    kernel.widget(description="Stop", disabled=environment != "newest")  # a late click would stop the next thing
    stop(cell)
    cell = kernel.start(f"%ask {model.scene(call('Bash', command='touch made'))}")
    kernel.widget(description="Allow") if environment == "newest" else kernel.until(lambda: cell.prompts)
    stop(cell)
    kernel.run("%config Turnwise.allowed_tools = ['run_python']")
    code = "import time; print('be' + 'gun', flush=True); time.sleep(600)"
    cell = kernel.start(f"%ask {model.scene(python(code))}")
    kernel.until(lambda: "begun" in cell.text)
    stop(cell)
    assert "echo: next" in kernel.run("%ask next").text
    assert model.heard()[0] == "before"


@each_kernel
def test_rewind_goes_by_the_numbers_that_the_user_sees(kernel, model):
    numbers = {text: kernel.run(f"%ask {text}").number for text in ("one", "two", "three")}
    kernel.run(f"%rewind {numbers['two']}")
    kernel.run("%rewind auto")
    for text in ("draft", "edited"):
        kernel.run(f"%ask {text}", cell_id="same")
    assert model.heard() == ["one", "edited"]


@each_kernel
def test_a_notebook_is_recorded_replayed_undone_and_exported(kernel, run_python, model, folder):
    shutil.copy(machine.ROOT / "tests/fixtures/recording-1.turns.jsonl", folder / "work.turns.jsonl")
    kernel.run("%config Turnwise.allowed_tools = ['run_python']")
    ask, calls = f"%ask @rows {model.scene(python('rows.append(5)'), 'Added.')}", []
    for flag in ("", "--strict"):
        kernel.run(f"%replay {flag}", cell_id="replay")
        run_python("import turnwise\nrows = [3, 4]\nlabels = turnwise.ask_each('Label it.', ['a'])", cell_id="rows")
        kernel.run(ask, cell_id="ask")
        calls.append(len(model.prompts))
    assert (calls, kernel.value("rows")) == ([3, 3], "[3, 4, 5]")
    kernel.run("%export out.py\n%undo --yes")
    assert ("rows.append(5)" in (folder / "out.py").read_text(), kernel.value("rows")) == (True, "[3, 4]")


SHOWING = """
from IPython.display import HTML, clear_output
import ipywidgets
print("wi" + "ped"); clear_output(wait=True)
handle = display("fir" + "st", display_id=True)
display(HTML("<b>bo" + "ld</b>"), bar := ipywidgets.IntProgress(max=9))
for bar.value in range(8): print(f"\\r{bar.value} done", end="")
handle.update("fin" + "al")
"""


@pytest.mark.parametrize("environment", machine.ENVIRONMENTS)
def test_claude_sees_what_the_user_sees(env, folder, model, environment):
    def edit_then_call(prompt):
        (folder / "helpers.py").write_text("def answer():\n    return 'the new code'\n")
        return python("helpers.answer()")

    (folder / "helpers.py").write_text("def answer():\n    return 'old'\n")
    env = {**env, "TURNWISE_ALLOWED_TOOLS": "run_python"}
    with contextlib.closing(Kernel("python3", folder, env, python=machine.python_of(environment))) as kernel:
        kernel.run("%load_ext autoreload\n%autoreload 2\nimport helpers\ndb_pass = 'swordfish'")
        kernel.attempt("raise KeyError(db_pass)")
        assert "Attached cell [2]" in kernel.run("%load_ext turnwise\n%fix").text
        assert all(part in model.newest() for part in ("import helpers", "KeyError: '[masked]'"))
        for code in ("%config Turnwise.share_cells = False", "'withheld-row'", "%config Turnwise.share_cells = True"):
            kernel.run(code)
        kernel.run(SHOWING)
        for step in (call("read_cells"), python(SHOWING)):
            cell = kernel.run(f"%ask {model.scene(step, 'Done.')}")
            assert model.result().split("output:\n")[-1].rstrip() == "'final'\nbold\n[IntProgress = 7 of 9]\n7 done"
        assert re.findall(r"run_python|wiped|'final'|Done", cell.text) == ["run_python", "'final'", "Done"]
        kernel.run(f"%ask {model.scene(edit_then_call)}")
        assert ("the new code" in model.result(), re.search("swordfish|withheld-row", model.sent())) == (True, None)


@pytest.mark.parametrize(("environment", "name"), [(it, "python3") for it in machine.ENVIRONMENTS])
def test_the_box_loads_turnwise_beside_a_cell_and_leaves_that_cell_as_it_was(kernel, model, folder):
    source = (machine.ROOT / "kernel/turnwise/_labextension/loading.js").read_text()
    code, expression = re.search(r"END_UNSEEN = `(.*?)`.*loaded: '(.*?)'", source, re.DOTALL).groups()

    def send(kind, **content):
        kernel.client.control_channel.send(message := kernel.client.session.msg(kind, content))
        return message["msg_id"]

    kernel.run("%unload_ext turnwise")
    kernel.run("import os, time\nends = []\nget_ipython().events.register('post_execute', lambda: ends.append(1))")
    cell = kernel.start("ends.clear()\nprint('started')\nwhile not os.path.exists('go'): time.sleep(0.02)\nends")
    kernel.until(lambda: cell.text)
    loading = kernel.follow(
        send("execute_request", code=f"exec({code!r}, {{}})", silent=True, user_expressions={"it": expression})
    )
    channel = kernel.until(lambda: [it["metadata"]["turnwise"] for it in loading.messages if it["metadata"]])[0]
    hello = {"kind": "hello", "protocol": 1, "root": "", "path": "work.ipynb", "first_cell": ""}
    ask = {"kind": "ask", "magic": "ask", "text": "hello", "metadata": {"cellId": "box", "turnwise": {"box": {}}}}
    for data in (hello, ask):
        send("comm_msg", comm_id=channel, data=data)
    kernel.until(lambda: "echo: hello" in str(kernel.to_pages))
    (folder / "go").touch()
    assert (kernel.finish(cell).text, loading.idle) == ("started\n[]", False)
    kernel.run("%ask and now?")
    assert "while not os.path.exists" in model.newest()

    kernel.run("%unload_ext turnwise")
    kernel.run("ended_during_the_loading = 1")
    loading = kernel.follow(send("execute_request", code="", silent=True, user_expressions={"it": expression}))
    kernel.until(lambda: loading.idle)
    kernel.run("%ask and then?")
    assert "ended_during_the_loading" in model.newest()
