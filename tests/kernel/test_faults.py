"""Whatever the API or the CLI does, the cell ends, what had streamed stays, and the next cell goes on."""

import json
import sys
from pathlib import Path

import pytest

from support import machine
from support.model import Gate, call, python
from turnwise import TurnError
from turnwise._offline.server import Answer
from turnwise._session import connection


def script_at(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def goes_on(kernel, model):
    assert "echo: next" in kernel.run("next").text
    assert model.heard() == ["before", "next"]


def test_a_missing_login_says_what_to_do_and_a_new_one_is_picked_up(cli, start_kernel, model):
    kernel = start_kernel(ANTHROPIC_API_KEY="", TURNWISE_OFFLINE="")
    assert "turnwise cli auth login" in kernel.attempt("hello").error
    assert not model.prompts
    kernel.run("%env ANTHROPIC_API_KEY=scripted")
    assert "echo: again" in kernel.run("again").text


@pytest.mark.parametrize(
    ("failure", "told"),
    [
        (Answer(status=400), "400"),
        (Answer(status=401), "turnwise cli auth login"),
        (Answer(status=400, error="prompt is too long: 2000000 tokens > 1000000 maximum"), "%compact"),
    ],
    ids=["400", "401", "too long"],
)
def test_a_refusal_fails_the_cell_without_a_long_wait(cli, kernel, model, failure, told):
    kernel.run("before")
    assert told in kernel.attempt(model.scene(failure)).error
    assert len(model.prompts) < 8  # the CLI alone would try eleven times
    assert "echo: next" in kernel.run("next").text
    assert "before" in model.heard() or "A summary" in model.sent()


@pytest.mark.parametrize(
    ("status", "advice"),
    [(400, "Earlier turns are kept, but not this one. Run this again to retry."), (401, "The conversation is kept.")],
    ids=["400", "401"],
)
def test_a_refusal_ends_by_saying_what_is_kept(kernel, model, status, advice):
    assert kernel.attempt(model.scene(Answer(status=status))).error.splitlines()[-1] == advice


@pytest.mark.parametrize("status", [429, 529])
def test_retries_are_shown_and_can_be_interrupted(cli, kernel, model, status):
    cell = kernel.start(model.scene(Answer(status=status)))
    kernel.until_status("retrying")
    kernel.until(lambda: f"Retrying after {status}" in cell.text)
    kernel.interrupt()
    assert kernel.finish(cell).reply["ename"] == "KeyboardInterrupt"
    assert "echo: next" in kernel.run("next").text


def test_a_cut_stream_is_retried_and_its_text_appears_once(cli, kernel, model):
    def cut():
        yield "the answer"
        raise ConnectionResetError

    attempts = iter([Answer(cut())])
    assert kernel.run(model.scene(lambda prompt: next(attempts, "the answer"))).text.count("the answer") == 1


def test_silence_is_shown_and_never_taken_for_the_end(kernel, model):
    cell = kernel.start(model.scene(gate := Gate()))
    kernel.until(lambda: "silent for 15 s" in cell.text)
    kernel.until_status("silent for")
    gate.open()
    assert "begun ended" in kernel.finish(cell).text
    assert "silent" not in cell.text


@pytest.mark.parametrize(
    ("body", "told"),
    [
        (None, "was not found"),
        ("not executable", "chmod"),
        ("echo '2.1.190 (Claude Code)'", "needs 2.1.191 or later"),
        (
            "echo started >> starts; echo 'a bad start' >&2; exit 3",
            "exited with code 3. Its last words:\n  a bad start",
        ),
    ],
)
def test_a_cli_that_cannot_start_says_why(start_kernel, model, folder, body, told):
    if body:
        script_at(folder / "cli", body).chmod(0o644 if body == "not executable" else 0o755)
    kernel = start_kernel(TURNWISE_CLI=str(folder / "cli"))
    assert told in kernel.attempt("hello").error
    assert told in kernel.attempt("%clear").error
    assert kernel.events().count("starting") <= 3
    assert "stopped" in kernel.run("%status").text
    kernel.run("%config Turnwise.cli = None")
    assert "echo: hello" in kernel.run("hello").text


def test_a_cli_that_hangs_at_its_start_is_given_up(start_session, folder, monkeypatch):
    monkeypatch.setattr(connection, "START_SECONDS", 1)
    session = start_session(cli=script_at(folder / "cli", '[ "$1" = --version ] || exec sleep 600'))
    with pytest.raises(TurnError, match="did not start within"):
        session.ask("hello")


def test_a_cli_killed_when_idle_is_replaced_unnoticed(cli, kernel, model):
    kernel.run("before")
    machine.cli_of(kernel.pid).kill()
    goes_on(kernel, model)


@pytest.mark.parametrize("during", ["text", "tool", "approval", "python"])
def test_a_cli_killed_in_a_turn_fails_that_cell_alone(cli, start_kernel, model, during):
    kernel = start_kernel(TURNWISE_ALLOWED_TOOLS="Bash(python *),run_python")
    kernel.run("before")
    step, shown = {
        "text": (Gate(), "begun"),
        "tool": (call("Bash", command="python -c 'import time; time.sleep(600)'"), "Bash"),
        "approval": (call("Bash", command="touch made"), "wants to use"),
        "python": (python("import time; print('be' + 'gun', flush=True); time.sleep(600)"), "begun"),
    }[during]
    cell = kernel.start(model.scene(step))
    kernel.until(lambda: shown in cell.text and (during != "approval" or cell.prompts))
    if during == "tool":
        machine.eventually(lambda: machine.running(kernel.pid, "python -c"))
    family = machine.descendants(kernel.pid)
    machine.cli_of(kernel.pid).kill()
    assert "signal 9" in kernel.finish(cell).error and "Finished turns are kept" in cell.error
    assert shown in cell.text
    machine.eventually(lambda: all(map(machine.is_gone, family)))
    goes_on(kernel, model)


def test_what_was_held_runs_after_a_crash(cli, kernel, model):
    kernel.run("before")
    lost = kernel.run(f"%%ask --bg\n{model.scene(gate := Gate())}")
    gate.reached()
    held = kernel.start("%cost\nnext")
    kernel.until_status("2 held")
    machine.cli_of(kernel.pid).kill()
    assert "echo: next" in kernel.finish(held).text
    assert "signal 9" in lost.text
    assert model.heard() == ["before", "next"]


def test_a_frozen_cli_is_replaced_by_an_interrupt(kernel, model):
    kernel.run("before")
    (frozen := machine.cli_of(kernel.pid)).suspend()
    cell = kernel.start("x" * 1_000_000)  # more than the pipe holds
    kernel.until_status("running")
    kernel.interrupt()
    assert kernel.finish(cell).reply["ename"] == "KeyboardInterrupt"
    machine.eventually(lambda: machine.is_gone(frozen))
    goes_on(kernel, model)


def test_noise_from_the_cli_is_survived(start_kernel, folder):
    fake = script_at(folder / "cli", f'exec {sys.executable} {Path(__file__).parents[1]}/support/fake_cli.py "$@"')
    kernel = start_kernel(TURNWISE_CLI=str(fake))
    for fault in ("flood", "garbage", "request", "huge"):
        assert "surviv" in (cell := kernel.run(fault)).text
    assert "Skipped a line" in cell.text
    error = kernel.attempt("crash").error
    assert "the last line" in error
    assert len(error) < 3000
    assert "surviv" in kernel.run("again").text


def test_limits_are_refused_quickly(magics, model):
    assert "limit is 4,000,000" in magics.attempt("%%ask\n" + "x" * 4_000_001).error
    assert "At most 1,000" in magics.attempt("%cost\n" * 1001).error
    magics.run("globals().update({f'v{n}': n for n in range(51)})")
    assert "can attach 50" in magics.attempt("%ask " + " ".join(f"@v{n}" for n in range(51))).error
    assert not model.prompts


def test_a_tool_result_that_the_api_refuses_does_not_fail_later_turns(cli, kernel, model):
    kernel.run("before")
    assert "but not this one" in kernel.attempt(model.scene(call("Bash", command="pwd"), Answer(status=400))).error
    goes_on(kernel, model)


@pytest.mark.parametrize("tries_again", [False, True])
def test_a_refused_turn_is_dropped_once_background_work_has_ended(cli, start_kernel, model, tries_again):
    kernel = start_kernel(TURNWISE_ALLOWED_TOOLS="Bash")
    kernel.run(began := model.scene(call("Bash", command="sleep 600", run_in_background=True), "begun"))
    model.fallback = lambda prompt: Answer(status=400) if "poison" in json.dumps(prompt.body["messages"]) else "fine"
    refused = kernel.attempt(model.scene(call("Bash", command="echo poi''son"), Answer(status=400)))
    assert "still has this turn" in refused.error
    if tries_again:
        assert not kernel.attempt("too soon").ok
    assert machine.running(kernel.pid, "sleep 600")
    kernel.run("%stop")
    assert "fine" in kernel.run("next").text
    assert model.heard() == [began, "next"]


@pytest.mark.parametrize("cell", ["hello", "%init"])
def test_what_a_hook_blocks_fails_its_cell(cli, start_kernel, env, model, cell):
    machine.add_hook(Path(env["HOME"]), "echo not today >&2; exit 2", "UserPromptSubmit")
    assert "not today" in start_kernel().attempt(cell).error
    assert not model.prompts
