"""An event loop for Claude's Python, which runs while the kernel's own loop is in the middle of a cell.

The kernel's loop must not be made re-entrant: it would start on the cells that Run All has queued, and lose them. So it
is set aside for the length of the call. `nest_asyncio.apply` would also change asyncio for the whole process, so only
its patch for one loop class is used, on a class of our own.
"""

import asyncio
import contextlib
import functools
import sys
from collections.abc import Coroutine, Iterator
from typing import Any


class _PrivateLoop(asyncio.SelectorEventLoop):
    """A class of our own for nest-asyncio to patch."""


@functools.cache
def _loop() -> asyncio.AbstractEventLoop:
    """One for good, since what Claude makes in one call (a client, a lock) may be bound to it."""
    if sys.version_info >= (3, 14):
        from nest_asyncio2 import _patch_loop
    else:
        from nest_asyncio import _patch_loop
    loop = _PrivateLoop()
    _patch_loop(loop)
    return loop


def _usable_loop() -> asyncio.AbstractEventLoop:
    if _loop().is_closed():
        _loop.cache_clear()
    return _loop()


@contextlib.contextmanager
def kernel_loop_set_aside() -> Iterator[None]:
    """Inside, no loop is running, so `asyncio.run` works as it does in a script."""
    outer = asyncio._get_running_loop()
    task = asyncio.current_task(outer) if outer else None
    with contextlib.ExitStack() as restore:
        if outer is not None:
            if task is not None:
                asyncio._leave_task(outer, task)
                restore.callback(asyncio._enter_task, outer, task)
            restore.callback(asyncio._set_running_loop, outer)
            restore.callback(asyncio.set_event_loop, outer)
            asyncio._set_running_loop(None)
            asyncio.set_event_loop(_usable_loop())
        yield


def run(coroutine: Coroutine[Any, Any, Any], **_options: Any) -> Any:
    """Run top-level `await`. Until it ends, `asyncio.run` is this function, which may be called inside itself."""
    loop, original = _usable_loop(), asyncio.run
    asyncio.run = run  # type: ignore[assignment]
    task = loop.create_task(coroutine)
    try:
        return loop.run_until_complete(task)
    finally:
        asyncio.run = original
        if task.cancel():  # it was interrupted, and must not go on during the next call
            with contextlib.suppress(asyncio.CancelledError):
                loop.run_until_complete(task)
        elif not task.cancelled():
            task.exception()  # or asyncio would log it as never retrieved
