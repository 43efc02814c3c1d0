"""An environment built from nothing, the CLIs to test, and the processes that they leave."""

import contextlib
import itertools
import json
import os
import socket
import sys
import time
from pathlib import Path

import psutil

from support.model import PATIENCE
from turnwise import _system
from turnwise._cli import binary

ROOT = Path(__file__).parents[2]
OLDEST_CLI = ROOT / ".cache" / "oldest-sdk" / "claude_agent_sdk" / "_bundled" / "claude"
ENVIRONMENTS = sorted(path.stem for path in (ROOT / "tests/environments").glob("*.txt"))
_OWN_PORTS = itertools.cycle(range(10_000, 30_000)[os.getpid() % 200 :: 200])


def environment(home, model):
    path = os.pathsep.join([str(Path(sys.executable).parent), "/usr/bin", "/bin"])
    return {"HOME": str(home), "TMPDIR": str(home), "PATH": path, "LANG": "C.UTF-8", **model.environment()}


def free_port():
    """From this process's own share. One that the system chose could go to another worker before it was bound."""
    while True:
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port := next(_OWN_PORTS))):
            return port


def python_of(environment):
    python = ROOT / ".cache" / f"environment-{environment}" / "bin/python"
    assert python.exists(), "./dev test builds the other environments"
    return python


def add_hook(folder, command, event="SessionStart", encoding="utf-8"):
    (folder / ".claude").mkdir(exist_ok=True)
    hooks = {"hooks": {event: [{"hooks": [{"type": "command", "command": command}]}]}}
    (folder / ".claude/settings.json").write_text(json.dumps(hooks), encoding=encoding)


def descendants(pid):
    return psutil.Process(pid).children(recursive=True)


def running(pid, *words):
    """The live descendants whose command line starts with one of these."""
    found = []
    for process in descendants(pid):
        try:
            if " ".join(process.cmdline()).startswith(words):
                found.append(process)
        except psutil.Error:
            pass
    return found


def cli_of(pid):
    return eventually(lambda: running(pid, str(binary.find()), str(OLDEST_CLI)))[0]


def unread_input(process):
    with Path(f"/proc/{process.pid}/fd/0").open("rb") as pipe:
        return _system.bytes_left_in(pipe.fileno())


def is_gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def eventually(condition, seconds=PATIENCE):
    """For what sends no event: a file, a port, another process."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.02)
    return value
