"""One CLI from its start to its end, with all that holds for it alone and is forgotten with it."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import Any
from uuid import uuid4

from turnwise._cli.process import Invocation, Process
from turnwise._cli.project import Project
from turnwise._driver import events as e
from turnwise._driver import wire
from turnwise._driver.effects import Kind
from turnwise._session.alarm import Alarm
from turnwise._session.exchange import Checkpoint
from turnwise._session.reply import Reply
from turnwise._session.startup import Startup

START_SECONDS = 90
_GONE = e.ControlReply("", {}, "The CLI stopped before it answered.")


class Run:
    """Shares the conversation's lock, and holds it when it calls back. After `stop` it is silent and writes nothing.

    `on_lost` gets the reason, and the uuid of a submission that was still unread in the pipe.
    """

    def __init__(
        self,
        lock: threading.RLock,
        prepare: Callable[[], AbstractContextManager[Startup]],
        on_ready: Callable[[e.Json], None],
        on_event: Callable[["Run", e.Event], None],
        on_lost: Callable[[str, str | None], None],
    ) -> None:
        self.is_ready = False
        self.project: Project | None = None
        self.recap = ""  # for the next message
        self.checkpoint: Checkpoint | None = None  # the newest message of the running turn
        self.api_error = ""  # what the running turn failed with
        self._lock, self._prepare = lock, prepare
        self._on_ready, self._on_event, self._on_lost = on_ready, on_event, on_lost
        self._is_stopped = False
        self._last_write: tuple[str, int] | None = None  # the uuid, and where its line starts
        self._awaited: dict[str, Callable[[e.ControlReply], None]] = {}
        self._session_id = ""
        self._alarm = Alarm(self._too_slow)
        self._alarm.set(START_SECONDS)
        self.process = Process(self._invocation, self._read, self._exited)

    def send(self, reply: Reply) -> None:
        submission = reply.submission
        if submission.kind is Kind.COMMAND:
            line = wire.command_line(submission.uuid, submission.text)
        else:
            recap, self.recap = self.recap, ""
            line = wire.message_line(submission.uuid, submission.text, [*filter(None, [recap]), *reply.context])
            if recap:
                reply.listener(e.Notice("The CLI here lacks the earlier turns, so Claude goes on from their text."))
        self._last_write = submission.uuid, self.process.write(line)

    def write(self, line: bytes) -> None:
        with self._lock:
            if not self._is_stopped:
                self.process.write(line)

    def request(self, subtype: str, on_reply: Callable[[e.ControlReply], None] | None = None, **fields: Any) -> None:
        id = str(uuid4())
        if on_reply is not None:
            self._awaited[id] = on_reply
        self.write(wire.request_line(id, subtype, **fields))

    def stop(self, *, gently: bool) -> None:
        self._is_stopped, awaited, self._awaited = True, self._awaited, {}
        self._alarm.cancel()
        self.process.stop(gently=gently)
        for on_reply in awaited.values():
            on_reply(_GONE)

    @contextlib.contextmanager
    def _invocation(self) -> Iterator[Invocation]:
        with self._prepare() as startup:
            with self._lock:
                self.recap = startup.recap
                self.project = startup.project
                self.request("initialize", self._initialized, **startup.initialize)
            yield startup.invocation

    def _initialized(self, reply: e.ControlReply) -> None:
        if reply.error is None:
            self.is_ready = True
            self._alarm.cancel()
            self._on_ready(reply.body)
        elif not self._is_stopped:
            self._on_lost(f"The CLI refused to start: {reply.error}", None)

    def _read(self, events: list[e.Event]) -> None:
        with self._lock:
            for event in events:
                if not self._is_stopped:
                    self._take(event)

    def _take(self, event: e.Event) -> None:
        match event:
            case e.ControlReply(id):
                if id in self._awaited:
                    self._awaited.pop(id)(event)
                return
            case e.Init(session_id):
                self._session_id, self.api_error = session_id, ""
            case e.Stored(uuid) if uuid:
                self.checkpoint = Checkpoint(self._session_id, uuid)
            case e.ApiFailed(kind):
                self.api_error = kind
            case e.Result(text) if not self.is_ready:
                self.process.note(text)  # why it is about to exit
        self._on_event(self, event)

    def _exited(self, reason: str) -> None:
        with self._lock:
            if not self._is_stopped:
                uuid, start = self._last_write or (None, 0)
                self._on_lost(reason, uuid if start >= self.process.bytes_read_by_cli else None)

    def _too_slow(self) -> None:
        with self._lock:
            if not (self.is_ready or self._is_stopped):
                self._on_lost(self.process.explain(f"The CLI did not start within {START_SECONDS} s."), None)
