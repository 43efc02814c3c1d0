import json
import shutil
from pathlib import Path

import pytest

from support.machine import add_hook, eventually
from turnwise._cli import trust
from turnwise._storage import data_file, make_room

FIXTURES = Path(__file__).parent / "fixtures"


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
    add_hook(folder, "sh hook.sh", "UserPromptSubmit")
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


def test_instructions_come_from_above_but_never_through_a_link(env, folder):
    (folder / "CLAUDE.md").write_text("Parent's.", encoding="utf-16")
    (folder / "secret").write_text("A secret.")
    (below := folder / "below").mkdir()
    (below / "CLAUDE.md").symlink_to(folder / "secret")
    assert trust.instructions(below, env).endswith("Parent's.")


def test_configuration_above_counts_but_the_users_own_does_not(env, folder):
    add_hook(home := Path(env["HOME"]), "mine")
    assert not trust.scan(home, env).files
    add_hook(folder, "theirs", encoding="utf-8-sig")
    (folder / "below").mkdir()
    assert "command = theirs" in trust.scan(folder / "below", env).listing()


def test_a_log_that_a_hook_writes_does_not_undo_the_trust(env, folder):
    add_hook(folder, "date | tee -a hooks.log")
    trust.grant(trust.scan(folder, env))
    (folder / "hooks.log").write_text("a line")
    assert trust.scan(folder, env).trusted
    trust.revoke(folder)
    assert not trust.scan(folder, env).trusted


@pytest.mark.parametrize("version", [1])
def test_stored_trust_still_opens(env, folder, version):
    add_hook(folder, "true")
    make_room(path := data_file("trust", folder, ".json"))
    shutil.copy(FIXTURES / f"trust-{version}.json", path)
    assert trust.scan(folder, env).trusted
