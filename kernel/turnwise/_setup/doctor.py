"""`turnwise doctor`. It reads no credential, and calls the model only with `--live`."""

import importlib.metadata
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from jupyter_client.kernelspec import KernelSpecManager, NoSuchKernel
from jupyter_core.paths import jupyter_data_dir, jupyter_path

from turnwise._cli import binary, project
from turnwise._errors import TurnwiseError
from turnwise._notebook.settings import NAMES, parsed
from turnwise._setup import hosts, kernelspec, labextension, live_check
from turnwise._version import __version__


def run(*, live: bool = False) -> int:
    if live:
        print(live_check.NOTICE, flush=True)
    checks: dict[str, Callable[[], str]] = {
        "Turnwise": lambda: f"{__version__} on Python {sys.version.split()[0]} ({sys.executable})",
        "CLI": _cli,
        "login": _login,
        "kernel": _kernel,
        "front end": _front_end,
        "extension": _extension,
        "settings": _settings,
        "storage": _storage,
        "this folder": _folder,
    }
    is_well = _passes(checks)
    for host in hosts.found():
        print(f"note     {host}", flush=True)
    if not is_well:
        if live:
            print("The model was not called. Fix the above first.")
        return 1
    if not live:
        return 0
    with live_check.in_a_kernel() as check:
        return 0 if _passes(check.first()) and _passes(check.others()) else 1


def _passes(checks: dict[str, Callable[[], str]]) -> bool:
    problems = 0
    for name, check in checks.items():
        try:
            print(f"ok       {name}: {check()}", flush=True)
        except TurnwiseError as error:
            problems += 1
            print(f"PROBLEM  {name}: {error}", flush=True)
    return not problems


def is_logged_in() -> bool:
    try:
        command = [_binary(), "--setting-sources=user", "auth", "status"]
        quiet = subprocess.DEVNULL
        return subprocess.run(command, stdin=quiet, stdout=quiet, stderr=quiet, timeout=60).returncode == 0
    except (OSError, subprocess.TimeoutExpired) as error:
        raise TurnwiseError(f"The CLI could not be asked about the login: {error}") from None


def _binary() -> str:
    return str(binary.find(os.environ.get("TURNWISE_CLI") or None))


def _cli() -> str:
    if (version := binary.version(Path(_binary()))) is None:
        raise TurnwiseError(f"{_binary()} does not answer --version. Reinstall it.")
    return f"{binary.dotted(version)} ({_binary()})"


def _login() -> str:
    if not is_logged_in():
        raise TurnwiseError("Not logged in. Run `turnwise cli auth login`, or set ANTHROPIC_API_KEY.")
    return "found"


def _kernel() -> str:
    try:
        return KernelSpecManager().get_kernel_spec(kernelspec.NAME).resource_dir
    except NoSuchKernel:
        raise TurnwiseError("Not registered. Run `turnwise install`.") from None


def _front_end() -> str:
    try:
        return f"JupyterLab {importlib.metadata.version('jupyterlab')}"
    except importlib.metadata.PackageNotFoundError:
        return "no JupyterLab here. `pip install jupyterlab` adds it, or `turnwise install` serves another"


def _extension() -> str:
    """JupyterLab takes the first that it finds."""
    folders = (Path(place, labextension.NAME) for place in jupyter_path("labextensions"))
    folder = next((folder for folder in folders if (folder / "package.json").is_file()), None)
    if folder is None:
        raise TurnwiseError("The JupyterLab extension is not installed. Run `turnwise install`.")
    if not (folder / labextension.entry_point()).is_file():
        raise TurnwiseError(f"{folder} is from another version of Turnwise. Run `turnwise install` for that place.")
    return str(folder)


def _settings() -> str:
    given = [name for name in NAMES if os.environ.get(f"TURNWISE_{name.upper()}")]
    for name in given:
        parsed(name, os.environ[f"TURNWISE_{name.upper()}"])
    return f"from the environment: {', '.join(given) or 'none'}"


def _storage() -> str:
    folder = Path(jupyter_data_dir(), "turnwise")
    if not os.access(next(place for place in (folder, *folder.parents) if place.exists()), os.W_OK):
        raise TurnwiseError(f"{folder} cannot be written, so %resume and %trust will not last. Set JUPYTER_DATA_DIR.")
    return str(folder)


def _folder() -> str:
    return project.show_trust(Path.cwd().resolve(), os.environ).summary
