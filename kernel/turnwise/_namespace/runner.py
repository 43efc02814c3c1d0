"""Running Claude's code in the user's namespace.

IPython's `run_cell` would do most of this, but it rebinds `_` and `Out`, swallows an interrupt, and tells every
extension that the user has run a cell.
"""

import ast
import builtins
import contextlib
import getpass
import inspect
import itertools
import linecache
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, NoReturn

from IPython.core.interactiveshell import InteractiveShell
from IPython.display import display

from turnwise._driver.events import Image
from turnwise._namespace import private_loop
from turnwise._namespace.capture import Capture, Room, patched
from turnwise._namespace.cell_log import format_error

_calls = itertools.count(1)


@dataclass(frozen=True)
class Output:
    text: str
    images: tuple[Image, ...] = ()
    is_error: bool = False


def run(
    shell: InteractiveShell, code: str, interruptible: Callable[[], AbstractContextManager[None]], room: Room
) -> Output:
    capture, failure = Capture(room), ""
    stdout, stderr = sys.stdout, sys.stderr
    with (
        contextlib.redirect_stdout(stdout),  # puts them back, should the code replace them
        contextlib.redirect_stderr(stderr),
        patched(builtins, "input", _no_input),
        patched(getpass, "getpass", _no_input),
        patched(shell, "ask_exit", _no_exit),
        capture.watching(shell, stdout, stderr),
    ):
        try:
            with private_loop.kernel_loop_set_aside(), interruptible():
                try:
                    _execute(shell, code)
                finally:
                    shell.events.trigger("post_execute")  # inline plots are drawn here
        except KeyboardInterrupt:
            failure = "Interrupted by the user.\n"
        except BaseException as error:
            failure = format_error(error)
        stdout.flush()
        capture.report(failure)
    stderr.flush()
    return Output(capture.text() or "(no output)", tuple(capture.images), bool(failure))


def _execute(shell: InteractiveShell, code: str) -> None:
    source = shell.transform_cell(code)  # magics and `!` work as they do for the user
    name = f"<Claude's code {next(_calls)}>"
    linecache.cache[name] = (len(source), None, source.splitlines(keepends=True), name)
    module = ast.parse(source, name)
    parts: list[tuple[Any, str]] = [(module, "exec")]
    if module.body and isinstance(last := module.body[-1], ast.Expr) and not source.rstrip().endswith(";"):
        module.body.pop()
        parts.append((ast.Expression(last.value), "eval"))
    for compiled in [compile(tree, name, mode, ast.PyCF_ALLOW_TOP_LEVEL_AWAIT) for tree, mode in parts]:
        value = eval(compiled, shell.user_global_ns, shell.user_ns)
        if compiled.co_flags & inspect.CO_COROUTINE:
            value = private_loop.run(value)
        if value is not None:
            display(value)


def _no_input(*_arguments: object, **_options: object) -> NoReturn:
    raise EOFError("input() is not available to Claude's code. Ask the user with AskUserQuestion instead.")


def _no_exit() -> NoReturn:
    raise SystemExit("exit() ends this call only. The kernel goes on.")
