"""A real JupyterLab or Notebook 7, in a real Chromium."""

import contextlib
import json
import os
import re
import shutil
import subprocess
import sys
import urllib.request
from pathlib import Path

import nbformat
import pytest
from playwright.sync_api import expect, sync_playwright

from support.machine import ROOT, environment, eventually, free_port
from support.model import PATIENCE, Model
from turnwise._setup import kernelspec, labextension

TOKEN = "only-for-tests"
_EXPOSED = ["--LabApp.expose_app_in_browser=True", "--JupyterNotebookApp.expose_app_in_browser=True"]
# These take half of a server's start, and nothing here uses them: a grammar for jsonschema, language servers, and the
# check for a pending build.
_JUPYTERLAB = "import sys; sys.modules['rfc3987_syntax'] = None; from jupyterlab.labapp import main; main()"
_LEAN = ["--LanguageServerManager.autodetect=False", "--LabApp.extension_manager=readonly"]
_CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
_FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-gpu"]
_FLAGS.append("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")  # altair's charts would ask a CDN
SESSION = "window.jupyterapp.shell.currentWidget?.sessionContext"
everywhere = pytest.mark.parametrize(
    ("app", "environment"),
    [("lab/tree", None), ("notebooks", None), ("lab/tree", "older")],
    ids=["JupyterLab", "Notebook 7", "ipykernel 6.29"],
)
expect.set_options(timeout=PATIENCE * 1000)


def server_arguments(port):
    return [f"--port={port}", "--ip=127.0.0.1", "--no-browser", "--allow-root", f"--IdentityProvider.token={TOKEN}"]


def api(port, path, method="GET", body=None):
    request = urllib.request.Request(f"http://127.0.0.1:{port}/api{path}?token={TOKEN}", body, method=method)
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
        return json.loads(response.read() or "null")


def page_source(port):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"http://127.0.0.1:{port}/lab?token={TOKEN}") as response:
        return response.read().decode()


@contextlib.contextmanager
def serving(command, port, folder, env):
    """Yields the path of the server's log."""

    def is_up():
        assert server.poll() is None, log.read_text()
        with contextlib.suppress(OSError):
            return api(port, "")

    log = Path(env["HOME"], f"server-{port}.log")
    with log.open("w") as out:
        server = subprocess.Popen(command, cwd=folder, env=env, stdin=subprocess.DEVNULL, stdout=out, stderr=out)
    try:
        eventually(is_up)
        yield log
    finally:
        server.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            server.wait(15)
        server.kill()  # its kernels notice, and exit
        server.wait()


def with_hosts(env, *hosts):
    """An environment in which Jupyter finds these extensions of tests/environments/hosts too."""
    for host in hosts:
        prefix = ROOT / ".cache" / f"host-{host}"
        assert prefix.exists(), "./dev test builds the hosts"
        places = {
            "PYTHONPATH": "lib/*/site-packages",
            "JUPYTER_PATH": "share/jupyter",
            "JUPYTER_CONFIG_PATH": "etc/jupyter",
        }
        env = env | {
            name: os.pathsep.join(filter(None, [env.get(name), str(next(prefix.glob(place)))]))
            for name, place in places.items()
        }
        env["PLOOMBER_STATS_ENABLED"] = "false"  # the telemetry of a library under jupysql-plugin
    return env


@contextlib.contextmanager
def lab(folder, env, *, theme="Light", size=(1100, 900), extension=True, python=None, hosts=()):
    settings = Path(env["HOME"], ".jupyter/lab/user-settings/@jupyterlab")
    for name, values in {
        "apputils-extension/themes": {"theme": f"JupyterLab {theme}"},
        "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    }.items():
        (settings / name).parent.mkdir(parents=True, exist_ok=True)
        (settings / f"{name}.jupyterlab-settings").write_text(json.dumps(values))
    labextension.write(data := Path(env["HOME"], "data/labextensions"), "1")  # as it is now, not as it was installed
    env = with_hosts(env | {"JUPYTER_PATH": str(data.parent)}, *hosts)
    (config := Path(env["HOME"], ".jupyter/labconfig")).mkdir(exist_ok=True)
    page_config = {"disabledExtensions": {"turnwise": not extension}, "buildCheck": False}
    (config / "page_config.json").write_text(json.dumps(page_config))
    if python:
        kernelspec.write(spec := data.parent / "kernels/turnwise")
        (spec / "kernel.json").write_text((spec / "kernel.json").read_text().replace(sys.executable, str(python)))
    os.environ["PLAYWRIGHT_BROWSERS_PATH"] = "0"  # where ./dev puts one, if the machine has none
    port = free_port()
    command = [sys.executable, "-c", _JUPYTERLAB, *_LEAN, *_EXPOSED, *server_arguments(port)]
    with (
        serving(command, port, folder, env) as log,
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=_CHROMIUM, args=_FLAGS) as browser,
    ):
        context = browser.new_context(viewport={"width": size[0], "height": size[1]})
        context.set_default_timeout(PATIENCE * 1000)
        yield Lab(context.new_page(), port, Path(folder), log)


@contextlib.contextmanager
def own_lab(tmp_path_factory, **options):
    """With a model, a home and a folder of its own, for a fixture that several tests share."""
    with Model() as model:
        env = environment(tmp_path_factory.mktemp("home"), model)
        with lab(tmp_path_factory.mktemp("folder").resolve(), env, **options) as it:
            yield it, model


class Lab:
    def __init__(self, page, port, folder, log):
        self.page, self.port, self.folder, self.log = page, port, folder, log
        self.toolbar, self.pinned = page.locator(".turnwise-toolbar"), page.locator(".turnwise-pinned")

    def create(self, *sources, kernel="turnwise", name="test.ipynb", app="lab/tree", ids="c"):
        cells = [nbformat.v4.new_code_cell(it) if isinstance(it, str) else it for it in sources]
        for index, cell in enumerate(cells):
            cell.id = f"{ids}{index}"
        metadata = {"kernelspec": {"name": kernel, "display_name": kernel, "language": "python"}}
        nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=metadata), self.folder / name)
        self.open(name, app)

    def refill(self, *sources, ids):
        """Other cells in the open notebook, which is much quicker than another notebook."""
        cells = [nbformat.v4.new_code_cell(it) if isinstance(it, str) else it for it in sources]
        cells = json.dumps([cell | {"id": f"{ids}{index}"} for index, cell in enumerate(cells)])
        self.evaluate(
            f"""const doc = panel.model.sharedModel, old = doc.cells.length;
            panel.content.mode = 'command';
            doc.insertCells(old, {cells});
            doc.deleteCellRange(0, old);
            doc.clearUndoHistory();
            await panel.content.scrollToItem(panel.content.activeCellIndex = 0);"""
        )

    def paste_image(self, png_in_base64):
        self.page.evaluate(
            """async data => {
                const clipboardData = new DataTransfer();
                const blob = await (await fetch(`data:image/png;base64,${data}`)).blob();
                clipboardData.items.add(new File([blob], 'image.png', {type: 'image/png'}));
                document.activeElement.dispatchEvent(new ClipboardEvent('paste', {clipboardData, bubbles: true}));
            }""",
            png_in_base64,
        )

    def sources(self):
        return dict(self.evaluate("return panel.model.sharedModel.cells.map(it => [it.id, it.getSource()])"))

    def open(self, name="test.ipynb", app="lab/tree", ready=True):
        self.page.goto(f"http://127.0.0.1:{self.port}/{app}/{name}?token={TOKEN}")
        expect(self.page.locator(".jp-Cell").first).to_be_visible()
        if ready:
            self.until_idle()

    def until_idle(self):
        self.page.wait_for_function(f"{SESSION}?.isReady && {SESSION}.session?.kernel?.status == 'idle'")

    def cell(self, index):
        return self.page.locator(".jp-Notebook .jp-CodeCell").nth(index)

    def output(self, index):
        return self.cell(index).locator(".jp-OutputArea").first

    def start(self, index):
        self.cell(index).locator(".cm-content").first.click()
        self.page.keyboard.press("Control+Enter")
        return self.output(index)

    def finish(self, index):
        prompt = self.cell(index).locator(".jp-InputPrompt")
        expect(prompt).to_have_text(re.compile(r"\[\d+\]"))
        return self.output(index)

    def run(self, index):
        self.start(index)
        return self.finish(index)

    def command(self, name, wait=True):
        self.evaluate(f"{'await' if wait else 'void'} window.jupyterapp.commands.execute('{name}')")

    def act_on(self, id, *commands):
        """Selects a cell, and gives the notebook's commands in turn."""
        self.evaluate(f"panel.content.activeCellIndex = panel.content.widgets.findIndex(it => it.model.id == '{id}')")
        for name in commands:
            self.command(f"notebook:{name}")

    def evaluate(self, code):
        """JavaScript in which `panel` is the notebook's."""
        return self.page.evaluate(f"async () => {{ const panel = window.jupyterapp.shell.currentWidget; {code} }}")

    def set_source(self, id, source):
        self.evaluate(f"panel.model.sharedModel.cells.find(it => it.id == '{id}').setSource({json.dumps(source)})")

    def saved(self, name="test.ipynb"):
        self.evaluate("await panel.context.save()")
        return nbformat.read(self.folder / name, 4).cells

    def second_tab(self, name="test.ipynb"):
        tab = Lab(self.page.context.new_page(), self.port, self.folder, self.log)
        tab.open(name, app="lab/workspaces/second/tree", ready=False)
        return tab

    def slow_down(self, times):
        self.page.context.new_cdp_session(self.page).send("Emulation.setCPUThrottlingRate", {"rate": times})

    def shut_down_kernels(self):
        self.page.goto("about:blank")
        for session in api(self.port, "/sessions"):
            api(self.port, f"/sessions/{session['id']}", "DELETE")


def button(area, name):
    return area.get_by_role("button", name=name, exact=True)


def text_of(cell):
    """Of a saved cell's outputs."""
    return "\n".join(it.get("text") or it.get("data", {}).get("text/plain", "") for it in cell.outputs)
