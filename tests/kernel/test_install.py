"""Installed outside the checkout, and the `turnwise` command."""

import contextlib
import json
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from support import lab, machine
from support.kernel import Kernel
from support.model import call
from turnwise._setup import labextension


def output_of(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL, **options)
    return result.returncode, result.stdout + result.stderr


def must(*command, **options):
    code, output = output_of(*command, **options)
    assert code == 0, output
    return output


@pytest.mark.parametrize("source", ["wheel", "git", "editable"])
def test_an_installed_copy_answers_and_finds_its_notebooks(env, folder, source):
    clone, venv = folder / "clone", folder / "venv"
    shutil.copytree(
        machine.ROOT, clone, ignore=shutil.ignore_patterns(".*", "__pycache__", "turnwise-demo*", "node_modules")
    )
    must(sys.executable, "-m", "venv", "--without-pip", venv)
    # The dependencies are borrowed, so that no network is needed. Their .pth files, and so the checkout, are not.
    (next(venv.glob("lib/*/site-packages")) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    if source == "wheel":
        must(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, clone)  # by way of the sdist
        target = next(folder.glob("*.whl"))
    elif source == "editable":
        target = f"--editable={clone}"
    else:
        for git in ("init -q", "add .", "-c user.name=Test -c user.email=test@example.com commit -qm All"):
            must("git", *git.split(), cwd=clone)
        target = f"git+{clone.as_uri()}"
    pip = [venv / "bin/python", "-m", "pip", "install", "--no-deps", "--no-index", "--no-build-isolation", "-I"]
    must(*pip, target, cwd=folder)
    if source != "editable":
        shutil.rmtree(clone)

    listed = json.loads(must(venv / "bin/python", "-m", "jupyter_client.kernelspecapp", "list", "--json"))
    assert listed["kernelspecs"]["turnwise"]["resource_dir"].startswith(str(venv))
    assert f"extension: {venv}/share/jupyter/labextensions/turnwise" in must(venv / "bin/turnwise", "doctor")
    found = "from jupyterlab_server.config import *; print(get_federated_extensions([sys.argv[1]])['turnwise'])"
    assert "remoteEntry.js" in must(sys.executable, "-c", f"import sys; {found}", venv / "share/jupyter/labextensions")
    must(venv / "bin/turnwise", "install")
    env["JUPYTER_PREFER_ENV_PATH"] = "0"
    assert f"extension: {env['HOME']}/.local/share/jupyter/labextensions" in must(venv / "bin/turnwise", "doctor")
    with contextlib.closing(Kernel("turnwise", folder, dict(env))) as kernel:
        assert "echo: hello" in kernel.run("hello").text
        assert str(clone if source == "editable" else venv) in kernel.value("__import__('turnwise').__file__")
    said = must(venv / "bin/turnwise", "demo", "--offline", "--version", cwd=folder)
    assert "OFFLINE" in said
    copies, bundled = folder.glob("turnwise-demo-offline/*.ipynb"), machine.ROOT.glob("notebooks/*.ipynb")
    assert {it.name for it in copies} == {it.name for it in bundled} > {"1-tour.ipynb"}


def test_with_no_login_the_demo_runs_offline_and_keeps_the_users_edits(env, folder):
    (place := folder / "turnwise-demo-offline").mkdir()
    (place / "2-magics.ipynb").write_text("edited")
    bare, port = {name: env[name] for name in ("HOME", "PATH")}, machine.free_port()
    with lab.serving(["turnwise", "demo", *lab.server_arguments(port)], port, folder, bare) as log:
        lab.api(port, "/kernels", "POST", b'{"name": "turnwise"}')
        assert "No login was found" in log.read_text()
        assert "scripted local model" in log.read_text()
        assert "apputils-extension:announcements" in lab.page_source(port)  # as a disabled extension
        cli = machine.cli_of(None)
        assert (cli.environ()["TURNWISE_OFFLINE"], Path(cli.cwd())) == ("1", place)
    assert (place / "2-magics.ipynb").read_text() == "edited"


def test_doctor_says_what_is_missing_and_the_fix(env, folder):
    code, said = output_of("turnwise", "doctor", cwd=folder)
    assert (code, "PROBLEM" in said) == (0, False), said
    del env["ANTHROPIC_API_KEY"]
    env["TURNWISE_EFFORT"] = "huge"
    code, said = output_of("turnwise", "doctor", cwd=folder)
    assert (code, "turnwise cli auth login" in said, "effort cannot be" in said) == (1, True, True)


def test_cli_runs_the_bundled_one_as_it_is(env):
    assert "(Claude Code)" in must("turnwise", "cli", "--version")
    assert output_of("turnwise", "cli", "--no-such-flag")[0] == 1


@pytest.mark.parametrize("looks", [True, False], ids=["a model that uses its tool", "one that guesses"])
def test_the_live_check_says_first_that_it_calls_the_model_and_judges_what_comes_back(env, model, folder, looks):
    def script(prompt):
        if prompt.results:
            return prompt.results[0]
        if "check_number" in prompt.texts[-1] + model.heard()[-1]:
            return call("describe_variable", name="check_number") if looks else "123"
        return "[2, 3, 5]" if "prime" in model.heard()[-1] else "ready"

    model.fallback = script
    assert (output_of("turnwise", "doctor", cwd=folder)[0], len(model.prompts)) == (0, 0)
    code, said = output_of("turnwise", "doctor", "--live", cwd=folder)
    assert said.startswith("This calls the model"), said
    assert (code, "PROBLEM  tools" in said) == (not looks, not looks), said
    assert ("ok       typed answer" in said, "scripted model" in said) == (True, True)


def test_doctor_names_an_extension_from_another_version(env, folder):
    env["JUPYTER_PATH"] = str(folder)
    (stale := labextension.write(folder / "labextensions", "0") / "static").rename(stale.with_name("other"))
    code, said = output_of("turnwise", "doctor", cwd=folder)
    assert (code, "from another version of Turnwise" in said) == (1, True)
