"""The user's IPython, the same from 7.34 on."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from IPython.core.interactiveshell import InteractiveShell
from msgspec import Struct
from traitlets.config import Configurable


class FinishedCell(Struct, frozen=True):
    """A cell that the user ran."""

    number: int
    id: str | None
    text: str
    error: BaseException | None


class Shell:
    """For the main thread, unless a method only reads."""

    def __init__(self, ipython: InteractiveShell) -> None:
        self.ipython: Any = ipython

    @property
    def cell_number(self) -> int:
        """Of the running cell. IPython 9 raises `execution_count` before a cell, and older ones after it."""
        return int(self.ipython.displayhook.prompt_count)

    def variables(self) -> dict[str, Any]:
        """As `%who` sees them."""
        hidden, absent = self.ipython.user_ns_hidden, object()
        return {
            name: value
            for name, value in list(self.ipython.user_ns.items())
            if not name.startswith("_") and hidden.get(name, absent) is not value
        }

    def bind(self, name: str, value: object) -> None:
        self.ipython.user_ns[name] = value

    def run(self, source: str) -> None:
        """Run IPython's syntax as a part of the running cell."""
        self.ipython.ex(self.ipython.transform_cell(source))

    def text_outputs(self, number: int) -> list[str]:
        """What a cell printed and gave. Before IPython 9 the history holds only the latter, and the text says so."""
        history = self.ipython.history_manager
        if not hasattr(history, "outputs"):
            return [history.output_hist_reprs.get(number, ""), "(this IPython does not keep what a cell printed)"]
        bundles = (output.bundle for output in history.outputs.get(number, ()))
        return ["".join(bundle.get("stream", ())) or str(bundle.get("text/plain", "")) for bundle in bundles]

    @contextlib.contextmanager
    def listing(self, settings: Configurable) -> Iterator[None]:
        """Inside, `%config` knows of these settings."""
        self.ipython.configurables.append(settings)
        try:
            yield
        finally:
            self.ipython.configurables.remove(settings)

    @contextlib.contextmanager
    def watching_cells(
        self, before: Callable[[bool], None], after: Callable[[FinishedCell | None], None]
    ) -> Iterator[None]:
        """`before` is told whether the cell is the user's. `after` gets None for a front end's own code."""

        def pre_run_cell(info: Any) -> None:
            before(bool(info.store_history))

        def post_run_cell(result: Any) -> None:
            if result is None or result.info is None or not result.info.store_history or not result.execution_count:
                after(None)
                return
            error = result.error_before_exec or result.error_in_exec
            after(FinishedCell(result.execution_count, result.info.cell_id, result.info.raw_cell or "", error))

        with contextlib.ExitStack() as undo:
            for callback in (pre_run_cell, post_run_cell):
                self.ipython.events.register(callback.__name__, callback)
                undo.callback(self.ipython.events.unregister, callback.__name__, callback)
            yield
