"""What being ready for `%undo` costs a turn that changes nothing."""

import re
from pathlib import Path

from bench.rig import compare, in_turns, report
from support.model import python

TURNS, WARM_TURNS = 40, 300
FRAMES = {  # each has 1 GB at its full length
    "numbers": ("pd.DataFrame(np.ones((rows, 10)), columns=list('abcdefghij'))", 13_500_000),
    "text, categories and dates": (
        "pd.DataFrame({'a': (n := np.arange(rows)), 'b': pd.array(n, 'Int64'), 'when': n.astype('M8[s]'), "
        "'kind': pd.Categorical(n % 5), 'text': pd.Series(['a remark of some length'] * rows, dtype='str')})",
        19_000_000,
    ),
    "Python objects": (
        "pd.DataFrame({'a': np.ones(rows), 'text': pd.Series(map(str, range(rows)), dtype=object)})",
        15_000_000,
    ),
}
SCENES = {"no tool": ["Done."], "Python that reads it": [python("print(df.shape, df.head())"), "Done."]}
SWITCH_OFF = """%%python
from turnwise._record.record import Record
from turnwise._record.watching.calls import CallWatcher
CallWatcher.hear = Record.cell_ended = lambda *arguments: None"""


def peak_growth(kernel, action, *arguments):
    """In megabytes. Linux only."""

    def peak():
        return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{kernel.pid}/status").read_text())[1]) / 1024

    Path(f"/proc/{kernel.pid}/clear_refs").write_text("5")
    before = peak()
    return action(*arguments), peak() - before


def large_frame(rig):
    def start():
        home, env = rig.home()
        return rig.kernel(place=(home, env | {"TURNWISE_ALLOWED_TOOLS": "run_python"}))

    for contents, (frame, rows) in FRAMES.items():
        with start() as large, start() as small:
            for kernel, length in ((large, rows), (small, 10)):
                kernel.run(f"%%python\nimport numpy as np, pandas as pd\nrows = {length}\ndf = {frame}")
                kernel.run("hi")
            assert int(large.value("int(df.memory_usage(deep=True).sum())")) >= 10**9
            for turn, steps in SCENES.items():
                message, measure = rig.model.scene(*steps), f"a 1 GB frame of {contents}, {turn}"
                (ours, beside), growth = peak_growth(large, in_turns, [large.run, small.run], [message] * TURNS)
                compare(measure, ours, "10 rows", beside, 1.2)
                report(f"{measure}: peak memory", f"+{growth:.0f} MB", "", "", "< 50 MB", growth < 50)


def bookkeeping(rig):
    with rig.kernel() as kernel, rig.kernel() as without:
        without.run(SWITCH_OFF)
        ours, beside = in_turns([kernel.run, without.run], ["hi"] * WARM_TURNS)
    compare("warm cell, noted for undo and export", ours[5:], "not noted", beside[5:], 1.03)
