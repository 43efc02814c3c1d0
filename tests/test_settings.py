from pathlib import Path

import pytest

from support import machine
from support.model import call
from turnwise import TurnwiseError
from turnwise._cli.options import checked


@pytest.mark.parametrize(
    ("name", "typed", "value"),
    [
        ("allowed_tools", " run_python, Bash(git log a,b) ,", ("run_python", "Bash(git log a,b)")),
        ("permission_mode", " Accept-Edits ", "acceptEdits"),
        ("effort", "HIGH", "high"),
        ("max_budget_usd", " 1.5", 1.5),
        ("cli_args", "--add-dir 'a b'", ("--add-dir", "a b")),
        ("model", " ", None),
    ],
)
def test_values_are_taken_as_people_type_them(name, typed, value):
    assert checked(name, typed) == value


@pytest.mark.parametrize(
    ("name", "typed"),
    [("effort", "huge"), ("max_budget_usd", "nan"), ("max_budget_usd", 0), ("cli_args", ["--output-format=text"])],
)
def test_a_bad_value_is_named(name, typed):
    with pytest.raises(TurnwiseError, match=f"{name} cannot be"):
        checked(name, typed)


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
