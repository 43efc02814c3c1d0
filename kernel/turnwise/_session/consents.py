"""The requests that wait for a decision, and what the user has said "always" to."""

import threading
from collections.abc import Callable
from pathlib import Path

from turnwise._driver import wire
from turnwise._driver.events import Decided, PermissionAsked
from turnwise._session.approvals import COVERED, WITHDRAWN, Decision, Request
from turnwise._session.host import Host
from turnwise._session.reply import Asked, Listener


class Consents:
    """Shares the conversation's lock."""

    def __init__(self, lock: threading.RLock, host: Host, folder: Path) -> None:
        self.always: set[str] = set()  # the scopes that are allowed for this conversation
        self._pending: dict[str, Request] = {}
        self._lock, self._host, self._folder = lock, host, folder

    def pending(self) -> tuple[Request, ...]:
        with self._lock:
            return tuple(self._pending.values())

    def ask_for_cli(self, asked: PermissionAsked, listener: Listener, write: Callable[[bytes], None]) -> None:
        request = Request(asked, self._folder)

        def answer(decision: Decision) -> None:
            if decision is not WITHDRAWN:
                write(wire.reply_line(asked.id, request.reply(decision)))

        request.when_settled(answer)
        self.ask(request, listener)

    def ask(self, request: Request, listener: Listener) -> None:
        """Get a decision, from an earlier "always" or from the host, and tell `listener`."""
        asked = request.asked

        def record(decision: Decision) -> None:
            with self._lock:
                del self._pending[asked.id]
                if decision.always and request.scope:
                    self.always.add(request.scope)
                listener(Decided(asked.call_id, decision.allowed, decision.note))
                for other in self.pending():
                    self._apply_always(other)
                self._host.changed()

        with self._lock:
            self._pending[asked.id] = request
            request.when_settled(record)
            self._host.review(request)
            self._apply_always(request)
            if request.decision is None:
                self._host.decide(request)
            if request.decision is None:
                listener(Asked(asked.call_id))
                self._host.changed()

    def withdraw(self, id: str | None = None) -> None:
        """One request, or all of them."""
        for request in self.pending():
            if id in (None, request.asked.id):
                request.settle(WITHDRAWN)

    def _apply_always(self, request: Request) -> None:
        if request.scope in self.always:
            request.settle(COVERED)
