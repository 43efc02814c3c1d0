"""`turnwise.Session`: a conversation for plain Python."""

import asyncio
import contextlib
import functools
import os
import threading
import warnings
import weakref
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self, TypeVar, overload

from turnwise._cli import project
from turnwise._cli.options import Options, checked
from turnwise._cli.tool_profiles import short_name
from turnwise._driver import mentions
from turnwise._driver.effects import Kind, Submission
from turnwise._driver.events import Content, Decided, Decider, Notice
from turnwise._session import commands, mentioned_files
from turnwise._session.approvals import Approver
from turnwise._session.content import Detailed
from turnwise._session.conversation import Conversation
from turnwise._session.futures import wait_for
from turnwise._session.guard.privacy import SECRETS
from turnwise._session.reply import Reply, check_text
from turnwise._session.requests import Decision, Request, ToolRequest
from turnwise._session.subscriptions import StatusChanged
from turnwise._session.typed import Shape

T = TypeVar("T")
Approve = Callable[[str, dict[str, Any]], bool]
_MAX_LATE_WARNINGS = 100


class Session:
    """A conversation of one's own, with one long-lived CLI. It needs no IPython, and any thread may use it.

    >>> with Session(model="sonnet") as session:
    ...     session.ask("Name three plotting libraries.", returns=list[str])

    `approve(tool, input)` is called, on a thread of its own, for each tool that needs approval. Without it those are
    denied, with a warning. `tools` are functions for Claude to call, as with `@turnwise.tool`. `cwd` and `env` are the
    CLI's. The other arguments are the settings of the same names.
    """

    def __init__(
        self,
        *,
        cli: str | os.PathLike[str] | None = None,
        model: str | None = None,
        effort: str | None = None,
        permission_mode: str | None = None,
        allowed_tools: Sequence[str] = (),
        max_budget_usd: float | None = None,
        append_system_prompt: str | None = None,
        cli_args: Sequence[str] = (),
        mask_secrets: bool = True,
        tools: Sequence[Callable[..., Any]] = (),
        approve: Approve | None = None,
        cwd: str | os.PathLike[str] | None = None,
        env: Mapping[str, str] | None = None,
    ) -> None:
        folder, env = Path(cwd or ".").resolve(), os.environ if env is None else env
        options = Options(
            checked("cli", cli),
            checked("model", model),
            checked("effort", effort),
            checked("permission_mode", permission_mode or project.default_mode(folder, env)),
            checked("allowed_tools", allowed_tools),
            checked("max_budget_usd", max_budget_usd),
            checked("append_system_prompt", append_system_prompt),
            checked("cli_args", cli_args),
        )
        approver, privacy = _Callback(approve) if approve else Approver(), SECRETS if mask_secrets else None
        self._tools = None
        if tools:
            from turnwise._session.function_calls import FunctionCalls  # not at the kernel's start

            self._tools = FunctionCalls(tools, masks=mask_secrets)
        self._conversation = Conversation(options, folder, approver, self._tools, env=env, privacy=privacy)
        self._late_warnings: deque[str] = deque(maxlen=_MAX_LATE_WARNINGS)
        self._warns_of = {Decider.NOBODY} if approve else {Decider.NOBODY, Decider.RULE}
        self._changed = threading.Condition()
        self._conversation.subscribe(StatusChanged, functools.partial(_notify, self._changed))
        self._close = weakref.finalize(self, self._conversation.close)
        self._conversation.start()

    @overload
    def ask(self, text: str, *, attach: bool | None = None) -> str: ...
    @overload
    def ask(self, text: str, *, returns: type[T], attach: bool | None = None) -> T: ...
    @overload
    def ask(self, text: str, *, returns: object, attach: bool | None = None) -> Any: ...
    def ask(self, text: str, *, returns: object = None, attach: bool | None = None) -> Any:
        """Send a message exactly as it is, and return the answer: its text, or a validated `returns`.

        `@path` attaches a file in the session's folder. With `attach=True` it may be anywhere, and with `attach=False`
        nothing is attached.
        """
        shape = Shape(returns)
        return shape.value(self._wait(self._message(text, shape, attach)))

    @overload
    async def ask_async(self, text: str, *, attach: bool | None = None) -> str: ...
    @overload
    async def ask_async(self, text: str, *, returns: type[T], attach: bool | None = None) -> T: ...
    @overload
    async def ask_async(self, text: str, *, returns: object, attach: bool | None = None) -> Any: ...
    async def ask_async(self, text: str, *, returns: object = None, attach: bool | None = None) -> Any:
        """`ask`, awaitable. Cancelling it withdraws the message, or interrupts its turn."""
        shape = Shape(returns)
        self._submit(call := self._message(text, shape, attach))
        try:
            if self._tools:
                await self._tools.serve_until_async(call.ended)
            await asyncio.wrap_future(call.ended)
        finally:
            self._conversation.withdraw(call)
        return shape.value(self._answer(call))

    def command(self, line: str) -> str:
        """Run one of the CLI's commands, such as `"clear"` or `"/model opus"`, between turns. Returns what it said."""
        name, *arguments = line.strip().lstrip("/%").split(maxsplit=1) or [""]
        self._conversation.start()
        with self._changed:
            self._changed.wait_for(lambda: not self._conversation.starting())
        self._conversation.check_started()
        submission = commands.submission(self._conversation.commands, name, "".join(arguments))
        return self._wait(_SessionCall(submission, self._late_warnings, self._warns_of))

    def stop(self) -> None:
        """Interrupt the running turn, withdraw what is held, and end background tasks. The conversation is kept."""
        self._conversation.stop()

    def events(self) -> list[str]:
        """The trace, as `%events` prints it."""
        return self._conversation.events()

    @property
    def cost_usd(self) -> float:
        """The CLI's estimate of what this session has cost, across clears."""
        return self._conversation.status().facts.spent

    def close(self) -> None:
        """End the CLI and whatever it started."""
        self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _message(self, text: str, shape: Shape, attach: bool | None) -> "_SessionCall":
        check_text(text)
        call = _SessionCall(Submission(Kind.MESSAGE, text, alone=True), self._late_warnings, self._warns_of)
        call.context, call.mentions = shape.context, () if attach is False else None
        found, folders = list(mentions.find(text)) if attach is None else [], [self._conversation.folder]
        if outside := dict.fromkeys(it for it in found if mentioned_files.is_outside(it, folders)):
            call.mentions = [text[it.start : it.end] for it in found if it not in outside]
            call.warnings += mentioned_files.left_out(outside, folders)
        return call

    def _submit(self, call: "_SessionCall") -> None:
        if self._tools:
            self._tools.check_outside_a_call()
        self._conversation.submit(call)

    def _wait(self, call: "_SessionCall") -> str:
        self._submit(call)
        try:
            if self._tools:
                self._tools.serve_until(call.ended)
            wait_for(call.ended)
        finally:
            self._conversation.withdraw(call)
        return self._answer(call)

    def _answer(self, call: "_SessionCall") -> str:
        for waiting in (self._late_warnings, call.warnings):
            with contextlib.suppress(IndexError):  # another thread may take the last one first
                while True:
                    warnings.warn(waiting.popleft(), stacklevel=4)
        return call.answer()


class _SessionCall(Reply):
    """One call and its own warnings. Those from background work, after it has returned, go to the next call to end."""

    def __init__(self, submission: Submission, late_warnings: deque[str], warns_of: set[Decider]) -> None:
        super().__init__(submission, self._listen)
        self.warnings: deque[str] = deque()
        self._collecting, self._warns_of = self.warnings, warns_of
        self.on_end.append(lambda _: setattr(self, "_collecting", late_warnings))

    def _listen(self, content: Content) -> None:
        match content:
            case Notice(text, warning=True) | Detailed(text):
                self._collecting.append(text)
            case Decided(text=text, by=by) if by in self._warns_of:
                self._collecting.append(text)


class _Callback(Approver):
    """Asks the program's `approve`. That gives only a yes or a no, so it cannot fill in a server's form."""

    def __init__(self, approve: Approve) -> None:
        self._approve = approve

    def decide(self, request: Request) -> None:
        if isinstance(request, ToolRequest):
            threading.Thread(target=self._consult, args=[request], name="turnwise-approve", daemon=True).start()
        else:
            super().decide(request)

    def _consult(self, request: ToolRequest) -> None:
        allowed = False
        try:
            allowed = self._approve(short_name(request.tool), request.arguments) is True
        finally:
            request.settle(Decision.allow() if allowed else Decision.deny())


def _notify(changed: threading.Condition, _: StatusChanged) -> None:
    with changed:
        changed.notify_all()
