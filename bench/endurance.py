"""What a long conversation costs the kernel, and what an idle one does."""

import time

import psutil

from bench.rig import report
from support import machine

WINDOW = 50


def megabytes(kernel):
    return psutil.Process(kernel.pid).memory_info().rss / 2**20


def wake_ups(kernel, seconds=10):
    """Of every thread of the kernel, and of the keeper. Linux only."""

    def total():
        processes = [psutil.Process(kernel.pid), *psutil.Process(kernel.pid).children()]
        threads = (psutil.Process(thread.id) for process in processes for thread in process.threads())
        return sum(thread.num_ctx_switches().voluntary for thread in threads)

    time.sleep(11)  # ipykernel takes up to 10 s to close the pipe of a thread that has ended
    before = total()
    time.sleep(seconds)
    return total() - before


def processor_seconds(kernel):
    return float(kernel.value("__import__('time').process_time()"))


def processor_times(kernels):
    """In milliseconds a cell. They take turns, since a machine's speed drifts."""
    before = list(map(processor_seconds, kernels))
    for kernel in kernels * WINDOW:
        kernel.run("hi")
    return [(processor_seconds(it) - start) / WINDOW * 1000 for it, start in zip(kernels, before, strict=True)]


def long_conversation(rig):
    with rig.kernel() as kernel, rig.kernel("python3") as plain:
        plain.run("")
        with rig.kernel("python3") as magics:
            for code in ["%load_ext turnwise", *["%ask hi"] * 10]:
                magics.run(code)
            used, extra = megabytes(magics), megabytes(magics) - megabytes(plain)
        beside = f"ipykernel: {megabytes(plain):.0f} MB"
        report("memory with the magics", f"{used:.0f} MB", beside, f"{extra:+.0f} MB", "≤ 30 MB", extra <= 30)
        for _ in range(10):
            kernel.run("hi")
        extra, at_start = megabytes(kernel) - megabytes(plain), megabytes(kernel)
        for _ in range(1000 - 10 - WINDOW):
            kernel.run("hi")
        with rig.kernel() as young:
            for _ in range(10):
                young.run("hi")
            late, early = processor_times([kernel, young])
        grown = megabytes(kernel) - at_start
        measure, value = "kernel CPU, cells 951–1,000", late / early
        report(measure, f"{late:.1f} ms", f"cells 11–60: {early:.1f} ms", f"{value:.2f} ×", "≤ 1.2 ×", value <= 1.2)
        report("kernel memory", f"{at_start:.0f} MB", beside, f"{extra:+.0f} MB", "≤ 30 MB", extra <= 30)
        report("after 1,000 turns", f"{at_start + grown:.0f} MB", "", f"+{grown:.1f} MB", "≤ 10 MB", grown <= 10)
        machine.eventually(lambda: "turnwise-clock" not in kernel.value("__import__('threading').enumerate()"))
        if psutil.LINUX:
            ours, theirs = wake_ups(kernel), wake_ups(plain)
            report(
                "wake-ups in 10 idle s", ours, f"ipykernel: {theirs}", f"{ours - theirs:+}", "none", ours <= theirs + 2
            )
