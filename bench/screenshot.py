"""Makes docs/screenshot.png: a real JupyterLab, with the demo's scripted model."""

import tempfile

import nbformat
from playwright.sync_api import expect

from support import lab as jupyter
from support import machine
from turnwise._offline.demo_script import script
from turnwise._offline.server import ScriptedModel

analysis = nbformat.read(machine.ROOT / "notebooks/4-analysis.ipynb", 4)
data = next(cell.source for cell in analysis.cells if "DataFrame" in cell.source)
with (
    tempfile.TemporaryDirectory() as home,
    ScriptedModel(script) as model,
    jupyter.lab(home, machine.environment(home, model), size=(940, 1150)) as lab,
):
    questions = "What is in @df, and is anything missing?", "Plot revenue by region.", "Which region earns most?"
    lab.create(f"%%python\n{data}", *questions, name="sales.ipynb")
    lab.command("application:toggle-left-area")
    lab.run(0)
    lab.command("notebook:hide-cell-code")
    lab.run(1)
    lab.start(2).get_by_role("button", name="Allow").click()
    lab.finish(2)
    expect(lab.start(3).get_by_role("button", name="Allow")).to_be_visible()
    bottom = lab.cell(3).bounding_box()
    area = {"x": 0, "y": 0, "width": 940, "height": bottom["y"] + bottom["height"] + 10}
    lab.page.screenshot(path=machine.ROOT / "docs/screenshot.png", clip=area)
