"""A job outside a notebook's cell, which reports on stderr."""

import asyncio
import concurrent.futures
import os
import shutil
import sys
import threading
from pathlib import Path
from typing import Any

from turnwise._cli.options import Options, checked
from turnwise._rows.call import Host
from turnwise._rows.job import Job
from turnwise._rows.progress import RowsProgress
from turnwise._session.futures import wait_for
from turnwise._text import one_line, printable

_BAR_CHARACTERS = 12
_STOP_SECONDS = 15
_SETTINGS = ("cli", "model", "effort", "max_budget_usd")


class _Spending:
    """Of this process, which takes the kernel's place."""

    def __init__(self) -> None:
        self._lock, self._dollars = threading.Lock(), 0.0

    def total(self) -> float:
        return self._dollars

    def add(self, dollars: float) -> None:
        with self._lock:
            self._dollars += dollars


_spending = _Spending()


def host() -> Host:
    given = {name: checked(name, os.environ.get(f"TURNWISE_{name.upper()}")) for name in _SETTINGS}
    return Host(Options(**given), Path.cwd().resolve(), os.environ, _spending.total, _spending.add)


def run(job: Job) -> Any:
    try:
        job.start(show)
        wait_for(job.ended)
    except BaseException:
        job.stop()
        concurrent.futures.wait([job.ended], _STOP_SECONDS)
        raise
    return job.results()


async def run_async(job: Job) -> Any:
    job.start(show)
    try:
        await asyncio.wrap_future(job.ended)
    except asyncio.CancelledError:
        job.stop()
        await asyncio.wrap_future(job.ended)
        raise
    return job.results()


def show(progress: RowsProgress) -> None:
    """A log gets only the last line."""
    is_terminal = sys.stderr is not None and sys.stderr.isatty()
    erase = "\r\x1b[K" if is_terminal else ""
    if progress.is_over:
        print(erase + printable("\n".join([progress.line(), *progress.warnings])), file=sys.stderr, flush=True)
    elif is_terminal:
        bar = ("█" * (_BAR_CHARACTERS * progress.done // progress.total)).ljust(_BAR_CHARACTERS, "░")
        line = one_line(f"{bar} {progress.line()}", shutil.get_terminal_size().columns - 1)
        print(erase + line, end="", file=sys.stderr, flush=True)
