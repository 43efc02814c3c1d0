"""The requests that wait for a decision, who makes it, and what the user has said "always" to."""

import threading
from collections.abc import Callable

from turnwise._driver.events import Decided, Json
from turnwise._session.content import Asked, Listener
from turnwise._session.requests import COVERED, WITHDRAWN, Decision, Request, ToolRequest
from turnwise._session.scopes import Scope


class Approver:
    """Whoever decides. This one has nobody to ask. It is called on the worker, while the CLI waits."""

    watches_calls = False  # whether `must_ask`, `before_call` and `call_failed` are called

    def warning(self, tool: str, arguments: Json) -> str:
        """A caution to show with a request, which also keeps "always" from covering it."""
        return ""

    def must_ask(self, tool: str, arguments: Json) -> bool:
        """Whether to ask about this call even where a rule or a mode would allow it."""
        return False

    def before_call(self, call_id: str, tool: str, arguments: Json, *, by_hook: bool) -> None:
        """It may yet be denied. This is called by a hook, unless hooks are off, and again if it is approved."""

    def call_failed(self, call_id: str) -> None:
        """It did run. Its result alone does not tell that from a call which a rule or a hook has blocked."""

    def follow(self, request: Request) -> None:
        """Hears of every request, also one that an "always" is about to settle."""

    def decide(self, request: Request) -> None:
        """Settle it, now or later."""
        request.settle(request.with_nobody_to_ask())


class Approvals:
    """Changed on the worker, and by whichever thread settles a request. Any thread may read it."""

    def __init__(self, approver: Approver, on_change: Callable[[], None]) -> None:
        self._approver, self._on_change = approver, on_change
        self._lock = threading.Lock()
        self._pending: dict[str, Request] = {}
        self._always: frozenset[Scope] = frozenset()
        self._setup: object = None

    @property
    def always(self) -> frozenset[str]:
        """What is allowed for this conversation, in words."""
        return frozenset(map(str, self._always))

    def pending(self) -> tuple[Request, ...]:
        with self._lock:
            return tuple(self._pending.values())

    def ask(self, request: Request, listener: Listener) -> None:
        """Get a decision, from an earlier "always" or from the approver, and tell `listener`."""
        request.when_settled(lambda decision: self._record(request, decision, listener))
        self._approver.follow(request)
        self._apply_always(request)
        try:
            if request.decision is None:
                self._approver.decide(request)
        except Exception as error:  # the CLI is waiting for an answer
            request.settle(Decision.broken(error))
        with self._lock:
            if request.decision is not None:
                return
            self._pending[request.id] = request
            listener(Asked(request.call_id))
        self._on_change()

    def withdraw(self, id: str | None = None) -> None:
        """One request, or all of them."""
        for request in self.pending():
            if id in (None, request.id):
                request.settle(WITHDRAWN)

    def forget_always(self) -> None:
        with self._lock:
            self._always = frozenset()

    def end_always(self, words: str) -> None:
        with self._lock:
            self._always = frozenset(scope for scope in self._always if scope.words != words)

    def note_setup(self, setup: object) -> None:
        """Once the CLI is set up otherwise, the same command may do something else."""
        with self._lock:
            if setup != self._setup:
                self._always = frozenset(scope for scope in self._always if not scope.needs_same_setup)
            self._setup = setup

    def _record(self, request: Request, decision: Decision, listener: Listener) -> None:
        goes_on = decision.allowed or not isinstance(request, ToolRequest)  # a server's tool outlives its question
        with self._lock:
            self._pending.pop(request.id, None)
            if decision.always and request.scope:
                self._always |= request.scope.parts
            listener(Decided(request.call_id, goes_on, decision.note, decision.by))
        for other in self.pending():
            self._apply_always(other)
        self._on_change()

    def _apply_always(self, request: Request) -> None:
        if request.scope and request.scope.parts <= self._always:
            request.settle(COVERED)
