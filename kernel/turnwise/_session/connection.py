"""One CLI from its start to its end, with all that holds for it alone and is forgotten with it."""

import contextlib
import functools
import math
import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any
from uuid import uuid4

from msgspec import Struct

from turnwise._blocking import blocking
from turnwise._cli.process import Invocation, Process
from turnwise._cli.project import Callbacks, Caution, Project
from turnwise._driver import events as e
from turnwise._driver import mentions, wire
from turnwise._driver.effects import Kind, Outdated
from turnwise._secrets import mask
from turnwise._session import startup
from turnwise._session.alarm import Alarm
from turnwise._session.cli_history import CliHistory
from turnwise._session.content import Listener
from turnwise._session.exchange import Checkpoint, remembered
from turnwise._session.guard.guard import NEW_TURN, Guard, unmentioned
from turnwise._session.guard.hooks import Stop
from turnwise._session.reply import Reply
from turnwise._session.surroundings import Surroundings

START_SECONDS = 90
_RESTARTED = (
    "<restarted>\nThe CLI has been restarted since the last turn, so your shell starts again in {}.\n</restarted>"
)


class _Unsent(Struct):
    """A message or a command, until the files that it mentions have been looked at."""

    reply: Reply
    notes: Sequence[str]  # ours, which go first
    context: Sequence[e.Block]
    joins_a_turn: bool

    @property
    def uuid(self) -> str:
        return self.reply.submission.uuid


class CliConnection:
    """A part of the conversation, under whose lock it is called and calls back. After `stop` it does nothing.

    Where it needs the disk, it leaves that to the worker, and holds back all later lines in that direction meanwhile.
    `on_lost` gets the reason, and the uuid of a submission that was still unread in the pipe.
    """

    def __init__(
        self,
        lock: threading.RLock,
        recipe: startup.Recipe,
        offload: Callable[[Callable[[], object]], None],
        is_any_held: Callable[[], bool],
        on_ready: Callable[[e.Json], None],
        on_event: Callable[["CliConnection", e.Event], None],
        on_lost: Callable[[str, str | None], None],
    ) -> None:
        self.is_ready = False
        self.has_stale_budget = False  # it was told what was left, and some of that has been spent elsewhere
        self.folder_hooks: Callbacks | None = None
        self._project: Project | None = None
        self._cautions_at_start: tuple[Caution, ...] = ()
        self.history = CliHistory()
        self.failures: set[e.Failure] = set()  # of the running turn, or else the last one
        self.guard = Guard(it, recipe.folder, recipe.surroundings.env) if (it := recipe.offer.privacy) else None
        self._restart_note = _restart_note(recipe)
        self._lock, self._recipe, self._offload, self._is_any_held = lock, recipe, offload, is_any_held
        self._unsent, self._sending = deque[_Unsent | bytes](), threading.Lock()
        self._unread = deque[e.Event]()
        self._has_new_settings = False
        self._on_ready, self._on_event, self._on_lost = on_ready, on_event, on_lost
        self._is_stopped = self._is_in_turn = False
        self._last_write: tuple[str, float] | None = None  # the uuid, and where its line starts
        self._awaited: dict[str, Callable[[e.ControlReply], None]] = {}
        self._alarm = Alarm(self._too_slow)
        self._alarm.set(START_SECONDS)
        self.process = Process(self._invocation, self._read, self._exited)

    @property
    def stop_for_privacy(self) -> Stop | None:
        """Once there is one, its history holds what the model must not get."""
        return self.guard.hooks.stop if self.guard else None

    def send(self, reply: Reply, listener: Listener) -> None:
        submission, notes = reply.submission, []
        if submission.kind is not Kind.COMMAND:
            notes, self._restart_note = [recap := self.history.recap_for(submission.uuid), self._restart_note], ""
            if recap:
                listener(
                    e.Notice("The CLI has no whole record of some earlier turns, so Claude goes on from their text.")
                )
        self._last_write = submission.uuid, math.inf
        self._unsent.append(_Unsent(reply, notes, reply.context, self._is_in_turn))
        self._offload(self.flush)

    def write(self, line: bytes) -> None:
        if self._unsent:
            self._unsent.append(line)
        elif not self._is_stopped:
            self.process.write(line)

    @blocking
    def flush(self) -> None:
        """Call this without the lock. Whoever has just submitted may, to save the wait for the worker."""
        with self._sending:
            while self._unsent and not self._is_stopped:
                try:
                    lines = self._lines_for(item) if isinstance(item := self._unsent[0], _Unsent) else [item]
                except Exception as error:  # the driver waits for this line, and it must not go unscreened
                    self._lose(f"Turnwise could not prepare the message: {error!r}")
                    return
                with self._lock:
                    starts = [] if self._is_stopped else list(map(self.process.write, lines))
                    self._unsent.popleft()
                    if starts and isinstance(item, _Unsent) and self._last_write == (item.uuid, math.inf):
                        self._last_write = item.uuid, starts[-1]

    def request(self, subtype: str, on_reply: Callable[[e.ControlReply], None] | None = None, **fields: Any) -> None:
        id = str(uuid4())
        if on_reply is not None:
            self._awaited[id] = on_reply
        self.write(wire.request_line(id, subtype, **fields))

    def cautions(self) -> tuple[Caution, ...]:
        return (*self._project.cautions, *self._cautions_at_start) if self._project else ()

    def setup(self) -> object:
        """All that decides what a command or a server's tool does, for comparing."""
        assert self._project is not None
        return self._recipe.surroundings.users_variables(), self._recipe.options.cli_args, self._project.setup()

    def end_turn(self, *, cleared: bool) -> Checkpoint | None:
        self._is_in_turn = False
        if cleared:
            self._restart_note = ""
        if self.stop_for_privacy is not None:
            self.history.drop_results(self.stop_for_privacy.call_ids)
        return self.history.end_turn(cleared=cleared)

    def look_at_folder(self) -> None:
        """Call this without the lock, ahead of `outdated_by`."""
        if self._project is not None:
            self._has_new_settings = self._project.is_outdated()

    def outdated_by(self, surroundings: Surroundings) -> Outdated | None:
        if self._has_new_settings:
            return Outdated("The change to this folder's settings", urgent=True)
        if (changed := self._recipe.surroundings.outdated_by(surroundings)) is not None:
            return changed
        if self.history.has_refused_turn:
            return Outdated("Dropping the refused turn", urgent=False)
        return Outdated("Spending by ask_each", urgent=False) if self.has_stale_budget else None

    def stop(self, *, gently: bool) -> None:
        self._is_stopped = True
        self._alarm.cancel()
        if gently and (project := self._project) is not None:
            # A CLI that is asked to stop runs its folder's hooks, so not if those have changed since they were trusted.
            self._offload(lambda: self.process.stop(gently=not project.has_lost_trust()))
        else:
            self.process.stop(gently=gently)

    @contextlib.contextmanager
    def _invocation(self) -> Iterator[Invocation]:
        with startup.prepare(self._recipe) as start:
            with self._lock:
                self.history.recap, self._project, self.folder_hooks = start.recap, start.project, start.folder_hooks
                if self.guard is not None:
                    self.guard.seen.note_from_history(start.seen_files)
                self.request("initialize", self._initialized, **start.initialize)
            yield start.invocation

    def _initialized(self, reply: e.ControlReply) -> None:
        if reply.error is None:
            self.request("get_settings", functools.partial(self._settings_read, reply.body))
        else:
            self._on_lost(f"The CLI refused to start: {reply.error}", None)

    def _settings_read(self, introduction: e.Json, settings: e.ControlReply) -> None:
        """Only the CLI knows which of the settings are not in force, and the first message must say so."""
        assert self._project is not None
        self._cautions_at_start = self._project.not_in_force(introduction, settings.body, self.process.stderr_tail())
        self.is_ready = True
        self._alarm.cancel()
        self._on_ready(introduction)

    def _lines_for(self, unsent: _Unsent) -> list[bytes]:
        """The files that the CLI would send along are screened first, and Claude may get a masked copy instead."""
        reply, submission, changes = unsent.reply, unsent.reply.submission, ""
        requests: list[bytes] = []
        if self.guard is not None and (project := self._project) is not None:
            cli_args = self._recipe.options.cli_args
            reply.kept_back = self.guard.kept_back(_mentioned(reply), lambda path: project.denier(cli_args)(path))
            if not unsent.joins_a_turn:
                seeds, changes = self.guard.changed_files()
                requests += (wire.request_line(str(uuid4()), "seed_read_state", **seed) for seed in seeds)
                if (settings := self.guard.settings_for(NEW_TURN)) is not None:
                    requests.append(wire.request_line(str(uuid4()), "apply_flag_settings", settings=settings))
        if submission.kind is Kind.COMMAND:
            line = wire.command_line(submission.uuid, unmentioned(submission.text, reply.kept_back))
        else:
            ours = [*unsent.notes, self._instructions_for(reply), changes, *(it.block for it in reply.kept_back)]
            context = [*(mask(it) for it in ours if it), *unsent.context]
            line = wire.message_line(submission.uuid, submission.text, context, _to_attach(reply))
        return [*requests, line]

    def _instructions_for(self, message: Reply) -> str:
        """A subfolder's instructions come with any file of its that is attached."""
        text = _mentioned(message)
        paths = (Path(os.path.normpath(self._recipe.folder / mention.path)) for mention in mentions.find(text))
        files = list(filter(os.path.isfile, paths)) if "@" in text else []
        return self.folder_hooks.instructions_for(files) if files and self.folder_hooks else ""

    def _read(self, events: list[e.Event]) -> None:
        with self._lock:
            is_waiting_for_a_look = bool(self._unread)
            self._unread += events
            if not is_waiting_for_a_look:
                self._take_unread()

    def _take_unread(self) -> None:
        """A result releases what is held, and its turn may have changed the folder's settings. So those come first."""
        while self._unread and not self._is_stopped:
            if isinstance(self._unread[0], e.Result) and self._is_any_held():
                self._offload(self._look_and_take_result)
                return
            self._take(self._unread.popleft())

    def _look_and_take_result(self) -> None:
        try:
            self.look_at_folder()
        finally:
            with self._lock:
                if not self._is_stopped:
                    self._take(self._unread.popleft())
                    self._take_unread()

    def _take(self, event: e.Event) -> None:
        self.history.follow(event)
        match event:
            case e.ControlReply(id):
                if id in self._awaited:
                    self._awaited.pop(id)(event)
                return
            case e.Init():
                self.failures, self._is_in_turn = set(), self._last_write is not None
            case e.Result(text) if not self.is_ready:
                self.process.note(text)  # why it is about to exit
            case e.ApiFailed(failure) | e.Result(failure=failure) if failure is not None:
                self.failures.add(failure)
        self._on_event(self, event)

    def _exited(self, reason: str) -> None:
        with self._lock:
            if self._is_stopped:
                return
            if self._unread:
                self._offload(lambda: self._exited(reason))
            else:
                uuid, start = self._last_write or (None, 0)
                self._on_lost(reason, uuid if start >= self.process.bytes_read_by_cli else None)

    def _lose(self, reason: str) -> None:
        with self._lock:
            if not self._is_stopped:
                self._on_lost(reason, None)

    def _too_slow(self) -> None:
        with self._lock:
            if not (self.is_ready or self._is_stopped):
                self._on_lost(self.process.explain(f"The CLI did not start within {START_SECONDS} s."), None)


def _restart_note(recipe: startup.Recipe) -> str:
    last = next(remembered(recipe.head), None)
    return "\n".join(filter(None, [_RESTARTED.format(recipe.folder), last.untold])) if last else ""


def _mentioned(reply: Reply) -> str:
    """The text in which the CLI is to find mentions."""
    return reply.submission.text if reply.mentions is None else " ".join(reply.mentions)


def _to_attach(message: Reply) -> Sequence[str] | None:
    if not message.kept_back:
        return message.mentions
    text = unmentioned(_mentioned(message), message.kept_back)
    return [text[it.start : it.end] for it in mentions.find(text)]
