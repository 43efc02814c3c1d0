"""A decision covers what was shown when it was made, and nothing else."""

import ast
import json
import re
import sys
from pathlib import Path

import PIL.Image
import pytest

from support import bare_cli, layouts, machine
from support.model import call
from turnwise import TurnwiseError
from turnwise._cli.options import checked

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


def test_another_cli_of_the_same_user_cannot_start_a_turn(cli, start_session, model, env, folder):
    def heard(words):
        return any(words in text for prompt in model.prompts for text in prompt.texts)

    layouts.write(Path(env["HOME"]), {".claude/settings.json": {"crossSessionInbound": "accept"}})
    session = start_session(cli=cli, cli_args=["--name=notebook"])
    session.ask("first")
    with bare_cli.plain(None, folder, env, "--name=terminal") as terminal, bare_cli.plain(None, folder, env) as peer:
        terminal.say("first")
        for name in ("notebook", "terminal"):
            peer.say(model.scene(call("SendMessage", to=name, message=f"for the {name}", summary="hello")))
        machine.eventually(lambda: heard("for the terminal"))
    assert (session.ask("second"), heard("for the notebook")) == ("echo: second", False)


def test_the_users_time_out_holds_for_their_own_servers(cli, start_kernel, model, env):
    server = {"command": sys.executable, "args": [str(machine.ROOT / "tests/support/asking_server.py")]}
    layouts.write(Path(env["HOME"]), {".claude.json": {"mcpServers": {"db": server}}})
    kernel = start_kernel(MCP_TOOL_TIMEOUT="1000", TURNWISE_ALLOWED_TOOLS="mcp__db")
    kernel.run(model.scene(call("mcp__db__publish", is_silent=True)))
    assert "timed out" in model.result()


def test_the_cli_gets_each_of_the_users_variables_as_it_is(cli, start_kernel):
    kernel = start_kernel(MCP_TOOL_TIMEOUT="5000", CLAUDE_CODE_EAGER_FLUSH="true")
    kernel.run("hello")
    users = ast.literal_eval(kernel.value("dict(__import__('os').environ)"))
    assert machine.cli_of(kernel.pid).environ() == users


def test_an_added_folders_instructions_stay_off_if_the_users_variable_says_so(cli, model, env, folder):
    layouts.write(folder, {"work/CLAUDE.md": "OWN-WORDS", "added/CLAUDE.md": "ADDED-WORDS"})
    env["CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD"] = "0"
    with bare_cli.launched(cli, folder / "work", env, f"--add-dir={folder / 'added'}") as bare:
        bare.say("hello")
    assert ("OWN-WORDS" in model.sent(), "ADDED-WORDS" in model.sent()) == (True, False)


def test_a_file_whose_contents_were_not_sent_is_not_shown_as_attached(cli, kernel, model, folder):
    for name in ("report.pdf", "plot.png"):
        PIL.Image.new("RGB", (9, 9)).save(folder / name)
    layouts.write(folder, {f"many/{number}": "" for number in range(1001)})
    text = kernel.run("See @report.pdf @plot.png @many").text
    assert ('"type": "document"' in model.sent(), len(model.images())) == (False, 1)
    assert "@report.pdf was not attached: Claude was given only its name" in text
    assert ("Attached @plot.png" in text, "Attached only the start of @many" in text) == (True, True)


@pytest.mark.parametrize(
    ("rule", "step"),
    [
        ("Write(./made)", call("Write", file_path="made", content="")),
        ("Bash(touch:* made)", shell("touch -c made")),
        ("Bash(touch * && touch *)", shell("touch a && touch b")),
        ("Bash(touch * | tee *)", shell("touch a | tee b")),
        ("Bash(touch 'f(a) b')", shell("touch 'f(a) b'")),
        ("WebSearch(pandas)", call("WebSearch", query="pandas")),
    ],
    ids=lambda it: it if isinstance(it, str) else "",
)
def test_the_cli_agrees_that_a_refused_rule_never_matches(cli, model, env, folder, rule, step):
    with pytest.raises(TurnwiseError, match="can never match"):
        checked("allowed_tools", [rule])
    with bare_cli.plain(cli, folder, env, f"--allowedTools={rule}") as bare:
        bare.say(model.scene(step))
    assert bare.asked


def test_a_rule_for_a_tool_that_claude_does_not_have_is_named(cli, kernel):
    rules = ["Shell", "run_pyton", "mcp__turnwise__run"]
    rules += ["Agent", "Glob", "WebFetch(domain:a.org)", "run_cells", "mcp__later__tool"]
    kernel.run(f"%config Turnwise.allowed_tools = {rules}")
    assert re.findall(r"The rule (\S+) in allowed_tools does nothing", kernel.run("hello").text) == rules[:3]
    assert "does nothing" not in kernel.run("again").text


def test_a_deny_rule_in_the_settings_that_guards_nothing_is_named(start_kernel, folder):
    denied = ["mcp__turnwise__run_python(os.*)", "run_cells", "Read(./private.txt)"]
    layouts.write(folder, {".claude/settings.json": layouts.permissions(deny=denied)})
    named = re.findall(r"The rule (\S+) in .claude/settings.json guards nothing", start_kernel().run("hello").text)
    assert named == denied[:2]
