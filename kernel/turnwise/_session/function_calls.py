"""The tools of a `Session`. A function runs where its `ask` waits, to use what belongs to that thread or loop."""

import asyncio
import concurrent.futures
import contextlib
import contextvars
import inspect
import threading
import traceback
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from turnwise._errors import TurnwiseError
from turnwise._secrets import mask
from turnwise._session.functions import Function
from turnwise._session.tool_profiles import ToolProfiles
from turnwise._session.tools import ToolOutput, ToolUse
from turnwise._text import cut_middle

_MAX_CHARACTERS = 16_000
_WAKE_SECONDS = 0.2  # once polars is imported, Ctrl-C does not end a wait that has no time-out
_Ended = concurrent.futures.Future[Any]
_calling = contextvars.ContextVar[tuple["FunctionCalls", ...]]("calling", default=())


class FunctionCalls:
    """The conversation's `Tools`. A call that comes while no `ask` waits is kept for the next."""

    def __init__(self, functions: Iterable[Callable[..., Any]], *, masks: bool) -> None:
        if callable(functions):
            raise TurnwiseError("tools is one function. Give a list.")
        self.profiles, self._masks = ToolProfiles(), masks
        self._functions: dict[str, Function] = {}
        for function in map(Function, functions):
            if self._functions.setdefault(function.name, function) is not function:
                raise TurnwiseError(f"Two of the tools are called {function.name}.")
            self.profiles.declare(function.name, function.spec.profile)
        self.specs = tuple(function.spec for function in self._functions.values())
        self._queued: deque[ToolUse] = deque()
        self._changed = threading.Condition()

    def start(self, use: ToolUse) -> None:
        with self._changed:
            self._queued.append(use)
            self._changed.notify_all()

    def cancel(self, use: ToolUse) -> None:
        with self._changed, contextlib.suppress(ValueError):
            self._queued.remove(use)

    def check_outside_a_call(self) -> None:
        if self in _calling.get():
            raise TurnwiseError("A tool cannot use the session that is waiting for it. Use another Session.")

    def serve_until(self, ended: _Ended) -> None:
        ended.add_done_callback(self._wake)
        while self._wait(ended):
            if (use := self._take()) is not None:
                with self._answering(use) as results:
                    result = self._call(use)
                    results.append(_run(result) if inspect.iscoroutine(result) else result)

    async def serve_until_async(self, ended: _Ended) -> None:
        ended.add_done_callback(self._wake)
        while await asyncio.to_thread(self._wait, ended):
            if (use := self._take()) is not None:
                with self._answering(use) as results:
                    result = self._call(use)
                    results.append(await result if inspect.iscoroutine(result) else result)

    def _wake(self, _: _Ended) -> None:
        with self._changed:
            self._changed.notify_all()

    def _wait(self, ended: _Ended) -> bool:
        """Returns whether there is a call to serve, and False once the turn has ended."""
        with self._changed:
            while not self._changed.wait_for(lambda: ended.done() or self._queued, _WAKE_SECONDS):
                pass
        return not ended.done()

    def _take(self) -> ToolUse | None:
        with self._changed:
            return self._queued.popleft() if self._queued else None

    def _call(self, use: ToolUse) -> Any:
        function = self._functions[use.name]
        positional, named = function.arguments(use.arguments)
        return function.function(*positional, **named)

    @contextlib.contextmanager
    def _answering(self, use: ToolUse) -> Iterator[list[Any]]:
        """Append the result to what it yields. An interrupt passes on to `ask`, which ends the turn."""
        results: list[Any] = []
        token = _calling.set((*_calling.get(), self))
        try:
            yield results
            text, is_error = results[0] if isinstance(results[0], str) else repr(results[0]), False
        except TurnwiseError as error:
            text, is_error = str(error), True
        except Exception as error:
            text, is_error = "".join(traceback.format_exception(error)), True
        finally:
            _calling.reset(token)
        text = mask(text) if self._masks else text
        use.finish(ToolOutput(cut_middle(text, _MAX_CHARACTERS) or "(no output)", is_error=is_error))


def _run(coroutine: Any) -> Any:
    """In a notebook this thread has a loop already, which `ask` is holding up."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        with concurrent.futures.ThreadPoolExecutor(1) as thread:
            return thread.submit(contextvars.copy_context().run, asyncio.run, coroutine).result()
    return asyncio.run(coroutine)
