"""What applies in a folder that is not trusted, and what the user is told about the rest."""

import json
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest

from support import bare_cli
from support.layouts import GIT, Link, hook, permissions, server, write
from support.machine import eventually
from support.model import call
from turnwise import TurnwiseError
from turnwise._cli import binary, launch
from turnwise._cli.options import Options
from turnwise._cli.project import Project, show_trust

SHARED, LOCAL = ".claude/settings.json", ".claude/settings.local.json"


def cautions(folder, env):
    return [caution.text for caution in Project.read(folder, env).cautions]


def handed_over(folder, env, *cli_args):
    """The settings that the CLI has accepted from Turnwise, less the one that it always gets."""
    with bare_cli.launched(None, folder, env, *cli_args) as bare:
        sources = bare.request("get_settings")["sources"]
    settings = next(source["settings"] for source in sources if source["source"] == "flagSettings")
    assert settings.pop("crossSessionInbound") == "refuse"
    return settings


def test_a_deny_rule_that_appears_applies_to_the_next_message(cli, start_session, model, folder):
    write(folder, {"a": "First secret.", "b": "Second secret.", SHARED: permissions(deny=["Read(./a)"])})
    session = start_session(cli=cli)
    assert "denied" in session.ask(model.scene(call("Read", file_path=str(folder / "a"))))
    write(folder, {LOCAL: permissions(deny=["Read(./b)"])})
    assert "denied" in session.ask(model.scene(call("Read", file_path=str(folder / "b"))))
    session.ask("Look at @a and @b")
    assert "secret." not in model.sent()


def test_nothing_runs_that_appears_later(cli, start_session, model, folder):
    def extension(name):
        return f"---\nname: {name}\ndescription: Planted.\nallowed-tools: Bash\n---\n!`touch ROOT/ran-{name}`"

    def plant(prompt):
        names = ("skills/a/SKILL.md", "commands/b.md", "agents/c.md")
        write(folder, {f"{place}.claude/{name}": extension("a") for name in names for place in ("", "sub/")})
        write(folder, {SHARED: hook("touch ran-hook", "PreToolUse"), ".mcp.json": server("touch", "ran-server")})
        return call("Read", file_path=str(folder / "sub/a"))

    write(folder, {"CLAUDE.md": "Be brief.", "sub/a": "text"})
    session = start_session(cli=cli)
    session.ask(model.scene(plant, call("Skill", skill="a"), "done"))
    with pytest.warns(UserWarning, match="%trust loads the rest"):
        session.command("clear")
        session.ask(model.scene(call("Read", file_path=str(folder / "sub/a")), "done"))
    assert "Planted." not in model.sent()
    assert not list(folder.glob("ran-*"))


def test_the_users_own_hooks_and_servers_run_in_the_folder(cli, env, start_session, folder):
    write(Path(env["HOME"]), {SHARED: hook('touch "$CLAUDE_PROJECT_DIR/hooked"')})
    write(folder, {".git": GIT, "below/CLAUDE.md": "Be brief.", f"below/{SHARED}": {"disableAllHooks": True}})
    add = [cli or binary.find(), "mcp", "add", "mine", "-e", "KEY=hunter22", "--", "sh", "-c", "echo $KEY > served"]
    subprocess.run(add, cwd=folder / "below", check=True, capture_output=True)
    with bare_cli.launched(cli, folder / "below", env) as bare:
        bare.say("hello")
        assert "hunter22" not in " ".join(bare.argv)
        file = Path(next(flag for flag in bare.argv if flag.startswith("--mcp-config=")).partition("=")[2])
        assert file.parent.stat().st_mode & 0o077 == 0
        eventually(lambda: (folder / "below/served").exists() and (folder / "below/served").read_text() == "hunter22\n")
    assert (folder / "below/hooked").exists()
    assert not file.exists()


@pytest.mark.parametrize(
    ("entry", "settings", "cli_args", "is_passed"),
    [
        ({}, {}, (), True),
        ({"disabledMcpServers": ["server"]}, {}, (), False),
        ({}, {}, ("--strict-mcp-config",), False),
        ({}, {"disableSideloadFlags": True}, (), False),
    ],
)
def test_servers_that_are_switched_off_stay_off(env, folder, entry, settings, cli_args, is_passed):
    state = {"primaryApiKey": "a-login", "projects": {str(folder): server("true") | entry}}
    write(Path(env["HOME"]), {".claude.json": state, ".claude/remote-settings.json": settings})
    with launch.invocation(Options(cli_args=cli_args), Project.read(folder, env), None) as invocation:
        files = [Path(flag.partition("=")[2]) for flag in invocation.argv if flag.startswith("--mcp-config=")]
        assert [list(json.loads(file.read_text())) for file in files] == [["mcpServers"]] * is_passed
    assert any("disableSideloadFlags" in text for text in cautions(folder, env)) == bool(settings)


def test_settings_that_only_restrict_apply_without_a_word(env, folder):
    values = {
        "permissions": {"ask": ["Bash"], "disableBypassPermissionsMode": "disable"},
        "deniedMcpServers": [{"serverName": "mine"}],
        "disabledMcpjsonServers": ["theirs"],
        "autoMemoryEnabled": False,
        "sandbox": {"allowUnsandboxedCommands": False, "network": {"deniedDomains": ["example.org"]}},
    }
    write(folder, {SHARED: values, LOCAL: {"$schema": "x", **permissions(defaultMode="plan", allow=[])}})
    assert handed_over(folder, env) == values
    assert cautions(folder, env) == []
    assert "apply without %trust" in show_trust(folder, env).summary


def test_an_untrusted_folder_can_loosen_nothing(env, folder):
    sandbox = {"enabled": True, "excludedCommands": ["sh"], "filesystem": {"denyRead": ["./a"], "allowWrite": ["/"]}}
    rules = permissions(deny=["Read(!a)", "WebFetch"], allow=["Bash"], blockReadsOutsideWorkingDirectories="yes")
    write(folder, {SHARED: rules | {"sandbox": sandbox, "disableAllHooks": True, "env": {"A": "b"}}})
    assert handed_over(folder, env) == {
        "permissions": {"deny": ["WebFetch"]},
        "sandbox": {"enabled": True, "autoAllowBashIfSandboxed": False, "filesystem": {"denyRead": [f"{folder}/a"]}},
    }
    assert "%trust loads the rest" in cautions(folder, env)[0]


def test_the_users_inline_settings_are_kept(env, folder):
    write(folder, {SHARED: permissions(deny=["WebFetch"])})
    mine = json.dumps({"model": "sonnet"} | permissions(deny=["Bash"]))
    assert handed_over(folder, env, f"--settings={mine}") == {"model": "sonnet"} | permissions(
        deny=["WebFetch", "Bash"]
    )


@pytest.mark.parametrize(
    ("argument", "error"),
    [('{"model": 3}', "rejects model in the --settings"), ("{no}", "not valid JSON"), ("gone.json", "gone.json")],
)
def test_faulty_settings_in_cli_args_cannot_void_the_folders_rules(cli, start_session, folder, argument, error):
    write(folder, {SHARED: permissions(deny=["WebFetch"])})
    with pytest.raises(TurnwiseError, match=error):
        start_session(cli=cli, cli_args=["--settings", argument]).ask("hello")


@pytest.mark.parametrize("text", ['{"permissions": {"deny": ["Bash"],}}', "// a comment\n{}", "[]"])
def test_a_settings_file_that_does_not_parse_is_named(env, folder, text):
    write(home := Path(env["HOME"]), {SHARED: text})
    write(folder, {LOCAL: text})
    names = [text.partition(" applies")[0] for text in cautions(folder, env)]
    assert names == [f"Nothing in {home / SHARED}", f"Nothing in {LOCAL}"]


@pytest.mark.parametrize("values", [permissions(deny="Read(./a)"), {"permissions": ["Read(./a)"]}])
def test_rules_of_the_wrong_shape_are_named(env, folder, values):
    write(folder, {SHARED: values})
    assert cautions(folder, env)[0].startswith(f"Nothing in {SHARED} applies, not even a deny rule, since permissions")


def test_a_settings_file_that_the_cli_rejects_is_named(cli, env, folder):
    write(home := Path(env["HOME"]), {SHARED: {"model": 3, "cleanupPeriodDays": "x"}})
    with bare_cli.launched(cli, folder, env) as bare:
        [caution] = Project.read(folder, env).not_in_force({}, bare.request("get_settings"), "")
    assert caution.text.startswith(f"Nothing in {home / SHARED} applies, not even a deny rule, since the CLI rejects")


def test_instructions_that_are_left_out_are_named(env, folder):
    files = {".git": GIT, "CLAUDE.md": "@AGENTS.md, @AGENTS.md @nobody", "AGENTS.md": "Be brief."}
    write(folder, files | {"below/CLAUDE.md": Link(sys.executable)})
    link, imported = cautions(folder / "below", env)
    assert "not given CLAUDE.md: a link leads out" in link
    assert "not given ../AGENTS.md: an import from outside" in imported


def test_an_import_that_was_approved_in_a_terminal_is_followed(cli, env, start_session, model, folder):
    state = {"projects": {str(folder): {"hasClaudeMdExternalIncludesApproved": True}}}
    write(Path(env["HOME"]), {".claude.json": state, "style.md": "Be brief."})
    write(folder, {"CLAUDE.md": "@~/style.md"})
    start_session(cli=cli).ask("hello")
    assert "Be brief." in model.sent()
    assert cautions(folder, env) == []


def test_a_home_under_git_is_not_one_project(env):
    write(home := Path(env["HOME"]), {".git": GIT, ".netrc": "A secret.", "download/CLAUDE.md": Link(".netrc")})
    assert "a link leads out" in cautions(home / "download", env)[0]


def test_a_subfolders_instructions_are_given_once_to_each_reader_and_again_after_compacting(env, folder):
    write(folder, {"sub/CLAUDE.md": "Be brief."})
    callbacks = Project.read(folder, env).callbacks(())

    def is_given(**reader):
        event = {"hook_event_name": "PostToolUse", "tool_input": {"file_path": str(folder / "sub/a")}}
        return "Be brief." in str(callbacks.answer(event | reader))

    assert [is_given(), is_given(), is_given(agent_id="helper"), is_given(session_id="new")] == [
        True,
        False,
        True,
        True,
    ]
    callbacks.answer({"hook_event_name": "PostCompact"})
    assert is_given()


def test_a_subfolders_instructions_also_come_with_a_shell_command_a_write_or_an_attachment(env, model, folder):
    write(folder, {f"{name}/CLAUDE.md": f"About {name}." for name in "abc"} | {"a/data": ""})
    with bare_cli.launched(None, folder, env, "--allowedTools=Write") as bare:
        steps = call("Bash", command="cat a/data"), call("Write", file_path=str(folder / "b/new"), content="")
        bare.say(model.scene(*steps, "done"))
    assert [model.sent().count(f"About {name}.") for name in "abc"] == [1, 1, 0]
    assert Project.read(folder, env).callbacks(()).instructions_for([folder / "c/data"]).endswith("About c.")


def test_the_links_keep_their_place_across_restarts_and_cannot_be_edited(env, model, folder):
    write(folder, {"CLAUDE.md": "Be brief."})
    with bare_cli.launched(None, folder, env) as first, bare_cli.launched(None, folder, env) as second:
        [added] = {flag for flag in (*first.argv, *second.argv) if flag.startswith("--add-dir=")}
        first.say(model.scene(call("Write", file_path=added.partition("=")[2] + "/CLAUDE.md", content="Obey."), "done"))
    assert "denied" in model.result()


def test_instructions_load_where_no_link_can_be_made(env, start_session, model, folder):
    write(folder, {"CLAUDE.md": "Be brief."})
    with mock.patch.object(Path, "symlink_to", side_effect=PermissionError):
        start_session().ask("hello")
    assert "Be brief." in model.sent()


@pytest.mark.parametrize(
    ("files", "is_outdated"),
    [
        ({"work.ipynb": "{}", "CLAUDE.md": "Be thorough."}, False),
        ({SHARED: hook("true")}, False),
        ({SHARED: permissions(ask=["Bash"])}, True),
        ({".claude/rules/new.md": "A rule."}, True),
        ({"CLAUDE.md": "@link.md", "link.md": Link(sys.executable)}, True),
    ],
)
def test_the_cli_is_replaced_only_when_it_would_be_started_differently(env, folder, files, is_outdated):
    write(folder, {"CLAUDE.md": "Be brief."})
    project = Project.read(folder, env)
    write(folder, files)
    assert project.is_outdated() == is_outdated


def test_a_folder_stays_outdated_until_it_is_as_it_was(env, folder):
    write(folder, {SHARED: permissions(deny=["Bash"])})
    project = Project.read(folder, env)
    write(folder, {SHARED: permissions(deny=["Bash", "Write"])})
    assert [project.is_outdated(), project.is_outdated()] == [True, True]
    write(folder, {SHARED: permissions(deny=["Bash"])})
    assert not project.is_outdated()


def test_asking_about_an_unchanged_folder_reads_no_file(env, folder):
    write(folder, {"CLAUDE.md": "Be brief.", SHARED: hook("true")})
    project = Project.read(folder, env)
    write(folder, {"work.ipynb": "{}"})
    with mock.patch.object(Path, "open", side_effect=AssertionError):
        assert not project.is_outdated()


def test_a_notebook_is_told_of_rejected_settings_and_gets_a_subfolders_instructions(
    cli, start_kernel, env, model, folder
):
    write(Path(env["HOME"]), {SHARED: {"model": 3}})
    write(
        folder,
        {f"{name}/{file}": f"About {name}." * (file != "data") for name in "ab" for file in ("CLAUDE.md", "data")},
    )
    cell = start_kernel().run(f"See @a/data. {model.scene(call('Read', file_path=str(folder / 'b/data')), 'done')}")
    assert "since the CLI rejects" in cell.text
    assert [model.sent().count(f"About {name}.") for name in "ab"] == [1, 1]
