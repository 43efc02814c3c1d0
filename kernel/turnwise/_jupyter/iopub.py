"""Hearing all that the kernel publishes, and talking to the page, which the kernel has no public way to do.

A page's messages come on the control channel, whose thread is free even while a cell blocks. They are comm messages
for one id, which the kernel announces in the metadata of every status. So a page never speaks to a kernel that would
not understand it, and other front ends are sent nothing new.
"""

import contextlib
import functools
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any
from uuid import uuid4

from msgspec import Struct

from turnwise._driver import fields
from turnwise._driver.events import Json
from turnwise._jupyter.cell_outputs import Observer
from turnwise._jupyter.patching import patched
from turnwise._jupyter.server_runs import ServerRun, is_run_by_server
from turnwise._jupyter.shell import Shell
from turnwise._session.alarm import Alarm

_ANNOUNCE_SECONDS = 1


def _unpacked(message: Json | str, content: Json | None, parent: Json | None) -> tuple[str, Json, Json]:
    """What an observer gets, from either way of calling `Session.send`."""
    if isinstance(message, str):
        return message, content or {}, parent or {}
    return message["header"]["msg_type"], message["content"], message["parent_header"]


class IopubListeners(Struct, frozen=True):
    """Who hears of what."""

    observers: Sequence[Observer]  # of all that is published
    page_message: Callable[[str, Json], None]  # on the control thread, with the page's session id
    server_run: Callable[[Json], None]  # of a request that the server has made, before any observer does


class Iopub:
    """Any thread may send."""

    def __init__(self, shell: Shell) -> None:
        self._kernel: Any = getattr(shell.ipython, "kernel", None)
        self._id, self._pid = uuid4().hex[:8], os.getpid()
        self._running: Json | None = None  # the request of the cell that is running
        self._server_run: ServerRun | None = None  # the latest
        self._has_had_a_page = False
        self._announcement = Alarm(self._announce)

    @contextlib.contextmanager
    def tapped(self, running: Json, listeners: IopubListeners) -> Iterator[None]:
        """`running` is the request of the cell that is loading the extension, if any."""
        session, handlers = self._kernel.session, self._kernel.control_handlers
        self._send, self._running, self._listeners = session.send, running or None, listeners
        with patched(session, "send", self._tap):
            handlers["comm_msg"] = self._receive
            self._announce()
            self._begin(running)
            try:
                yield
            finally:
                del handlers["comm_msg"]
                self._running = None

    def send_to_pages(self, data: Json) -> None:
        with contextlib.suppress(RuntimeError, AttributeError):  # the kernel is shutting down
            self._send(self._kernel.iopub_socket, "comm_msg", {"comm_id": self._id, "data": data})

    def _receive(self, _stream: Any, _ident: Any, message: Json) -> None:
        if message["content"].get("comm_id") == self._id:
            self._has_had_a_page = True
            self._announcement.set_while(self._running is not None, _ANNOUNCE_SECONDS)
            self._listeners.page_message(
                str(message["header"].get("session")), fields.mapping(message["content"], "data")
            )

    def _tap(
        self, stream: Any, message: Json | str, content: Any = None, parent: Any = None, *rest: Any, **options: Any
    ) -> Any:
        if os.getpid() != self._pid:  # a forked child's locks may never be released
            return self._send(stream, message, content, parent, *rest, **options)
        kind, body, request = _unpacked(message, content, parent)
        if kind == "execute_input":
            self._begin(request)
        if (run := self._server_run) is not None and run.request["msg_id"] != request.get("msg_id"):
            run = None
        if kind == "status":
            if run is not None and body.get("execution_state") == "idle":
                run.end()
            if request.get("content", {}).get("comm_id") == self._id:
                return None  # its `idle` would tell the page and the server that a running cell is over
            self._follow_status(body.get("execution_state"), request)
            options["metadata"] = {**(options.get("metadata") or {}), "turnwise": self._id}
        for observe in self._listeners.observers:
            observe(kind, body, request)
        send = functools.partial(self._send, stream, message, content, parent, *rest, **options)
        return send() if run is None else run.relay(kind, body, send)

    def _begin(self, request: Json) -> None:
        if is_run_by_server(request):
            self._server_run = ServerRun(request, functools.partial(self._send, self._kernel.iopub_socket))
            self._listeners.server_run(request)

    def _follow_status(self, state: object, request: Json) -> None:
        if request.get("msg_type") == "execute_request":
            self._running = request if state == "busy" else None
            self._announcement.set_while(state == "busy" and self._has_had_a_page, _ANNOUNCE_SECONDS)

    def _announce(self) -> None:
        """A page that is reloaded during a cell would hear no status until that cell had ended."""
        if (request := self._running) is None:
            return
        self._publish_status("busy", request)
        self._announcement.set_while(self._has_had_a_page, _ANNOUNCE_SECONDS)
        if self._running is None:  # it ended just then, and its `idle` may have gone first
            self._publish_status("idle", request)

    def _publish_status(self, state: str, request: Json) -> None:
        self._send(
            self._kernel.iopub_socket, "status", {"execution_state": state}, request, metadata={"turnwise": self._id}
        )
