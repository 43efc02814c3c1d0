"""The main job, approvals, interrupts and rewind where users' Python already is. ./dev builds these environments."""

import subprocess

import pytest

from support import machine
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
