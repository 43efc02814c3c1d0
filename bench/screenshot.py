"""Makes docs/screenshot.png: a real JupyterLab, with the demo's scripted model."""

import tempfile

from support import handover, machine
from support import lab as jupyter
from turnwise._offline.demo_script import script
from turnwise._offline.server import ScriptedModel

with (
    tempfile.TemporaryDirectory() as home,
    ScriptedModel(script) as model,
    jupyter.lab(home, machine.environment(home, model), size=(1280, 860)) as lab,
):
    handover.up_to_the_last_request(lab)
    lab.command("application:toggle-left-area")
    lab.page.mouse.move(0, 0)
    lab.page.screenshot(path=machine.ROOT / "docs/screenshot.png", animations="disabled")
