"""Where a cell's time goes: kernels that each lack one part take turns with a whole one."""

import contextlib
import random
import statistics
import time

from bench.latency import SETTLE_SECONDS
from bench.rig import in_turns, ms, report, timed

TURNS, STARTS = 200, 20
FLOOR = "Turnwise (the floor)"
IMPORTS = """
import msgspec
from turnwise._record.stored.archive import Archive
from turnwise._notebook.status_display import StatusDisplay
from turnwise._session.conversation import Conversation

def remove(owner, *methods):
    for method in methods:
        assert hasattr(owner, method)
        setattr(owner, method, lambda *_: None)

def start_bare(self, start=Conversation.start):
    self._offer, self._tools = msgspec.structs.replace(self._offer, watches_calls=False), None
    self._system_prompt = str
    start(self)
"""
WITHOUT = {
    "the tools, hooks and prompt": "Conversation.start = start_bare",
    "the status": "remove(StatusDisplay, '_draw', '_go_live')",
    "the folder's check": "remove(Conversation, '_check_cli')",
    "the journal": "remove(Archive, '_try')",
}
REMOVALS = {"whole": "", **WITHOUT, "all four": "\n".join(WITHOUT.values())}
NAMES = [*REMOVALS, FLOOR]


@contextlib.contextmanager
def runner(rig, name):
    """Gives a function that runs one cell. A start-up file removes the part, since a cell would warm things up."""
    if name == FLOOR:
        with rig.floor() as run:
            yield run
        return
    home, env = rig.home()
    (start_up := home / "start_up.py").write_text(f"{IMPORTS}\n{REMOVALS[name]}\nhas_started = True")
    with rig.kernel(place=(home, env | {"PYTHONSTARTUP": str(start_up)})) as kernel:
        yield kernel.run
        assert kernel.value("has_started")  # IPython only logs an error in a start-up file


def report_savings(cell, samples):
    whole = samples.pop("whole")
    for name, times in samples.items():
        saved = 1000 * statistics.median(with_it - without for with_it, without in zip(whole, times, strict=True))
        report(f"{cell} without {name}", ms(times), f"whole: {ms(whole)}", f"saves {saved:.1f} ms", "", None)


def first_cell_by_part(rig):
    samples, order = {name: [] for name in NAMES}, random.Random(0)
    for _ in range(STARTS):
        for name in order.sample(NAMES, len(NAMES)):
            with runner(rig, name) as run:
                time.sleep(SETTLE_SECONDS)
                samples[name].append(timed(run, "hi"))
    report_savings("first cell", samples)


def warm_cell_by_part(rig):
    with contextlib.ExitStack() as stack:
        samples = in_turns([stack.enter_context(runner(rig, name)) for name in NAMES], ["hi"] * TURNS)
    report_savings("warm cell", dict(zip(NAMES, samples, strict=True)))
