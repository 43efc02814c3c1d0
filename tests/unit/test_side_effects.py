"""What an undo names as beyond it: only what did happen, whoever's code did it."""

import ctypes
import json
from unittest import mock

import pytest

from support import layouts
from turnwise._cli.tool_profiles import ToolProfiles
from turnwise._driver import events as e
from turnwise._driver import wire
from turnwise._record.changes.commands import is_read_only
from turnwise._record.watching import audit
from turnwise._record.watching.calls import CallWatcher
from turnwise._secrets.sources import files_named
from turnwise._session.scopes import links_in

READ_ONLY = [
    "ls -la",
    "cd data && wc -l *.csv | sort -n | tail -3",
    "grep -rn 'a|b' . 2>/dev/null | head",
    "git status --short; git log --oneline -5\ngit diff HEAD~1",
    "find . -name '*.py' -maxdepth 2",
    "sed -n 1,20p notes.txt 2>&1",
]
NOT_KNOWN_TO_BE = [
    "ls > listing",
    "ls >> /dev/null.txt",
    "cat a | tee b",
    "echo $(rm a)",
    "echo `rm a`",
    "ls & rm a",
    "ls\nrm a",
    "(rm a)",
    "cat <(rm a)",
    "find . -delete",
    "find . -exec rm {} ';'",
    "find . -name ';' cat -delete",
    "sort -o a a",
    "sed -i 1p a",
    "sed -n 1p -i a",
    "uniq a b",
    "rg --pre rm a",
    "git diff --output=a",
    "git -c core.pager=x log",
    "git commit -m status",
    "PATH=. ls",
    "./ls",
    "python -c pass",
    "echo 'unclosed",
    "echo {command}",
]


@pytest.mark.parametrize("command", READ_ONLY + NOT_KNOWN_TO_BE)
def test_a_command_is_read_only_only_if_all_of_it_is_known_to_be(command):
    assert is_read_only(command) == (command in READ_ONLY)


def write_from_c(path):
    libc = ctypes.CDLL(None)
    libc.fopen.restype = ctypes.c_void_p
    file = ctypes.c_void_p(libc.fopen(bytes(path), b"w"))
    libc.fputs(b"written", file)
    libc.fclose(file)


def test_a_file_that_c_writes_in_the_folder_is_named(folder):
    others = ["same.csv", "open.ipynb", "open.turns.jsonl", ".hidden", "env/pyvenv.cfg", "env/lib.py"]
    layouts.write(folder, dict.fromkeys(["old.csv", "data/deep/old.csv", *others], "old"))
    listener = audit.AuditListener([], folder)
    with listener.listening():
        for name in ("old.csv", "data/deep/old.csv", "data/new.csv", *others[1:]):
            write_from_c(folder / name)
    assert listener.files() == [folder / name for name in ("data/deep/old.csv", "data/new.csv", "old.csv")]


def test_in_a_folder_past_the_limit_no_untouched_file_is_named(folder, monkeypatch):
    monkeypatch.setattr(audit, "_MAX_IN_FOLDER", 5)
    layouts.write(folder, dict.fromkeys(["top.csv", *(f"many/{number}" for number in range(20))], "old"))
    listener = audit.AuditListener([], folder)
    write_from_c(folder / "top.csv")
    assert listener.files() == [folder / "top.csv"]


STOPPED = "The user doesn't want to proceed with this tool use."


@pytest.mark.parametrize(
    ("heard", "error", "is_named"),
    [
        ("", "the server's own error", True),
        ("approval", "the server's own error", True),
        ("", STOPPED, True),
        ("denial", "Permission denied", False),
        ("", "<tool_use_error>InputValidationError: …", False),
        ("", "<tool_use_error>Error: No such tool available: …", False),
        ("hook failure", "the server's own error", True),
        ("hook", STOPPED, True),
        ("hook", "the user's hook has blocked it", False),
        ("another's", STOPPED, False),
    ],
)
def test_a_call_that_failed_counts_as_run_unless_it_is_known_not_to_have(folder, heard, error, is_named):
    log, tool = mock.Mock(takes_facts=False, open=mock.Mock(side_effects=[])), "mcp__db__drop"
    watcher = CallWatcher(log, None, ToolProfiles(), folder, None)
    watcher.hear(None, e.ToolCall("id", tool, {}))
    signs = {
        "hook": lambda: watcher.before_call("id", tool, {}, by_hook=True),
        "another's": lambda: watcher.before_call("other", "Read", {}, by_hook=True),
        "approval": lambda: watcher.before_call("id", tool, {}, by_hook=False),
        "denial": lambda: watcher.hear(None, e.Decided("id", False, "")),
        "failure": lambda: watcher.call_failed("id"),
    }
    for sign in heard.split():
        signs[sign]()
    block = {"type": "tool_result", "tool_use_id": "id", "content": error, "is_error": True}
    for event in wire.parse(json.dumps({"type": "user", "message": {"content": [block]}}).encode()):
        watcher.hear(None, event)
    assert [it.what for it in log.open.side_effects] == ([tool] if is_named else [])


@pytest.mark.parametrize(
    "command", [r"cat my\ data", "cat 'my data'>out", "echo `cat my\\ data`", "# it's\ncat 'my data'"]
)
def test_approval_replay_and_masking_find_the_same_file_in_a_command(folder, command):
    (folder / "target").touch()
    (link := folder / "my data").symlink_to("target")
    assert links_in({"command": command}, folder) == {(str(link), str(folder / "target"))}
    assert "my data" in ToolProfiles().of("Bash").file_patterns({"command": command})
    assert files_named(command, folder) == [link]
