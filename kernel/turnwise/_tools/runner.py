"""Running Python for a tool, with its output captured."""

import contextlib
import itertools
from collections.abc import Callable, Iterator, Sequence

from turnwise._jupyter import execution, private_loop
from turnwise._jupyter.interrupts import Interrupts
from turnwise._jupyter.shell import Shell
from turnwise._namespace.secret_search import SecretSearch
from turnwise._record.cell_run import format_error
from turnwise._record.watching.notebook import NotebookWatcher
from turnwise._session.tools import ToolOutput
from turnwise._tools.capture import Capture, new_reader
from turnwise._tools.tool import OutputArea

Run = Callable[[str, Capture, str | None], None]  # takes the code, where its output goes, and its cell's id

_calls = itertools.count(1)


class Runner:
    """For the main thread."""

    def __init__(self, shell: Shell, interrupts: Interrupts, secrets: SecretSearch, watcher: NotebookWatcher) -> None:
        self._shell, self._interrupts, self._secrets, self._watcher = shell, interrupts, secrets, watcher
        self._threads = execution.Threads()

    def run(self, code: str, area: OutputArea) -> ToolOutput:
        """What it changes can be undone, and it goes into an export."""
        capture = Capture(area, new_reader())
        with self.batch([code]) as run:
            try:
                run(code, capture, None)
            finally:
                capture.finish()
        return self.result(capture)

    def caution(self, sources: Sequence[str]) -> str:
        """Any thread may call this one."""
        return self._watcher.caution(sources)

    @contextlib.contextmanager
    def batch(self, sources: Sequence[str]) -> Iterator[Run]:
        """For several pieces, which are watched as one, so that no variable is kept twice."""
        with self._watcher.running(sources) as ran:

            def run(code: str, capture: Capture, cell_id: str | None) -> None:
                try:
                    self._execute(code, capture)
                finally:
                    ran(cell_id, code, capture.error)

            yield run

    def _execute(self, code: str, capture: Capture) -> None:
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
