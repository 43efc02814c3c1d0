"""Where a warm cell's time goes: kernels that each lack one part take turns with a whole one."""

import contextlib
import random
import statistics
import time

from bench.rig import ms, report, timed

TURNS = 200
FIND_THE_NOTEBOOK = """%%python
import os, msgspec
from turnwise._notebook.notebook import notebooks
(notebook,) = notebooks.values()
conversation = notebook.conversation
os.environ["TO_RESTART_THE_CLI"] = "1"
"""
WITHOUT = {
    "the tools, hooks and prompt": (
        "conversation._offer = msgspec.structs.replace(conversation._offer, tools=(), watched_tools=())\n"
        "conversation._system_prompt = str"
    ),
    "the status": "notebook.status._draw = lambda status: None",
    "the folder's check": "conversation._check_cli = lambda: None",
    "the journal": "notebook.journal._try = lambda *_: None",
}


def warm_cell_by_part(rig):
    with contextlib.ExitStack() as stack:
        plain, cli = stack.enter_context(rig.kernel("python3")), stack.enter_context(rig.bare_cli())
        turns = {"Turnwise (the floor)": lambda: timed(cli.turn, "hi") + timed(plain.run, "")}
        for name, removal in {"whole": "", **WITHOUT, "all four": "\n".join(WITHOUT.values())}.items():
            kernel = stack.enter_context(rig.kernel())
            kernel.run(FIND_THE_NOTEBOOK + removal)
            turns[name] = lambda kernel=kernel: timed(kernel.run, "hi")
        samples, order = {name: [] for name in turns}, random.Random(0)
        for _ in range(TURNS):
            for name in order.sample(list(turns), len(turns)):
                samples[name].append(turns[name]())
                time.sleep(0.04)
    whole = samples.pop("whole")
    for name, times in samples.items():
        saved = 1000 * statistics.median(with_it - without for with_it, without in zip(whole, times, strict=True))
        report(f"warm cell without {name}", ms(times), f"whole: {ms(whole)}", f"{saved:.1f} ms less", "", None)
