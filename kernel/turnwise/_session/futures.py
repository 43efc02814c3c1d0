"""Waiting on the user's thread."""

import concurrent.futures
from typing import Any

_WAKE_SECONDS = 0.2


def wait_for(future: concurrent.futures.Future[Any]) -> None:
    """Once polars is imported, and on Windows, Ctrl-C does not end a wait that has no time-out."""
    while not concurrent.futures.wait([future], _WAKE_SECONDS).done:
        pass
