"""What being ready for `%undo` costs a turn that changes nothing."""

import re
from pathlib import Path

from bench.rig import compare, in_turns, report
from support.model import python

TURNS, PYTHON_TURNS, WARM_TURNS = 40, 5, 300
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
RECORD = "{'id': i, 'name': f'user {i}', 'score': i / 7}"
SWITCH_OFF = """%%python
from turnwise._record.record import Record
from turnwise._record.watching.calls import CallWatcher
CallWatcher.hear = Record.cell_ended = lambda *arguments: None"""


def megabytes(kernel, measure):
    """Linux only."""
    return int(re.search(rf"{measure}:\s*(\d+)", Path(f"/proc/{kernel.pid}/status").read_text())[1]) / 1024


def start(rig):
    home, env = rig.home()
    return rig.kernel(place=(home, env | {"TURNWISE_ALLOWED_TOOLS": "run_python"}))


def beside(large, small, message, plain):
    """What the turn takes with the large value beyond what it does with the small one, and what `plain` takes."""
    runners = [large.run, small.run, lambda _: large.value(f"bool({plain})")]
    ours, base, theirs = in_turns(runners, [message] * (PYTHON_TURNS + 1))
    return [one - other for one, other in zip(ours[1:], base[1:], strict=True)], theirs[1:]


def large_frame(rig):
    for contents, (frame, rows) in FRAMES.items():
        with start(rig) as large, start(rig) as small:
            for kernel, length in ((large, rows), (small, 10)):
                kernel.run(f"%%python\nimport zlib, numpy as np, pandas as pd\nrows = {length}\ndf = {frame}")
                kernel.run("hi")
            size = int(large.value("int(df.memory_usage(deep=True).sum())"))
            assert size >= 10**9
            large.run(f"%%python\nas_many = np.ones({size}, 'u1')")
            measure, before = f"a 1 GB frame of {contents}", megabytes(large, "VmRSS")
            Path(f"/proc/{large.pid}/clear_refs").write_text("5")
            ours, base = in_turns([large.run, small.run], [rig.model.scene("Done.")] * TURNS)
            compare(f"{measure}, no tool", ours, "10 rows", base, 1.2)
            reading = rig.model.scene(python("print(df.shape, df.head())"), "Done.")
            ours, checksums = beside(large, small, reading, "zlib.crc32(as_many)")
            compare(f"{measure}, Python that reads it", ours, "CRC-32 of as many bytes", checksums, 3)
            copies = (megabytes(large, "VmHWM") - before) * 2**20 / size
            report(
                f"{measure}: peak memory",
                f"+{copies * size / 2**20:.0f} MB",
                "",
                f"{copies:.2f} copies",
                "≤ 1",
                copies < 1.02,
            )


def many_dicts(rig):
    with start(rig) as large, start(rig) as small:
        for kernel, length in ((large, 2_000_000), (small, 10)):
            kernel.run(f"%%python\nimport pickle\nrows = [{RECORD} for i in range({length})]")
        ours, dumps = beside(large, small, rig.model.scene(python("print(rows[0])"), "Done."), "pickle.dumps(rows)")
    compare("2,000,000 dicts in a list, Python that reads it", ours, "`pickle.dumps`", dumps, 3)


def bookkeeping(rig):
    with rig.kernel() as kernel, rig.kernel() as without:
        without.run(SWITCH_OFF)
        ours, base = in_turns([kernel.run, without.run], ["hi"] * WARM_TURNS)
    compare("warm cell, noted for undo and export", ours[5:], "not noted", base[5:], 1.03)
