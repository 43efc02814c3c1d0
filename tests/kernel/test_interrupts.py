"""The stop button, at every moment."""

import pytest

from support import machine
from support.model import Gate, call, python


def stop(kernel, cell, times=1):
    for _ in range(times):
        kernel.interrupt()
    assert kernel.finish(cell).error == "Interrupted. The conversation is kept."


def goes_on(kernel, model):
    assert kernel.run("%ask next").text.startswith("echo: next\n")
    assert model.heard()[0] == "before"


@pytest.mark.parametrize("how", ["%%ask\n{}", "%%python\npass\n%ask {}"], ids=["awaiting", "blocking"])
def test_in_the_text_what_had_streamed_stays(cli, kernel, model, how):
    kernel.run("before")
    cell = kernel.start(how.format(model.scene(Gate())))
    kernel.until(lambda: "begun" in cell.text)
    stop(kernel, cell)
    assert "begun" in cell.text
    goes_on(kernel, model)
    assert kernel.events().count("starting") == 1


def test_straight_after_the_write(cli, kernel, model):
    kernel.run("before")
    for _ in range(5):
        kernel.status_lines.clear()
        cell = kernel.start(model.scene(Gate(before="")))
        kernel.until_status("running")
        stop(kernel, cell)
    goes_on(kernel, model)
    assert kernel.events().count("starting") == 1


def test_before_the_write(start_kernel, model, folder):
    (slow := folder / "cli").write_text(
        f'#!/bin/sh\n[ "$1" = --version ] || until [ -e go ]; do sleep 0.05; done\nexec {machine.OLDEST_CLI} "$@"'
    )
    slow.chmod(0o755)
    kernel = start_kernel(TURNWISE_CLI=str(slow))
    cell = kernel.start("never sent")
    kernel.until_status("1 held")
    stop(kernel, cell)
    (folder / "go").touch()
    kernel.run("next")
    assert model.heard() == ["next"]


def test_in_a_tool(cli, start_kernel, model):
    kernel = start_kernel(TURNWISE_ALLOWED_TOOLS="Bash")
    kernel.run("before")
    cell = kernel.start(model.scene(call("Bash", command="python -c 'import time; time.sleep(600)'")))
    (tool,) = machine.eventually(lambda: machine.running(kernel.pid, "python -c"))
    stop(kernel, cell)
    assert "(running)" not in cell.text
    machine.eventually(lambda: machine.is_gone(tool))
    goes_on(kernel, model)


def test_with_commands_held(cli, kernel, model):
    kernel.run("before")
    kernel.run(f"%%ask --bg\n{model.scene(gate := Gate())}")
    gate.reached()
    cell = kernel.start("%clear\nnever sent")
    kernel.until_status("2 held")
    stop(kernel, cell)
    goes_on(kernel, model)
    assert "never sent" not in model.sent()


def test_in_a_compaction(cli, kernel, model):
    for text in ("before", "more"):
        kernel.run(text)
    model.on_compaction = gate = Gate()
    cell = kernel.start("%compact")
    gate.reached()
    stop(kernel, cell)
    goes_on(kernel, model)


def test_twice_in_a_row_and_when_idle(kernel, model):
    kernel.run("before")
    cell = kernel.start(model.scene(Gate()))
    kernel.until(lambda: "begun" in cell.text)
    kernel.interrupt()
    kernel.interrupt()
    assert "turnwise/" not in kernel.finish(cell).error
    kernel.interrupt()
    goes_on(kernel, model)
    assert kernel.events().count("starting") == 1


def test_just_as_the_cell_ends(magics, model):
    magics.run(
        "import signal\nkernel = get_ipython().kernel\n"
        "def interrupt_once(parent, metadata, reply):\n"
        "    if parent['content']['code'] == '%ask before':\n"
        "        signal.raise_signal(signal.SIGINT)\n"
        "    return metadata\n"
        "kernel.finish_metadata = interrupt_once"
    )
    magics.run("%ask before")
    assert "echo: again" in magics.run("pass\n%ask again").text
    assert "KeyboardInterrupt" in magics.attempt("signal.raise_signal(signal.SIGINT)").error


def test_in_the_users_own_await(magics, model):
    magics.run("%ask before")
    cell = magics.start(f"import turnwise\nawait turnwise.ask_async('{model.scene(gate := Gate())}')")
    gate.reached()
    magics.interrupt()
    assert "turnwise/_" not in magics.finish(cell).error
    goes_on(magics, model)


GATHERING = """
import asyncio, time, turnwise
class Slow:
    def __repr__(self):
        {stall}
async def ask(text, one_at_a_time=asyncio.Lock()):
    async with one_at_a_time:
        return await turnwise.ask_async(text)
slow, tasks = Slow(), [asyncio.ensure_future(ask(text)) for text in [{first!r}, "second", "third"]]
await asyncio.gather(*tasks)
"""
STALL = "open('stalled', 'w').close(); import time; time.sleep(600)"


@pytest.mark.parametrize("during", ["Claude's Python", "a description"])
def test_in_one_of_several_gathered_calls_it_ends_them_all(magics, model, folder, during):
    first = model.scene(python(STALL)) if during == "Claude's Python" else "Look at @slow"
    cell = magics.start(GATHERING.format(stall="return ''" if during == "Claude's Python" else STALL, first=first))
    machine.eventually((folder / "stalled").exists)
    magics.interrupt()
    assert not magics.finish(cell).ok
    magics.run("%wait")
    assert magics.value("[task.cancelled() for task in tasks]") == "[True, True, True]"
    magics.run("%ask next")
    assert {"second", "third"}.isdisjoint(model.heard())


def test_it_reaches_the_running_cell_and_not_a_task_that_an_earlier_one_left(magics, model):
    scene = model.scene(gate := Gate())
    magics.run(f"import asyncio, turnwise\ntask = asyncio.create_task(turnwise.ask_async('{scene}'))")
    gate.reached()
    cell = magics.start("%ask unwanted")
    magics.until_status("held: unwanted")
    stop(magics, cell)
    magics.run("%ask next")
    assert "unwanted" not in model.heard()


def test_in_wait(kernel, model):
    kernel.run("before")
    kernel.run(f"%%ask --bg\n{model.scene(Gate())}")
    cell = kernel.start("%wait")
    kernel.until(lambda: "Working" in cell.text)
    stop(kernel, cell)
    goes_on(kernel, model)
