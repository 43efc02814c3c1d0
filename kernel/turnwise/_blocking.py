"""The one rule for work that can block: waiting for the page, reading or writing a file, digesting a value.

It may run on a cell's own thread. From anywhere else it goes through one door, `Conversation.offload`, to the worker.
The reader, delivery and control threads must stay free, or Stop and streaming would wait for a disk, and so must
whoever holds a conversation's lock.
"""

import contextlib
import functools
import threading
import weakref
from collections.abc import Callable, Iterator
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

_this_thread = threading.local()
_locks: "weakref.WeakKeyDictionary[threading.RLock, str]" = weakref.WeakKeyDictionary()


def blocking(function: Callable[P, T]) -> Callable[P, T]:
    """Marks a function that can block, which then fails wherever nothing may."""

    @functools.wraps(function)
    def checked(*args: P.args, **kwargs: P.kwargs) -> T:
        assert not (place := _forbidden_place()), f"{function.__qualname__} can block, and was called {place}"
        return function(*args, **kwargs)

    return checked


@contextlib.contextmanager
def no_blocking(thread: str) -> Iterator[None]:
    outer, _this_thread.name = getattr(_this_thread, "name", ""), thread
    try:
        yield
    finally:
        _this_thread.name = outer


def no_blocking_lock(name: str) -> threading.RLock:
    """A plain lock, since an interrupt could land inside a wrapper's `__enter__` and leave it held."""
    _locks[lock := threading.RLock()] = name
    return lock


def _forbidden_place() -> str:
    if thread := getattr(_this_thread, "name", ""):
        return f"on the {thread} thread"
    held = (lock for reference in _locks.keyrefs() if (lock := reference()) and _is_held_here(lock))
    return next((f"under {_locks[lock]}" for lock in held), "")


def _is_held_here(lock: threading.RLock) -> bool:
    try:
        threading.Condition(lock).notify()  # the only public way to ask
    except RuntimeError:
        return False
    return True
