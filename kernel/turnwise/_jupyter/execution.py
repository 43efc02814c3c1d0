"""Running Claude's code as IPython runs a cell, and hearing what it prints and displays.

It differs from the user's cell in that it stays out of the history. So `_` and `Out` keep their meaning, and hold no
reference to its values.
"""

import builtins
import contextlib
import functools
import getpass
import io
import linecache
import os
import sys
import threading
import tokenize
import traceback
import weakref
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any, NoReturn, Protocol

from IPython.core import interactiveshell
from IPython.display import display

from turnwise._driver.events import Json
from turnwise._jupyter import private_loop
from turnwise._jupyter.descriptors import NUMBERS, Descriptors
from turnwise._jupyter.patching import patched
from turnwise._jupyter.shell import Shell

_KERNELS_OWN = {"turnwise", "ipykernel", "IPython", "debugpy", "pydevd", "_pydevd_bundle", "_pydev_bundle", "tqdm"}
_IDLE_POOLS = ("threading", "queue", "select", "concurrent.futures", "multiprocessing", "joblib.externals.loky")
_NOT_PASSED_ON = "[Output from C or another process is shown to the user alone, since a thread of theirs is running.]\n"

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
        self._started: weakref.WeakSet[threading.Thread] = weakref.WeakSet([threading.main_thread()])

    def include_current(self) -> bool:
        """In a forked child, the current thread is the one that forked."""
        return threading.current_thread() in self._started

    def are_alone(self) -> bool:
        """Whether no thread of the user's is at work. What one writes from C cannot be told from the rest."""
        others = {it.ident for it in threading.enumerate() if it not in self._started}
        return not any(_is_users_work(frame) for id, frame in sys._current_frames().items() if id in others)

    def noting_new_ones(self) -> contextlib.AbstractContextManager[None]:
        original = threading.Thread.start

        def start(thread: threading.Thread) -> None:
            if self.include_current():
                self._started.add(thread)
            original(thread)

        return patched(threading.Thread, "start", start)


def _is_users_work(innermost: FrameType) -> bool:
    modules = (str(frame.f_globals.get("__name__")) for frame, _ in traceback.walk_stack(innermost))
    outermost = [module for module in modules if not module.startswith(_IDLE_POOLS)][-1:]
    return any(module.partition(".")[0] not in _KERNELS_OWN for module in outermost)


@functools.cache
def _descriptors() -> Descriptors | None:
    return Descriptors(lambda name, text: getattr(sys, name).write(text)) if os.name == "posix" else None


@contextlib.contextmanager
def intercepted(shell: Shell, interceptor: Interceptor, threads: Threads) -> Iterator[Write]:
    """Inside, code cannot read input or end the kernel. Yields the real way to write to stderr.

    The streams are patched, not replaced, so that a logger that the code sets up keeps the real ones.
    """
    stdout, stderr = sys.stdout, sys.stderr
    publisher, formatter = shell.ipython.display_pub, shell.ipython.display_formatter
    write_error, format_value, pid = stderr.write, formatter.format, os.getpid()
    writes, descriptors = {"stdout": stdout.write, "stderr": stderr.write}, _descriptors()
    is_alone, has_said_so = threads.are_alone(), False

    def diverted(original: Callable[..., Any], replacement: Callable[..., Any]) -> Callable[..., Any]:
        """But not in a forked child or the user's threads, nor for code that holds the function after the call."""

        def call(*arguments: Any, **options: Any) -> Any:
            if pid != os.getpid() or not threads.include_current():
                return original(*arguments, **options)
            return replacement(original, *arguments, **options)

        return call

    def write(name: str, text: str) -> object:
        if not (pid and threads.include_current()):
            return writes[name](text)
        if not isinstance(text, str):  # click tells a binary stream by trying
            raise TypeError(f"write() argument must be str, not {type(text).__name__}")
        if pid != os.getpid():  # a worker of a process pool
            os.write(NUMBERS[name], text.encode(errors="replace"))
            return len(text)
        if descriptors:
            descriptors.catch_up()
        interceptor.write(name, writes[name], text)
        return len(text)

    def write_from_outside(name: str, text: str) -> None:
        nonlocal has_said_so
        if is_alone:
            interceptor.write(name, writes[name], text)
            return
        writes[name](text)
        if not has_said_so:
            has_said_so = True
            interceptor.write("stderr", write_error, _NOT_PASSED_ON)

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
        patched(stdout, "write", functools.partial(write, "stdout")),
        patched(stderr, "write", functools.partial(write, "stderr")),
        patched(publisher, "publish", diverted(publisher.publish, interceptor.publish)),
        patched(publisher, "clear_output", diverted(publisher.clear_output, interceptor.clear_output)),
        patched(formatter, "format", format_and_tell),
        descriptors.heard_by(write_from_outside) if descriptors else contextlib.nullcontext(),
    ):
        try:
            yield write_error
        finally:
            pid = 0
    stdout.flush()
    stderr.flush()


def execute(
    shell: Shell, code: str, name: str, threads: Threads, on_traceback: Callable[[BaseException], None]
) -> None:
    """Raises what ended the code. Call it inside `kernel_loop_set_aside`.

    `on_traceback` gets each error that IPython would have shown, also one that `%%capture` or `%run` goes on from.
    """
    ipython, stdout, result = shell.ipython, sys.stdout, None
    source = ipython.transform_cell(code)
    shell.before_python()
    with (
        shell.unwatched(),
        _named(ipython, source, name),
        _displaying_results(ipython, is_quiet=_ends_in_a_semicolon(source)),
        _hearing_tracebacks(ipython, threads, on_traceback),
    ):
        try:
            result = _run_cell(ipython, code, source)
        finally:
            ipython.events.trigger("post_execute")  # inline plots are drawn here
            if result is not None:
                ipython.events.trigger("post_run_cell", result)
            stdout.flush()  # so that prints stay ahead of a traceback
    result.raise_error()


def _run_cell(ipython: Any, code: str, source: str) -> Any:
    """As ipykernel does it. `run_cell` would file what is printed under the number of the user's next cell."""
    with contextlib.ExitStack() as restore:
        restore.callback(setattr, ipython.displayhook, "exec_result", ipython.displayhook.exec_result)
        for name in ("last_execution_result", "last_execution_succeeded"):
            restore.callback(setattr, ipython, name, getattr(ipython, name))
        running = ipython.run_cell_async(code, store_history=False, transformed_cell=source)
        if ipython.should_run_async(code, transformed_cell=source):
            return private_loop.run(running)
        try:
            running.send(None)
        except StopIteration as end:
            return end.value
        raise RuntimeError("This code awaits, though IPython took it for code that does not.")


def _named(ipython: Any, source: str, name: str) -> contextlib.AbstractContextManager[None]:
    """In a traceback, IPython would call it by the number of the user's next cell."""
    original = ipython.compile.cache

    def cache(code: str, *arguments: Any, **options: Any) -> Any:
        if code is not source:
            return original(code, *arguments, **options)
        linecache.cache[name] = (len(code), None, code.splitlines(keepends=True), name)
        return name

    return patched(ipython.compile, "cache", cache)


@contextlib.contextmanager
def _displaying_results(ipython: Any, *, is_quiet: bool) -> Iterator[None]:
    def hook(value: object) -> None:
        if value is not None and not is_quiet:
            display(value)

    with contextlib.ExitStack() as restore, patched(sys, "displayhook", hook):
        restore.callback(setattr, ipython.display_trap, "hook", ipython.display_trap.hook)
        ipython.display_trap.hook = hook
        yield


@contextlib.contextmanager
def _hearing_tracebacks(ipython: Any, threads: Threads, hear: Callable[[BaseException], None]) -> Iterator[None]:
    """IPython's own way also keeps the error in `sys.last_value`, and may start the debugger."""

    def instead_of(original: Callable[..., None]) -> Callable[..., None]:
        def show(*arguments: Any, **options: Any) -> None:
            given = next(iter(arguments), options.get("exc_tuple"))
            error = (given if isinstance(given, tuple) else sys.exc_info())[1]
            if error is None or not threads.include_current():
                original(*arguments, **options)
            else:
                hear(error)

        return show

    with (
        patched(ipython, "showtraceback", instead_of(ipython.showtraceback)),
        patched(ipython, "showsyntaxerror", instead_of(ipython.showsyntaxerror)),
        patched(interactiveshell, "warn", lambda *_, **__: None),  # which tells whoever calls `exit` to press Ctrl-D
    ):
        yield


def _ends_in_a_semicolon(source: str) -> bool:
    """IPython looks for this in the history."""
    try:
        tokens = [it for it in tokenize.generate_tokens(io.StringIO(source).readline) if it.type != tokenize.COMMENT]
    except (tokenize.TokenError, SyntaxError):
        return False
    return [it.string for it in tokens if it.string.strip()][-1:] == [";"]


def _no_input(*_arguments: object, **_options: object) -> NoReturn:
    raise EOFError("input() is not available to Claude's code. Ask the user with AskUserQuestion instead.")


def _no_exit() -> NoReturn:
    raise SystemExit("exit() ends this call only. The kernel goes on.")
