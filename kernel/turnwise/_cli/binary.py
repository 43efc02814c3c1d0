"""Which CLI to run, and whether it will do."""

import functools
import importlib.util
import os
import re
import shutil
import subprocess
from pathlib import Path

from turnwise._errors import TurnwiseError
from turnwise._system import EXECUTABLE_SUFFIX

OLDEST = (2, 1, 191)
_MEND = "Unset the `cli` setting to use the bundled one."


def find(cli: str | None = None) -> Path:
    if cli is None:
        return _bundled()
    path = Path(shutil.which(cli) or cli).expanduser().absolute()
    if not path.is_file():
        raise TurnwiseError(f"The CLI was not found at {cli}. {_MEND}")
    if not os.access(path, os.X_OK):
        raise TurnwiseError(f"The CLI at {path} is not executable. Run chmod +x on it. {_MEND}")
    if (found := version(path)) is not None and found < OLDEST:
        raise TurnwiseError(
            f"The CLI at {path} is version {dotted(found)}, and Turnwise needs {dotted(OLDEST)} or later. {_MEND}"
        )
    return path


def _bundled() -> Path:
    spec = importlib.util.find_spec("claude_agent_sdk")  # importing it would take seconds
    path = Path(spec.origin if spec and spec.origin else "").parent / "_bundled" / f"claude{EXECUTABLE_SUFFIX}"
    if spec is None or not path.is_file():
        raise TurnwiseError(
            "The bundled CLI was not found. Run `pip install --force-reinstall claude-agent-sdk`, "
            "or name another with the `cli` setting."
        )
    return path


def version(path: Path) -> tuple[int, ...] | None:
    return _version(path, path.stat().st_mtime_ns)


@functools.cache
def _version(path: Path, _modified: int) -> tuple[int, ...] | None:
    try:
        answer = subprocess.run([path, "--version"], stdin=subprocess.DEVNULL, capture_output=True, timeout=10).stdout
    except (OSError, subprocess.TimeoutExpired):
        return None  # starting it will give the better error
    match = re.match(rb"\s*(\d+)\.(\d+)\.(\d+)", answer)
    return tuple(map(int, match.groups())) if match else None


def dotted(numbers: tuple[int, ...]) -> str:
    return ".".join(map(str, numbers))
