"""Every row of the cell table, through a real kernel."""

import json
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from support.kernel import WIDGET
from support.model import Gate, python
from turnwise._offline.server import Answer


@pytest.mark.quick
def test_a_conversation_is_kept_from_cell_to_cell(cli, kernel, model):
    assert "echo: one" in kernel.run("one").markdown
    kernel.run("two")
    assert model.heard() == ["one", "two"]


@pytest.mark.parametrize("first", ["the user", "Claude"])
def test_a_module_beside_the_notebook_is_found_once_python_runs(start_kernel, model, folder, first):
    (folder / "helpers.py").write_text("ANSWER = 6 * 7")
    (folder / "linkify_it.py").write_text("open('ran', 'w').close()")  # which the Markdown parser looks for
    kernel, code = start_kernel(TURNWISE_ALLOWED_TOOLS="run_python"), "import helpers; print(helpers.ANSWER)"
    kernel.run("hello")
    assert not (folder / "ran").exists()
    assert "42" in kernel.run(model.scene(python(code)) if first == "Claude" else f"%%python\n{code}").text


def test_what_claude_was_told_is_told_again_once_the_cli_has_compacted_by_itself(start_kernel, model):
    kernel = start_kernel(CLAUDE_AUTOCOMPACT_PCT_OVERRIDE="1")
    kernel.run("%%python\nimport numpy")
    assert any("Compacted" in kernel.run(text).text for text in ("one", "two", "three"))
    asked = len(model.prompts)
    kernel.run("afterwards")
    assert any("Imported in the kernel: numpy" in "".join(it.texts) for it in list(model.prompts)[asked:])


def test_any_prose_reaches_the_model_unchanged(cli, start_kernel, model):
    kernel = start_kernel("python3")
    pieces = st.sampled_from(["?", "{x}", "$x", ">>> ", "\n", "\r\n", "    ", "%", "/clear", "!", "'", "\\", "\u2028"])

    @settings(max_examples=30, suppress_health_check=HealthCheck)
    @given(st.lists(pieces | st.text(st.characters(codec="utf-8")), min_size=1).map("".join).filter(str.strip))
    @example("why?")
    @example("/clear")
    @example("  >>> {x} $HOME\n\n")
    def check(text):
        kernel.run(f"%%ask\n{text}")
        assert text in model.prompts[-1].texts or not text.strip("\ufeff \n\r")

    model.fallback = "ok"
    check()


def test_each_command_says_what_it_did(kernel, model):
    kernel.run("hello")
    assert "Compacted the conversation from" in kernel.run("%%compact\nkeep the plan").text
    assert "keep the plan" in model.newest()
    assert "Set model to" in kernel.run("%model sonnet").text
    assert "Context Usage" in kernel.run("/context").markdown
    assert "Cleared" in kernel.run("/NEW").text
    kernel.run("again")
    assert (model.heard(), "sonnet" in model.prompts[-1].body["model"]) == (["again"], True)


def test_a_failed_command_fails_its_cell_and_says_what_was_not_sent(cli, kernel, model):
    error = kernel.attempt("%compact\nhello").error
    assert "No messages to compact" in error
    assert "Not sent: hello" in error
    assert not model.prompts


def test_the_users_own_commands_work(cli, start_kernel, env, model):
    (commands := Path(env["HOME"], ".claude/commands")).mkdir(parents=True)
    (commands / "say-hi.md").write_text("Greet $ARGUMENTS")
    (commands / "fix.md").write_text("My own fix")
    for kernel in (start_kernel(), start_kernel("python3")):
        assert "echo: Greet everyone" in kernel.run("%say-hi everyone").text
        assert "echo: My own fix" in kernel.run("/fix").text
    assert "echo: Greet 1" in kernel.run("for _ in [0]:\n    %say-hi 1").text


def test_an_unknown_command_sends_nothing_and_names_the_nearest(kernel, model):
    assert "%compact" in kernel.attempt("%clear\n/compcat\nhello").error
    assert "turnwise cli auth login" in kernel.attempt("/login").error
    assert (kernel.events(), list(model.prompts)) == (["starting"], [])


def test_python_and_ipython_work_in_the_turnwise_kernel(kernel, model):
    kernel.run("%%python\nx = 20")
    assert kernel.run("%%py\nimport asyncio\nawait asyncio.sleep(0)\nx + 1").text == "21"
    assert kernel.run("!echo {x}").text.strip() == "20"
    assert "line 3" in kernel.attempt("%%python\nx\n1 / 0").error.replace("\x1b[39m", "").replace("\x1b[32m", "")
    kernel.run("%reset -f")
    assert kernel.value("'x' in dir()") == "False"
    assert not model.prompts


@pytest.mark.parametrize("how", [{"silent": True}, {"store_history": False}])
def test_a_front_ends_own_code_is_python(kernel, model, how):
    kernel.run("probe = 1", **how)
    assert (kernel.value("probe"), list(model.prompts)) == ("1", [])


def test_an_answer_streams_as_markdown(kernel, model):
    cell = kernel.start(model.scene(gate := Gate("**first** ", "second")))
    kernel.until(lambda: "**first**" in cell.markdown)
    gate.open()
    assert "**first** second" in kernel.finish(cell).markdown
    assert "scripted model, not Claude" in cell.text
    assert all(it["text/plain"] for it in cell.outputs if any(it.values()))  # a slow start's hint leaves an empty one


def test_a_failed_turn_stops_run_all(kernel, model):
    failing = kernel.start(model.scene(Answer(status=400)), stop_on_error=True)
    after = kernel.start("never sent", stop_on_error=True)
    assert "400" in kernel.finish(failing).error
    assert kernel.finish(after).reply["status"] == "aborted"


def test_the_status_appears_once_and_follows_the_turn(start_kernel, model):
    kernel = start_kernel(shows_widgets=True)
    cell = kernel.start(model.scene(gate := Gate()))
    kernel.until_status("running (started by you)")
    kernel.until(lambda: cell.outputs and WIDGET in cell.outputs[0])
    gate.open()
    kernel.finish(cell)
    for fact in ("idle", "offline: scripted model", "opus", "default mode", "context 2%", "$0.0"):
        assert fact in cell.outputs[0]["text/plain"]
    assert WIDGET not in json.dumps(cell.outputs + kernel.run("again").outputs)
    assert WIDGET in kernel.run("%status").outputs[0]


def test_the_first_cells_widget_gives_way_to_text_though_nothing_else_has_changed(kernel, folder):
    os.mkfifo(folder / "go")
    cell = kernel.start("%%python\nimport turnwise\nturnwise.ask('hello')\nopen('go').close()")
    kernel.until(lambda: cell.status.startswith("idle") and WIDGET in cell.outputs[0])
    (folder / "go").open("w").close()
    assert WIDGET not in kernel.finish(cell).outputs[0]


def test_the_status_moves_to_the_newest_cell_and_leaves_nothing_behind(kernel, model):
    cells = [kernel.run("hello", cell_id=id) for id in "ab"] + [kernel.run("%%python\npass")]
    kernel.until(lambda: ["default mode" in cell.status for cell in cells] == [False, True, False])
    assert not any(cells[0].outputs[0].values())
    cells.append(kernel.start(model.scene(gate := Gate()), cell_id="b"))
    kernel.until(lambda: "running" in cells[-1].status and WIDGET in cells[-1].outputs[0])
    gate.open()
    kernel.until(lambda: cells[-1].status.startswith("idle at") and WIDGET not in cells[-1].outputs[0])
    assert "default mode" in kernel.run("%wait").status
    kernel.until(lambda: not cells[-1].status)


def test_the_status_says_how_the_user_is_billed(start_kernel):
    kernel = start_kernel(TURNWISE_OFFLINE="")
    assert "scripted" not in kernel.run("hello").text
    assert "API key" in kernel.run("%status").text


def test_the_widgets_stop_button_ends_the_turn(kernel, model):
    cell = kernel.start(model.scene(gate := Gate()))
    gate.reached()
    kernel.click("Stop")
    assert "Interrupted" in kernel.finish(cell).error


def test_the_magics_work_inside_python(magics, model):
    cell = magics.run("x = 1\nfor _ in range(2):\n    %ask what's {x} and $x?\nanswer = %ask and why?")
    assert model.heard() == ["what's {x} and $x?"] * 2 + ["and why?"]
    assert magics.value("str(answer)") == "'echo: and why?'"
    assert cell.text.count("echo: and why?") == 1
    magics.run("%%capture\n%%ask --out nested\ninside")
    assert magics.value("nested.strip()") == "'echo: inside'"


def test_a_bare_name_never_runs_a_command(magics, model):
    magics.run("%ask hello")
    for name in ("clear", "simplify", "stop"):
        assert magics.attempt(name).reply["ename"] == "NameError"
    assert "commandSent" not in magics.events()


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("%%ask --out 1x\nhi", "variable's name"),
        ("%%ask --nope\nhi", "--nope"),
        ("%ask", "empty"),
        ("%wait x", "Usage"),
    ],
)
def test_bad_arguments_name_their_cause(kernel, model, code, cause):
    assert cause in kernel.attempt(code).error
    assert not model.prompts


def test_tab_completes_commands_arguments_files_variables_and_python(kernel, folder):
    def matches(code):
        reply = kernel.request("complete", code)
        return [code[: reply["cursor_start"]] + match for match in reply["matches"]]

    (folder / "sales.csv").touch()
    kernel.run("%clear")
    kernel.run("%%python\nsalary = 1")
    assert matches("%compa") == ["%compact"]
    assert "Free\u00a0up" in kernel.request("complete", "/compa")["metadata"]["_jupyter_types_experimental"][0]["type"]
    assert matches("%model so") == ["%model sonnet"]
    assert matches("%permissions pl") == ["%permissions plan"]
    assert matches("Look at @sal") == ["Look at @salary", "Look at @sales.csv"]
    assert matches("%%python\nsalary.bit_l") == ["%%python\nsalary.bit_length"]
    assert matches("Please pri") == []


def test_shift_tab_explains_a_command_and_help_fits_a_screen(kernel):
    kernel.run("%clear")
    assert "Free up context" in kernel.request("inspect", "%compact")["data"]["text/plain"]
    assert "%rewind N" in kernel.request("inspect", "%rewind")["data"]["text/plain"]
    lines = kernel.run("/help").text.splitlines()
    assert len(lines) <= 24
    assert any(line.startswith("%replay") for line in lines)


def test_garbage_is_collected_once_the_kernel_has_started(kernel):
    assert kernel.value("__import__('gc').isenabled()") == "True"
