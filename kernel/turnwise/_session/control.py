"""The requests that run beside the turns, in both directions: ours to the CLI, and its own for consent and tools."""

import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any
from uuid import uuid4

from turnwise._cli.process import Process
from turnwise._driver import events as e
from turnwise._driver import wire
from turnwise._session.approvals import WITHDRAWN, Decision, Request
from turnwise._session.host import Host
from turnwise._session.reply import Asked, Decided, Listener
from turnwise._session.routing import Router

_GONE = e.ControlReply("", {}, "The CLI stopped before it answered.")


class Control:
    """Shares the conversation's lock."""

    def __init__(self, lock: threading.RLock, host: Host, router: Router, folder: Path) -> None:
        self.pending: dict[str, Request] = {}
        self.always: set[str] = set()  # the scopes that the user has allowed for this conversation
        self._lock, self._host, self._router, self._folder = lock, host, router, folder
        self._process: Process | None = None
        self._awaited: dict[str, Callable[[e.ControlReply], None]] = {}

    def attach(self, process: Process) -> None:
        self._process = process

    def detach(self) -> None:
        self._process, awaited, self._awaited = None, self._awaited, {}
        for request in list(self.pending.values()):
            request.settle(WITHDRAWN)
        for on_reply in awaited.values():
            on_reply(_GONE)

    def request(self, subtype: str, on_reply: Callable[[e.ControlReply], None] | None = None, **fields: Any) -> None:
        if self._process is not None:
            id = str(uuid4())
            if on_reply is not None:
                self._awaited[id] = on_reply
            self._process.write(wire.request_line(id, subtype, **fields))

    def receive(self, event: e.Event) -> None:
        match event:
            case e.ControlReply(id) if id in self._awaited:
                self._awaited.pop(id)(event)
            case e.PermissionAsked():
                self._on_permission(event)
            case e.RequestCancelled(id) if id in self.pending:
                self.pending[id].settle(WITHDRAWN)
            case e.McpMessage(id, message):
                write = self._writer()
                self._host.serve(message, lambda answer: write(wire.reply_line(id, {"mcp_response": answer})))
            case e.UnknownRequest(id):
                self._writer()(wire.refusal_line(id, "Turnwise does not support this request."))

    def ask(self, request: Request, listener: Listener) -> None:
        """Get a decision, from an earlier "always" or from the host, and tell `listener`."""
        asked = request.asked

        def record(decision: Decision) -> None:
            with self._lock:
                self.pending.pop(asked.id, None)
                if decision.always and request.scope:
                    self.always.add(request.scope)
                listener(Decided(asked.call_id, decision.allowed, decision.note))
                for other in list(self.pending.values()):
                    self._apply_always(other)
                self._host.changed()

        with self._lock:
            self.pending[asked.id] = request
            request.when_settled(record)
            self._host.review(request)
            if not self._apply_always(request):
                self._host.decide(request)
            if request.decision is None:
                listener(Asked(asked.call_id))
                self._host.changed()

    def _apply_always(self, request: Request) -> bool:
        if covered := request.scope in self.always:
            request.settle(Decision(True, "Allowed by your earlier “always”"))
        return covered

    def _on_permission(self, asked: e.PermissionAsked) -> None:
        request, write = Request(asked, self._folder), self._writer()

        def answer(decision: Decision) -> None:
            if decision is not WITHDRAWN:
                write(wire.reply_line(asked.id, request.reply(decision)))

        request.when_settled(answer)
        self.ask(request, self._router.for_call(asked.call_id, asked.task_id))

    def _writer(self) -> Callable[[bytes], None]:
        """Writes to the CLI that is running now, and never to its successor."""
        process = self._process

        def write(line: bytes) -> None:
            with self._lock:
                if process is not None and process is self._process:
                    process.write(line)

        return write
