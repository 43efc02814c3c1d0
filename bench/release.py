"""This tree beside the last release."""

import contextlib
import subprocess
import sys
import time

from bench.endurance import megabytes, processor_seconds
from bench.latency import SETTLE_SECONDS
from bench.rig import compare, in_turns, report, timed
from support.machine import ROOT

COMMIT = "870a278"
ITS_OWN_NEEDS = ["mdit-py-plugins"]  # for all else it uses this environment, so that only Turnwise differs
COPY = ROOT / ".cache" / f"release-{COMMIT}"
STARTS, TURNS, LONG_RUN = 20, 300, 1000
NOISE = 1.03  # the release beside itself comes well within this


def install():
    if not COPY.exists():
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", COPY]
        subprocess.run([*pip, f"git+{ROOT.as_uri()}@{COMMIT}", *ITS_OWN_NEEDS], check=True)


def places(rig):
    ours, (home, env) = rig.home(), rig.home()
    return [ours, (home, env | {"PYTHONPATH": str(COPY)})]


@contextlib.contextmanager
def kernels(rig, name, where):
    with rig.kernel(name, where[0]) as ours, rig.kernel(name, where[1]) as theirs:
        assert str(COPY) in theirs.value("__import__('importlib').util.find_spec('turnwise').origin")
        yield ours, theirs


def run_in_both(pair, cells, **options):
    return in_turns([kernel.run for kernel in pair], cells, **options)


def compare_times(measure, ours, theirs):
    compare(measure, ours, "release", theirs, NOISE)


def compare_amounts(measure, ours, theirs, unit):
    value = ours / theirs
    report(
        measure, f"{ours:.1f} {unit}", f"release: {theirs:.1f} {unit}", f"{value:.2f} ×", f"≤ {NOISE} ×", value <= NOISE
    )


def release_start_up(rig):
    ready, first, load = ([], []), ([], []), ([], [])
    for _ in range(STARTS):
        for side, place in enumerate(places(rig)):
            with rig.kernel("turnwise", place) as kernel:
                ready[side].append(kernel.seconds_to_ready)
                time.sleep(SETTLE_SECONDS)
                first[side].append(timed(kernel.run, "hi"))
            with rig.kernel("python3", place) as kernel:
                load[side].append(timed(kernel.run, "%load_ext turnwise"))
    compare_times("kernel ready", *ready)
    compare_times("first cell", *first)
    compare_times("`%load_ext`", *load)


def release_warm_cell(rig):
    with kernels(rig, "turnwise", places(rig)) as pair:
        run_in_both(pair, ["hi"] * 5)
        before = list(map(processor_seconds, pair))
        compare_times("warm cell", *run_in_both(pair, ["hi"] * TURNS))
        used = [(processor_seconds(kernel) - start) / TURNS * 1000 for kernel, start in zip(pair, before, strict=True)]
        compare_amounts("kernel CPU for a cell", *used, "ms")
    with kernels(rig, "python3", places(rig)) as pair:
        run_in_both(pair, ["%load_ext turnwise", *["%%ask\nhi"] * 5])
        compare_times("warm `%%ask`", *run_in_both(pair, ["%%ask\nhi"] * TURNS))


def release_replay(rig):
    where, cells = places(rig), [f"turn {number}" for number in range(100)]
    for _ in ("recording", "replaying"):
        with kernels(rig, "turnwise", where) as pair:
            run_in_both(pair, ["%replay"], pause=SETTLE_SECONDS)
            samples = run_in_both(pair, cells)
    compare_times("a replayed turn", *samples)


def release_memory(rig):
    with kernels(rig, "python3", places(rig)) as pair:
        run_in_both(pair, ["%load_ext turnwise", *["%ask hi"] * 10])
        compare_amounts("memory with the magics", *map(megabytes, pair), "MB")
    with kernels(rig, "turnwise", places(rig)) as pair:
        run_in_both(pair, ["hi"] * 10)
        compare_amounts("kernel memory", *map(megabytes, pair), "MB")
        run_in_both(pair, ["hi"] * (LONG_RUN - 10), pause=0)
        compare_amounts(f"kernel memory after {LONG_RUN:,} turns", *map(megabytes, pair), "MB")


MEASURES = (release_start_up, release_warm_cell, release_replay, release_memory)
