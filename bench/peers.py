"""Two other notebook tools that drive the same CLI. Each has its own environment, and a scratch folder to write in."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import time

from bench.rig import compare, ms, ratio, report, timed
from support.machine import ROOT
from turnwise._cli import binary

PEERS = {
    "cc_jupyter": ("claude-code-jupyter-staging==0.0.1", sys.executable),
    "jupyter_cc": ("jupyter-cc==0.2.0", "python3.13"),
}


def install():
    for name, (requirement, python) in PEERS.items():
        install_in(name, python, requirement, "ipykernel")


def install_in(name, python, *requirements):
    if not (done := ROOT / ".cache" / name / "installed").exists():
        if shutil.which(python) is None:
            sys.exit(f"{requirements[0]} needs {python} on PATH.")
        subprocess.run([python, "-m", "venv", done.parent], check=True)
        subprocess.run([done.parent / "bin/pip", "install", "--quiet", *requirements], check=True)
        done.touch()


def kernel_of(rig, name):
    home, env = rig.home()
    (spec := home / "kernels" / name).mkdir(parents=True)
    argv = [str(ROOT / ".cache" / name / "bin/python"), "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    (spec / "kernel.json").write_text(json.dumps({"argv": argv, "display_name": name, "language": "python"}))
    (home / "claude").symlink_to(binary.find())  # what they look for on PATH is the bundled one
    os.environ["JUPYTER_PATH"] = str(home)
    (work := home / "work").mkdir()
    return rig.kernel(name, (work, env | {"PATH": f"{home}{os.pathsep}{env['PATH']}"}))


def beside_peers(rig):
    loads = {name: [] for name in ("turnwise", *PEERS)}
    for name in list(loads) * 5:
        with kernel_of(rig, name) if name in PEERS else rig.kernel("python3") as kernel:
            loads[name].append(timed(kernel.run, f"%load_ext {name}"))
    cells = {name: [] for name in loads}
    with contextlib.ExitStack() as stack:
        kernels = {name: stack.enter_context(kernel_of(rig, name)) for name in PEERS}
        kernels["turnwise"] = stack.enter_context(rig.kernel("python3"))
        for name, kernel in kernels.items():
            kernel.run(f"%load_ext {name}")
        rig.model.fallback = rig.model.on_notification = "The reply."
        for name in list(kernels) * 22:
            start = time.perf_counter()
            cell = kernels[name].run("%%cc --allow-run-all\nhi" if name in PEERS else "%%ask\nhi")
            cells[name].append(time.perf_counter() - start)
            assert "The reply." in str(cell.messages), f"{name} did not answer: {cell.text}"
            time.sleep(0.3)
        rig.model.fallback = None
    for name in PEERS:
        compare("`%load_ext`", loads["turnwise"], name, loads[name], 0.25)
        ours, theirs = cells["turnwise"][2:], cells[name][2:]
        value = ratio(theirs, ours)
        report("warm cell", ms(ours), f"{name}: {ms(theirs)}", f"{value:.1f} × faster", "≥ 8 ×", value >= 8)
