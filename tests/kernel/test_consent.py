"""A decision covers what was shown when it was made, and nothing else."""

import json
from pathlib import Path

import pytest

from support import layouts
from support.model import call

REMOVE = call("Bash", command="rm -f real.csv")


def shell(command):
    return call("Bash", command=command)


def agent(prompt):
    return call("Agent", description="helper", prompt=prompt, subagent_type="general-purpose", run_in_background=False)


def test_always_holds_only_in_the_folder_where_it_was_given(cli, kernel, model, folder):
    layouts.write(folder, {"real.csv": "kept", "scratch/real.csv": "copy"})
    given = kernel.run(model.scene(shell("cd scratch"), REMOVE, REMOVE), answers=["a"])
    assert (len(given.prompts), (folder / "scratch/real.csv").exists()) == (1, False)
    above = kernel.run(model.scene(shell(f"cd {folder}"), REMOVE), answers=["n"])
    assert (len(above.prompts), (folder / "real.csv").exists()) == (1, True)
    assert f"wants to use Bash in {folder}/scratch\n" in given.text
    assert "wants to use Bash\n" in above.text
    assert f"this same Bash call in {folder}/scratch: rm -f real.csv" in kernel.run("%permissions").text


def test_always_goes_by_a_subagents_own_folder(cli, kernel, model, folder):
    layouts.write(folder, {"scratch/real.csv": "kept"})
    kernel.run(model.scene(REMOVE), answers=["a"])
    assert not kernel.run(model.scene(agent(model.scene(REMOVE)))).prompts
    below = kernel.run(model.scene(shell("cd scratch"), agent(model.scene(REMOVE))), answers=["n"])
    assert (f"Bash in {folder}/scratch\n" in below.text, (folder / "scratch/real.csv").exists()) == (True, True)


def test_always_does_not_follow_a_link_that_leads_elsewhere_now(kernel, model, folder):
    layouts.write(folder, {"copies/real.csv": "copy", "originals/real.csv": "kept"})
    (link := folder / "data").symlink_to("copies")
    remove = shell("rm -f data/real.csv")
    assert len(kernel.run(model.scene(remove, remove), answers=["a"]).prompts) == 1
    link.unlink()
    link.symlink_to("originals")
    assert kernel.run(model.scene(remove), answers=["n"]).prompts
    assert (folder / "originals/real.csv").exists()


@pytest.mark.parametrize("changed", ["the kernel's variable", "the settings", "cli_args"])
def test_always_for_a_command_ends_when_its_setup_changes(cli, kernel, model, env, folder, changed):
    layouts.write(folder, {"real.csv": "kept"})
    remove, run = shell('rm -f "${NAME:-scratch}.csv"'), call("run_python", code="1")
    kernel.run(model.scene(remove, run), answers=["a", "a"])
    settings = json.dumps({"env": {"NAME": "real"}})
    if changed == "the settings":
        layouts.write(Path(env["HOME"]), {".claude/settings.json": settings})
    elif changed == "cli_args":
        kernel.run(f"%config Turnwise.cli_args = ['--settings', {settings!r}]")
    else:
        kernel.run("%env NAME=real")
    cell = kernel.run(model.scene(remove, run), answers=["n"])
    assert (len(cell.prompts), (folder / "real.csv").exists()) == (1, True)


def test_a_write_does_not_replace_a_file_that_appeared_while_the_user_was_asked(cli, start_kernel, model, folder):
    kernel, report = start_kernel(shows_widgets=True), folder / "report.md"
    cell = kernel.start(model.scene(call("Write", file_path=str(report), content="Claude's")))
    kernel.widget(description="Allow")
    report.write_text("mine")
    kernel.click("Allow")
    assert "changed while you were being asked" in kernel.finish(cell).text
    assert (report.read_text(), "changed since the user was asked" in model.result()) == ("mine", True)


def test_a_command_does_not_run_if_a_link_moved_while_the_user_was_asked(start_kernel, model, folder):
    layouts.write(folder, {"originals/real.csv": "kept"})
    kernel = start_kernel(shows_widgets=True)
    cell = kernel.start(model.scene(shell("rm -f data/real.csv")))
    kernel.widget(description="Allow")
    (folder / "data").symlink_to("originals")
    kernel.click("Allow")
    assert "changed while you were being asked" in kernel.finish(cell).text
    assert (folder / "originals/real.csv").exists()


@pytest.mark.parametrize("failure", ["no such file", "no name", "unreadable"])
def test_a_strict_replay_that_cannot_open_its_file_still_forbids_the_model(start_kernel, model, folder, failure):
    (folder / "broken.turns.jsonl").write_text("<<<<<<< HEAD\n")
    kernel = start_kernel(JPY_SESSION_NAME="")
    kernel.run("%replay first.turns.jsonl")
    file = {"no such file": "missing.turns.jsonl", "no name": "", "unreadable": "broken.turns.jsonl"}[failure]
    assert not kernel.attempt(f"%replay --strict {file}").ok
    assert "--strict forbids calling the model" in kernel.attempt("hello").error
    assert not model.prompts
    kernel.run("%replay first.turns.jsonl")
    assert "echo: hello" in kernel.run("hello").text


def test_a_sandbox_that_did_not_start_is_reported_above_the_first_answer(cli, start_kernel, env, folder):
    layouts.write(folder, {".claude/settings.json": json.dumps({"sandbox": {"enabled": True}})})
    kernel = start_kernel(PATH=env["PATH"].split(":")[0])  # without the programs that a sandbox needs
    before, _, _ = kernel.run("hello").text.partition("echo: hello")
    assert "The settings ask for a sandbox. It did not start, so shell commands run without it." in before
    assert "sandbox" not in kernel.run("again").text
