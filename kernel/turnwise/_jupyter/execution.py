"""Running code that is not a cell in the user's namespace, and hearing what it prints and displays.

IPython's `run_cell` would do most of this, but it rebinds `_` and `Out`, swallows an interrupt, and tells every
extension that the user has run a cell.
"""

import ast
import builtins
import contextlib
import functools
import getpass
import inspect
import linecache
import os
import sys
import threading
import weakref
from collections.abc import Callable, Iterator
from typing import Any, NoReturn, Protocol

from IPython.display import display

from turnwise._driver.events import Json
from turnwise._jupyter import private_loop
from turnwise._jupyter.patching import patched
from turnwise._jupyter.shell import Shell

Write = Callable[[str], object]


class Interceptor(Protocol):
    """Stands between the code and the cell. Each method is given the function that it replaces."""

    def write(self, name: str, original: Write, text: str) -> None: ...
    def publish(self, original: Callable[..., None], data: Json, metadata: Json | None, **options: Any) -> None: ...
    def clear_output(self, original: Callable[..., None], wait: bool = False) -> None: ...

    def formatted(self, value: object, data: Json) -> None:
        """This bundle, which it may add to, is about to be displayed."""


class Threads:
    """The threads that intercepted code has started, in any of its runs. All others are the user's."""

    def __init__(self) -> None:
        self._started: weakref.WeakSet[threading.Thread] = weakref.WeakSet()

    def include_current(self) -> bool:
        return (current := threading.current_thread()) is threading.main_thread() or current in self._started

    def noting_new_ones(self) -> contextlib.AbstractContextManager[None]:
        original = threading.Thread.start

        def start(thread: threading.Thread) -> None:
            if self.include_current():
                self._started.add(thread)
            original(thread)

        return patched(threading.Thread, "start", start)


@contextlib.contextmanager
def intercepted(shell: Shell, interceptor: Interceptor, threads: Threads) -> Iterator[Write]:
    """Inside, code cannot read input or end the kernel. Yields the real way to write to stderr.

    The streams are patched, not replaced, so that a logger that the code sets up keeps the real ones.
    """
    stdout, stderr = sys.stdout, sys.stderr
    publisher, formatter = shell.ipython.display_pub, shell.ipython.display_formatter
    write_error, format_value, pid = stderr.write, formatter.format, os.getpid()

    def diverted(original: Callable[..., Any], replacement: Callable[..., Any]) -> Callable[..., Any]:
        """But not in a forked child or the user's threads, nor for code that holds the function after the call."""

        def call(*arguments: Any, **options: Any) -> Any:
            if pid != os.getpid() or not threads.include_current():
                return original(*arguments, **options)
            return replacement(original, *arguments, **options)

        return call

    def write(name: str, original: Write, text: str) -> int:
        if not isinstance(text, str):  # click tells a binary stream by trying
            raise TypeError(f"write() argument must be str, not {type(text).__name__}")
        interceptor.write(name, original, text)
        return len(text)

    def format_and_tell(value: object, *arguments: Any, **options: Any) -> tuple[Json, Json]:
        data, metadata = format_value(value, *arguments, **options)
        if threads.include_current():
            interceptor.formatted(value, data)
        return data, metadata

    with (
        contextlib.redirect_stdout(stdout),  # puts them back, should the code replace them
        contextlib.redirect_stderr(stderr),
        threads.noting_new_ones(),
        patched(builtins, "input", _no_input),
        patched(getpass, "getpass", _no_input),
        patched(shell.ipython, "ask_exit", _no_exit),
        patched(stdout, "write", diverted(stdout.write, functools.partial(write, "stdout"))),
        patched(stderr, "write", diverted(stderr.write, functools.partial(write, "stderr"))),
        patched(publisher, "publish", diverted(publisher.publish, interceptor.publish)),
        patched(publisher, "clear_output", diverted(publisher.clear_output, interceptor.clear_output)),
        patched(formatter, "format", format_and_tell),
    ):
        try:
            yield write_error
        finally:
            pid = 0
    stdout.flush()
    stderr.flush()


def execute(shell: Shell, code: str, name: str) -> None:
    """Magics, `!` and top-level `await` work as they do for the user. Call it inside `kernel_loop_set_aside`."""
    ipython, stdout = shell.ipython, sys.stdout
    try:
        for compiled in _compiled(ipython.transform_cell(code), name):
            value = eval(compiled, ipython.user_global_ns, ipython.user_ns)
            if compiled.co_flags & inspect.CO_COROUTINE:
                value = private_loop.run(value)
            if value is not None:
                display(value)
    finally:
        ipython.events.trigger("post_execute")  # inline plots are drawn here
        stdout.flush()  # so that prints stay ahead of a traceback


def _compiled(source: str, name: str) -> list[Any]:
    """The statements, and then the last expression if its value should be shown."""
    linecache.cache[name] = (len(source), None, source.splitlines(keepends=True), name)
    module = ast.parse(source, name)
    parts: list[tuple[Any, str]] = [(module, "exec")]
    if module.body and isinstance(last := module.body[-1], ast.Expr) and not source.rstrip().endswith(";"):
        module.body.pop()
        parts.append((ast.Expression(last.value), "eval"))
    return [compile(tree, name, mode, ast.PyCF_ALLOW_TOP_LEVEL_AWAIT) for tree, mode in parts]


def _no_input(*_arguments: object, **_options: object) -> NoReturn:
    raise EOFError("input() is not available to Claude's code. Ask the user with AskUserQuestion instead.")


def _no_exit() -> NoReturn:
    raise SystemExit("exit() ends this call only. The kernel goes on.")
