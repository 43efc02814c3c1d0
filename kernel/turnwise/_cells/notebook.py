"""One shell's conversation, and the parts that serve it. This file only puts them together."""

import contextlib
import threading
from collections.abc import Callable, Coroutine
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from IPython.core.interactiveshell import ExecutionInfo, ExecutionResult, InteractiveShell

from turnwise._cells import configuring
from turnwise._cells.board import Board
from turnwise._cells.cell import Cell, Surroundings, run_to_end
from turnwise._cells.desk import Desk
from turnwise._cells.frontend import Frontend
from turnwise._cells.host import NotebookHost
from turnwise._cells.interrupts import Interrupts, on_main_thread
from turnwise._cells.past import Past
from turnwise._cells.reading import Names, Python, read
from turnwise._cells.replay import Replay
from turnwise._cells.sender import Sender
from turnwise._cells.settings import Turnwise
from turnwise._cells.spill import Spill
from turnwise._driver.events import Json
from turnwise._namespace.cell_log import CellLog
from turnwise._namespace.runner import Output
from turnwise._namespace.tools import Toolbox
from turnwise._session import commands
from turnwise._session.conversation import Conversation

T = TypeVar("T")
OUR_CELLS = ("await get_ipython()._turnwise_await()", "get_ipython()._turnwise_block()")  # as IPython sees them


@dataclass(frozen=True)
class Magic:
    run: Callable[["Notebook", Cell, str, str | None], Coroutine[Any, Any, object]]
    usage: str
    help: str
    choices: tuple[str, ...] = ()  # for Tab


class Notebook:
    def __init__(self, shell: InteractiveShell, magics: dict[str, Magic]) -> None:
        self.shell, self.magics = shell, magics
        self.registered: set[str] = set()  # the names among IPython's magics that are ours
        self.on_commands: list[Callable[[], None]] = [self._warm_up]
        self.frontend, self.desk, self.log = Frontend(shell), Desk(), CellLog()
        self.prose = getattr(self.frontend.kernel, "implementation", None) == "turnwise"  # plain text is a message
        self.interrupts = Interrupts(self.desk.wake)
        self.settings = Turnwise(shell, lambda name, value: configuring.on_config(self, name, value))
        self.conversation = Conversation(self.settings.options(), NotebookHost(self), Path.cwd())
        self.board = Board(self.conversation, self.frontend, self.desk)
        self.sender, self.past, self.replay = Sender(self), Past(self), Replay(self)
        self._around = Surroundings(
            self.conversation,
            self.frontend,
            self.desk,
            self.interrupts,
            self._call_tool,
            self.replay.note_run,
            self.board.refresh,
        )
        self._has_greeted = self._is_warm = False

    def open(self) -> None:
        notebooks[self.shell] = self
        self.shell.configurables.append(self.settings)  # type: ignore[arg-type]
        self.shell.events.register("pre_run_cell", self._before_cell)
        self.shell.events.register("post_run_cell", self._after_cell)
        self.conversation.start()

    def close(self) -> None:
        del notebooks[self.shell]
        self.shell.configurables.remove(self.settings)  # type: ignore[arg-type]
        self.shell.events.unregister("pre_run_cell", self._before_cell)
        self.shell.events.unregister("post_run_cell", self._after_cell)
        self.conversation.close()
        self.board.close()
        self.frontend.close()

    def cell(self, *, blocking: bool, whole: bool = True) -> AbstractContextManager[Cell]:
        self.conversation.check_usable()
        if blocking or not whole:  # the user's code has run before it
            self.frontend.flush()
        return Cell(self._around, self._cell_number(), blocking=blocking, whole=whole).running()

    def run_blocking(self, operation: Callable[[Cell], Coroutine[Any, Any, T]]) -> T:
        with self.cell(blocking=True) as cell:
            return run_to_end(operation(cell))

    def interruptible(self) -> AbstractContextManager[None]:
        return self.interrupts.raising() if on_main_thread() else contextlib.nullcontext()

    def path(self) -> Path | None:
        return self.frontend.notebook_path(self.settings.notebook, self.conversation.folder)

    def names(self) -> Names:
        manager, listed = self.shell.magics_manager, self.conversation.facts.commands
        assert manager is not None
        lines, cells = ({*manager.magics[kind], *manager.lazy_magics} - self.registered for kind in ("line", "cell"))
        return Names(self.magics, commands.index(listed) if listed else None, lines, cells)

    def greet(self, cell: Cell) -> None:
        self.board.appear(cell.outputs)
        if not self._has_greeted:
            self._has_greeted = True
            self.past.offer(cell)

    def _cell_number(self) -> int:
        return int(self.shell.execution_count) - 1

    def _before_cell(self, info: ExecutionInfo) -> None:
        self.interrupts.forget()
        self.frontend.cell_began(is_users=bool(info.store_history))
        self.settings.reflect(**vars(self.conversation.options))  # commands and plans change them too
        if info.store_history:
            self.board.cell_began()
            self.past.timeline.cell_began(self._cell_number(), self.conversation.head, self.log.told)

    def _after_cell(self, result: ExecutionResult | None) -> None:
        self.board.settle()
        self.frontend.cell_ended()
        if result is None or result.info is None or not result.info.store_history or result.execution_count is None:
            return
        if (result.info.transformed_cell or "").startswith(OUR_CELLS):
            return
        meaning = read(result.info.raw_cell or "", self.names(), prose=self.prose)
        if isinstance(meaning, Python):
            source = meaning.source.partition("\n")[2] if meaning.source.startswith("# %%py") else meaning.source
            error = result.error_before_exec or result.error_in_exec
            self.log.add(result.execution_count, result.info.cell_id, source, error)

    def _call_tool(self, name: str, arguments: Json, spill: Spill) -> Output:
        def propose(code: str) -> None:
            self.frontend.propose(code, "%%python\n" if self.prose else "")

        toolbox = Toolbox(
            self.shell, self.log if self.settings.share_cells else None, self.interruptible, propose, spill
        )
        with self.desk.serving():
            return toolbox.call(name, arguments)

    def _warm_up(self) -> None:
        """Once the CLI is up, do the imports that the first answer needs, while the user is still typing."""

        def load() -> None:
            from turnwise._views import markdown

            if self.frontend.kernel is not None:
                from turnwise._views import widgets  # noqa: F401
            markdown.parser()

        if not self._is_warm:
            self._is_warm = True
            threading.Thread(target=load, name="turnwise-warm-up", daemon=True).start()


notebooks: dict[InteractiveShell, Notebook] = {}
