"""The stop button, at every moment."""

import pytest

from support import machine
from support.model import Gate, call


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


def test_in_wait(kernel, model):
    kernel.run("before")
    kernel.run(f"%%ask --bg\n{model.scene(Gate())}")
    cell = kernel.start("%wait")
    kernel.until(lambda: "Working" in cell.text)
    stop(kernel, cell)
    goes_on(kernel, model)
