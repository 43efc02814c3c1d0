"""What the settings say about modes and whole tools."""

import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from support.layouts import permissions, write
from turnwise import TurnwiseError
from turnwise._cli.project import check_mode, default_mode, restriction

SHARED, LOCAL = ".claude/settings.json", ".claude/settings.local.json"
RUN_PYTHON = "mcp__turnwise__run_python"


@pytest.mark.parametrize(
    ("user", "shared", "local", "expected"),
    [
        (None, None, None, "default"),
        ("plan", None, None, "plan"),
        ("plan", "dontAsk", None, "dontAsk"),
        (None, "plan", "default", "default"),
        ("bypassPermissions", None, None, "default"),
        (None, "acceptEdits", None, "default"),
    ],
)
def test_only_a_strict_default_mode_is_taken_from_the_settings(env, folder, user, shared, local, expected):
    write(Path(env["HOME"]), {SHARED: permissions(defaultMode=user)})
    write(folder, {SHARED: permissions(defaultMode=shared), LOCAL: permissions(defaultMode=local)})
    assert default_mode(folder, env) == expected


@pytest.mark.parametrize(
    ("rule", "covers"),
    [
        *((rule, True) for rule in (RUN_PYTHON, f"{RUN_PYTHON}(*)", "mcp__turnwise", "mcp__turnwise__*", "*")),
        *((rule, False) for rule in ("mcp__turn", "mcp__turnwise__run", "mcp", "Bash", 3)),
    ],
)
def test_a_rule_covers_a_tool_by_its_name_its_server_or_a_wildcard(env, folder, rule, covers):
    write(folder, {LOCAL: permissions(ask=[rule])})
    assert restriction(RUN_PYTHON, folder, env) == ("ask" if covers else None)


def test_the_users_deny_rule_beats_the_folders_ask_rule(env, folder):
    write(Path(env["HOME"]), {SHARED: permissions(deny=[RUN_PYTHON])})
    write(folder, {SHARED: permissions(ask=[RUN_PYTHON], allow=[RUN_PYTHON])})
    assert restriction(RUN_PYTHON, folder, env) == "deny"


@pytest.mark.parametrize("values", [{"disableAutoMode": "disable"}, permissions(disableAutoMode="disable")])
def test_an_untrusted_folder_can_forbid_a_mode(env, folder, values):
    write(folder, {SHARED: values})
    check_mode("bypassPermissions", folder, env)
    with pytest.raises(TurnwiseError, match=f"disableAutoMode in {folder / SHARED}"):
        check_mode("auto", folder, env)


@pytest.mark.parametrize("name", ["managed-settings.json", "managed-settings.d/10-modes.json"])
def test_a_managed_policy_that_forbids_bypass_is_named(env, folder, name):
    """The CLI has no override for the policy's place, so this runs in a mount namespace with an /etc of its own."""
    write(folder, {f"etc/claude-code/{name}": permissions(disableBypassPermissionsMode="disable")})
    program = "import turnwise; turnwise.Session(permission_mode='bypassPermissions').ask('hello')"
    script = f"mount --bind etc /etc && exec {shlex.join([sys.executable, '-c', program])}"
    if sys.platform != "linux":
        pytest.skip("only Linux has mount namespaces")
    done = subprocess.run(["unshare", "-rm", "sh", "-c", script], cwd=folder, capture_output=True, text=True)
    assert f"forbidden by permissions.disableBypassPermissionsMode in /etc/claude-code/{name}" in done.stderr
