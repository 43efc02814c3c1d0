"""`turnwise demo`: JupyterLab on a copy of the bundled notebooks."""

import contextlib
import importlib.util
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from jupyter_core.paths import jupyter_data_dir

from turnwise._errors import TurnwiseError
from turnwise._offline.demo_script import script
from turnwise._offline.server import ScriptedModel
from turnwise._setup import doctor, kernelspec

_OFFLINE_NOTICE = (
    "OFFLINE: answers come from a scripted local model, not from Claude. The CLI and the tools are real.\n"
    "To talk to Claude, run `turnwise cli auth login` and start the demo again without --offline."
)
# JupyterLab's question about its news would lie over the field of the box.
_PAGE_CONFIG = {"disabledExtensions": {"@jupyterlab/apputils-extension:announcements": True}}


def notebooks() -> list[Path]:
    package = Path(__file__).parents[1]
    installed, checkout = package / "_notebooks", package.parents[1] / "notebooks"
    return sorted((installed if installed.is_dir() else checkout).glob("*.ipynb"))


def run(folder: str | None, lab_arguments: list[str], *, offline: bool) -> int:
    if not offline and not doctor.is_logged_in():
        print("No login was found.")
        offline = True
    # Apart, so that a recording of the script is never replayed to someone who expects Claude.
    place = Path(folder or ("turnwise-demo-offline" if offline else "turnwise-demo")).absolute()
    _copy_notebooks(place)
    if missing := [name for name in ("jupyterlab", "pandas", "matplotlib") if not importlib.util.find_spec(name)]:
        raise TurnwiseError(f"The demo also needs: pip install {' '.join(missing)}")
    with contextlib.ExitStack() as stack:
        env, specs = dict(os.environ), stack.enter_context(tempfile.TemporaryDirectory())
        kernelspec.write(kernel := Path(specs, "kernels", kernelspec.NAME))
        kernelspec.install_extension_beside(kernel)
        (config := Path(specs, "labconfig")).mkdir()
        (config / "page_config.json").write_text(json.dumps(_PAGE_CONFIG))
        for name in ("JUPYTER_PATH", "JUPYTER_CONFIG_PATH"):
            env[name] = os.pathsep.join(filter(None, [specs, env.get(name)]))
        if offline:
            env = _pointed_at(stack.enter_context(ScriptedModel(script)), env)
            print(_OFFLINE_NOTICE, flush=True)
        start = f"--LabApp.default_url=/lab/tree/{notebooks()[0].name}"
        lab = subprocess.Popen([sys.executable, "-m", "jupyterlab", start, *lab_arguments], cwd=place, env=env)
        signal.signal(signal.SIGINT, lambda *_: None)  # JupyterLab gets it too, and asks before it stops
        signal.signal(signal.SIGTERM, lambda *_: lab.terminate())
        return lab.wait()


def _copy_notebooks(place: Path) -> None:
    """Those that are there already may hold the user's work, and are left alone."""
    try:
        place.mkdir(parents=True, exist_ok=True)
        for notebook in notebooks():
            if not (place / notebook.name).exists():
                shutil.copyfile(notebook, place / notebook.name)
    except OSError as error:
        raise TurnwiseError(f"The notebooks could not be copied to {place}: {error.strerror}. Use --folder.") from None
    print(f"The demo's {len(notebooks())} notebooks are in {place}", flush=True)


def _pointed_at(model: ScriptedModel, env: dict[str, str]) -> dict[str, str]:
    """With a config folder of its own, so that the user's login and settings play no part."""
    kept = {name: value for name, value in env.items() if not name.startswith(("ANTHROPIC_", "CLAUDE_"))}
    direct = ",".join(filter(None, ["127.0.0.1", env.get("NO_PROXY") or env.get("no_proxy")]))
    own = {"CLAUDE_CONFIG_DIR": str(Path(jupyter_data_dir(), "turnwise", "offline")), "NO_PROXY": direct}
    return kept | own | {"no_proxy": direct} | model.environment()
