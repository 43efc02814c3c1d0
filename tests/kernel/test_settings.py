from pathlib import Path

import pytest

from support import layouts, machine
from support.model import Gate, call
from turnwise._offline.server import Answer


def test_a_change_takes_effect_and_keeps_the_conversation(cli, kernel, model):
    kernel.run("one")
    kernel.run("%config Turnwise.model = 'sonnet'")
    assert "is now" in kernel.run("%config Turnwise.append_system_prompt = 'Answer in Welsh.'").text
    kernel.run("%config Turnwise.effort = 'low'")
    kernel.run("two")
    body = model.prompts[-1].body
    assert model.heard() == ["one", "two"]
    assert "Answer in Welsh." in str(body["system"])
    assert ("sonnet" in body["model"], body["output_config"]["effort"]) == (True, "low")


def test_a_model_chosen_by_command_outlasts_a_restart(kernel, model):
    kernel.run("%model haiku")
    kernel.run(f"%config Turnwise.cli = '{machine.OLDEST_CLI}'")
    kernel.run("hello")
    assert "haiku" in model.prompts[-1].body["model"]
    assert kernel.run("%config Turnwise.model").text == "'haiku'"


def test_a_change_that_cannot_be_made_says_why_and_changes_nothing(kernel, model):
    kernel.run("one")
    for setting, cause in {
        "cli = '/no/such/cli'": "not found",
        "cli_args = ['--no-such-flag']": "unknown option",
        "effort = 'huge'": "choose one of",
        "modle = 'opus'": "no setting modle",
    }.items():
        assert cause in kernel.attempt(f"%config Turnwise.{setting}").error
    kernel.run("two")
    assert model.heard() == ["one", "two"]
    kernel.run("%reload_ext turnwise")
    kernel.run("the refused values were not kept for later")


def test_a_change_never_ends_background_work(start_kernel, model):
    kernel = start_kernel(TURNWISE_ALLOWED_TOOLS="Bash")
    kernel.run(model.scene(call("Bash", command="sleep 600", run_in_background=True)))
    assert "would end 1 background task" in kernel.attempt("%config Turnwise.effort = 'low'").error
    assert "1 background task" in kernel.run("%status").text


def test_settings_come_from_config_files_and_the_environment(start_kernel, env, model):
    (profile := Path(env["HOME"], ".ipython/profile_default")).mkdir(parents=True)
    (profile / "ipython_config.py").write_text("c.Turnwise.model = 'opus'\nc.Turnwise.append_system_prompt = 'Filed.'")
    start_kernel(TURNWISE_MODEL="haiku").run("hello")
    assert "haiku" in model.prompts[-1].body["model"]
    assert "Filed." in model.sent()


def test_nothing_is_sent_while_a_setting_is_wrong(start_kernel, model):
    kernel = start_kernel(TURNWISE_MAX_BUDGET_USD="5 dollars")
    assert "max_budget_usd cannot be" in kernel.attempt("hello").error
    kernel.run("%config Turnwise.max_budget_usd = 5")
    kernel.run("again")
    assert model.heard() == ["again"]


def test_the_budget_holds_across_clears_and_restarts(cli, start_kernel, model):
    kernel = start_kernel(TURNWISE_MAX_BUDGET_USD="0.3")
    for _ in range(10):
        if not (cell := kernel.attempt("hello")).ok:
            break
        kernel.run("%clear")
        machine.cli_of(kernel.pid).kill()
    assert "max_budget_usd is $0.30" in cell.error
    calls = len(model.prompts)
    kernel.run("%clear")
    assert "max_budget_usd" in kernel.attempt("more").error
    assert "max_budget_usd" in kernel.attempt("%compact").error
    assert len(model.prompts) == calls
    kernel.run("%config Turnwise.max_budget_usd = 5")
    kernel.run("more")


def test_the_budget_stops_a_turn_that_runs_on(start_kernel, model):
    kernel = start_kernel(TURNWISE_MAX_BUDGET_USD="0.2")
    assert "max_budget_usd" in kernel.attempt(model.scene(*[call("list_variables")] * 20)).error
    assert len(model.prompts) < 10


def test_a_restart_that_was_held_never_ends_work_that_began_meanwhile(cli, start_kernel, model):
    kernel, gate = start_kernel(TURNWISE_ALLOWED_TOOLS="Bash"), Gate(before="", after="")
    work = call("Bash", command="sleep 600", run_in_background=True)
    kernel.run(f"%%ask --bg\n{model.scene(lambda prompt: Answer(gate(prompt).words, work.calls))}")
    gate.reached()
    change = kernel.start("%config Turnwise.effort = 'low'")
    kernel.until_status("held: Changing")
    gate.open()
    assert "would end 1 background task" in kernel.finish(change).error
    assert machine.eventually(lambda: machine.running(kernel.pid, "sleep 600"))
    assert kernel.run("%config Turnwise.effort").text != "'low'"


def test_a_live_setting_does_not_reach_messages_that_were_sent_before_it(cli, kernel, model):
    kernel.run(f"%%ask --bg\n{model.scene(gate := Gate())}")
    gate.reached()
    kernel.run("%%ask --bg\nbefore")
    change = kernel.start("%config Turnwise.model = 'haiku'")
    kernel.until_status("Changing model")
    gate.open()
    assert kernel.finish(change).ok
    kernel.run("after")
    assert ["haiku" in prompt.body["model"] for prompt in model.prompts] == [False, False, True]


@pytest.mark.parametrize("thaws", [True, False], ids=["slow", "frozen"])
def test_an_interrupted_live_setting_does_not_apply(cli, kernel, model, thaws):
    kernel.run("before")
    kernel.run("%status")
    (process := machine.cli_of(kernel.pid)).suspend()
    change = kernel.start("%config Turnwise.model = 'haiku'")
    machine.eventually(lambda: machine.unread_input(process))
    kernel.interrupt()
    kernel.until_status("stopping")
    if thaws:
        process.resume()
    assert kernel.finish(change).reply["ename"] == "KeyboardInterrupt"
    kernel.run("after")
    assert "haiku" not in model.prompts[-1].body["model"]
    assert kernel.events().count("withdrawn") == 1
    assert kernel.events().count("starting") == (1 if thaws else 2)


def test_a_strict_default_mode_is_honoured_unless_a_mode_is_given(start_kernel, start_session, env, model):
    layouts.write(Path(env["HOME"]), {".claude/settings.json": layouts.permissions(defaultMode="dontAsk")})
    assert "▶ dontAsk" in start_kernel().run("%permissions").text
    assert "▶ default" in start_kernel(TURNWISE_PERMISSION_MODE="default").run("%permissions").text
    for mode, is_asked in ((None, False), ("default", True)):
        asked = []
        session = start_session(permission_mode=mode, approve=lambda *call, asked=asked: asked.append(call))
        session.ask(model.scene(call("Bash", command="touch made")))
        assert bool(asked) == is_asked


@pytest.mark.parametrize(
    ("mode", "key"), [("bypassPermissions", "disableBypassPermissionsMode"), ("auto", "disableAutoMode")]
)
def test_a_mode_that_the_settings_forbid_is_refused_by_name(start_kernel, folder, mode, key):
    layouts.write(folder, {".claude/settings.json": layouts.permissions(**{key: "disable"})})
    kernel = start_kernel()
    assert f"{key} in {folder}" in kernel.attempt(f"%permissions {mode}").error
    assert "▶ default" in kernel.run("%permissions").text
