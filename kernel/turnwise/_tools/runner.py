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
        capture = Capture(area)
        with self.batch([code]) as run:
            try:
                run(code, capture, None)
            finally:
                capture.finish()
        return self.results([capture])[0]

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
                    ran(cell_id, code, capture.ended_by, [] if cell_id else [it.as_json() for it in capture.outputs])

            yield run

    def _execute(self, code: str, capture: Capture) -> None:
        errors: list[BaseException] = []
        with (
            self._secrets.running(code),
            execution.intercepted(self._shell, capture, self._threads) as capture.write_error,
        ):
            try:
                with private_loop.kernel_loop_set_aside(), self._interrupts.raising():
                    execution.execute(
                        self._shell, code, f"<Claude's code {next(_calls)}>", self._threads, errors.append
                    )
            except BaseException as error:
                capture.ended_by = error
                if isinstance(error, KeyboardInterrupt):
                    errors.clear()  # of the `await` that it cancelled
                errors[:] = [*(it for it in errors if it is not error), error]
            while errors:  # none may stay in this frame, which their tracebacks hold
                capture.report(_described(errors[0]), errors.pop(0))
        capture.mask_again()

    def results(self, captures: Sequence[Capture]) -> list[ToolOutput]:
        """The images in each are those of all so far. Drawing a chart takes seconds, so it can be interrupted."""
        reader = new_reader(captures)
        if any(isinstance(it.error, KeyboardInterrupt) for it in captures) or self._interrupts.is_pending:
            reader.stop_drawing()
            return [it.for_claude(reader) for it in captures]
        with self._interrupts.raising():
            return [it.for_claude(reader) for it in captures]


def _described(error: BaseException) -> str:
    return "Interrupted by the user.\n" if isinstance(error, KeyboardInterrupt) else format_error(error)
