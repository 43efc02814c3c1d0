"""Joins the driver to a CLI: feeds it the lines that are read, and does what it says, under one lock."""

import contextlib
import dataclasses
import os
import threading
import time
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from turnwise._cli import trust
from turnwise._cli.options import EFFORTS, MODES, Options
from turnwise._cli.process import Invocation, Process
from turnwise._driver import effects as fx
from turnwise._driver import events as e
from turnwise._driver import wire
from turnwise._driver.driver import Driver
from turnwise._driver.effects import Kind, Outcome, Submission
from turnwise._errors import TurnError, TurnwiseError
from turnwise._session import failures, startup
from turnwise._session.alarm import Alarm
from turnwise._session.approvals import Request
from turnwise._session.control import Control
from turnwise._session.exchange import Checkpoint, Exchange
from turnwise._session.host import Host
from turnwise._session.reply import Finished, Listener, Reply
from turnwise._session.routing import Router
from turnwise._session.status import Facts, Status, Trace
from turnwise._text import count, one_line

MAX_MESSAGE_CHARACTERS = 4_000_000
MAX_HELD = 1000
START_SECONDS = 90
STOP_SECONDS = 4
_JOINED = "A later message joined this turn, so the answer to both is under that one."
OFFLINE = "TURNWISE_OFFLINE"  # set by the demo, so that the scripted model is always marked as such


@dataclasses.dataclass
class _Run:
    """What holds for one CLI process, and is forgotten with it."""

    process: Process
    started: startup.Startup | None = None
    ready: bool = False
    recap: str = ""
    last_write: tuple[str, int] | None = None  # the uuid, and where its line starts
    checkpoint: Checkpoint | None = None  # the newest message of the running turn
    api_error: str = ""


class Conversation:
    """Any thread may call any method."""

    def __init__(self, options: Options, host: Host, folder: Path, env: Mapping[str, str] = os.environ) -> None:
        self.options, self.folder, self.env = options, folder.resolve(), env
        self.head: Exchange | None = None
        self.facts, self.trace = Facts(), Trace()
        self.scripted = bool(env.get(OFFLINE))
        self.lock = threading.RLock()
        self._host, self._driver, self._router = host, Driver(), Router()
        self.control = Control(self.lock, host, self._router, self.folder)
        self._replies: dict[Submission, Reply] = {}
        self._run: _Run | None = None
        self._leaving: list[Process] = []
        self._undo: Options | None = None  # in case a restart fails
        self._rewritten: str | None = None
        self._warned_of: str | None = None
        self._last_loss = ""
        self._start_alarm, self._stop_alarm = Alarm(self._too_slow_to_start), Alarm(self._too_slow_to_stop)
        self._pid, self._closed = os.getpid(), False

    # What the user does

    def start(self) -> None:
        self.check_usable()
        with self.lock:
            self._perform(self._driver.start())

    def submit(self, *replies: Reply) -> None:
        self.check_usable()
        for reply in replies:
            check_text(reply.submission.text)
        with self.lock:
            if len(self._driver.held) + len(replies) > MAX_HELD:
                raise TurnwiseError(f"At most {MAX_HELD:,} messages and commands can be held. Nothing was sent.")
            self._check_trust()
            self._replies |= {reply.submission: reply for reply in replies}
            self._perform(self._driver.submit(*(reply.submission for reply in replies)))

    def interrupt(self, replies: Collection[Reply]) -> None:
        """Interrupt the running turn, and withdraw these. A turn that they have not reached is interrupted too."""
        with self.lock:
            self._perform(self._driver.interrupt([reply.submission for reply in replies]))

    def withdraw(self, reply: Reply) -> None:
        """Take back one submission, and leave any turn that is not its own alone."""
        with self.lock:
            self._perform(self._driver.withdraw(reply.submission))

    def stop(self) -> None:
        """Interrupt the running turn, withdraw all that is held, and end background tasks."""
        with self.lock:
            for task_id in self._router.tasks:
                self.control.request("stop_task", task_id=task_id)
            self.interrupt(list(self._replies.values()))

    def configure(self, changes: dict[str, Any], listener: Listener = lambda content: None) -> Reply:
        """Change options and keep the conversation: in the running CLI where it allows that, or else by a restart."""
        reply = Reply.restart(f"set {', '.join(changes)}", listener)
        reply.changes = changes
        with self.lock:
            match list(changes.items()) if self._run and self._run.ready else None:
                case [("permission_mode", mode)] if mode != "bypassPermissions":
                    self._configure_live(reply, "set_permission_mode", mode=mode)
                case [("model", model)]:
                    self._configure_live(reply, "set_model", model=model)
                case _:
                    self.refuse_if_tasks(f"Changing {', '.join(changes)}")
                    self.submit(reply)
        return reply

    def refuse_if_tasks(self, action: str) -> None:
        if tasks := self.status().tasks:
            raise TurnwiseError(
                f"{action} restarts the CLI, which would end {count(len(tasks), 'background task')} "
                f"({one_line(', '.join(tasks))}). Nothing was changed. Use %wait or %stop first."
            )

    def adopt(self, head: Exchange | None) -> None:
        """Go to another point in history. The CLI is replaced only when something is next sent."""
        with self.lock:
            self._driver.retire()
            self._move(head)
            if head is not None and head.kind == "command":
                self._remember_setting(head.prompt)

    def close(self) -> None:
        if os.getpid() != self._pid:
            return
        with self.lock:
            self._closed = True
            self._dismiss_cli()
            self._perform(self._driver.cli_lost("The conversation was closed.", for_good=True))
        for process in self._leaving:
            process.join()

    # What is so

    def at_rest(self) -> bool:
        with self.lock:
            return self._driver.at_rest()

    def expects_a_turn(self) -> bool:
        return self._router.expecting

    def pending_requests(self) -> list[Request]:
        with self.lock:
            return list(self.control.pending.values())

    def starting(self) -> bool:
        with self.lock:
            return self._driver.phase == "starting"

    def listed_commands(self) -> tuple[e.Command, ...]:
        """Call this once the CLI is no longer `starting`. If none has ever started, it raises the reason."""
        with self.lock:
            if not self.facts.commands and self._run is None:
                raise TurnError(self._last_loss)
            return self.facts.commands

    def status(self) -> Status:
        with self.lock:
            driver, facts = self._driver, self.facts
            running = driver.phase == "running"
            return Status(
                phase=driver.phase,
                self_started=running and driver.owner is None,
                stopping=driver.stopping,
                retry=facts.retry,
                silent_seconds=time.monotonic() - facts.last_heard if running else 0,
                held=tuple(submission.text for submission in driver.held),
                tasks=tuple(task.description for task in self._router.tasks.values()),
                requests=tuple(self.control.pending.values()),
                model=facts.model or self.options.model or "",
                mode=self.options.permission_mode,
                context_tokens=facts.context_tokens,
                context_window=facts.context_window,
                cost=facts.spent,
                billing="offline: scripted model" if self.scripted else facts.billing,
            )

    def check_usable(self) -> None:
        if os.getpid() != self._pid:
            raise TurnwiseError("A forked process cannot use its parent's conversation. Give it a turnwise.Session().")
        if self._closed:
            raise TurnwiseError("This conversation has been closed.")

    def _check_trust(self) -> None:
        started = self._run.started if self._run else None
        if started and started.trusted and trust.scan(self.folder, self.env).digest != started.config.digest:
            self._driver.retire()

    # What the CLI says

    def _on_events(self, process: Process, events: list[e.Event]) -> None:
        with self.lock:
            for event in events:
                if self._run is not None and self._run.process is process:
                    self._on_event(self._run, event)

    def _on_event(self, run: _Run, event: e.Event) -> None:
        was_silent_or_retrying = self.facts.retry or time.monotonic() - self.facts.last_heard > 5
        self.facts.observe(event)
        if isinstance(event, e.Init):
            run.api_error = ""
        match event:
            case e.TextDelta() | e.ThinkingDelta() if not was_silent_or_retrying:
                return self._perform(self._driver.receive(event), quietly=True)
            case e.Stored(uuid) if uuid:
                run.checkpoint = Checkpoint(self.facts.session_id, uuid)
            case e.Init(mode=mode) | e.ModeChanged(mode) if mode in MODES:
                self.options = dataclasses.replace(self.options, permission_mode=mode)
            case e.ApiFailed(kind):
                run.api_error = kind
            case e.Retry(status=401, attempt=attempt, parent=None) if attempt > 1:  # one retry may refresh a token
                run.api_error = "rejected"
                self._perform(self._driver.interrupt((), failure=failures.REJECTED))
            case e.Result():
                self._before_result(run, event)
            case e.TaskStarted():
                self._router.task_started(event)
                self.trace.add("taskStarted", event.description)
            case e.TaskEnded():
                self._router.task_ended(event)
                self.trace.add("taskEnded", event.status)
            case e.CommandsChanged():
                self._host.commands_changed()
            case _:
                self.control.receive(event)
        return self._perform(self._driver.receive(event))

    def _before_result(self, run: _Run, result: e.Result) -> None:
        """Decide what must hold before the driver releases the next submission."""
        if not run.ready:
            run.process.note(result.text)  # why it is about to exit
        self._check_budget()
        owner = self._driver.owner
        # A new CLI drops a message that the API refused, which could otherwise fail every later turn. It also sees
        # a new login, and is told what is left of a budget that the old one has begun to count afresh.
        refused = run.api_error and (run.checkpoint is None or run.api_error == "rejected")
        recounting = self.options.max_budget_usd and owner and owner.command == "clear"
        if (refused or recounting) and not self._router.tasks:
            self._driver.retire()

    def _check_budget(self) -> None:
        budget, spent = self.options.max_budget_usd, self.facts.spent
        self._driver.refusal = failures.over_budget(spent, budget) if budget and spent >= budget else None

    def _on_ready(self, reply: e.ControlReply) -> None:
        if (run := self._run) is None:
            return
        if reply.error is not None:
            self._lose_cli(f"The CLI refused to start: {reply.error}")
            return
        self._start_alarm.cancel()
        run.ready = True
        facts = self.facts
        facts.commands, facts.models = wire.commands(reply.body), wire.models(reply.body)
        facts.billing = wire.billing(reply.body)
        self._host.commands_changed()
        self._perform(self._driver.cli_ready())

    def _on_exit(self, process: Process, reason: str) -> None:
        with self.lock:
            if (run := self._run) is None or run.process is not process:
                return
            unread = None
            if run.last_write and run.last_write[1] >= process.bytes_read_by_cli:
                unread = run.last_write[0] if run.last_write[0] != self._rewritten else None
                self._rewritten = run.last_write[0]
            self._lose_cli(reason, unread)

    def _too_slow_to_start(self) -> None:
        with self.lock:
            if self._run is not None and not self._run.ready:
                self._lose_cli(self._run.process.explain(f"The CLI did not start within {START_SECONDS} s."))

    def _too_slow_to_stop(self) -> None:
        with self.lock:
            if self._driver.stopping:
                self._lose_cli("The CLI ignored the interrupt and was replaced.")

    def _lose_cli(self, reason: str, unread: str | None = None) -> None:
        was_ready = self._run is not None and self._run.ready
        self._dismiss_cli(gently=False)
        mend = failures.AFTER_A_CRASH if was_ready else "Nothing was sent. `turnwise doctor` checks the set-up."
        self._last_loss = f"{reason}\n{mend}"
        self._perform(self._driver.cli_lost(self._last_loss, unread))

    # What the driver says to do

    def _perform(self, effects: list[fx.Effect], *, quietly: bool = False) -> None:
        for effect in effects:
            match effect:
                case fx.Deliver(owner, content):
                    self._router.deliver(self._listener(owner), content)
                case fx.Trace(name, detail):
                    self.trace.add(name, detail)
                case fx.Write(submission):
                    self._write(self._replies[submission])
                case fx.Launch(restart):
                    self._launch(self._replies[restart] if restart else None)
                case fx.Interrupt(cancel_queued):
                    self.control.request("interrupt", cancel_queued=cancel_queued)
                case fx.Recall(submission):
                    self._recall(submission)
                case fx.Folded(previous=None):
                    self._router.end_unprompted(Finished(scripted=self.scripted, goes_on=True))
                case fx.Folded(previous=Submission() as previous):
                    self._replies[previous].listener(e.Notice(_JOINED))
                case fx.TurnClosed():
                    self._close_turn(effect)
                case fx.Ended():
                    self._end(effect)
        if quietly:
            return
        if self._driver.stopping:
            self._stop_alarm.set(STOP_SECONDS)
        else:
            self._stop_alarm.cancel()
        self._host.changed()

    def _listener(self, owner: Submission | None) -> Listener | None:
        return self._replies[owner].listener if owner else None

    def _write(self, reply: Reply) -> None:
        run, submission = self._run, reply.submission
        assert run is not None and run.started is not None
        if submission.kind is Kind.COMMAND:
            line = wire.command_line(submission.uuid, submission.text)
        else:
            recap, run.recap = run.recap, ""
            line = wire.message_line(submission.uuid, submission.text, [*filter(None, [recap]), *reply.context])
            if recap:
                reply.listener(e.Notice("The CLI here lacks the earlier turns, so Claude goes on from their text."))
            config = run.started.config
            if config.files and not run.started.trusted and self._warned_of != config.digest:
                self._warned_of = config.digest
                self._host.untrusted(config, reply.listener)
        self.facts.last_heard = time.monotonic()
        run.last_write = submission.uuid, run.process.write(line)

    def _recall(self, submission: Submission) -> None:
        def on_reply(reply: e.ControlReply) -> None:
            if reply.body.get("cancelled"):
                self._perform(self._driver.recalled(submission))

        self.control.request("cancel_async_message", on_reply, message_uuid=submission.uuid)

    def _close_turn(self, turn: fx.TurnClosed) -> None:
        replies = [self._replies[submission] for submission in turn.members]
        result, cost = turn.result or e.Result(), self.facts.turn_cost if turn.result else 0.0
        finished = Finished(result.seconds, result.tokens_in, result.tokens_out, cost, self.scripted)
        if not replies:
            self._router.end_unprompted(finished)
        for reply in replies:
            reply.listener(finished if reply is replies[-1] else Finished(scripted=self.scripted))
            if reply.submission.kind is Kind.MESSAGE or result.tokens_out:
                self._router.latest = reply.listener
        if turn.result is None or (run := self._run) is None:
            return
        checkpoint, run.checkpoint = run.checkpoint, None
        prompt = "\n\n".join(submission.text for submission in turn.members)
        exchange = Exchange(self.head, "unprompted", prompt, result.text, checkpoint, cost)
        if turn.cleared:
            exchange.kind, run.recap, self.facts.context_tokens = "clear", "", 0
        elif replies:
            exchange.kind = "command" if turn.members[0].kind is Kind.COMMAND else "message"
        for reply in replies:
            reply.exchange = exchange
        self._move(exchange)

    def _move(self, head: Exchange | None) -> None:
        if head is None or head.kind == "clear" or head.previous is not self.head:
            self.control.always.clear()
        self.head = head
        self._host.moved(head)

    def _end(self, ended: fx.Ended) -> None:
        reply, text = self._replies.pop(ended.submission), ended.text
        if ended.submission.kind is Kind.RESTART:
            self._end_restart(reply, ended.outcome)
        elif ended.outcome is Outcome.ANSWERED and ended.submission.kind is Kind.COMMAND:
            self._remember_setting(ended.submission.text)
        elif ended.outcome is Outcome.FAILED and reply.exchange is not None and self._run is not None:
            if text.startswith("Reached maximum budget"):
                text = self._driver.refusal or text
            elif text != failures.REJECTED:
                text = failures.with_mend(text, self._run.api_error)
        reply.end(ended.outcome, text)

    def _remember_setting(self, command: str) -> None:
        """The CLI forgets these when it is restarted, so they become options."""
        match command.split():
            case ["/model", model]:
                self.options = dataclasses.replace(self.options, model=None if model == "default" else model)
                self.facts.model = ""
            case ["/effort", effort] if effort in (*EFFORTS, "auto"):
                self.options = dataclasses.replace(self.options, effort=effort if effort in EFFORTS else None)

    def _configure_live(self, reply: Reply, subtype: str, **fields: Any) -> None:
        def on_reply(answer: e.ControlReply) -> None:
            if answer.error is None:
                self._apply(reply.changes)
            reply.end(Outcome.FAILED if answer.error else Outcome.ANSWERED, answer.error or "")

        self.control.request(subtype, on_reply, **fields)

    def _apply(self, changes: dict[str, Any]) -> None:
        self.options = dataclasses.replace(self.options, **changes)
        if "model" in changes:
            self.facts.model = ""
        self._check_budget()

    # Replacing the CLI

    def _launch(self, restart: Reply | None) -> None:
        started = self._run.started if self._run else None
        # A CLI that is asked to stop runs its folder's hooks, and those may have changed since they were trusted.
        self._dismiss_cli(gently=not (started and started.trusted and not trust.scan(self.folder, self.env).trusted))
        if restart is not None:
            self._undo = self.options
            self._apply(restart.changes)
        options, head = self.options, restart.head if restart and restart.moves else self.head
        if options.max_budget_usd:
            options = dataclasses.replace(options, max_budget_usd=max(options.max_budget_usd - self.facts.spent, 1e-6))

        @contextlib.contextmanager
        def prepare(process: Process) -> Iterator[Invocation]:
            host = self._host
            with startup.prepare(
                options, head, self.folder, dict(self.env), host.system_prompt(), host.free_tools
            ) as it:
                with self.lock:
                    if self._run is not None and self._run.process is process:
                        self._run.started, self._run.recap = it, it.recap
                        self.control.request("initialize", self._on_ready, **it.initialize)
                yield it.invocation

        self._run = _Run(Process(prepare, self._on_events, self._on_exit))
        self.control.attach(self._run.process)
        self.facts.new_cli()
        self._start_alarm.set(START_SECONDS)

    def _end_restart(self, reply: Reply, outcome: Outcome) -> None:
        if outcome is Outcome.ANSWERED:
            if reply.moves:
                self.facts.context_tokens, self._router.latest = 0, reply.listener
                self._move(reply.head)
        elif self._undo is not None:
            self.options = self._undo
            self._check_budget()
        self._undo = None

    def _dismiss_cli(self, *, gently: bool = True) -> None:
        self._start_alarm.cancel()
        run, self._run = self._run, None
        if run is not None:
            run.process.stop(gently=gently)
            self._leaving = [*self._leaving[-4:], run.process]
            self.control.detach()
            self._router.cli_gone()
            self._host.cli_gone()


def check_text(text: object) -> None:
    if not isinstance(text, str):
        raise TurnwiseError(f"A message must be a str, not {type(text).__name__}. Nothing was sent.")
    if not text.strip():
        raise TurnwiseError("The message is empty. Nothing was sent.")
    if len(text) > MAX_MESSAGE_CHARACTERS:
        raise TurnwiseError(
            f"The message has {len(text):,} characters, and the limit is {MAX_MESSAGE_CHARACTERS:,}. "
            "Nothing was sent. Save it to a file, and ask Claude to read that."
        )
