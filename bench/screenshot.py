"""Makes docs/screenshot.png: a real JupyterLab, with the demo's scripted model."""

import shutil
import tempfile

from playwright.sync_api import expect

from support import lab as jupyter
from support import machine
from turnwise._offline.demo_script import script
from turnwise._offline.server import ScriptedModel

WIDTH = 1000
with (
    tempfile.TemporaryDirectory() as home,
    ScriptedModel(script) as model,
    jupyter.lab(home, machine.environment(home, model), size=(WIDTH, 1250)) as lab,
):
    shutil.copy(machine.ROOT / "notebooks/6-repair.ipynb", home)
    lab.open("6-repair.ipynb")
    lab.command("application:toggle-left-area")
    lab.command("notebook:run-all-cells", wait=False)
    expect(jupyter.button(lab.output(4), "Allow")).to_be_visible()
    expect(lab.output(4)).to_contain_text("waiting for you")
    bottom = lab.cell(4).bounding_box()
    area = {"x": 0, "y": 0, "width": WIDTH, "height": bottom["y"] + bottom["height"] + 10}
    lab.page.screenshot(path=machine.ROOT / "docs/screenshot.png", clip=area)
