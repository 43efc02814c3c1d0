"""`run_python`: Claude's code in the user's namespace."""

import itertools

from turnwise._driver.events import Json
from turnwise._jupyter import execution, private_loop
from turnwise._jupyter.interrupts import Interrupts
from turnwise._jupyter.shell import Shell
from turnwise._namespace.cell_log import format_error
from turnwise._session.tools import ToolOutput, ToolSpec
from turnwise._tools.capture import MAX_RETURNED_CHARACTERS, Capture
from turnwise._tools.tool import CODE, OutputArea, text_argument

_calls = itertools.count(1)


class RunPython:
    """Runs on the main thread, as the user's own code does, so that plots, signals and GUIs work."""

    spec = ToolSpec(
        "run_python",
        "Run Python in the user's live notebook namespace. The user sees the code and its output. You get prints, the "
        f"last expression and tracebacks, cut to {MAX_RETURNED_CHARACTERS:,} characters, and plots as images. "
        "Top-level await and IPython magics work; input() does not.",
        CODE,
        required=("code",),
        read_only=False,
    )

    def __init__(self, shell: Shell, interrupts: Interrupts) -> None:
        self._shell, self._interrupts = shell, interrupts

    def call(self, arguments: Json, area: OutputArea) -> ToolOutput:
        code, capture, failure = text_argument(arguments, "code"), Capture(area), ""
        with execution.intercepted(self._shell, capture) as capture.write_error:
            try:
                with private_loop.kernel_loop_set_aside(), self._interrupts.raising():
                    execution.execute(self._shell, code, f"<Claude's code {next(_calls)}>")
            except KeyboardInterrupt:
                failure = "Interrupted by the user.\n"
            except BaseException as error:
                failure = format_error(error)
            capture.report(failure)
        return ToolOutput(capture.text() or "(no output)", tuple(capture.images), bool(failure))
