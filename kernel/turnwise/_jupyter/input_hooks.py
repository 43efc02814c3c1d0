"""Getting at a cell's text before IPython does, to run it, to keep it as typed, and to complete it."""

import contextlib
import inspect
import re
from collections.abc import Callable, Coroutine, Iterator
from typing import Any, Protocol

from IPython.core.async_helpers import _asyncio_runner
from IPython.core.inputtransformer2 import HelpEnd
from IPython.core.prefilter import PrefilterChecker
from msgspec import Struct

from turnwise._driver.events import Json
from turnwise._jupyter.frontend import Frontend
from turnwise._jupyter.magic_table import MagicTable
from turnwise._jupyter.patching import patched
from turnwise._jupyter.shell import Shell


class OurCell(Struct, frozen=True):
    """Two ways to run a cell that is not Python. Clicks reach only a cell that awaits."""

    awaiting: Callable[[], Coroutine[Any, Any, object]]
    blocking: Callable[[], object]


class Completer(Protocol):
    """`complete` and `inspect` return a reply for the kernel, or None where the text is Python's."""

    def complete(self, code: str, cursor: int) -> Json | None: ...
    def inspect(self, code: str, cursor: int) -> Json | None: ...
    def python_starts_at(self, code: str) -> int: ...


@contextlib.contextmanager
def taking_cells(shell: Shell, frontend: Frontend, claim: Callable[[str, bool], OurCell | str]) -> Iterator[None]:
    """`claim` gets a cell's text and whether it is the user's. It returns our cell, or the Python to run."""
    ipython = shell.ipython
    # By request. ipykernel transforms a cell twice, and fails if it awaits only the second time.
    claimed: dict[str, OurCell | str] = {}

    def transform(lines: list[str]) -> list[str]:
        request = frontend.current_request()
        id, content = request.get("msg_id", ""), request.get("content", {})
        code = content.get("code", "")
        if "".join(lines) not in (code, code + "\n"):
            return lines  # not the cell itself, but code that it runs
        if id not in claimed:
            claimed.clear()
            claimed[id] = claim(code, not content.get("silent") and content.get("store_history", True))
        if isinstance(meaning := claimed[id], str):
            return lines if meaning in (code, "") else meaning.splitlines(keepends=True)
        can_await = frontend.hears_clicks and ipython.autoawait and ipython.loop_runner is _asyncio_runner
        call = "await get_ipython()._turnwise_await()" if can_await else "get_ipython()._turnwise_block()"
        return [call + "\n", "\n"]  # a lone line would go through the prefilter too

    def begin() -> OurCell:
        ((id, cell),) = claimed.items()
        assert isinstance(cell, OurCell)
        claimed[id] = ""  # from here on, the same text is Python that Claude runs
        return cell

    async def run_awaiting() -> None:
        await begin().awaiting()

    def run_blocking() -> None:
        begin().blocking()

    with patched(ipython, "_turnwise_await", run_awaiting), patched(ipython, "_turnwise_block", run_blocking):
        ipython.input_transformers_cleanup.insert(0, transform)
        try:
            yield
        finally:
            ipython.input_transformers_cleanup.remove(transform)


@contextlib.contextmanager
def keeping_prose_as_typed(shell: Shell, magics: MagicTable) -> Iterator[None]:
    class QuestionOrHelp(HelpEnd):
        """`%ask why?` is a question, not a request for help on `why`."""

        @classmethod
        def find(cls, tokens_by_line: Any) -> Any:
            return super().find([line for line in tokens_by_line if not is_ours(line)])  # type: ignore[no-untyped-call]

    def is_ours(tokens: Any) -> bool:
        text = next((token.line for token in tokens if token.string.strip()), "")
        magic = re.match(r"\s*(?:[\w.]+\s*=\s*)?%([\w:-]+)\s", text)
        return magic is not None and magic[1] in magics.ours

    class NoAutomagic(PrefilterChecker):
        """A mistyped variable called `review` or `clear` must not run the command."""

        def check(self, line_info: Any) -> Any:
            is_bare = line_info.ifun in magics.ours and not line_info.esc
            return prefilters.get_handler_by_name("normal") if is_bare else None

    prefilters, transformers = (
        shell.ipython.prefilter_manager,
        shell.ipython.input_transformer_manager.token_transformers,
    )
    with contextlib.ExitStack() as undo:
        if HelpEnd in transformers:
            transformers[index := transformers.index(HelpEnd)] = QuestionOrHelp
            undo.callback(transformers.__setitem__, index, HelpEnd)
        checker = NoAutomagic(shell=shell.ipython, prefilter_manager=prefilters, priority=1)  # type: ignore[no-untyped-call]
        undo.callback(prefilters.unregister_checker, checker)
        yield


@contextlib.contextmanager
def completing(shell: Shell, completer: Completer) -> Iterator[None]:
    def ours_first(ours: Callable[[str, int], Json | None], pythons: Callable[..., Any]) -> Callable[..., Any]:
        async def handle(code: str, cursor: int | None, *arguments: Any) -> Any:
            cursor = len(code) if cursor is None else cursor
            if (reply := ours(code, cursor)) is not None:
                return reply
            # Blanked, not cut, so that positions in the reply still hold.
            start = completer.python_starts_at(code)
            theirs = pythons(re.sub(r"\S", " ", code[:start]) + code[start:], cursor, *arguments)
            return await theirs if inspect.isawaitable(theirs) else theirs

        return handle

    kernel = shell.ipython.kernel
    with (
        patched(kernel, "do_complete", ours_first(completer.complete, kernel.do_complete)),
        patched(kernel, "do_inspect", ours_first(completer.inspect, kernel.do_inspect)),
    ):
        yield
