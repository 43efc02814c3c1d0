"""One CLI from its start to its end, with all that holds for it alone and is forgotten with it."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from typing import Any
from uuid import uuid4

from turnwise._cli.process import Invocation, Process
from turnwise._cli.project import Project
from turnwise._driver import events as e
from turnwise._driver import wire
from turnwise._driver.effects import Kind, Outdated
from turnwise._session import startup
from turnwise._session.alarm import Alarm
from turnwise._session.content import Listener
from turnwise._session.exchange import Checkpoint
from turnwise._session.reply import Reply
from turnwise._session.surroundings import Surroundings

START_SECONDS = 90


class CliConnection:
    """A part of the conversation, under whose lock it is called and calls back. After `stop` it does nothing.

    `on_lost` gets the reason, and the uuid of a submission that was still unread in the pipe.
    """

    def __init__(
        self,
        lock: threading.RLock,
        plan: startup.Plan,
        on_ready: Callable[[e.Json], None],
        on_event: Callable[["CliConnection", e.Event], None],
        on_lost: Callable[[str, str | None], None],
    ) -> None:
        self.is_ready = False
        self.project: Project | None = None
        self.checkpoint: Checkpoint | None = None  # the newest message of the running turn
        self.failures: set[e.Failure] = set()  # of the running turn, or else the last one
        self._recap = ""  # for the next message
        self._lock, self._plan = lock, plan
        self._on_ready, self._on_event, self._on_lost = on_ready, on_event, on_lost
        self._is_stopped = False
        self._last_write: tuple[str, int] | None = None  # the uuid, and where its line starts
        self._awaited: dict[str, Callable[[e.ControlReply], None]] = {}
        self._session_id = ""
        self._alarm = Alarm(self._too_slow)
        self._alarm.set(START_SECONDS)
        self.process = Process(self._invocation, self._read, self._exited)

    def send(self, reply: Reply, listener: Listener) -> None:
        submission = reply.submission
        if submission.kind is Kind.COMMAND:
            line = wire.command_line(submission.uuid, submission.text)
        else:
            recap, self._recap = self._recap, ""
            context = [*filter(None, [recap]), *reply.context]
            line = wire.message_line(submission.uuid, submission.text, context, reply.mentions)
            if recap:
                listener(
                    e.Notice("The CLI has no whole record of some earlier turns, so Claude goes on from their text.")
                )
        self._last_write = submission.uuid, self.process.write(line)

    def write(self, line: bytes) -> None:
        if not self._is_stopped:
            self.process.write(line)

    def request(self, subtype: str, on_reply: Callable[[e.ControlReply], None] | None = None, **fields: Any) -> None:
        id = str(uuid4())
        if on_reply is not None:
            self._awaited[id] = on_reply
        self.write(wire.request_line(id, subtype, **fields))

    def end_turn(self, *, cleared: bool) -> Checkpoint | None:
        checkpoint, self.checkpoint = self.checkpoint, None
        if cleared:
            self._recap = ""
        return checkpoint

    def outdated_by(self, surroundings: Surroundings) -> Outdated | None:
        if self.project is not None and self.project.is_outdated():
            return Outdated("The change to this folder's settings", urgent=True)
        return self._plan.surroundings.outdated_by(surroundings)

    def stop(self, *, gently: bool) -> None:
        self._is_stopped = True
        self._alarm.cancel()
        # A CLI that is asked to stop runs its folder's hooks, so not if those have changed since they were trusted.
        self.process.stop(gently=gently and not (self.project and self.project.has_lost_trust()))

    @contextlib.contextmanager
    def _invocation(self) -> Iterator[Invocation]:
        with startup.prepare(self._plan) as start:
            with self._lock:
                self._recap, self.project = start.recap, start.project
                self.request("initialize", self._initialized, **start.initialize)
            yield start.invocation

    def _initialized(self, reply: e.ControlReply) -> None:
        if reply.error is None:
            self.is_ready = True
            self._alarm.cancel()
            self._on_ready(reply.body)
        else:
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
                self._session_id, self.failures = session_id, set()
            case e.Stored(uuid) if uuid:
                self.checkpoint = Checkpoint(self._session_id, uuid)
            case e.Result(text) if not self.is_ready:
                self.process.note(text)  # why it is about to exit
            case e.ApiFailed(failure) | e.Result(failure=failure) if failure is not None:
                self.failures.add(failure)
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
