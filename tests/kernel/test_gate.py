"""The gate on real CLIs, judged by what the model received."""

import json
import subprocess

import pytest

from support import machine
from support.model import Gate, call
from turnwise._cli import launch
from turnwise._driver import wire

WAIT_FOR_FILE = "until [ -e go ]; do sleep 0.05; done"


@pytest.fixture
def kernel(cli, start_kernel):
    return start_kernel(TURNWISE_ALLOWED_TOOLS="Bash")


@pytest.mark.quick
def test_two_clears_in_one_cell_both_run(kernel):
    cell = kernel.run("%clear\n%clear")
    trace = "commandSent running commandQueued cleared idle commandSent running cleared idle"
    assert kernel.events() == ["starting", *trace.split()]
    assert cell.text.count("Cleared the conversation") == 2


@pytest.mark.parametrize("during", ["text", "tool", "self-started"])
def test_a_burst_runs_once_and_in_order(cli, kernel, model, folder, during):
    gate = Gate()
    if during == "text":
        kernel.run(f"%%ask --bg\n{model.scene(gate)}")
        gate.reached()
    elif during == "tool":
        cell = kernel.run(f"%%ask --bg\n{model.scene(call('Bash', command=WAIT_FOR_FILE))}")
        kernel.until(lambda: "Bash" in cell.text)
    else:
        model.on_notification = gate
        kernel.run(model.scene(call("Bash", command=WAIT_FOR_FILE, run_in_background=True)))
        (folder / "go").touch()
        gate.reached()
        kernel.until_status("running (started by Claude)")
    before = len(model.prompts)
    kernel.run("%%ask --bg\nfirst")
    burst = kernel.start("%clear\n%clear\nsecond")
    kernel.until_status("held: " + "first, " * (cli is not None and during == "text") + "/clear, /clear")
    gate.open()
    (folder / "go").touch()
    assert kernel.finish(burst).ok
    kernel.run("third")
    kernel.run("%clear\nfourth")
    assert [model.heard(index) for index in (-3, -2, -1)] == [["second"], ["second", "third"], ["fourth"]]
    assert len(model.prompts) == before + 4
    assert "first" in json.dumps(model.prompts[-4].body["messages"][-2:])
    assert kernel.events().count("cleared") == 3


def test_without_the_gate_the_oldest_cli_loses_the_command(env, model, folder):
    gate = Gate()
    argv = [machine.OLDEST_CLI, *launch.PROTOCOL_FLAGS]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=folder, bufsize=0) as cli:
        cli.stdin.write(wire.message_line("0", model.scene(gate)))
        gate.reached()
        cli.stdin.write(wire.message_line("1", "first") + wire.command_line("2", "/clear"))
        cli.stdin.write(wire.request_line("3", "mcp_status"))  # its reply shows that the burst has been read
        lines = map(json.loads, cli.stdout)
        next(line for line in lines if line["type"] == "control_response")
        gate.open()
        cli.stdin.close()
        assert len({line["session_id"] for line in lines if line["type"] == "result"}) == 1
    assert model.heard()[-1] == "first\n/clear"


def test_a_message_sent_into_a_tool_turn_is_folded_in(kernel, model, folder):
    first = kernel.run(f"%%ask --bg --out answer\n{model.scene(call('Bash', command=WAIT_FOR_FILE), 'for both')}")
    kernel.until(lambda: "Bash" in first.text)
    second = kernel.run("%%ask --bg\nand this too")
    machine.eventually(lambda: not machine.unread_input(machine.cli_of(kernel.pid)))
    (folder / "go").touch()
    kernel.run("%wait")
    assert len(model.prompts) == 2
    assert "and this too" in model.sent()
    assert "for both" in second.text
    assert "joined this turn" in first.text
    assert kernel.value("answer") == "'for both'"


def test_messages_sent_during_a_text_turn_each_get_their_own_answer(kernel, model):
    gate = Gate()
    kernel.run(f"%%ask --bg\n{model.scene(gate)}")
    gate.reached()
    cells = {word: kernel.run(f"%%ask --bg\n{word}") for word in ("alpha", "beta", "gamma")}
    gate.open()
    kernel.run("%wait")
    assert model.heard()[1:] == list(cells)
    assert [cell.text.splitlines()[0] for cell in cells.values()] == [f"echo: {word}" for word in cells]


def test_a_self_started_turn_is_labelled_under_the_cell_that_began_the_work(kernel, model, folder):
    work = call("Bash", command=WAIT_FOR_FILE, description="the wait", run_in_background=True)
    began = kernel.run(model.scene(work, "under way"))
    kernel.until_status("1 background task")
    later = kernel.run("something else")
    (folder / "go").touch()
    kernel.run("%wait")
    assert "started this turn itself, after the background task “the wait”\nnoticed" in began.text
    assert "(done)" in began.text
    assert "noticed" not in later.text


def test_stop_ends_the_turn_what_is_held_and_background_work(kernel, model):
    kernel.run(model.scene(call("Bash", command="sleep 600", run_in_background=True)))
    (sleep,) = machine.eventually(lambda: machine.running(kernel.pid, "sleep 600"))
    kernel.run(f"%%ask --bg\n{model.scene(gate := Gate())}")
    gate.reached()
    cells = [kernel.run(f"%%ask --bg\n{text}") for text in ("unwanted one", "unwanted two")]
    assert "held, ended 1 background task" in kernel.run("%stop").text
    machine.eventually(lambda: machine.is_gone(sleep))
    kernel.run("%wait")
    kernel.run("after")
    assert "unwanted" not in model.sent()
    assert all(cell.text in ("Interrupted.", "Withdrawn before it was sent.") for cell in cells)
