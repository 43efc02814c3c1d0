"""Running Python for a tool, with its output captured."""

import itertools

from turnwise._jupyter import execution, private_loop
from turnwise._jupyter.interrupts import Interrupts
from turnwise._jupyter.shell import Shell
from turnwise._namespace.cell_log import format_error
from turnwise._namespace.secret_search import SecretSearch
from turnwise._session.tools import ToolOutput
from turnwise._tools.capture import Capture

_calls = itertools.count(1)


class Runner:
    """For the main thread."""

    def __init__(self, shell: Shell, interrupts: Interrupts, secrets: SecretSearch) -> None:
        self._shell, self._interrupts, self._secrets = shell, interrupts, secrets
        self._threads = execution.Threads()

    def run(self, code: str, capture: Capture) -> None:
        with (
            self._secrets.running(code),
            execution.intercepted(self._shell, capture, self._threads) as capture.write_error,
        ):
            try:
                with private_loop.kernel_loop_set_aside(), self._interrupts.raising():
                    self._shell.reload_modules()
                    execution.execute(self._shell, code, f"<Claude's code {next(_calls)}>")
            except BaseException as error:
                capture.report(
                    "Interrupted by the user.\n" if isinstance(error, KeyboardInterrupt) else format_error(error), error
                )
        capture.mask_again()

    def result(self, capture: Capture) -> ToolOutput:
        """Drawing a chart takes seconds, so it can be interrupted, and is not begun after an interrupt."""
        if isinstance(capture.error, KeyboardInterrupt) or self._interrupts.is_pending:
            capture.reader.stop_drawing()
            return capture.for_claude()
        with self._interrupts.raising():
            return capture.for_claude()
