"""Joins the driver to a CLI: feeds it the lines that are read, and does what it says, under one lock."""

import contextlib
import dataclasses
import functools
import os
import weakref
from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import Future
from pathlib import Path
from typing import ParamSpec

from msgspec.structs import replace

from turnwise._blocking import no_blocking_lock
from turnwise._cli.options import MODES, Options
from turnwise._cli.process import Process
from turnwise._driver import effects as fx
from turnwise._driver import events as e
from turnwise._driver import wire
from turnwise._driver.driver import Driver
from turnwise._driver.effects import Kind, Outcome, Phase, Submission
from turnwise._errors import TurnError, TurnwiseError
from turnwise._secrets import mask
from turnwise._session import failures, setup_warnings, startup
from turnwise._session.alarm import Alarm
from turnwise._session.approvals import Approvals, Approver
from turnwise._session.connection import CliConnection
from turnwise._session.content import Detailed, Finished, Listener
from turnwise._session.delivery import Delivery
from turnwise._session.exchange import Exchange
from turnwise._session.guard.hooks import Stop
from turnwise._session.guard.privacy import SECRETS, Privacy
from turnwise._session.mailbox import Mailbox
from turnwise._session.reply import Advance, Jump, Reply, Setting, check_text
from turnwise._session.requests import WITHDRAWN, Request
from turnwise._session.responder import CliRequest, Responder
from turnwise._session.routing import Router
from turnwise._session.status import EventLog, Facts, Status
from turnwise._session.subscriptions import CommandsListed, News, StatusChanged, Subscriptions
from turnwise._session.surroundings import Surroundings
from turnwise._session.tools import Tools
from turnwise._text import revealed

P = ParamSpec("P")

MAX_HELD = 1000
STOP_SECONDS = 4
REPORT_SECONDS = 1.5  # how long an idle CLI is given to start a turn about a finished task
_WITHOUT_RECAP = (
    "Claude did this without some earlier turns. Only their text is kept, and it goes with the next message."
)


class Conversation:
    """Any thread may call any method, and none waits for the CLI.

    No code of the caller's runs under the lock. Listeners and the tools are called on the delivery thread, the
    approver on the worker, and each subscriber on a thread of its own.
    """

    def __init__(
        self,
        options: Options,
        folder: Path,
        approver: Approver,
        tools: Tools | None = None,
        system_prompt: Callable[[], str] = str,
        env: Mapping[str, str] = os.environ,
        privacy: Privacy | None = SECRETS,
    ) -> None:
        self.folder, self.env = folder.resolve(), env
        self._options, self._system_prompt, self._tools = options, system_prompt, tools
        self._offer = startup.Offer(approver.watches_calls, privacy)
        self._surroundings = self._current_surroundings()
        self._head: Exchange | None = None
        self._lock = no_blocking_lock("the conversation's lock")
        self._driver, self._router, self._warnings = Driver(), Router(), setup_warnings.SetupWarnings()
        self._facts, self._trace = Facts(), EventLog()
        self._delivery, self._subscriptions = Delivery(), Subscriptions()
        self._approvals = Approvals(approver, self._status_changed)
        self._responder = Responder(approver, self._approvals, tools, self._router, self._delivery, self.folder)
        self._replies: dict[Submission, Reply] = {}
        self._own_requests: weakref.WeakSet[Request] = weakref.WeakSet()  # the CLI withdraws the others
        self._jobs: dict[Callable[[], None], str] = {}  # descriptions, by what stops each
        self._side_questions: set[Future[str]] = set()
        self._cli: CliConnection | None = None
        self._leaving: deque[Process] = deque(maxlen=5)
        self._stop_alarm, self._report_alarm = Alarm(self._too_slow_to_stop), Alarm(self._no_report_came)
        self._last_loss = ""
        self._on_move: list[Callable[[Exchange | None], object]] = []
        self._pid, self._is_closed = os.getpid(), False

    # What the user does

    def subscribe(self, kind: type[News], *callbacks: Callable[[News], object]) -> Mailbox:
        """Returns the subscriber's mailbox, for other work that must stay in order with the news."""
        return self._subscriptions.add(kind, *callbacks)

    def on_move(self, callback: Callable[[Exchange | None], object]) -> None:
        """It gets each new head on the worker, before whoever moved the conversation hears that it has."""
        self._on_move.append(callback)

    def offload(self, function: Callable[P, object], *args: P.args, **kwargs: P.kwargs) -> None:
        """The door for work that can block. It runs on the worker, after all that listeners have heard so far."""
        self._delivery.offload(function, *args, **kwargs)

    def start(self) -> None:
        self.check_usable()
        surroundings = self._current_surroundings()
        with self._lock:
            self.check_usable()  # another thread may have closed it meanwhile
            self._surroundings = surroundings
            self._perform(self._driver.start())

    def submit(self, *replies: Reply) -> None:
        """It reads the disk, so it is not for a listener to call."""
        self.check_usable()
        for reply in replies:
            check_text(reply.submission.text)
        surroundings = self._current_surroundings()
        if (cli := self._cli) is not None:
            cli.look_at_folder()
        with self._lock:
            self.check_usable()  # another thread may have closed it meanwhile
            if len(self._driver.held) + len(replies) > MAX_HELD:
                raise TurnwiseError(f"At most {MAX_HELD:,} messages and commands can be held. Nothing was sent.")
            self._surroundings = surroundings
            self._check_cli()
            self._replies |= {reply.submission: reply for reply in replies}
            self._perform(self._driver.submit(*(reply.submission for reply in replies)))
        if cli is not None:
            cli.flush()

    def side_question(self, question: str) -> Future[str]:
        """For a CLI that is current. It is no turn, so the driver never hears of it."""
        answer = Future[str]()

        def on_reply(reply: e.ControlReply) -> None:
            self._running().request("get_usage", self._count_side_question, skip_behaviors=True)
            text = reply.body.get("response")
            if isinstance(text, str) and text and not reply.body.get("synthetic"):
                self._end_side_question(answer, text)
            else:  # a synthetic one is the CLI's own account of a failure
                self._end_side_question(answer, TurnError(mask(str(reply.error or text or "Claude gave no answer."))))

        with self._lock:
            if self._driver.refusal or self._cli is None:
                raise TurnError(self._driver.refusal or self._last_loss)
            self._side_questions.add(answer)
            question = "\n\n".join(filter(None, [mask(self._cli.history.recap), question]))
            self._cli.request("side_question", on_reply, question=question)
        return answer

    def interrupt(self, replies: Collection[Reply] = ()) -> None:
        """Interrupt the running turn, whoever's it is, and withdraw these."""
        with self._lock:
            self._perform(self._driver.interrupt([reply.submission for reply in replies]))

    def withdraw(self, reply: Reply) -> None:
        """Take back one submission. If it is only held, nothing else is disturbed."""
        with self._lock:
            if reply.outcome is None:
                self._perform(self._driver.withdraw(reply.submission))

    def stop(self) -> Status:
        """Interrupt the running turn, withdraw all that is held, and end tasks and jobs. Returns what there was."""
        with self._lock:
            before, jobs = self.status(), list(self._jobs)
            self._perform(self._driver.stop())
            self._drop_side_questions("The side question was stopped.")
        for stop in jobs:
            stop()
        for request in self._own_requests.intersection(before.requests):
            request.settle(WITHDRAWN)
        return before

    @contextlib.contextmanager
    def job(self, description: str, stop: Callable[[], None]) -> Iterator[None]:
        """For work on other CLIs, which the status shows and `stop` ends too."""
        with self._lock:
            self._jobs[stop] = description
        self._status_changed()
        try:
            yield
        finally:
            with self._lock:
                del self._jobs[stop]
            self._status_changed()

    def charge(self, dollars: float) -> None:
        """Count what a job has spent toward the budget."""
        with self._lock:
            self._facts.spent += dollars
            self._set_options(self._options)
            if self._cli is not None and self._options.max_budget_usd:
                self._cli.has_stale_budget = True
        self._status_changed()

    def ask_user(self, request: Request, listener: Listener) -> None:
        """For a request that does not come from the CLI."""
        self._own_requests.add(request)
        self._delivery.offload(self._approvals.ask, request, self._delivery.queued(listener))

    def after_delivery(self, callback: Callable[[], object]) -> None:
        """Call back once listeners have heard all that has happened so far, and the worker has done its part."""
        with self._lock:
            self._delivery.after_posted(callback)

    def close(self, *, gently: bool = True) -> None:
        if os.getpid() != self._pid:
            return
        with self._lock:
            self._is_closed = True
            self._dismiss_cli(gently=gently)
            self._perform(self._driver.cli_lost("The conversation was closed.", for_good=True))
        self._delivery.close()
        self._subscriptions.close()
        for process in self._leaving:
            process.join()

    # State

    @property
    def options(self) -> Options:
        return self._options

    @property
    def head(self) -> Exchange | None:
        """The last finished turn."""
        return self._head

    @property
    def commands(self) -> Mapping[str, e.Command]:
        """By name and by alias, in lower case. Empty until a CLI has listed them."""
        return self._facts.commands

    def requests(self) -> tuple[Request, ...]:
        return self._approvals.pending()

    def end_always(self, words: str) -> None:
        self._approvals.end_always(words)

    def at_rest(self) -> bool:
        """For waiting and for showing. To act only between turns, submit."""
        with self._lock:
            return self._driver.at_rest()

    def starting(self) -> bool:
        with self._lock:
            return self._driver.phase is Phase.STARTING

    def has_current_cli(self) -> bool:
        """Whether there is one, and it stands where the conversation does. After a replay, say, it does not."""
        with self._lock:
            return self._cli is not None and self._cli.is_ready and not self._cli.history.was_left

    def memory_bytes(self) -> int:
        """What the CLI takes, or 0 if there is none."""
        return cli.process.memory_bytes() if (cli := self._cli) else 0

    def events(self) -> list[str]:
        with self._lock:
            return self._trace.lines()

    def status(self) -> Status:
        with self._lock:
            driver = self._driver
            return Status(
                phase=driver.phase,
                self_started=driver.phase is Phase.RUNNING and driver.owner is None,
                stopping=driver.stopping,
                at_rest=driver.at_rest(),
                report_is_due=driver.report_is_due,
                held=tuple(submission.text for submission in driver.held),
                tasks=driver.tasks,
                jobs=tuple(self._jobs.values()),
                requests=self._approvals.pending(),
                always=self._approvals.always,
                options=self._options,
                facts=replace(self._facts),
            )

    def check_usable(self) -> None:
        if os.getpid() != self._pid:
            raise TurnwiseError("A forked process cannot use its parent's conversation. Give it a turnwise.Session().")
        if self._is_closed:
            raise TurnwiseError("This conversation has been closed.")

    def check_started(self) -> None:
        """Call this once the CLI is no longer `starting`. If none has ever started, it raises the reason."""
        with self._lock:
            if not self._facts.commands and self._cli is None:
                raise TurnError(self._last_loss)

    # What the CLI says. These are called with the lock held

    def _on_ready(self, restart: Reply | None, body: e.Json) -> None:
        if restart is not None:  # before the driver releases the next message, which must obey a new budget
            self._set_options(_options_after(restart, self._options))
        self._facts.read_introduction(body)
        self._subscriptions.publish(CommandsListed())
        self._perform(self._driver.cli_ready())

    def _on_event(self, cli: CliConnection, event: e.Event) -> None:
        changes_status = self._facts.observe(event)
        if isinstance(event, e.Init):
            for problem in setup_warnings.rules_without_a_tool(self._options.allowed_tools, event.tools):
                self._warn_of(cli, problem)
        match event:
            case e.Init(mode=mode) | e.ModeChanged(mode) if mode in MODES and not self._driver.configuring:
                self._options = dataclasses.replace(self._options, permission_mode=mode)
            case e.Retry(status=401, attempt=attempt) if attempt > 1:  # the first retry may have refreshed a token
                cli.failures.add(e.Failure.LOGIN)
                self._perform(self._driver.interrupt((), failure=failures.REJECTED))
            case e.Result():
                self._before_result(cli, event)
            case e.TaskStarted():
                self._router.task_started(event)
            case e.CommandsChanged():
                self._subscriptions.publish(CommandsListed())
            case e.Problem() | e.HookFailed() | e.ServerDown():
                self._warn_of(cli, event)
            case e.RequestCancelled(id):
                self._responder.withdraw(id)
            case _ if isinstance(event, CliRequest):
                write = functools.partial(self._answer, cli)
                self._responder.respond(event, write, cli.folder_hooks, cli.guard, mode=self._options.permission_mode)
        owner, effects = self._driver.owner, self._driver.receive(event)
        self._perform(effects, changes_status=changes_status or (owner is None) != (self._driver.owner is None))
        if isinstance(event, e.Result):
            self._end_if_stopped_for_privacy(cli)

    def _answer(self, cli: CliConnection, line: bytes) -> None:
        with self._lock:
            self._facts.note_activity()  # the wait was ours, not the CLI's
            if (stop := cli.stop_for_privacy) is not None and cli is self._cli and not self._driver.stopping:
                self._stop_for_privacy(stop)
            cli.write(line)
            if self._driver.between_turns():
                self._end_if_stopped_for_privacy(cli)

    def _stop_for_privacy(self, stop: Stop) -> None:
        """The CLI is still waiting for our answer, so this lands before it can begin anything else."""
        if self._driver.owner is None:
            self._router.latest(e.Notice(stop.reason, warning=True))
        self._driver.retire()
        self._perform(self._driver.stop(stop.reason))

    def _end_if_stopped_for_privacy(self, cli: CliConnection) -> None:
        """At once, since it could start a turn of its own, with all that it has."""
        if (stop := cli.stop_for_privacy) is not None and cli is self._cli:
            self._dismiss_cli(gently=False)
            self._perform(self._driver.cli_lost(stop.reason))

    def _warn_of(self, cli: CliConnection, event: e.Problem | e.HookFailed | e.ServerDown) -> None:
        listener = self._listener(self._driver.owner) or self._router.latest
        match event:
            case e.Problem(text):
                self._warnings.once(e.Notice(text, warning=True))
            case e.HookFailed(text, was_cancelled) if not (was_cancelled and self._driver.stopping):
                self._warnings.once_a_turn(text)
            case e.ServerDown(name) if self._warnings.is_first_mention(event):
                cli.request(
                    "mcp_status",
                    lambda it: listener(setup_warnings.server_down(event, wire.server_error(it.body, name))),
                )
        if not self._driver.between_turns():
            for warning in self._warnings.take():
                listener(warning)

    def _before_result(self, cli: CliConnection, result: e.Result) -> None:
        """Settle what must hold before the driver releases the next submission."""
        self._set_options(self._options)
        if result.is_error and e.Failure.REFUSED in cli.failures:
            cli.history.drop_turn()
        if self._driver.held:
            self._check_cli()  # the turn itself may have changed the folder's settings
        if self._driver.tasks:
            return
        if result.aborted:
            self._responder.withdraw()  # older CLIs do not cancel a server's question
        # A new CLI drops a turn that the API refused, which could otherwise fail every later turn. It also sees
        # a new login, and is told what is left of a budget that the old one has begun to count afresh.
        owner = self._driver.owner
        if cli.failures - {e.Failure.BUDGET} or (self._options.max_budget_usd and owner and owner.command == "clear"):
            self._driver.retire()

    def _on_lost(self, reason: str, unread: str | None) -> None:
        if self._running().is_ready:
            self._last_loss, advice = reason, failures.AFTER_A_CRASH
        else:
            self._last_loss, advice = f"{reason}\n{failures.AT_START}", ""
        self._dismiss_cli(gently=False)
        self._perform(self._driver.cli_lost(self._last_loss, unread, advice=advice))

    def _end_side_question(self, answer: Future[str], outcome: str | TurnError) -> None:
        if answer in self._side_questions:
            self._side_questions.remove(answer)
            if isinstance(outcome, str):
                self._delivery.offload(answer.set_result, outcome)
            else:
                self._delivery.offload(answer.set_exception, outcome)

    def _count_side_question(self, usage: e.ControlReply) -> None:
        if self._driver.between_turns():  # or else the turn's result counts it
            self._facts.catch_up(wire.total_cost(usage.body))
            self._set_options(self._options)
            self._status_changed()

    def _drop_side_questions(self, reason: str) -> None:
        for answer in list(self._side_questions):
            self._end_side_question(answer, TurnError(reason))

    def _too_slow_to_stop(self) -> None:
        with self._lock:
            if self._driver.stopping:
                self._on_lost("The CLI ignored the interrupt and was replaced.", None)

    def _no_report_came(self) -> None:
        with self._lock:
            self._perform(self._driver.no_report_came())

    # What the driver says to do

    def _perform(self, effects: list[fx.Effect], *, changes_status: bool = True) -> None:
        for effect in effects:
            match effect:
                case fx.Deliver(owner, content):
                    self._router.deliver(self._listener(owner), content)
                case fx.Trace(name, detail):
                    self._trace.add(name, detail)
                case fx.Write(submission):
                    self._write(self._replies[submission])
                case fx.Launch(restart):
                    self._launch(self._replies[restart] if restart else None)
                case fx.Configure(submission, undo):
                    self._configure(self._replies[submission], undo=undo)
                case fx.Move(submission):
                    self._perform(self._driver.moved(self._try_move(self._replies[submission])))
                case fx.Interrupt(cancel_queued):
                    self._running().request("interrupt", cancel_queued=cancel_queued)
                case fx.Recall(submission):
                    on_reply = functools.partial(self._on_recall, submission)
                    self._running().request("cancel_async_message", on_reply, message_uuid=submission.uuid)
                case fx.StopTask(id):
                    self._running().request("stop_task", task_id=id)
                    self._router.task_stopping(id, self._listener(self._driver.owner))
                case fx.TaskOver():
                    self._router.task_over(effect, self._listener(self._driver.owner))
                case fx.Folded(previous=previous):
                    self._router.hand_over(self._listener(previous), Finished(scripted=self._facts.scripted))
                case fx.TurnClosed():
                    self._close_turn(effect)
                case fx.Ended():
                    self._end(effect)
        self._stop_alarm.set_while(self._driver.stopping, STOP_SECONDS)
        self._report_alarm.set_while(self._driver.report_is_due and self._driver.between_turns(), REPORT_SECONDS)
        if changes_status or any(isinstance(effect, fx.Trace | fx.Ended) for effect in effects):
            self._status_changed()

    def _status_changed(self) -> None:
        self._subscriptions.publish(StatusChanged())

    def _listener(self, owner: Submission | None) -> Listener | None:
        return self._delivery.listener_for(self._replies[owner]) if owner else None

    def _running(self) -> CliConnection:
        assert self._cli is not None, "the driver knows of a CLI that we do not"
        return self._cli

    def _write(self, reply: Reply) -> None:
        cli, listener = self._running(), self._delivery.listener_for(reply)
        self._delivery.offload(self._approvals.note_setup, cli.setup())
        cli.send(reply, listener)
        self._facts.note_activity()
        if reply.submission.kind is Kind.MESSAGE:
            for caution in cli.cautions():
                self._warnings.once(Detailed(caution.text, revealed(caution.detail)))
            if (outdated := self._driver.outdated) is not None:
                self._warnings.once(e.Notice(f"{outdated.cause} reaches the CLI once background work has ended.", True))
        for warning in self._warnings.take():
            listener(warning)

    def _configure(self, setting: Reply, *, undo: bool) -> None:
        assert isinstance(setting, Setting)
        value = getattr(self._options, setting.name) if undo else setting.value
        subtype, key = ("set_model", "model") if setting.name == "model" else ("set_permission_mode", "mode")
        self._running().request(subtype, lambda it: self._perform(self._driver.configured(it.error)), **{key: value})

    def _on_recall(self, submission: Submission, reply: e.ControlReply) -> None:
        if reply.body.get("cancelled"):
            self._perform(self._driver.recalled(submission))

    def _close_turn(self, turn: fx.TurnClosed) -> None:
        finished, exchange = self._facts.usage(turn.result), None
        if turn.result is not None:
            has_compacted = self._running().history.has_compacted
            checkpoint = self._running().end_turn(cleared=turn.cleared)
            origin = self._replies[turn.members[0]].origin if turn.members else None
            exchange = Exchange.of_turn(self._head, turn, checkpoint, finished.cost, origin)
            exchange.has_compacted = has_compacted
            if (stop := self._running().stop_for_privacy) is not None:
                exchange.untold = stop.note
            self._set_head(exchange)
        if turn.cleared:
            self._facts.forget_context()
        for member in turn.members:
            self._replies[member].exchange = exchange
        listener = self._listener(turn.members[-1] if turn.members else None)
        if listener is not None and finished.tokens_out and self._running().history.recap:
            listener(e.Notice(_WITHOUT_RECAP, warning=True))
        self._router.finish_turn(listener, replace(finished, exchange=exchange))
        if listener is not None and (turn.members[-1].kind is Kind.MESSAGE or finished.tokens_out):
            self._router.latest = listener
        self._warnings.turn_closed()

    def _end(self, ended: fx.Ended) -> None:
        reply, text, advice = self._replies.pop(ended.submission), ended.text, ended.advice
        if reply.exchange is not None and self._cli is not None:
            reply.failures = frozenset(self._cli.failures)
        if ended.outcome is Outcome.ANSWERED:
            self._set_options(_options_after(reply, self._options))
            if isinstance(reply, Jump):
                self._facts.forget_context()
                self._router.latest = self._delivery.listener_for(reply)
                self._set_head(reply.head)
        elif ended.outcome is Outcome.FAILED and reply.exchange is not None and self._cli is not None:
            has_tasks = bool(self._driver.tasks)
            text, advice = failures.explained(text, self._cli.failures, self._driver.refusal, has_tasks=has_tasks)
        reply.settle(ended.outcome, text if ended.outcome is Outcome.ANSWERED else mask(text), advice)
        self._delivery.end(reply)

    def _try_move(self, move: Reply) -> str | None:
        """Returns the reason, if it cannot."""
        assert isinstance(move, Advance)
        if self._head is not move.start:
            return "Another turn finished first, so nothing was changed. Run this again."
        if self._cli is not None:
            self._cli.history.was_left = True  # until it is replaced, it can still start a scheduled turn
        for head in move.steps:
            self._set_head(head)
            if head is not None and head.kind == "command":
                self._set_options(self._options.after_command(head.prompt))
        return None

    def _set_head(self, head: Exchange | None) -> None:
        if head is None or head.kind == "clear" or head.previous is not self._head:
            self._delivery.offload(self._approvals.forget_always)
        self._head = head
        for callback in self._on_move:
            self._delivery.offload(callback, head)

    def _set_options(self, options: Options) -> None:
        if options.model != self._options.model:
            self._facts.forget_model()
        self._options, budget, spent = options, options.max_budget_usd, self._facts.spent
        self._driver.refusal = failures.over_budget(spent, budget) if budget and spent >= budget else None

    # The CLI's life

    def _current_surroundings(self) -> Surroundings:
        return Surroundings(dict(self.env), self._system_prompt(), self._tools.specs if self._tools else ())

    def _check_cli(self) -> None:
        if self._cli is not None:
            self._driver.outdated = self._cli.outdated_by(self._surroundings)

    def _launch(self, restart: Reply | None) -> None:
        """A restart's changes become ours only once its CLI is ready, so one that fails changes nothing."""
        outdated = self._cli.outdated_by(self._surroundings) if self._cli and self._head and not restart else None
        if outdated is not None:
            self._warnings.add(e.Notice(f"{outdated.cause} restarted the CLI. The conversation is kept."))
        self._dismiss_cli()
        options = _options_after(restart, self._options) if restart else self._options
        recipe = startup.Recipe(
            options.less_spent(self._facts.spent),
            restart.head if isinstance(restart, Jump) else self._head,
            self.folder,
            self._surroundings,
            self._offer,
        )
        self._facts.new_cli(self._surroundings.env)
        on_ready = functools.partial(self._on_ready, restart)
        self._cli = CliConnection(
            self._lock,
            recipe,
            self._delivery.offload_at_once,
            lambda: bool(self._driver.held),
            on_ready,
            self._on_event,
            self._on_lost,
        )

    def _dismiss_cli(self, *, gently: bool = True) -> None:
        cli, self._cli = self._cli, None
        if cli is not None:
            cli.stop(gently=gently)
            self._leaving.append(cli.process)
            self._responder.cli_gone()
            self._router.cli_gone()
            self._drop_side_questions("The CLI ended before it had answered the side question. Ask again.")


def _options_after(reply: Reply, options: Options) -> Options:
    if isinstance(reply, Setting):
        return dataclasses.replace(options, **{reply.name: reply.value})
    return options.after_command(reply.submission.text) if reply.submission.kind is Kind.COMMAND else options
