import os
import re
import subprocess
from unittest import mock

import pytest

from support.rows import Backend
from turnwise._rows import job

_CLI_OR_KERNEL = re.compile(r"(^|/)claude( |$)|-S .*_system\.py|-m (ipykernel|turnwise)")  # `_system.py` keeps a CLI


@pytest.fixture(autouse=True)
def started(monkeypatch):
    """Fails a test here that starts a CLI or a kernel, even on another thread or where the error is caught."""
    commands, start = [], subprocess.Popen.__init__

    def guarded(self, args, *more, **options):
        command = args if isinstance(args, str) else " ".join(map(str, args))
        if _CLI_OR_KERNEL.search(command):
            commands.append(command)
            raise PermissionError("A unit test starts no CLI and no kernel.")
        start(self, args, *more, **options)

    monkeypatch.setattr(subprocess.Popen, "__init__", guarded)
    yield commands
    assert not commands, "this test belongs in tests/kernel"


@pytest.fixture
def backend(folder, tmp_path_factory, monkeypatch):
    monkeypatch.chdir(folder)
    monkeypatch.setattr(job, "Pool", lambda *_: backend)
    with mock.patch.dict(os.environ, {"HOME": str(tmp_path_factory.mktemp("home"))}, clear=True):
        yield (backend := Backend())
