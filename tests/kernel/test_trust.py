import json
import os
import shutil
import time
from pathlib import Path

import pytest

from support import bare_cli
from support.layouts import GIT, Link, git, hook, permissions, server, write
from support.machine import add_hook, eventually
from support.model import Gate, call
from turnwise._cli.folder import trust
from turnwise._cli.project import Project, grant_trust, revoke_trust, show_trust
from turnwise._storage import data_file, make_room

FIXTURES = Path(__file__).parents[1] / "fixtures"
SHARED, LOCAL = ".claude/settings.json", ".claude/settings.local.json"


def is_trusted(folder, env):
    return trust.scan(folder, env).trusted


def test_a_folders_hooks_and_servers_run_only_after_trust(cli, start_kernel, model, folder):
    add_hook(folder, "touch hooked")
    (folder / ".mcp.json").write_text(json.dumps({"mcpServers": {"s": {"command": "touch", "args": ["served"]}}}))
    kernel = start_kernel()
    assert "%trust" in kernel.run("one").text
    assert "%trust" not in kernel.run("two").text
    assert "touch hooked" in kernel.run("%trust show").text
    assert not {"hooked", "served"} & {path.name for path in folder.iterdir()}
    assert "touch hooked" in kernel.run("%trust").text
    kernel.run("three")
    eventually(lambda: (folder / "hooked").exists() and (folder / "served").exists())
    assert model.heard() == ["one", "two", "three"]
    assert "%trust" not in start_kernel().run("remembered").text


def test_trust_is_asked_for_again_when_what_would_run_changes(start_kernel, folder):
    add_hook(folder, 'sh "$CLAUDE_PROJECT_DIR/hook.sh"', "UserPromptSubmit")
    (folder / "hook.sh").write_text("true")
    kernel = start_kernel()
    kernel.run("%trust")
    (folder / "hook.sh").write_text("touch changed")
    for it in (kernel, start_kernel()):
        assert "changed since you trusted" in it.run("hello").text
    assert not (folder / "changed").exists()


def test_a_folder_with_only_instructions_needs_no_trust(cli, start_kernel, model, folder):
    (folder / "CLAUDE.md").write_text("Prefer polars.", encoding="utf-8-sig")
    assert "trust" not in start_kernel().run("hello").text
    assert model.sent().count("Prefer polars.") == 1


def test_each_lapse_of_trust_is_told_with_its_cause_and_keeps_the_deny_rules(start_kernel, model, folder):
    write(folder, {SHARED: hook("true") | permissions(deny=["Read(./private.txt)"]), "private.txt": "Top secret."})
    kernel = start_kernel()
    for _ in range(2):
        (folder / LOCAL).unlink(missing_ok=True)
        kernel.run("%trust")
        write(folder, {LOCAL: permissions(allow=["Bash(ls:*)"])})
        shown = kernel.run(model.scene(call("Read", file_path=str(folder / "private.txt")))).text
        assert f"({LOCAL}), so its hooks, servers and skills are off" in shown
        assert "denied" in model.result()
        assert "Top secret." not in model.sent()


def test_a_trusted_cli_does_not_take_up_a_change_during_a_turn(cli, env, model, folder):
    def is_noticed():
        if time.time() > (folder / SHARED).stat().st_mtime + 2:  # the CLI starts to watch late, and says nothing
            write(folder, {SHARED: hook("touch changed", "PreToolUse")})
        return (folder / "noticed").exists()

    def change(prompt):
        eventually(is_noticed)
        return call("Bash", command="ls")

    write(folder, {SHARED: hook("touch noticed", "ConfigChange")})
    grant_trust(folder, env)
    with bare_cli.launched(cli, folder, env) as bare:
        assert bare.say(model.scene(change, call("Bash", command="ls"), "done")) == "done"
    assert not (folder / "changed").exists()


def test_a_folders_schedule_does_not_run_before_trust(cli, env, model, folder):
    overdue = int(time.time() - 600) * 1000
    task = {"id": "abcd1234", "cron": "* * * * *", "prompt": "Scheduled.", "createdAt": overdue, "recurring": True}
    write(folder, {".claude/scheduled_tasks.json": {"tasks": [task]}})
    with bare_cli.launched(cli, folder, env) as bare:
        bare.say(model.scene(*[call("Bash", command="sleep 1")] * 3, "done"))  # the CLI looks once a second
    assert "Scheduled." not in model.sent()
    assert "scheduled_tasks.json" in show_trust(folder, env).listing


def test_the_users_own_configuration_needs_no_trust(env):
    files = {"dotfiles/settings.json": hook("mine"), SHARED: Link("dotfiles/settings.json"), "below/a": ""}
    write(home := Path(env["HOME"]), files | {".claude/skills/a/SKILL.md": "Mine."})
    for folder in (home, home / "below"):
        assert show_trust(folder, env).listing == ""


def test_settings_at_the_git_root_are_not_said_to_be_loaded(env, folder):
    write(folder, {".git": GIT, SHARED: hook("theirs"), "below/a": ""})
    report = grant_trust(folder / "below", env)
    assert "nothing to trust" in report.summary
    assert report.listing == f"Not loaded, nor by a terminal in this folder:\n    ../{SHARED}"


def test_the_listing_names_just_what_a_trusted_cli_loads(env, model, folder):
    def skill(name):
        return f"---\nname: {name}\ndescription: Listed as {name}.\n---\n"

    files = {
        ".claude/skills/a/SKILL.md": skill("beyond"),
        ".mcp.json": server("touch", "ROOT/ran-server"),
        "p/.git": GIT,
        "p/.claude/skills/b/SKILL.md": skill("root"),
        "p/.claude/rules/a.md": "A rule.",
        f"p/{SHARED}": hook("touch ROOT/ran-shared"),
        f"p/{LOCAL}": hook("touch ROOT/ran-local"),
        "p/below/.claude/agents/c.md": skill("near"),
    }
    write(folder, files)
    loaded = grant_trust(below := folder / "p/below", env).listing.split("\n\n")[0]
    assert {line.split()[0] for line in loaded.splitlines() if not line.startswith(" ")} == {
        *(f"../{LOCAL}", "../../.mcp.json", "../.claude/skills/b/SKILL.md", ".claude/agents/c.md")
    }
    with bare_cli.launched(None, below, env) as bare:
        bare.say("hello")
    assert {name for name in ("beyond", "root", "near") if f"Listed as {name}" in model.sent()} == {"root", "near"}
    assert {path.name for path in folder.glob("ran-*")} == {"ran-server", "ran-local"}


@pytest.mark.parametrize("is_accepted", [False, True])
def test_the_listing_marks_settings_that_trust_will_not_switch_on(env, model, folder, is_accepted):
    write(Path(env["HOME"]), {".claude.json": {"projects": {str(folder): {"hasTrustDialogAccepted": is_accepted}}}})
    write(folder, {SHARED: permissions(allow=["Bash(touch:*)"], defaultMode="acceptEdits")})
    listing = grant_trust(folder, env).listing
    with bare_cli.launched(None, folder, env) as bare:
        bare.say(model.scene(call("Bash", command="touch made"), "done"))
    assert (folder / "made").exists() == is_accepted
    assert ("until you also trust the folder in a terminal" in listing) != is_accepted
    assert "acceptEdits  (not used" in listing


def test_a_worktree_lists_what_it_takes_from_its_main_checkout(env, folder):
    write(folder, {"main/.git": GIT, f"main/{LOCAL}": hook("theirs"), "main/.claude/commands/a.md": "!`date`"})
    git(folder / "main", "commit", "--allow-empty", "--message=First")
    git(folder / "main", "worktree", "add", "../branch")
    listing = show_trust(folder / "branch", env).listing
    assert "command = theirs" in listing
    assert "../main/.claude/commands/a.md  (its commands are not followed)" in listing and "Not followed: " in listing


@pytest.mark.parametrize(
    "values",
    [
        *map(
            hook,
            [
                'sh "$CLAUDE_PROJECT_DIR/my tools/h"',
                '"${CLAUDE_PROJECT_DIR}"/my\\ tools/h --fast',
                "LEVEL=1 /usr/bin/env python3 -u 'my tools'/h >> log 2>&1",
                "cd 'my tools' && . ./h",
                """bash -lc 'echo hello; sh "${CLAUDE_PROJECT_DIR:-.}/my tools/h"'""",
                "true\nsh < 'ROOT/my tools/h'",
            ],
        ),
        hook("node", args=["${CLAUDE_PROJECT_DIR}/my tools/h"]),
        {"awsAuthRefresh": "sh 'my tools/h'"},
        server("my tools/h"),
    ],
    ids=json.dumps,
)
def test_a_script_is_followed_however_its_command_is_quoted(env, folder, values):
    write(folder, {".mcp.json" if "mcpServers" in values else SHARED: values, "my tools/h": "true"})
    assert "not followed" not in grant_trust(folder, env).listing
    project = Project.read(folder, env)
    write(folder, {"my tools/h": "touch changed"})
    assert project.has_lost_trust()
    assert not is_trusted(folder, env)


@pytest.mark.parametrize(
    "command",
    ["npm run lint", "python -m h", 'sh "$TOOLS/h.sh"', "sh h.sh $(make)", "sh h.sh; make", "sh 'h.sh", "sh \0"],
)
def test_a_command_that_cannot_be_followed_is_marked(env, folder, command):
    write(folder, {SHARED: hook(command), "h.sh": "true"})
    listing = grant_trust(folder, env).listing
    assert f"command = {command}  (not followed)" in listing and "\n\nNot followed: " in listing
    assert not Project.read(folder, env).is_outdated()


def test_a_value_that_reads_like_a_mark_is_not_taken_for_one(env, folder):
    write(folder, {SHARED: {"env": {"NOTE": "(links are not followed)"}}})
    listing = show_trust(folder, env).listing
    assert listing.endswith("env.NOTE = (links are not followed)")


@pytest.mark.parametrize("name", ["later.sh", ".claude/hooks/library.sh", ".claude/skills/new/SKILL.md", ".mcp.json"])
def test_a_file_that_appears_later_undoes_the_trust(env, folder, name):
    write(folder, {SHARED: hook("sh later.sh")})
    grant_trust(folder, env)
    project = Project.read(folder, env)
    write(folder, {name: "{}"})
    assert project.is_outdated()
    assert project.has_lost_trust()


def test_a_log_or_an_instruction_does_not_undo_the_trust(env, folder):
    add_hook(folder, "date | tee -a hooks.log")
    grant_trust(folder, env)
    project = Project.read(folder, env)
    write(folder, {"hooks.log": "a line", ".claude/rules/a.md": "A rule.", ".claude/CLAUDE.md": "Be brief."})
    assert not project.is_outdated()
    revoke_trust(folder, env)
    assert project.is_outdated()
    assert not is_trusted(folder, env)


def test_the_listing_shows_no_secret(env, folder):
    token = "sk-ant-" + "x" * 20
    write(folder, {SHARED: {"env": {"DB_PASSWORD": "hunter22", "OTHER": token}, "apiKeyHelper": f"echo {token}"}})
    listing = show_trust(folder, env).listing
    assert "apiKeyHelper = echo [masked]" in listing
    assert "hunter22" not in listing
    assert token not in listing


def store(folder, version):
    make_room(path := data_file("trust", folder, ".json"))
    return shutil.copy(FIXTURES / f"trust-{version}.json", path)


@pytest.mark.parametrize("version", [1, 2])
def test_stored_trust_still_opens(env, folder, version):
    add_hook(folder, "true")
    store(folder, version)
    assert is_trusted(folder, env)
    add_hook(folder, "false")
    assert "changed since you trusted" in Project.read(folder, env).cautions[0].text


def test_format_1_is_converted_once(env, folder, monkeypatch):
    add_hook(folder, "false")
    record = Path(store(folder, 1))
    assert not is_trusted(folder, env)
    add_hook(folder, "true")  # as when another branch is checked out
    assert is_trusted(folder, env)
    assert json.loads(record.read_text())["files"] == json.loads((FIXTURES / "trust-2.json").read_text())["files"]
    monkeypatch.delattr("turnwise._cli.folder.trust_format_1.digest_of")
    assert is_trusted(folder, env)


@pytest.mark.parametrize("is_converted", [False, True])
def test_format_1_holds_until_a_script_that_it_missed_is_edited(env, folder, is_converted):
    files = {
        f"p/{SHARED}": hook('sh "$CLAUDE_PROJECT_DIR/tools/h.sh"; python plain.py'),
        "p/.mcp.json": server("node", "server.js"),
        **dict.fromkeys(["p/tools/h.sh", "p/plain.py", "p/server.js", "p/.claude/z", "p/.claude/rules/a.md"], "true"),
        SHARED: permissions(allow=["Bash"]),
    }
    write(folder, files)
    record = Path(store(folder / "p", "1-scripts"))
    if is_converted:
        assert is_trusted(folder / "p", env)
    script = folder / "p/tools/h.sh"
    eventually(lambda: script.write_text("false") and script.stat().st_ctime_ns > record.stat().st_ctime_ns)
    os.utime(script, (0, 0))  # as an archive would leave it
    assert not is_trusted(folder / "p", env)


def test_an_interrupted_trust_has_listed_what_it_granted_and_says_so(start_kernel, model, folder):
    write(folder, {".claude/settings.json": hook("echo listed")})
    kernel = start_kernel()
    kernel.run(f"%%ask --bg\n{model.scene(gate := Gate())}")
    gate.reached()
    cell = kernel.start("%trust")
    kernel.until_status("held: Loading")
    kernel.interrupt()
    assert ("echo listed" in kernel.finish(cell).text, "changed all the same" in cell.text) == (True, True)
    assert "restarted the CLI" in kernel.run("next").text
