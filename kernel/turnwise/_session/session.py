"""`turnwise.Session`: a conversation for plain Python."""

import asyncio
import contextlib
import os
import threading
import warnings
import weakref
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self, TypeVar, overload

from turnwise._cli.options import Options, checked
from turnwise._driver.effects import Kind, Submission
from turnwise._driver.events import Decided, Notice
from turnwise._session import commands
from turnwise._session.approvals import Decision, Request
from turnwise._session.conversation import Conversation
from turnwise._session.host import Host
from turnwise._session.reply import Detailed, Reply
from turnwise._session.typed import Shape

T = TypeVar("T")
Approve = Callable[[str, dict[str, Any]], bool]


class Session:
    """A conversation of one's own, with one long-lived CLI. It needs no IPython, and any thread may use it.

    >>> with Session(model="sonnet") as session:
    ...     session.ask("Name three plotting libraries.", returns=list[str])

    `approve(tool, input)` is called, on a thread of its own, for each tool that needs approval. Without it those are
    denied, with a warning. `cwd` and `env` are the CLI's. The other arguments are the settings of the same names.
    """

    def __init__(
        self,
        *,
        cli: str | os.PathLike[str] | None = None,
        model: str | None = None,
        effort: str | None = None,
        permission_mode: str = "default",
        allowed_tools: Sequence[str] = (),
        max_budget_usd: float | None = None,
        append_system_prompt: str | None = None,
        cli_args: Sequence[str] = (),
        approve: Approve | None = None,
        cwd: str | os.PathLike[str] | None = None,
        env: Mapping[str, str] | None = None,
    ) -> None:
        options = Options(
            checked("cli", cli),
            checked("model", model),
            checked("effort", effort),
            checked("permission_mode", permission_mode),
            checked("allowed_tools", allowed_tools),
            checked("max_budget_usd", max_budget_usd),
            checked("append_system_prompt", append_system_prompt),
            checked("cli_args", cli_args),
        )
        self._host = _Program(approve)
        self._conversation = Conversation(options, self._host, Path(cwd or "."), os.environ if env is None else env)
        self._host.state_changed = threading.Condition(self._conversation.lock)
        self._close = weakref.finalize(self, self._conversation.close)
        self._conversation.start()

    @overload
    def ask(self, text: str) -> str: ...
    @overload
    def ask(self, text: str, *, returns: type[T]) -> T: ...
    @overload
    def ask(self, text: str, *, returns: object) -> Any: ...
    def ask(self, text: str, *, returns: object = None) -> Any:
        """Send a message exactly as it is, and return the answer: its text, or a validated `returns`."""
        shape = Shape(returns)
        return shape.value(self._wait(self._message(text, shape)))

    @overload
    async def ask_async(self, text: str) -> str: ...
    @overload
    async def ask_async(self, text: str, *, returns: type[T]) -> T: ...
    @overload
    async def ask_async(self, text: str, *, returns: object) -> Any: ...
    async def ask_async(self, text: str, *, returns: object = None) -> Any:
        """`ask`, awaitable. Cancelling it withdraws the message, or interrupts its turn."""
        shape, loop, ended = Shape(returns), asyncio.get_running_loop(), asyncio.Event()
        reply = self._message(text, shape)

        def wake(_: Reply) -> None:
            with contextlib.suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(ended.set)

        reply.on_end.append(wake)
        self._conversation.submit(reply)
        try:
            await ended.wait()
        finally:
            self._conversation.withdraw(reply)
        return shape.value(self._answer(reply))

    def command(self, line: str) -> str:
        """Run one of the CLI's commands, such as `"clear"` or `"/model opus"`, between turns. Returns what it said."""
        name, *arguments = line.strip().lstrip("/%").split(maxsplit=1) or [""]
        self._conversation.start()
        with self._host.state_changed:
            self._host.state_changed.wait_for(lambda: not self._conversation.starting())
        submission = commands.submission(self._conversation.listed_commands(), name, "".join(arguments))
        return self._wait(Reply(submission, self._host.listen))

    def stop(self) -> None:
        """Interrupt the running turn, withdraw what is held, and end background tasks. The conversation is kept."""
        self._conversation.stop()

    def events(self) -> list[str]:
        """The trace, as `%events` prints it."""
        with self._conversation.lock:
            return self._conversation.trace.lines()

    @property
    def cost_usd(self) -> float:
        """The CLI's estimate of what this session has cost, across clears."""
        return self._conversation.facts.spent

    def close(self) -> None:
        """End the CLI and whatever it started."""
        self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _message(self, text: str, shape: Shape) -> Reply:
        return Reply(Submission(Kind.MESSAGE, text, alone=True), self._host.listen, shape.context)

    def _wait(self, reply: Reply) -> str:
        self._conversation.submit(reply)
        try:
            reply.ended.wait()
        finally:
            self._conversation.withdraw(reply)
        return self._answer(reply)

    def _answer(self, reply: Reply) -> str:
        while self._host.warnings:
            warnings.warn(self._host.warnings.pop(0), stacklevel=4)
        return reply.answer()


class _Program(Host):
    def __init__(self, approve: Approve | None) -> None:
        self._approve = approve
        self.warnings: list[str] = []
        self.state_changed = threading.Condition()

    def listen(self, content: object) -> None:
        match content:
            case Notice(text, warning=True) | Detailed(text):
                self.warnings.append(text)
            case Decided(allowed=False, text=text) if self._approve is None:
                self.warnings.append(text)

    def changed(self) -> None:
        with self.state_changed:
            self.state_changed.notify_all()

    def decide(self, request: Request) -> None:
        if self._approve is None:
            super().decide(request)
        else:
            threading.Thread(target=self._consult, args=[self._approve, request], daemon=True).start()

    def _consult(self, approve: Approve, request: Request) -> None:
        allowed = False
        try:
            allowed = approve(request.asked.tool, request.asked.input) is True
        finally:
            request.settle(Decision.allow() if allowed else Decision.deny())
