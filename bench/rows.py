"""`ask_each` over many rows: its speed beside chatlas, the size of a request, its memory, and a cached call."""

import contextlib
import json
import statistics
import subprocess
import sys
import time

import psutil

from bench.rig import report
from support import machine
from support.rows import row_in
from turnwise._offline.server import Answer

PROMPT, WORKERS = "Is this a complaint?", 8
CHATLAS = ("chatlas==0.23.0", "anthropic==2.25.0")
_START = f"""
import os, sys, time, typing, pydantic
class Label(pydantic.BaseModel):
    complaint: typing.Literal["yes", "no"]
prompt, rows = {PROMPT!r}, [f"Review {{number:05}}: it came late." for number in range(int(sys.argv[1]))]
"""
_END = """
print(time.perf_counter() - start)
assert [label.complaint for label in labels] == ["yes"] * len(rows)
"""
OURS = f"""
import turnwise
start = time.perf_counter()
labels = turnwise.ask_each(prompt, rows, returns=Label, workers={WORKERS})
"""
THEIRS = f"""
import asyncio, chatlas
chat = chatlas.ChatAnthropic(api_key="x", system_prompt=prompt, kwargs={{"base_url": os.environ["ANTHROPIC_BASE_URL"]}})
start = time.perf_counter()
results = asyncio.run(chatlas.parallel_chat_structured(chat, rows, Label, max_active={WORKERS}, rpm=10**6))
labels = [result.data for result in results]
"""
# Asking for 10,000 rows would take minutes, so the cache's own writer is given the answers.
FILLING = """
from turnwise._rows import cache, call, row, script
start, labels = time.perf_counter(), [Label(complaint="yes")] * len(rows)
arguments = call.RowsCall(prompt, rows, Label, False, None, 1, 0, True, "raise", None, None)
kept = call.Setup(arguments, script.host()).cache
for text in rows:
    kept.add(cache.CachedAnswer(row.read(text, bool).digest, labels[0].model_dump_json(), "a-model"))
"""
NO_PROCESS = """
sys.addaudithook(lambda event, _: event == "subprocess.Popen" and os._exit(1))
"""


@contextlib.contextmanager
def labelling(rig, seconds):
    """Yields the size of each request, less the prompt and the row."""

    def script(prompt):
        sizes.append(len(json.dumps(prompt.body, separators=(",", ":"))) - len(PROMPT) - len(row_in(prompt) or ""))
        time.sleep(seconds)
        return Answer(['{"complaint": "yes"}'])

    sizes, usual, rig.model.script = [], rig.model.script, script
    try:
        yield sizes
    finally:
        rig.model.script = usual


def start(place, code, rows, python=sys.executable):
    home, env = place
    command = [python, "-c", _START + code + _END, str(rows)]
    return psutil.Popen(command, cwd=home, env=env, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def seconds_of(run):
    out, errors = run.communicate()
    assert run.returncode == 0, errors
    return float(out.split()[-1])  # chatlas prints its progress first


def peak_megabytes(run):
    """Of a script and all that it starts."""
    peak = 0
    while run.poll() is None:
        with contextlib.suppress(psutil.Error):
            peak = max(peak, sum(it.memory_info().rss for it in [run, *run.children(recursive=True)]))
        time.sleep(0.2)
    seconds_of(run)
    return peak / 2**20


def many_rows(rig):
    with labelling(rig, 0) as sizes:
        few = peak_megabytes(start(rig.home(), OURS, 200))
        sizes.clear()
        many = peak_megabytes(start(rig.home(), OURS, 2000))
        is_met = len(sizes) == 2000 and min(sizes) == max(sizes) < 2500
        first, last = (f"{it:,} bytes" for it in (sizes[0], sizes[-1]))
        result = f"at most {max(sizes):,}"
        report("`ask_each`: a request at row 2,000", last, f"row 1: {first}", result, "< 2,500, the same", is_met)
        measure, times = f"`ask_each`: memory, 2,000 rows on {WORKERS} workers", many / few
        report(measure, f"{many:,.0f} MB", f"200 rows: {few:,.0f} MB", f"{times:.2f} ×", "≤ 1.1 ×", times <= 1.1)
        sizes.clear()
        seconds_of(start(place := rig.home(), FILLING, 10_000))
        again = statistics.median(seconds_of(start(place, NO_PROCESS + OURS, 10_000)) for _ in range(3))
        result = f"{len(sizes)} calls, no CLI"
        report("`ask_each`: 10,000 cached rows", f"{again:.2f} s", "", result, "< 2 s", again < 2 and not sizes)


def beside_chatlas(rig):
    with labelling(rig, 1):
        theirs = seconds_of(start(rig.home(), THEIRS, 400, machine.ROOT / ".cache/chatlas/bin/python"))
        ours = seconds_of(start(rig.home(), OURS, 400))
    measure, times = f"`ask_each`: 400 rows of 1 s on {WORKERS} workers", ours / theirs
    report(measure, f"{ours:.1f} s", f"chatlas: {theirs:.1f} s", f"{times:.2f} ×", "≤ 1.15 ×", times <= 1.15)
