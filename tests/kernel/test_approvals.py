"""Approvals, questions and plans, by button, by prompt, and with nobody to ask."""

import json
import re
from pathlib import Path

import pytest

from support.kernel import WIDGET
from support.machine import add_hook
from support.model import Gate, call, python
from turnwise._offline.server import Answer

TOUCH = call("Bash", command="touch made")
QUESTIONS = call(
    "AskUserQuestion",
    questions=[
        {
            "question": text,
            "header": text,
            "multiSelect": text == "Many?",
            "options": [{"label": f"{text[:-1]} {letter}", "description": "about"} for letter in "ABC"],
        }
        for text in ("One?", "Many?", "Free?")
    ],
)


@pytest.fixture
def clicking(start_kernel):
    return start_kernel(shows_widgets=True)


def test_allow_runs_the_tool_and_leaves_only_text_behind(cli, clicking, model, folder):
    clicking.run("hello")
    widgets, cell = set(clicking.widgets), clicking.start(model.scene(TOUCH))
    clicking.until_status("waiting for you")
    assert not (folder / "made").exists()
    clicking.click("Allow")
    assert "Allowed by you" in clicking.finish(cell).text
    assert (folder / "made").exists()
    assert WIDGET not in json.dumps(cell.outputs)
    assert (set(clicking.widgets), cell.prompts) == (widgets, [])


def test_a_click_on_a_subshells_thread_counts(clicking, model, folder):
    clicking.use_a_subshell()
    cell = clicking.start(model.scene(TOUCH))
    clicking.click("Allow")
    assert "Allowed by you" in clicking.finish(cell).text
    assert (folder / "made").exists()


def test_deny_carries_a_reason_to_claude(clicking, model, folder):
    cell = clicking.start(model.scene(TOUCH))
    clicking.set(clicking.widget(_model_name="TextModel"), value="use the cache")
    clicking.click("Deny")
    assert "(denied)" in clicking.finish(cell).text
    assert "use the cache" in model.result()
    assert not (folder / "made").exists()


def test_always_covers_the_same_call_until_a_clear_and_writes_no_file(clicking, model, folder):
    def is_asked(step):
        return bool(clicking.run(f"%%python\npass\n%ask {model.scene(step)}", answers=["n"]).prompts)

    cell = clicking.start(model.scene(TOUCH))
    clicking.click("Always in this conversation")
    clicking.finish(cell)
    clicking.run("%config Turnwise.effort = 'low'")
    assert not is_asked(TOUCH)
    assert is_asked(call("Bash", command="touch made; touch other"))
    clicking.run("%clear")
    assert is_asked(TOUCH)
    assert [path.name for path in folder.iterdir()] == ["made"]


def test_a_front_end_without_widgets_gets_the_prompt(kernel, model, folder):
    cell = kernel.run(model.scene(TOUCH), answers=["", "yes, but not here", " N too risky"])
    assert len(cell.prompts) == 3
    assert "too risky" in model.result()
    assert not (folder / "made").exists()
    kernel.run(model.scene(TOUCH), answers=["Ｙ"])
    assert (folder / "made").exists()


def test_where_nobody_can_be_asked_the_setting_is_named(kernel, model, folder):
    assert 'add "run_python" to allowed_tools' in kernel.run(model.scene(python("x = 1")), allow_stdin=False).text
    assert kernel.value("'x' in dir()") == "False"


def test_the_whole_request_is_shown_with_nothing_invisible(kernel, model):
    code = f"a = 1 # \u202e\x1b[2K\u200b<img src=x>\n{'b = 2; ' * 3000}\nlast = 3"
    cell = kernel.run(model.scene(python(code)), answers=["n"])
    shown = next(output for output in cell.outputs if "wants to use" in output["text/plain"])
    assert "⟨U+202E⟩⟨U+001B⟩[2K⟨U+200B⟩" in shown["text/plain"]
    assert shown["text/markdown"].count("b = 2;") == 3000
    assert "<img" not in shown["text/markdown"]


def test_an_edit_is_shown_as_a_diff_and_the_open_notebook_is_warned_of(kernel, model, folder):
    (folder / "work.ipynb").write_text("same\nold\n")
    write = call("Write", file_path=str(folder / "work.ipynb"), content="same\nnew\n")
    cell = kernel.run(model.scene(call("Bash", command="cat work.ipynb"), write), answers=["n"])
    assert " same\n-old\n+new" in cell.text
    assert "Jupyter will overwrite" in cell.text
    assert "always" not in cell.prompts[0]
    assert str(folder / "work.ipynb") in str(model.prompts[0].body["system"])


def test_a_background_request_waits_in_the_status_widget(clicking, model, folder):
    cell = clicking.run(f"%%ask --bg\n{model.scene(TOUCH)}")
    clicking.until_status("waiting for you")
    clicking.until(lambda: "(waiting for you · run %wait to answer)" in cell.text)
    clicking.click("Allow")
    clicking.until(lambda: "tool said" in cell.text)
    assert (folder / "made").exists()


def test_background_python_is_allowed_only_where_it_can_run(clicking, model):
    clicking.run(f"%%ask --bg\n{model.scene(python('x = 1'))}")
    clicking.widget(description="Deny")
    assert not any(state.get("description") == "Allow" for state in clicking.widgets.values())
    waiting = clicking.start("%wait")
    clicking.click("Allow")
    assert (clicking.finish(waiting).ok, clicking.value("x")) == (True, "1")


def test_wait_answers_a_subagents_request_and_its_work_nests_under_its_call(cli, kernel, model, folder):
    inner = model.scene(call("Bash", command="until [ -e go ]; do sleep 0.05; done"), TOUCH, "inner report")
    kernel.run("%config Turnwise.allowed_tools = ['Bash(until *)', 'Bash(sleep *)', 'Bash([ *)']")
    agent = call("Agent", description="helper", prompt=inner, subagent_type="general-purpose", run_in_background=True)
    began = kernel.run(model.scene(agent, "launched"), answers=["y"])
    (folder / "go").touch()
    assert kernel.run("%wait", answers=["y", "y"]).prompts
    assert (folder / "made").exists()
    fold = next(
        output["text/markdown"] for output in began.outputs if "<b>Agent</b>" in output.get("text/markdown", "")
    )
    assert "touch made" in fold
    assert "Allowed by you" in began.text


@pytest.mark.parametrize("shows_widgets", [True, False])
def test_an_interrupt_withdraws_a_request(cli, start_kernel, model, folder, shows_widgets):
    kernel = start_kernel(shows_widgets=shows_widgets)
    cell = kernel.start(model.scene(TOUCH))
    kernel.widget(description="Allow") if shows_widgets else kernel.until(lambda: cell.prompts)
    kernel.interrupt()
    assert kernel.finish(cell).reply["ename"] == "KeyboardInterrupt"
    assert "withdrawn" in cell.text
    assert "echo: next" in kernel.run("next").text
    assert not (folder / "made").exists()
    assert not any(state.get("description") == "Allow" for state in kernel.widgets.values())


@pytest.mark.parametrize("when", ["before the request", "once it is a prompt"])
def test_a_reload_leaves_no_cell_waiting_on_the_page_that_has_gone(kernel, model, folder, when):
    gate = Gate(before="", after="")
    cell = kernel.start(model.scene(lambda prompt: Answer(gate(prompt).words, TOUCH.calls)))
    gate.reached()
    kernel.until(lambda: any(WIDGET in output for output in cell.outputs))
    if when == "before the request":
        kernel.reload()
        gate.open()
    else:
        gate.open()
        kernel.until(lambda: cell.prompts)
        kernel.reload()
    assert "Run %wait to answer" in kernel.finish(cell).error
    kernel.shows_widgets = True
    waiting = kernel.start("%wait")
    kernel.until(lambda: any(WIDGET in output for output in waiting.transcript))
    kernel.click("Allow")
    assert (kernel.finish(waiting).ok, (folder / "made").exists()) == (True, True)


def test_questions_are_answered_by_number_or_in_words(cli, kernel, model):
    kernel.run(model.scene(QUESTIONS), answers=["1 2", "2", "1, 3", "my own"])
    for answer in ('"One?"="One B"', '"Many?"="Many A, Many C"', '"Free?"="my own"'):
        assert answer in model.result()


def test_questions_are_answered_with_widgets(clicking, model):
    cell = clicking.start(model.scene(QUESTIONS))
    clicking.click("Answer")  # too early: nothing is chosen
    boxes = [id for id, state in clicking.widgets.items() if state.get("_model_name") == "CheckboxModel"]
    for index in (0, 1, 3, 5):
        clicking.set(boxes[index], value=True)
    clicking.set(clicking.widget(placeholder="Or write your own answer"), value="my own")
    clicking.click("Answer")
    assert "You answered: One B; Many A, Many C; my own" in clicking.finish(cell).text


def test_approving_a_plan_leaves_plan_mode(cli, kernel, model):
    def write_plan(prompt):
        return call("Write", file_path=re.search(r"/\S+/plans/\S+\.md", model.sent())[0], content="1. Look\n2. Leap")

    kernel.run("%permissions PLAN")
    assert "plan mode" in kernel.run("%status").text
    plan = call("ExitPlanMode")
    assert "2. Leap" in kernel.run(model.scene(write_plan, plan), answers=["n look twice"]).text
    assert "look twice" in model.result()
    kernel.run(model.scene(plan), answers=["y"])
    assert "▶ default" in kernel.run("%permissions").text


def test_a_mode_that_skips_approvals_is_conspicuous(kernel, model, folder):
    kernel.run("%permissions acceptEdits")
    assert "⚠ acceptEdits: skips approvals" in kernel.run("%status").text
    kernel.run(model.scene(call("Write", file_path=str(folder / "made"), content="x")))
    assert (folder / "made").exists()
    assert "choose one of" in kernel.attempt("%permissions yolo").error


def test_always_does_not_reach_into_plan_mode(kernel, model):
    kernel.run(model.scene(python("x = 1")), answers=["a"])
    kernel.run("%permissions plan")
    assert kernel.run(model.scene(python("x = 2")), answers=["n"]).prompts
    assert kernel.value("x") == "1"


def test_a_hook_that_asks_is_never_answered_by_always(start_kernel, env, model):
    decision = {"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "ask"}}
    add_hook(Path(env["HOME"]), f"echo '{json.dumps(decision)}'", "PreToolUse")
    assert "always" not in start_kernel().run(model.scene(TOUCH), answers=["n"]).prompts[0]


def test_the_clis_own_denial_is_shown_as_one(kernel, model):
    kernel.run("%permissions dontAsk")
    assert "(denied)" in kernel.run(model.scene(TOUCH)).text


def test_a_front_ends_own_code_does_not_make_it_a_batch_run(kernel, model, folder):
    gate = Gate(before="", after="")
    kernel.run(f"%%ask --bg\n{model.scene(lambda prompt: Answer(gate(prompt).words, TOUCH.calls))}")
    gate.reached()
    kernel.run("pass", store_history=False, allow_stdin=False)
    gate.open()
    kernel.until_status("waiting for you")
    kernel.run("%wait", answers=["y"])
    assert (folder / "made").exists()


@pytest.mark.parametrize(
    "allowed", [{"TURNWISE_PERMISSION_MODE": "acceptEdits"}, {"TURNWISE_ALLOWED_TOOLS": "Bash,Write"}]
)
def test_the_open_notebook_is_never_changed_unasked(cli, start_kernel, model, folder, allowed):
    kernel, notebook = start_kernel(**allowed), folder / "work.ipynb"
    for step in (call("Write", file_path=str(notebook), content="x"), call("Bash", command="touch work.ipynb")):
        cell = kernel.run(model.scene(step), answers=["n"])
        assert (len(cell.prompts), cell.text.count("Jupyter will overwrite"), notebook.exists()) == (1, 1, False)
    assert not kernel.run(model.scene(call("Write", file_path=str(folder / "other.ipynb"), content="x"))).prompts
    assert (folder / "other.ipynb").exists()


@pytest.mark.parametrize("shows_widgets", [True, False])
def test_a_questions_previews_are_shown(start_kernel, model, shows_widgets):
    options = [{"label": name, "description": "d", "preview": f"<{name}>\n  laid out"} for name in ("wide", "tall")]
    asked = call("AskUserQuestion", questions=[{"question": "Which?", "header": "h", "options": options}])
    kernel = start_kernel(shows_widgets=shows_widgets)
    cell = kernel.start(model.scene(asked))
    if shows_widgets:
        kernel.widget(description="Answer")
        assert any("&#60;tall&#62;&#10;  laid out</pre>" in str(it.get("value")) for it in kernel.widgets.values())
    else:
        kernel.until(
            lambda: (
                cell.prompts and "Which?\n1. wide: d\n   │ <wide>\n   │   laid out" in cell.outputs[-1]["text/plain"]
            )
        )
        assert "<wide>" not in cell.markdown


def test_a_cell_that_blocks_takes_over_the_request_that_a_task_is_showing(start_kernel, model, folder):
    kernel = start_kernel("python3", shows_widgets=True)
    kernel.run(f"import asyncio, turnwise\ntask = asyncio.create_task(turnwise.ask_async('{model.scene(TOUCH)}'))")
    kernel.widget(description="Allow")
    assert "echo: second" in kernel.run("turnwise.ask('second')", answers=["y"]).text
    assert (folder / "made").exists()
