"""How long things take, beside the floor: the bare CLI's turn plus an empty cell in plain ipykernel."""

import contextlib
import time

import numpy as np
import pandas as pd

from bench.rig import compare, in_turns, ms, ratio, report, timed
from turnwise._namespace.describe import describe
from turnwise._record.values.digest import digest

STARTS, TURNS, SETTLE_SECONDS = 25, 120, 1.5


def start_up(rig):
    ready, first = {"turnwise": [], "python3": []}, {"turnwise": [], "python3": []}
    for _ in range(STARTS):
        for name in ready:
            with contextlib.ExitStack() as stack:
                kernel = stack.enter_context(rig.kernel(name))
                ready[name].append(kernel.seconds_to_ready)
                cli = stack.enter_context(rig.bare_cli()) if name == "python3" else None
                time.sleep(SETTLE_SECONDS)
                first[name].append(timed(cli.turn, "hi") + timed(kernel.run, "") if cli else timed(kernel.run, "hi"))
    compare("kernel ready", ready["turnwise"], "ipykernel", ready["python3"], 1.2)
    compare("first cell, with the widget", first["turnwise"], "floor", first["python3"], 1.5)


def warm_cell(rig):
    with rig.kernel() as kernel, rig.kernel("python3") as magics, rig.floor() as least:
        magics.run("%load_ext turnwise")
        ours, magic, floor = in_turns([kernel.run, lambda text: magics.run(f"%%ask\n{text}"), least], ["hi"] * TURNS)
    compare("warm cell", ours[5:], "floor", floor[5:], 1.3)
    compare("warm `%%ask`", magic[5:], "floor", floor[5:], 1.3)


def replay(rig):
    live, replayed = [], []
    for _ in range(3):
        place = rig.home()
        for samples in (live, replayed):
            with rig.kernel(place=place) as kernel:
                kernel.run("%replay")
                time.sleep(SETTLE_SECONDS)
                samples.append(sum(timed(kernel.run, f"turn {number}") for number in range(100)))
    value = ratio(live, replayed)
    report("replaying 100 turns", ms(replayed), f"live: {ms(live)}", f"{value:.1f} × faster", "≥ 3 ×", value >= 3)


def description(rig):
    frames = [pd.DataFrame({name: np.arange(rows, dtype=float) for name in "abcd"}) for rows in (10**7, 10**3)]
    large, small = zip(*([timed(describe, "df", frame) for frame in frames] for _ in range(50)), strict=True)
    compare("describing 10,000,000 rows", large, "1,000 rows", small, 2)


def digesting(rig):
    frame = pd.DataFrame(np.random.default_rng(0).random((10**7, 4)), columns=list("abcd"))
    pairs = [(timed(digest, frame), timed(pd.util.hash_pandas_object, frame)) for _ in range(5)]
    ours, pandas = zip(*pairs, strict=True)
    compare("digesting 10,000,000 rows", ours, "`hash_pandas_object`", pandas, 1.5)
