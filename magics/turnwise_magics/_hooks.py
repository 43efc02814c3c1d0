"""Where we meet IPython: its input transformers, its table of magics, and its completion. All of it can be undone."""

import contextlib
import re
import threading
from collections.abc import Callable
from typing import Any

from IPython.core.async_helpers import _asyncio_runner
from IPython.core.inputtransformer2 import HelpEnd
from IPython.core.magic import no_var_expand
from IPython.core.prefilter import PrefilterChecker

from turnwise._cells import completion, steps
from turnwise._cells.notebook import OUR_CELLS, Notebook
from turnwise._cells.reading import Call, Python, Step, read
from turnwise._namespace.capture import patched
from turnwise._session import commands

_COMMAND_LIST_SECONDS = 10


class _Shown(str):
    """An answer that is in the cell already: `x = %ask …` binds it, and IPython does not print it again."""

    def _ipython_display_(self) -> None:
        pass


def install(notebook: Notebook, undo: contextlib.ExitStack) -> None:
    listed = _register_magics(notebook, undo)
    _keep_prose_as_typed(notebook, undo)
    if notebook.frontend.kernel is not None:
        _take_whole_cells(notebook, undo, listed)
        _complete(notebook, undo)


def _register_magics(notebook: Notebook, undo: contextlib.ExitStack) -> threading.Event:
    """These serve a magic inside other code, which has to block. Returns an event for the CLI's commands."""
    assert notebook.shell.magics_manager is not None
    tables, listed = notebook.shell.magics_manager.magics, threading.Event()

    def register(name: str, help: str) -> None:
        @no_var_expand
        def magic(line: str, body: str | None = None) -> str | None:
            value = notebook.run_blocking(lambda cell: steps.run(notebook, cell, [Call(name, line, body)]))
            return _Shown(value) if isinstance(value, str) else None

        magic.__doc__ = help
        notebook.registered.add(name)
        for table in (tables["line"], tables["cell"]):
            if name in table:
                undo.callback(table.update, {name: table[name]})
            undo.callback(table.pop, name)
            table[name] = magic

    def register_commands() -> None:
        names = notebook.names()
        for name, command in commands.index(notebook.conversation.facts.commands).items():
            if name not in {*names.ipython_lines, *names.ipython_cells, *notebook.registered}:
                register(name, command.description)
        listed.set()

    for name, magic in notebook.magics.items():
        register(name, f"{magic.usage}\n\n{magic.help}")
    register("clear", "Start a new conversation. Variables and files stay.")
    notebook.on_commands.append(register_commands)
    return listed


def _take_whole_cells(notebook: Notebook, undo: contextlib.ExitStack, listed: threading.Event) -> None:
    """Turn a cell that is ours into one `await`, before IPython rewrites its text. Clicks reach only such a cell."""
    shell, plan = notebook.shell, list[Step]()

    def transform(lines: list[str]) -> list[str]:
        request = notebook.frontend.current_request().get("content", {})
        code = request.get("code", "")
        if "".join(lines) not in (code, code + "\n") or notebook.desk.is_serving:
            return lines  # not the cell itself, but code that it runs
        is_users = not request.get("silent") and request.get("store_history", True)
        meaning = read(code, notebook.names(), prose=notebook.prose and is_users)
        if isinstance(meaning, Python):
            if not listed.is_set() and notebook.conversation.starting() and _has_unknown_magic(notebook, code):
                listed.wait(_COMMAND_LIST_SECONDS)
            return meaning.source.splitlines(keepends=True) if meaning.source != code else lines
        plan[:] = meaning
        notebook.interrupts.defer_for_this_request()
        can_await = shell.autoawait and shell.loop_runner is _asyncio_runner
        return [OUR_CELLS[0 if can_await else 1] + "\n", "\n"]  # a lone line would go through the prefilter too

    async def run_awaiting() -> None:
        with notebook.cell(blocking=False) as cell:
            await steps.run(notebook, cell, plan[:])

    def run_blocking() -> None:
        notebook.run_blocking(lambda cell: steps.run(notebook, cell, plan[:]))

    undo.enter_context(patched(shell, "_turnwise_await", run_awaiting))
    undo.enter_context(patched(shell, "_turnwise_block", run_blocking))
    shell.input_transformers_cleanup.insert(0, transform)
    undo.callback(shell.input_transformers_cleanup.remove, transform)


def _has_unknown_magic(notebook: Notebook, code: str) -> bool:
    used = set(re.findall(r"^[ \t]*%([a-z][\w-]*)", code, re.MULTILINE))
    return bool(used - {*notebook.names().ipython_lines, *notebook.registered})


def _keep_prose_as_typed(notebook: Notebook, undo: contextlib.ExitStack) -> None:
    class QuestionOrHelp(HelpEnd):
        """`%ask why?` is a question, not a request for help on `why`."""

        @classmethod
        def find(cls, tokens_by_line: Any) -> Any:
            return super().find([line for line in tokens_by_line if not is_ours(line)])  # type: ignore[no-untyped-call]

    def is_ours(tokens: Any) -> bool:
        text = next((token.line for token in tokens if token.string.strip()), "")
        magic = re.match(r"\s*(?:[\w.]+\s*=\s*)?%([\w:-]+)\s", text)
        return magic is not None and magic[1] in notebook.registered

    class NoAutomagic(PrefilterChecker):
        """A mistyped variable called `review` or `clear` must not run the command."""

        def check(self, line_info: Any) -> Any:
            is_bare = line_info.ifun in notebook.registered and not line_info.esc
            return shell.prefilter_manager.get_handler_by_name("normal") if is_bare else None

    shell: Any = notebook.shell
    transformers = shell.input_transformer_manager.token_transformers
    if HelpEnd in transformers:
        transformers[index := transformers.index(HelpEnd)] = QuestionOrHelp
        undo.callback(transformers.__setitem__, index, HelpEnd)
    checker = NoAutomagic(shell=shell, prefilter_manager=shell.prefilter_manager, priority=1)
    undo.callback(shell.prefilter_manager.unregister_checker, checker)


def _complete(notebook: Notebook, undo: contextlib.ExitStack) -> None:
    kernel = notebook.frontend.kernel

    def ours_first(ours: Callable[[Notebook, str, int], Any], pythons: Callable[..., Any]) -> Callable[..., Any]:
        async def handle(code: str, cursor: int | None, *arguments: Any) -> Any:
            cursor = len(code) if cursor is None else cursor
            if (reply := ours(notebook, code, cursor)) is not None:
                return reply
            # Blanked, not cut, so that positions in the reply still hold.
            start = completion.python_starts_at(notebook, code)
            reply = pythons(re.sub(r"\S", " ", code[:start]) + code[start:], cursor, *arguments)
            return await reply if hasattr(reply, "__await__") else reply

        return handle

    undo.enter_context(patched(kernel, "do_complete", ours_first(completion.complete, kernel.do_complete)))
    undo.enter_context(patched(kernel, "do_inspect", ours_first(completion.inspect, kernel.do_inspect)))
