"""Running the code of a value that is being looked at, such as its `repr`, so that the look can always be ended."""

import contextlib
import signal
import sys
import threading
import time
from collections.abc import Iterator
from types import FrameType
from typing import Any

_RUNS_A_QUERY = {"duckdb": ("__repr__", "__str__", "__len__"), "dask": ("compute",)}  # functions, by their library


class WouldRunAQuery(Exception):
    """Its name is all that Claude is told."""


@contextlib.contextmanager
def stoppable() -> Iterator[None]:
    """A Stop inside always comes out as `KeyboardInterrupt`. DuckDB, for one, turns it into an error of its own."""
    handler, was_stopped = signal.getsignal(signal.SIGINT), False
    if not callable(handler) or threading.current_thread() is not threading.main_thread():
        yield
        return

    def note(number: int, frame: FrameType | None) -> None:
        nonlocal was_stopped
        tracer = sys.gettrace()
        sys.settrace(None)  # or a time limit that has passed would end the handler, and the Stop would be lost
        try:
            handler(number, frame)
        except KeyboardInterrupt:
            was_stopped = True
            raise
        finally:
            sys.settrace(tracer)

    signal.signal(signal.SIGINT, note)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if was_stopped:
            raise KeyboardInterrupt


@contextlib.contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """Ends Python code that runs on, or that is about to run a query. Only Stop can end one long call into C."""
    deadline, previous = time.monotonic() + seconds, sys.gettrace()

    def check(frame: FrameType, event: str, argument: Any) -> Any:
        if frame.f_code.co_filename in (__file__, contextlib.__file__):  # which must get to tidy up
            return None
        if time.monotonic() > deadline:
            raise TimeoutError
        if frame.f_code.co_name in _RUNS_A_QUERY.get(str(frame.f_globals.get("__name__")).partition(".")[0], ()):
            raise WouldRunAQuery
        return check

    with stoppable():
        sys.settrace(check)
        try:
            yield
        finally:
            sys.settrace(previous)
