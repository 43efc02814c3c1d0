"""The user's IPython, the same from 7.34 on."""

import contextlib
import linecache
import re
import sys
import traceback
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from IPython.core.interactiveshell import InteractiveShell
from msgspec import Struct
from traitlets.config import Configurable

from turnwise._errors import TurnwiseError

T = TypeVar("T")
FOLDER_IS_DUE = "turnwise_folder_is_due"  # in `sys.path`, which the Turnwise kernel starts without
IPYTHONS_NAMES = re.compile(r"_+|_i+|_i?\d+|_[iod]h|_exit_code|In|Out|__\w+__")
_PRIVATE_NAME = re.compile(r"_(?!_\w+__$|i(?:\d+|i*|h)$|[od]h$)")  # but not of the inputs' history


class FinishedCell(Struct, frozen=True):
    """A cell that the user ran."""

    number: int
    id: str | None
    text: str
    error: BaseException | None


class EarlierCell(Struct, frozen=True):
    """A cell in IPython's history. Its error is an exception only if it was the last, and else IPython's text of it."""

    number: int
    text: str
    error: BaseException | None
    traceback: str
    error_name: str


class Shell:
    """For the main thread, unless a method only reads."""

    def __init__(self, ipython: InteractiveShell) -> None:
        self.ipython: Any = ipython
        self.running_cell: tuple[str | None, str] | None = None  # the id and the text of the user's cell
        self._is_unwatched = False

    @property
    def cell_number(self) -> int:
        """Of the running cell. IPython 9 raises `execution_count` before a cell, and older ones after it."""
        return int(self.ipython.displayhook.prompt_count)

    def variables(self) -> dict[str, Any]:
        """As `%who` sees them."""
        hidden, absent = self.ipython.user_ns_hidden, object()
        return {
            name: value
            for name, value in self.ipython.user_ns.copy().items()
            if not name.startswith("_") and hidden.get(name, absent) is not value
        }

    def namespace(self) -> dict[str, Any]:
        """The variables with those that `%who` hides: names with an underscore, and the cells' results."""
        hidden = {name: it for name, it in self.ipython.user_ns.copy().items() if _PRIVATE_NAME.match(name)}
        return hidden | self.variables()

    def users_variables(self) -> dict[str, Any]:
        """With those that start with an underscore, such as `_df`."""
        shown, everything = self.variables(), self.ipython.user_ns.copy().items()
        return {
            name: it
            for name, it in everything
            if name in shown or (name[:1] == "_" and not IPYTHONS_NAMES.fullmatch(name))
        }

    def bind(self, name: str, value: object) -> None:
        self.ipython.user_ns[name] = value

    def before_python(self) -> None:
        """From now on, modules beside the notebook can be imported. As in IPython, they hide none of Python's own."""
        if self.ipython.meta.pop(FOLDER_IS_DUE, False) and "" not in sys.path:
            sys.path.insert(next((place for place, it in enumerate(sys.path) if it.endswith("-packages")), 0), "")

    def run(self, source: str) -> None:
        """Run IPython's syntax as a part of the running cell."""
        self.ipython.ex(self.ipython.transform_cell(source))

    @contextlib.contextmanager
    def unwatched(self) -> Iterator[None]:
        """Inside, those who are `watching_cells` hear of none. Other extensions, such as `%autoreload`, still do."""
        was, self._is_unwatched = self._is_unwatched, True
        try:
            yield
        finally:
            self._is_unwatched = was

    def exchange(self, name: str, value: T) -> T | None:
        """Leave a value for when the extension is next loaded, and take the one that was left before."""
        earlier: T | None = self.ipython.meta.get(key := f"turnwise_{name}")
        self.ipython.meta[key] = value
        return earlier

    def earlier_cells(self, after: int) -> list[EarlierCell]:
        """Those before the running one. Before IPython 9, only the last error is kept."""
        history, last_error = self.ipython.history_manager, self._last_error()
        errors, cells = getattr(history, "exceptions", {}), []
        for _, number, text in history.get_range(start=after + 1, stop=max(self.cell_number, after + 1)):
            stored = errors.get(number, {})
            lines = [] if stored.get("ename") == "KeyboardInterrupt" else stored.get("traceback", [])
            cells.append(EarlierCell(number, text, last_error.get(number), "\n".join(lines), stored.get("ename", "")))
        return cells

    def _last_error(self) -> dict[int, BaseException]:
        """By the number of its cell, which is found by the code that the traceback points into."""
        if not isinstance(error := getattr(sys, "last_value", None), Exception):
            return {}
        files = [frame.f_code.co_filename for frame, _ in traceback.walk_tb(error.__traceback__)]
        history = self.ipython.history_manager
        sources = history.input_hist_parsed
        failed = getattr(history, "exceptions", range(len(sources)))
        numbers = {code.strip(): number for number, code in enumerate(sources) if number in failed}
        for file in [*files, getattr(error, "filename", None) if isinstance(error, SyntaxError) else None]:
            if file and (number := numbers.get("".join(linecache.getlines(file)).strip())):
                return {number: error}
        return {}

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
        """`before` is told whether the cell is the user's. `after` gets None for a front end's own code.

        If `after` raises a TurnwiseError, the user's cell fails with it.
        """

        def pre_run_cell(info: Any) -> None:
            if self._is_unwatched:
                return
            self.running_cell = (self._cell_id(info), info.raw_cell or "") if info.store_history else None
            before(bool(info.store_history))

        def post_run_cell(result: Any) -> None:
            if self._is_unwatched:
                return
            self.running_cell = None
            if result is None or result.info is None or not result.info.store_history or not result.execution_count:
                after(None)
                return
            error = result.error_before_exec or result.error_in_exec
            try:
                id, text = self._cell_id(result.info), result.info.raw_cell or ""
                after(FinishedCell(result.execution_count, id, text, error))
            except TurnwiseError as objection:
                result.error_in_exec = objection  # ipykernel reads this after the event
                self.ipython.showtraceback()

        with contextlib.ExitStack() as undo:
            for callback in (pre_run_cell, post_run_cell):
                self.ipython.events.register(callback.__name__, callback)
                undo.callback(self.ipython.events.unregister, callback.__name__, callback)
            yield

    def _cell_id(self, info: Any) -> str | None:
        """A server's request gets its cell's id from the page, after ipykernel has looked for one."""
        request = kernel.get_parent("shell") if (kernel := getattr(self.ipython, "kernel", None)) else {}
        is_this_cells = request.get("content", {}).get("code") == info.raw_cell
        return info.cell_id or (request.get("metadata", {}).get("cellId") if is_this_cells else None)
