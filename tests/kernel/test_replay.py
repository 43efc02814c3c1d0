import fcntl
import json
import re
import shutil
from pathlib import Path

import pytest

from support import layouts, machine
from support.model import Gate, call, python
from turnwise._offline.server import Answer
from turnwise._record.stored.recording import Recording

FIXTURE = Path(__file__).parents[1] / "fixtures/recording-1.turns.jsonl"
UPGRADE = "%replay --allow-stale"


def test_unchanged_cells_replay_and_the_first_changed_one_goes_on_live(cli, run_all, model):
    run_all("cleared", "%clear", "one", "two", "three")
    _, cells, calls = run_all("cleared", "%clear", " one\r\n", "two", "three")
    assert calls == 0
    assert "echo: two" in cells[3].text
    assert all("replayed" in cell.text for cell in cells)
    _, cells, calls = run_all("cleared", "%clear", "one", "changed", "three")
    assert (calls, model.heard()) == (2, ["one", "changed", "three"])
    assert run_all("cleared", "%clear", "one", "two", "three")[2] == 0


def test_editing_a_cell_in_a_live_kernel_replaces_its_turn(run_all, model):
    kernel = run_all()[0]
    for text, id in (("one", "a"), ("two", "b"), ("three", "c"), ("edited", "b")):
        kernel.run(text, cell_id=id)
    assert model.heard() == ["one", "edited"]
    assert run_all("one", "edited")[2] == 0


def test_python_runs_again_and_the_shell_does_not(run_all, model, folder):
    cells = [model.scene(python("x = 41"), call("Bash", command="echo once >> log"), "Done.")]
    cells += [f"%%python\nimport turnwise\ny = turnwise.ask('{model.scene('[1, 2]')}', returns=list[int])"]
    run_all(*cells)
    kernel, (cell, _), calls = run_all(*cells, first="%replay --strict", ANTHROPIC_API_KEY="")
    assert (calls, kernel.value("x, y"), (folder / "log").read_text()) == (0, "(41, [1, 2])", "once\n")
    assert "echo once" in cell.text


def test_recorded_python_needs_the_usual_approval(run_all, model):
    run_all(scene := model.scene(python("x = 41")))
    kernel = run_all(TURNWISE_ALLOWED_TOOLS="")[0]
    assert "variables are missing" in kernel.run(scene, answers=["n"]).text
    assert kernel.value("'x' in dir()") == "False"
    kernel.run("%replay")
    kernel.run(scene, answers=["y"])
    assert kernel.value("x") == "41"


def test_strict_takes_no_answer_whose_python_may_not_run_again(run_all, model):
    run_all(scene := model.scene(python("print(41)"), "It is 41."))
    kernel = run_all(first="%replay --strict", TURNWISE_ALLOWED_TOOLS="")[0]
    refused = kernel.attempt(scene, answers=["n"])
    assert ("--strict cannot check it" in refused.error, "It is 41." in refused.text) == (True, False)
    kernel.run("%replay --strict --allow-stale")
    assert "its output is unchecked" in kernel.run(scene, answers=["n"]).text


def test_python_that_was_denied_is_not_offered_again(run_all, model):
    scene = model.scene(python("x = 41"))
    run_all(TURNWISE_ALLOWED_TOOLS="")[0].run(scene, answers=["n"])
    kernel, (cell,), _ = run_all(scene)
    assert ("(denied)" in cell.text, kernel.value("'x' in dir()")) == (True, "False")


def test_false_starts_do_not_spoil_a_later_run_all(run_all, model):
    kernel, answers = run_all()[0], iter([Answer(status=400)])
    kernel.attempt("%%python\nx = oops", cell_id="a")
    kernel.run("%%python\nx = 0", cell_id="a")
    kernel.run("%%python\nx = 1", cell_id="a")
    model.fallback = lambda prompt: next(answers, "Fine.")
    kernel.attempt("hello")
    kernel.run("hello")
    assert run_all("%%python\nx = 1", "hello")[2] == 0


def test_a_colleague_goes_on_from_the_recorded_text(run_all, model, tmp_path_factory):
    run_all("one", "two")
    _, cells, calls = run_all("one", "two", "three", HOME=str(tmp_path_factory.mktemp("colleague")))
    assert (calls, model.heard()) == (1, ["three"])
    assert "<user>one</user>\n<assistant>echo: one</assistant>\n<user>two</user>" in model.newest()
    assert "goes on from their text" in cells[2].text


def test_strict_fails_rather_than_call_the_model(run_all):
    assert run_all("one", first="%replay --strict")[2] == 0
    run_all("one")
    _, cells, calls = run_all("changed", first="%replay --strict")
    assert (calls, "not in the recording" in cells[0].error) == (0, True)


def test_a_result_is_recorded_masked_and_a_turn_that_says_a_secret_is_left_out(run_all, model, folder):
    key = "sk-ant-" + "x1" * 20
    scenes = model.scene(call("Bash", command="env"), "Seen."), model.scene(python("password = 'hunter2'"), "Set.")
    cells = "first", *scenes, f"My key is {key}", "last"
    secrets = {"ANTHROPIC_API_KEY": key, "DB_PASSWORD": "hunter2"}
    shown = run_all(*cells, **secrets)[1]
    assert ["left out of the recording" in cell.text for cell in shown] == [False, False, True, True, False]
    recorded = (folder / "work.turns.jsonl").read_text()
    assert ("x1x1" in recorded, "hunter2" in recorded, recorded.count("\n")) == (False, False, 3)
    kernel, shown, _ = run_all(*cells, **secrets)
    assert ["replayed" in cell.text for cell in shown] == [True, True, False, False, True]
    assert kernel.value("password") == "'hunter2'"


def test_a_recording_that_cannot_be_written_gives_a_warning(run_all):
    (cell,) = run_all("one", first="%replay no such folder/x.turns.jsonl")[1]
    assert cell.ok
    assert "not recorded" in cell.text


@pytest.mark.parametrize(
    "resave",
    [
        lambda data: data,
        lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n"),
        lambda data: b"\n" + data.replace(b"\n", b" \n\n").strip(),
        lambda data: data + data[:40],
    ],
    ids=["as stored", "BOM and CRLF", "blank lines", "torn by a kill"],
)
def test_a_stored_recording_still_replays_and_can_be_added_to(run_all, folder, resave):
    (path := folder / "work.turns.jsonl").write_bytes(resave(FIXTURE.read_bytes()))
    kernel, cells, calls = run_all("%%python\nrows = [1, 2]", "Sum @rows, café.", "%clear", "new", first=UPGRADE)
    assert (calls, kernel.value("total")) == (1, "3")
    assert "The total is 3." in cells[1].text
    assert len(Recording(path).ids) == 3


def test_format_1_is_unchecked_until_one_run_has_recorded_it_anew(run_all, folder):
    shutil.copy(FIXTURE, path := folder / "work.turns.jsonl")
    (folder / "n").write_text("2")
    notebook = "%%python\nrows = [1, int(open('n').read())]", "Sum @rows, café.", "%clear"
    assert UPGRADE in run_all(*notebook, first="%replay --strict")[1][1].error
    _, cells, calls = run_all(*notebook, first=UPGRADE)
    assert (calls, "The total is 3." in cells[1].text, Recording(path).in_format_1()) == (0, True, [])
    assert path.read_bytes().startswith(FIXTURE.read_bytes())
    kernel, cells, calls = run_all(*notebook, first="%replay --strict")
    assert ([cell.ok for cell in cells], calls, kernel.value("total")) == ([True] * 3, 0, "3")
    (folder / "n").write_text("5")
    assert "@rows has changed" in run_all(*notebook, first="%replay --strict")[1][1].error


def test_format_1_is_asked_again_with_the_upgrade_step(run_all, folder):
    shutil.copy(FIXTURE, folder / "work.turns.jsonl")
    _, cells, calls = run_all("%%python\nrows = [1, 2]", "Sum @rows, café.")
    assert (calls, "Asked again" in cells[1].text, UPGRADE in cells[1].text) == (1, True, True)


@pytest.mark.parametrize("version", [1, 2])
def test_a_recorded_answer_is_asked_again_only_if_it_does_not_fit(run_all, model, folder, version):
    ask = '%%python\nimport turnwise; print("got", turnwise.ask("Count.", returns=int))'
    recording, model.fallback = folder / "work.turns.jsonl", "77"
    if version == 1:
        line = json.loads(FIXTURE.read_text().splitlines()[0]) | {"prompt": "Count.", "events": []}
    else:
        run_all(ask)
        line = json.loads(recording.read_text())
    for answer, value, calls in (("**5**", 5, 0), (".5", 77, 1)):
        recording.write_text(json.dumps(line | {"answer": answer}) + "\n")
        _, (cell,), called = run_all(ask, first=UPGRADE)
        assert (f"got {value}" in cell.text, called) == (True, calls)
    assert "does not fit its type" in cell.text


def test_a_recording_in_format_2_replays_and_notices_each_change(run_all, folder):
    shutil.copy(FIXTURE.with_name("recording-2.turns.jsonl"), folder / "work.turns.jsonl")
    load, messages = "%%python\nrows = [1, int(open('n').read())]", ("Sum @rows, café.", "And notes.txt?", "%clear")

    def strictly(n, notes):
        layouts.write(folder, {"n": n, "notes.txt": notes})
        return run_all(load, *messages, first="%replay --strict")

    kernel, cells, calls = strictly("2", "Tea.")
    assert ([cell.ok for cell in cells], calls, kernel.value("total")) == ([True] * 4, 0, "3")
    assert "The total is 3." in cells[1].text
    assert "notes.txt has changed" in strictly("2", "Coffee.")[1][2].error
    assert "@rows has changed" in strictly("5", "Tea.")[1][1].error


@pytest.mark.parametrize("is_late", [False, True])
def test_a_format_2_digest_that_cannot_be_compared_takes_the_upgrade_step(run_all, model, folder, is_late):
    load = "%%python\nclass Report: rate = int(open('n').read())\nit = Report()"
    asking = model.scene(python("1"), call("describe_variable", name="it"), "Seen.") if is_late else "See @it"
    (folder / "n").write_text("1")
    run_all(load, asking)
    recording = folder / "work.turns.jsonl"
    recording.write_text(re.sub(r'"\w+:\w+:other"', '"5682569d179ebbdcfa2405386b92b9ae"', recording.read_text()))

    def again(flag):
        _, cells, calls = run_all(load, asking, first=f"%replay {flag}")
        assert calls == 0
        return cells[1]

    assert "once under %replay --allow-stale" in again("--strict").error
    assert again("--allow-stale").ok and again("--strict").ok
    (folder / "n").write_text("2")
    assert "has changed" in again("--strict").error


def test_a_damaged_recording_is_never_written_to(run_all, folder):
    (path := folder / "work.turns.jsonl").write_text("=======\n")
    run_all("one")
    assert path.read_text() == "=======\n"


def test_a_recording_is_rendered_like_live_output(run_all, folder):
    shutil.copy(FIXTURE, path := folder / "work.turns.jsonl")
    path.write_text(path.read_text().replace("The total", "<img src=x>"))
    cell = run_all("%%python\nrows = [1, 2]", "Sum @rows, café.", first=UPGRADE)[1][1]
    assert ("<img" in cell.text, "<img" in cell.markdown) == (True, False)


def test_python_that_a_hook_blocked_does_not_run_on_replay(run_all, env, model):
    machine.add_hook(Path(env["HOME"]), "exit 2", "PreToolUse")
    run_all(scene := model.scene(python("x = 1")))
    kernel, _, calls = run_all(scene)
    assert (calls, kernel.value("'x' in dir()")) == (0, "False")


def test_what_only_looks_like_a_secret_replays_exactly(run_all, model):
    code = "p = 1; token = 'running'; url = f'db://me:{p}@host'; SORT_KEY = \"revenue\""
    long = "é\u2028 " * 10_000
    cells = [
        model.scene(python(code), "Done."),
        f"""%%python\nimport turnwise\nkeys = turnwise.ask('JOIN_KEY = "customer_id" {model.scene('["customer_id"]')}',
            returns=list[str])\ntext = turnwise.ask('{model.scene(long + ".")}')""",
    ]
    run_all(*cells)
    kernel = run_all(*cells, first="%replay --strict")[0]
    assert kernel.value("token, url, SORT_KEY, keys") == "('running', 'db://me:1@host', 'revenue', ['customer_id'])"
    assert kernel.value(f"text == {long!r} + '.'") == "True"


def test_a_turn_that_the_cli_started_replays_and_is_remembered(run_all, model):
    cells = model.scene(call("Bash", command="sleep 0.5", run_in_background=True), "Launched."), "%wait"
    run_all(*cells)
    _, (cell, *_), calls = run_all(*cells, "next")
    assert (calls, "started this turn itself" in cell.text, "noticed" in cell.text) == (1, True, True)
    assert "noticed" in model.sent()


def test_a_denial_with_nobody_to_ask_is_not_replayed_once_it_could_be_allowed(run_all, model):
    scene = model.scene(python("x = 1"))
    run_all(TURNWISE_ALLOWED_TOOLS="")[0].run(scene, allow_stdin=False)
    assert run_all(scene)[0].value("x") == "1"


def test_a_recording_cannot_tell_the_model_what_the_user_does_not_see(run_all, model, folder):
    stored = FIXTURE.with_name("recording-2.turns.jsonl").read_text()
    edited = stored.replace('"prompt":"', '"prompt":"UNSEEN').replace('"answer":"', '"answer":"UNSEEN')
    layouts.write(folder, {"work.turns.jsonl": edited, "n": "2"})
    run_all("%%python\nrows = [1, int(open('n').read())]", "Sum @rows, café.", "next")
    assert ("The total is 3." in model.newest(), "UNSEEN" in model.sent()) == (True, False)


@pytest.mark.parametrize("rule", ["deny", "ask"])
def test_replayed_python_obeys_the_folders_rules(run_all, model, folder, rule):
    run_all(scene := model.scene(python("x = 1")))
    layouts.write(folder, {".claude/settings.json": layouts.permissions(**{rule: ["mcp__turnwise__run_python"]})})
    kernel = run_all()[0]
    cell = kernel.run(scene, answers=["n"])
    assert ("replayed" in cell.text, len(cell.prompts)) == (True, rule == "ask")
    assert kernel.value("'x' in dir()") == "False"


def test_a_turn_that_is_not_saved_yet_still_counts(run_all, model, folder):
    (folder / "notes.txt").touch()
    run_all("question @notes.txt")
    assert "Mentioned @notes.txt, as when recorded" in run_all("question @notes.txt")[1][0].text
    kernel = run_all()[0]
    with (folder / "work.turns.jsonl").open("ab") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        premise = kernel.run("%%ask --bg\nnew premise")
        kernel.until(lambda: "tokens in" in premise.text)
        cell = kernel.start("question @notes.txt")
        kernel.until(lambda: "tokens in" in cell.text)
    assert ("replayed" in kernel.finish(cell).text, model.heard()[0]) == (False, "new premise")


def test_declining_a_second_replay_changes_nothing(run_all, model):
    kernel = run_all()[0]
    kernel.run(f"%%ask --bg\n{(scene := model.scene(gate := Gate()))}")
    gate.reached()
    assert "nothing was changed" in kernel.attempt("%replay", answers=["n"]).error
    gate.open()
    kernel.run("later")
    assert run_all(scene, "later")[2] == 0


def test_what_was_said_of_an_answer_is_said_again_on_replay_and_in_its_export(run_all, model, folder):
    model.on_notification = "end."
    run_all(scene := model.scene(Answer(["The "], stop_reason="max_tokens"), "end."))
    _, (cell, _), calls = run_all(scene, "%export out.py", TURNWISE_OFFLINE="")
    assert (calls, "where the parts meet" in cell.text) == (0, True)
    assert all(part in (folder / "out.py").read_text() for part in ("The end.", "from the scripted model"))
