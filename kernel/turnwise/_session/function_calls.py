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

from msgspec.structs import replace

from turnwise._cli.tool_profiles import ToolProfiles
from turnwise._errors import TurnwiseError
from turnwise._secrets import mask
from turnwise._session.function_output import FunctionOutput
from turnwise._session.functions import Function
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
        output, token = FunctionOutput(), _calling.set((*_calling.get(), self))
        try:
            with output.listening():
                yield results
            ending = ToolOutput(_as_text(results[0]), output.pictures(results[0]))
        except TurnwiseError as error:
            ending = ToolOutput(str(error), is_error=True)
        except Exception as error:
            ending = ToolOutput("".join(traceback.format_exception(error)), is_error=True)
        finally:
            _calling.reset(token)
        text = "\n".join(filter(None, ["".join(output.printed).removesuffix("\n"), ending.text]))
        text = mask(text) if self._masks else text
        use.finish(replace(ending, text=cut_middle(text, _MAX_CHARACTERS) or "(no output)"))


def _as_text(result: object) -> str:
    return "" if result is None else result if isinstance(result, str) else repr(result)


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
