"""What every measure needs: fresh homes, kernels, a bare CLI, and a way to report."""

import contextlib
import json
import random
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from uuid import uuid4

from support import machine
from support.kernel import Kernel
from turnwise._cli import binary, launch
from turnwise._driver import wire


class Rig:
    def __init__(self, model, scratch):
        self.model, self.scratch = model, scratch

    def home(self):
        home = Path(tempfile.mkdtemp(dir=self.scratch))
        return home, machine.environment(home, self.model) | {"JPY_SESSION_NAME": str(home / "bench.ipynb")}

    def kernel(self, name="turnwise", place=None):
        home, env = place or self.home()
        return contextlib.closing(Kernel(name, home, env, shows_widgets=True))

    @contextlib.contextmanager
    def floor(self):
        """Gives what runs a message at the least cost: the bare CLI's turn, and an empty cell in plain ipykernel."""
        with self.kernel("python3") as plain, self.bare_cli() as cli:
            yield lambda text: (cli.turn(text), plain.run(""))

    @contextlib.contextmanager
    def bare_cli(self):
        home, env = self.home()
        argv = [binary.find(), *launch.PROTOCOL_FLAGS, "--permission-mode=default"]
        with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=home, env=env) as process:
            cli = BareCli(process)
            cli.exchange(wire.request_line("start", "initialize"), "control_response")
            try:
                yield cli
            finally:
                process.kill()


class BareCli:
    def __init__(self, process):
        self._process = process
        self.first_delta_at = None

    def turn(self, text):
        self.first_delta_at = None
        self.exchange(wire.message_line(str(uuid4()), text), "result")

    def exchange(self, line, until):
        self._process.stdin.write(line)
        self._process.stdin.flush()
        for raw in self._process.stdout:
            if self.first_delta_at is None and b'"text_delta"' in raw:
                self.first_delta_at = time.perf_counter()
            if json.loads(raw)["type"] == until:
                return


def timed(action, *arguments):
    start = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - start


def in_turns(runners, cells, pause=0.04):
    """The times that each runner took for these cells. They take turns, since a machine's speed drifts.

    The pause is so that one's tidying up is not charged to the next.
    """
    samples = [[] for _ in runners]
    order = random.Random(0)
    for cell in cells:
        for run, times in order.sample(list(zip(runners, samples, strict=True)), len(runners)):
            times.append(timed(run, cell))
            time.sleep(pause)
    return samples


def ms(samples):
    """The median, and the quartiles."""
    low, median, high = (1000 * value for value in statistics.quantiles(samples, method="inclusive"))
    digits = 1 if median < 100 else 0
    return f"{median:.{digits}f} ms ({low:.{digits}f}–{high:.{digits}f})"


def ratio(samples, baseline):
    return statistics.median(samples) / statistics.median(baseline)


def report(measure, ours, beside, result, target, met):
    verdict = "" if met is None else "yes" if met else "NO"
    print(f"| {measure} | {ours} | {beside} | {result} | {target} | {verdict} |", flush=True)


def compare(measure, ours, name, baseline, at_most):
    value = ratio(ours, baseline)
    report(measure, ms(ours), f"{name}: {ms(baseline)}", f"{value:.2f} ×", f"≤ {at_most} ×", value <= at_most)
