import contextlib
import os
import re
import site
import subprocess
import sysconfig
import venv
from pathlib import Path
from unittest import mock

import nbformat
import pytest
from hypothesis import HealthCheck, settings
from nbformat.v4 import new_code_cell

import turnwise
from support import lab as jupyter
from support import machine
from support.kernel import Kernel
from support.model import Model
from support.rows import Rows, workers

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, suppress_health_check=HealthCheck)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--soak", type=int, default=120, help="how many steps the soak takes on each CLI")
    parser.addoption("--quick", action="store_true", help="only the unit tests, and a few others")
    parser.addoption("--environment", choices=machine.ENVIRONMENTS, help="start every kernel in this environment")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--quick"):
        slow = [it for it in items if (it.cls or it.path.parent.name != "unit") and not it.get_closest_marker("quick")]
        config.hook.pytest_deselected(items=slow)
        items[:] = [it for it in items if it not in slow]


@pytest.fixture
def model():
    with Model() as model:
        yield model


@pytest.fixture
def env(tmp_path_factory, model):
    """The whole environment, for this process too: nothing of the developer's own may reach a CLI."""
    with mock.patch.dict(os.environ, machine.environment(tmp_path_factory.mktemp("home"), model), clear=True):
        yield os.environ


@pytest.fixture
def folder(tmp_path):
    return tmp_path.resolve()


@pytest.fixture(params=["bundled", "2.1.191"])
def cli(request, env):
    """Runs a test on both CLIs."""
    if request.param == "bundled":
        return None
    assert machine.OLDEST_CLI.exists(), "./dev test installs the oldest CLI"
    env["TURNWISE_CLI"] = str(machine.OLDEST_CLI)
    return machine.OLDEST_CLI


@pytest.fixture
def environment(request):
    """The name of the Python environment for kernels, or None for this one."""
    return request.config.getoption("--environment")


@pytest.fixture
def start_kernel(env, folder, environment):
    python = machine.python_of(environment) if environment else None
    with contextlib.ExitStack() as stack:

        def start(name="turnwise", *, shows_widgets=False, **variables):
            variables = {"JPY_SESSION_NAME": str(folder / "work.ipynb"), **env, **variables}
            kernel = stack.enter_context(contextlib.closing(Kernel(name, folder, variables, shows_widgets, python)))
            if name != "turnwise":
                kernel.run("%load_ext turnwise")
            return kernel

        yield start
    log = Path(env["HOME"], "kernels.log").read_text()
    assert not re.search(r'File ".*/turnwise(_magics)?/_', log), f"a kernel logged a traceback of ours:\n{log}"


@pytest.fixture
def kernel(request, start_kernel):
    if "cli" in request.fixturenames:
        request.getfixturevalue("cli")
    return start_kernel()


@pytest.fixture
def magics(start_kernel):
    """A Python kernel with the extension loaded, where Claude's Python needs no approval."""
    return start_kernel("python3", TURNWISE_ALLOWED_TOOLS="run_python")


@pytest.fixture
def start_session(env, folder):
    with contextlib.ExitStack() as stack:
        yield lambda **options: stack.enter_context(turnwise.Session(cwd=folder, **options))


@pytest.fixture
def lab(env, folder, environment):
    with jupyter.lab(folder, dict(env), python=environment and machine.python_of(environment)) as lab:
        yield lab
        assert not re.search("Traceback|No such comm|UNKNOWN CONTROL", lab.log.read_text())


@pytest.fixture
def run_all(start_kernel, model):
    """Runs cells in a new kernel. Returns it, the cells, and how often the model was called."""

    def run(*sources, first="%replay", **variables):
        kernel = start_kernel(**{"TURNWISE_ALLOWED_TOOLS": "run_python,Bash", **variables})
        before, cells = len(model.prompts), [kernel.attempt(source) for source in (first, *sources)]
        return kernel, cells[1:], len(model.prompts) - before

    return run


@pytest.fixture
def rows(env, model, folder, monkeypatch):
    """The model's side of `ask_each`, which must leave no worker behind."""
    monkeypatch.chdir(folder)
    yield Rows(model)
    assert not workers()


@pytest.fixture
def shown(monkeypatch):
    """Each report of progress from `ask_each` in this process."""
    monkeypatch.setattr("turnwise._rows.script.show", (seen := []).append)
    return seen


@pytest.fixture(scope="session")
def plain_python(tmp_path_factory):
    """An environment with all of this one's packages but Turnwise."""
    venv.create(root := tmp_path_factory.mktemp("plain"), symlinks=True)
    packages = Path(sysconfig.get_path("purelib", vars={"base": root}))
    for package in Path(site.getsitepackages()[0]).iterdir():
        if "turnwise" not in package.name and package.suffix != ".pth":
            (packages / package.name).symlink_to(package)
    refused = subprocess.run([root / "bin/python", "-Ic", "import turnwise"], capture_output=True, text=True)
    assert "No module named 'turnwise'" in refused.stderr
    return root / "bin/python"


@pytest.fixture
def value_after(plain_python, env, folder):
    """Runs an export from top to bottom, and returns the `repr` of an expression."""

    def run(name, expression):
        last = f"open('value.txt', 'w').write(repr(({expression})))"
        if name.endswith(".py"):
            (folder / "run.py").write_text(f"{(folder / name).read_text()}\n{last}")
            arguments = ["run.py"]
        else:
            nbformat.validate(notebook := nbformat.read(folder / name, 4))
            notebook.cells.append(new_code_cell(f"assert __import__('sys').executable == '{plain_python}'\n{last}"))
            nbformat.write(notebook, folder / "run.ipynb")
            arguments = ["-c", "import nbclient, nbformat; nbclient.execute(nbformat.read('run.ipynb', 4))"]
        result = subprocess.run([plain_python, *arguments], cwd=folder, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr[-3000:]
        return (folder / "value.txt").read_text()

    return run
