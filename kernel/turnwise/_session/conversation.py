"""Joins the driver to a CLI: feeds it the lines that are read, and does what it says, under one lock."""

import dataclasses
import functools
import os
import threading
from collections import deque
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from turnwise._cli.options import MODES, Options
from turnwise._cli.process import Process
from turnwise._cli.project import Caution
from turnwise._driver import effects as fx
from turnwise._driver import events as e
from turnwise._driver import wire
from turnwise._driver.driver import Driver
from turnwise._driver.effects import Kind, Outcome, Submission
from turnwise._errors import TurnError, TurnwiseError
from turnwise._session import failures, startup
from turnwise._session.alarm import Alarm
from turnwise._session.consents import Consents
from turnwise._session.exchange import Exchange
from turnwise._session.host import Host
from turnwise._session.reply import Detailed, Finished, Listener, Reply, Restart, check_text
from turnwise._session.routing import Router
from turnwise._session.run import Run
from turnwise._session.status import Facts, Status, Trace
from turnwise._text import revealed

MAX_HELD = 1000
STOP_SECONDS = 4
OFFLINE = "TURNWISE_OFFLINE"  # set by the demo, so that the scripted model is always marked as such


class Conversation:
    """Any thread may call any method."""

    def __init__(self, options: Options, host: Host, folder: Path, env: Mapping[str, str] = os.environ) -> None:
        self.options, self.folder, self.env = options, folder.resolve(), env
        self.head: Exchange | None = None  # the last finished turn
        self.lock = threading.RLock()
        self.facts, self.trace = Facts(scripted=bool(env.get(OFFLINE))), Trace()
        self.consents, self.router = Consents(self.lock, host, self.folder), Router()
        self._host, self._driver = host, Driver()
        self._replies: dict[Submission, Reply] = {}
        self._run: Run | None = None
        self._leaving: deque[Process] = deque(maxlen=5)
        self._stop_alarm = Alarm(self._too_slow_to_stop)
        self._last_loss = ""
        self._cautioned: set[Caution] = set()
        self._pid, self._is_closed = os.getpid(), False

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
            if self._run is not None and self._run.project and self._run.project.is_outdated():
                self._driver.retire()
            self._replies |= {reply.submission: reply for reply in replies}
            self._perform(self._driver.submit(*(reply.submission for reply in replies)))

    def interrupt(self, replies: Collection[Reply]) -> None:
        """Interrupt the running turn, whoever's it is, and withdraw these."""
        with self.lock:
            self._perform(self._driver.interrupt([reply.submission for reply in replies]))
            for reply in replies:
                if reply.outcome is None and reply.submission not in self._replies:  # a change in the running CLI
                    reply.end(Outcome.WITHDRAWN, "Interrupted.")

    def withdraw(self, reply: Reply) -> None:
        """Take back one submission. If it is only held, nothing else is disturbed."""
        with self.lock:
            self._perform(self._driver.withdraw(reply.submission))

    def stop(self) -> None:
        """Interrupt the running turn, withdraw all that is held, and end background tasks."""
        with self.lock:
            for task_id in self.router.tasks:
                self._running().request("stop_task", task_id=task_id)
            self.interrupt(list(self._replies.values()))

    def configure(self, name: str, value: Any) -> Reply:
        """Change an option and keep the conversation: in the running CLI where it allows that, or else by a restart."""
        reply = Restart(f"set {name}", changes={name: value})

        def on_reply(answer: e.ControlReply) -> None:
            if answer.error is None:
                self._use(dataclasses.replace(self.options, **reply.changes))
            reply.end(Outcome.FAILED if answer.error else Outcome.ANSWERED, answer.error or "")
            self._host.changed()

        with self.lock:
            run = self._run if self._run is not None and self._run.is_ready else None
            if run and name == "model":
                run.request("set_model", on_reply, model=value)
            elif run and name == "permission_mode" and value != "bypassPermissions":
                run.request("set_permission_mode", on_reply, mode=value)
            else:
                failures.refuse_if_tasks(f"Changing {name}", self.status().tasks)
                self.submit(reply)
        return reply

    def adopt(self, head: Exchange | None) -> None:
        """Go to another point in history. The CLI is replaced only when something is next sent."""
        with self.lock:
            self._driver.retire()
            self._move(head)
            if head is not None and head.kind == "command":
                self._use(self.options.after_command(head.prompt))

    def close(self) -> None:
        if os.getpid() != self._pid:
            return
        with self.lock:
            self._is_closed = True
            self._dismiss_cli()
            self._perform(self._driver.cli_lost("The conversation was closed.", for_good=True))
        for process in self._leaving:
            process.join()

    # What is so

    def at_rest(self) -> bool:
        with self.lock:
            return self._driver.at_rest()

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
            driver = self._driver
            return Status(
                phase=driver.phase,
                self_started=driver.phase == "running" and driver.owner is None,
                stopping=driver.stopping,
                held=tuple(submission.text for submission in driver.held),
                tasks=tuple(task.description for task in self.router.tasks.values()),
                requests=self.consents.pending(),
                options=self.options,
                facts=dataclasses.replace(self.facts),
            )

    def check_usable(self) -> None:
        if os.getpid() != self._pid:
            raise TurnwiseError("A forked process cannot use its parent's conversation. Give it a turnwise.Session().")
        if self._is_closed:
            raise TurnwiseError("This conversation has been closed.")

    # What the CLI says

    def _on_ready(self, body: e.Json) -> None:
        self.facts.introduce(body)
        self._host.commands_changed()
        self._perform(self._driver.cli_ready())

    def _on_event(self, run: Run, event: e.Event) -> None:
        is_news = self.facts.observe(event)
        match event:
            case e.Init(mode=mode) | e.ModeChanged(mode) if mode in MODES:
                self.options = dataclasses.replace(self.options, permission_mode=mode)
            case e.Retry(status=401, attempt=attempt) if attempt > 1:  # the first retry may have refreshed a token
                run.api_error = "authentication_failed"
                self._perform(self._driver.interrupt((), failure=failures.REJECTED))
            case e.Result():
                self._before_result(run)
            case e.TaskStarted() | e.TaskEnded():
                self.router.follow_task(event)
                self.trace.add("taskStarted" if isinstance(event, e.TaskStarted) else "taskEnded")
            case e.CommandsChanged():
                self._host.commands_changed()
            case e.PermissionAsked():
                if self.options.permission_mode == "plan":  # whose point is that nothing changes unasked
                    event = dataclasses.replace(event, may_remember=False)
                self.consents.ask_for_cli(event, self.router.for_call(event.call_id, event.task_id), run.write)
            case e.RequestCancelled(id):
                self.consents.withdraw(id)
            case e.McpMessage(id, message):
                self._host.serve(message, lambda answer: run.write(wire.reply_line(id, {"mcp_response": answer})))
            case e.UnknownRequest(id):
                run.write(wire.refusal_line(id, "Turnwise does not support this request."))
        owner, effects = self._driver.owner, self._driver.receive(event)
        self._perform(effects, is_news=is_news or (owner is None) != (self._driver.owner is None))

    def _before_result(self, run: Run) -> None:
        """Settle what must hold before the driver releases the next submission."""
        self._use(self.options)
        owner = self._driver.owner
        # A new CLI drops a turn that the API refused, which could otherwise fail every later turn. It also sees
        # a new login, and is told what is left of a budget that the old one has begun to count afresh.
        recounting = self.options.max_budget_usd and owner and owner.command == "clear"
        if (run.api_error or recounting) and not self.router.tasks:
            self._driver.retire()
            if run.api_error in failures.REFUSALS:
                run.checkpoint = None

    def _on_lost(self, reason: str, unread: str | None) -> None:
        self._last_loss = f"{reason}\n{failures.AFTER_A_CRASH if self._running().is_ready else failures.AT_START}"
        self._dismiss_cli(gently=False)
        self._perform(self._driver.cli_lost(self._last_loss, unread))

    def _too_slow_to_stop(self) -> None:
        with self.lock:
            if self._driver.stopping:
                self._on_lost("The CLI ignored the interrupt and was replaced.", None)

    # What the driver says to do

    def _perform(self, effects: list[fx.Effect], *, is_news: bool = True) -> None:
        for effect in effects:
            match effect:
                case fx.Deliver(owner, content):
                    self.router.deliver(self._listener(owner), content)
                case fx.Trace(name, detail):
                    self.trace.add(name, detail)
                case fx.Write(submission):
                    self._write(self._replies[submission])
                case fx.Launch(restart):
                    self._launch(self._replies[restart] if restart else None)
                case fx.Interrupt(cancel_queued):
                    self._running().request("interrupt", cancel_queued=cancel_queued)
                case fx.Recall(submission):
                    on_reply = functools.partial(self._on_recall, submission)
                    self._running().request("cancel_async_message", on_reply, message_uuid=submission.uuid)
                case fx.Folded(previous=previous):
                    self.router.hand_over(self._listener(previous), Finished(scripted=self.facts.scripted))
                case fx.TurnClosed():
                    self._close_turn(effect)
                case fx.Ended():
                    self._end(effect)
        if self._driver.stopping:
            self._stop_alarm.set(STOP_SECONDS)
        else:
            self._stop_alarm.cancel()
        if is_news or any(isinstance(effect, fx.Trace | fx.Ended) for effect in effects):
            self._host.changed()

    def _listener(self, owner: Submission | None) -> Listener | None:
        return self._replies[owner].listener if owner else None

    def _running(self) -> Run:
        assert self._run is not None, "the driver knows of a CLI that we do not"
        return self._run

    def _write(self, reply: Reply) -> None:
        run = self._running()
        run.send(reply)
        self.facts.hear()
        if run.project is not None and reply.submission.kind is Kind.MESSAGE:
            for caution in run.project.cautions:
                if caution not in self._cautioned:
                    self._cautioned.add(caution)
                    reply.listener(Detailed(caution.text, revealed(caution.detail)))

    def _on_recall(self, submission: Submission, reply: e.ControlReply) -> None:
        if reply.body.get("cancelled"):
            self._perform(self._driver.recalled(submission))

    def _close_turn(self, turn: fx.TurnClosed) -> None:
        replies, finished = [self._replies[it] for it in turn.members], self.facts.usage(turn.result)
        self.router.finish_turn(replies, finished)
        if turn.result is None:
            return
        run = self._running()
        exchange = Exchange.of_turn(self.head, turn, run.checkpoint, finished.cost)
        run.checkpoint = None
        if turn.cleared:
            run.recap, self.facts.context_tokens = "", 0
        for reply in replies:
            reply.exchange = exchange
        self._move(exchange)

    def _end(self, ended: fx.Ended) -> None:
        reply, text = self._replies.pop(ended.submission), ended.text
        if ended.outcome is Outcome.ANSWERED and isinstance(reply, Restart):
            self._use(dataclasses.replace(self.options, **reply.changes))
            if reply.moves:
                self.facts.context_tokens, self.router.latest = 0, reply.listener
                self._move(reply.head)
        elif ended.outcome is Outcome.ANSWERED and ended.submission.kind is Kind.COMMAND:
            self._use(self.options.after_command(ended.submission.text))
        elif ended.outcome is Outcome.FAILED and reply.exchange is not None and self._run is not None:
            text = failures.with_mend(text, self._run.api_error, self._driver.refusal)
        reply.end(ended.outcome, text)

    def _move(self, head: Exchange | None) -> None:
        if head is None or head.kind == "clear" or head.previous is not self.head:
            self.consents.always.clear()
        self.head = head
        self._host.moved(head)

    def _use(self, options: Options) -> None:
        if options.model != self.options.model:
            self.facts.model = ""
        self.options, budget, spent = options, options.max_budget_usd, self.facts.spent
        self._driver.refusal = failures.over_budget(spent, budget) if budget and spent >= budget else None

    def _launch(self, restart: Reply | None) -> None:
        """A restart's changes become ours only once its CLI is ready, so one that fails changes nothing."""
        self._dismiss_cli()
        options, head = self.options, self.head
        if isinstance(restart, Restart):
            options, head = dataclasses.replace(options, **restart.changes), restart.head if restart.moves else head
        prepare = functools.partial(
            startup.prepare, options.less_spent(self.facts.spent), head, self.folder, dict(self.env), self._host
        )
        self.facts.new_cli()
        self._run = Run(self.lock, prepare, self._on_ready, self._on_event, self._on_lost)

    def _dismiss_cli(self, *, gently: bool = True) -> None:
        run, self._run = self._run, None
        if run is not None:
            # A CLI that is asked to stop runs its folder's hooks, so not if those have changed since they were trusted.
            run.stop(gently=gently and not (run.project and run.project.has_lost_trust()))
            self._leaving.append(run.process)
            self.consents.withdraw()
            self.router.cli_gone()
            self._host.cli_gone()
