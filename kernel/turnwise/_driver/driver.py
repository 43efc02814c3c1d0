"""The one answer to "is a turn running".

The CLI takes messages and commands on one pipe, and a command written inside a turn can be read as text, dropped or
overtaken, in silence. No single line says when writing is safe: `result` arrives while our next line may already be
queued, and the CLI starts turns of its own. So the driver sees every line written and read, and keeps these rules.

1. A command is written only when `between_turns()`. Otherwise it is held.
2. Releasing a held command asks again, and asking and writing are one step.
3. Writing a command reports `running`.
4. An `init` that we did not cause is a turn, from that line on.
5. A message may be written into a running turn, which folds it in.
6. Nothing overtakes a command.
7. A command's effect is confirmed from the CLI's lines.
8. Every submission ends exactly once, and its output goes to it alone.
9. A setting, a restart and a move in history wait like a command.
10. Replacing the CLI ends its background tasks. Whatever needs that is refused on release while any is alive.
11. The CLI starts a turn to tell the model of a finished task. Whatever waits like a command waits for that turn too.
    If a turn of the CLI's takes in a command or a message that must be `alone` all the same, that submission fails.

A submission moves one way:

    held --write--> written --started, or echoed--> taken --result--> judged --completed--> ended

A message that was folded into a turn is completed before it is judged. Older CLIs send no lifecycle lines. There the
echo stands for `started`, and a judged submission ends at once. At most one submission is written but not taken, since
the CLI would merge two such messages into one.

There is no I/O here, and no thread or clock. Each method returns effects, which the caller performs under the lock
that it called with.
"""

from collections import deque
from collections.abc import Collection
from enum import Enum, auto

from msgspec import Struct, field
from msgspec.structs import replace

from turnwise._driver import effects as fx
from turnwise._driver import events as e
from turnwise._driver.answer import AnswerBuilder
from turnwise._driver.effects import Effect, Kind, Outcome, Phase, Submission
from turnwise._driver.tasks import Tasks

_NOT_SENT = "Not sent, since what came before it did not succeed."
_SHARED = "A turn that the CLI started took this in, so it has no answer of its own. Run it again."


class _Cli(Enum):
    DOWN = auto()
    STARTING = auto()
    READY = auto()


class _Stage(Enum):
    WRITTEN = auto()
    TAKEN = auto()  # a turn has begun on it
    COMPLETED = auto()  # its last lifecycle line has come, and its result has not
    JUDGED = auto()  # its result has come, and its last lifecycle line has not


class _Written(Struct):
    """A message or a command that the CLI has been sent."""

    submission: Submission
    stage: _Stage = _Stage.WRITTEN
    withdrawn: bool = False
    failure: str | None = None
    verdict: fx.Ended | None = None  # once it is judged

    @property
    def taken(self) -> bool:
        return self.stage is not _Stage.WRITTEN


class _Change(Struct):
    """A restart, a setting or a move that has been released. Nothing else is released until it has ended."""

    submission: Submission
    withdrawn: bool = False
    replies_due: int = 0  # from the running CLI, for a setting and for its undoing


class _Turn(Struct):
    """The turn that is running, and the submissions that it has taken in."""

    members: list[_Written] = []
    # Without lifecycle lines, a turn opens before anything says whose it is. This is whose it looks like.
    presumed: _Written | None = None
    cleared: bool = False
    interrupted: bool = False
    stop_reason: str = ""  # from a hook
    answer: AnswerBuilder = field(default_factory=AnswerBuilder)


class Driver:
    """The gate. It is not thread-safe: its caller holds a lock."""

    def __init__(self) -> None:
        self.refusal: str | None = None  # while set, what would call the model fails for this reason instead
        self._held: deque[Submission] = deque()
        self._batches: dict[Submission, tuple[Submission, ...]] = {}
        self._change: _Change | None = None
        self._written_twice: str | None = None
        self._effects: list[Effect] = []
        self._reported_running = False
        self._forget_cli(_Cli.DOWN)

    def _forget_cli(self, state: _Cli) -> None:
        self._cli = state
        self._written: dict[str, _Written] = {}
        self._turn: _Turn | None = None
        self._session_id: str | None = None
        self._has_lifecycle = False
        self._retired = False
        self._tasks = Tasks()
        self.outdated: fx.Outdated | None = None  # while set, the CLI is replaced before anything more is written

    # State

    def between_turns(self) -> bool:
        return self._turn is None and not self._written

    def at_rest(self) -> bool:
        return self.between_turns() and not self._held and self._change is None

    @property
    def phase(self) -> Phase:
        if self._cli is _Cli.READY:
            return Phase.IDLE if self.between_turns() else Phase.RUNNING
        return Phase.STARTING if self._cli is _Cli.STARTING else Phase.STOPPED

    @property
    def held(self) -> tuple[Submission, ...]:
        return tuple(self._held)

    @property
    def owner(self) -> Submission | None:
        """Whose output is arriving. None while a turn is running means that the CLI started it."""
        if self._turn is None:  # `/compact` does its work before its `init`
            written = next(iter(self._written.values()), None)
        else:
            written = self._turn.members[-1] if self._turn.members else self._turn.presumed
        return written.submission if written else None

    @property
    def stopping(self) -> bool:
        """An interrupt has been sent and has yet to work."""
        if self._change is not None and self._change.withdrawn:
            return True
        return bool(self._turn and self._turn.interrupted) or any(w.withdrawn for w in self._written.values())

    @property
    def configuring(self) -> bool:
        """The running CLI has been asked to take a setting, and has yet to answer."""
        return self._change is not None and self._change.replies_due > 0

    @property
    def tasks(self) -> tuple[str, ...]:
        """The descriptions of the background tasks."""
        return self._tasks.alive

    @property
    def report_is_due(self) -> bool:
        """A task has finished, and the CLI will probably start a turn about it. No line promises that."""
        return self._tasks.reports_due > 0

    # What the user does

    def start(self) -> list[Effect]:
        if self._cli is _Cli.DOWN:
            self._launch()
        return self._step()

    def submit(self, *batch: Submission) -> list[Effect]:
        """Submit several at once. If one does not succeed, those after it that are still held are withdrawn."""
        self._batches |= dict.fromkeys(batch, batch)
        self._held += batch
        self._release()
        for submission in batch:
            if submission in self._held:
                self._trace(f"{submission.kind.value}Queued", submission.text)
        return self._step()

    def interrupt(self, withdraw: Collection[Submission], failure: str | None = None) -> list[Effect]:
        """Interrupt whatever is running, and withdraw these. With `failure`, the turn fails for that reason."""
        for submission in withdraw:
            self._withdraw_held(submission)
        if self._change is not None and self._change.submission in withdraw:
            self._withdraw_change(self._change)
        for written in self._written.values():
            running = written.verdict is None and (written.taken or written.submission is self.owner)
            if running or (written.submission in withdraw and written.verdict is None):
                written.withdrawn, written.failure = True, written.failure or failure
                if not written.taken:
                    self._effects.append(fx.Recall(written.submission))
        if self._turn is not None:
            self._turn.interrupted = True
        if self.stopping and not self.between_turns():
            self._send_interrupt()
        return self._step()

    def stop(self, failure: str | None = None) -> list[Effect]:
        """Interrupt whatever is running, withdraw everything, and end the background tasks."""
        self._effects += self._tasks.stop()
        return self.interrupt(list(self._batches), failure)

    def withdraw(self, submission: Submission) -> list[Effect]:
        """Like `interrupt`, but a turn is disturbed only if this submission has been written."""
        if submission.uuid in self._written:
            return self.interrupt([submission])
        if self._change is not None and self._change.submission is submission:
            self._withdraw_change(self._change)
        self._withdraw_held(submission)
        return self._step()

    def retire(self) -> None:
        """This CLI holds the wrong history: replace it before anything more is written."""
        self._retired = True

    # What the CLI does

    def cli_ready(self) -> list[Effect]:
        self._cli = _Cli.READY
        self._end_change(None)
        return self._step()

    def configured(self, error: str | None) -> list[Effect]:
        assert self._change is not None, "an answer to a setting that was never sent"
        self._change.replies_due -= 1
        if not self._change.replies_due:
            self._retired |= self._change.withdrawn and error is not None  # it may have kept the setting
            self._end_change(error)
        return self._step()

    def moved(self, error: str | None) -> list[Effect]:
        self._retired |= error is None
        self._end_change(error)
        return self._step()

    def cli_lost(
        self, reason: str, unread: str | None = None, *, advice: str = "", for_good: bool = False
    ) -> list[Effect]:
        """`unread` is the uuid of a line that was left in the pipe. Only such a line may be written again."""
        never_ready, turn, lost = self._cli is not _Cli.READY, self._turn, list(self._written.values())
        self._forget_cli(_Cli.DOWN)
        self._trace("stopped", reason)
        self._reported_running = False
        if turn is not None:
            self._effects.append(fx.TurnClosed(tuple(w.submission for w in turn.members), None))
        for written in lost:
            if written.submission.uuid == unread != self._written_twice and not written.withdrawn:
                self._written_twice = unread  # once only, or a CLI that never reads would be launched for ever
                self._held.appendleft(written.submission)
            else:
                self._end(written.verdict or self._unanswered(written, reason, advice))
        self._end_change(reason, advice)
        while self._held and (never_ready or for_good):  # launching again for them would be a crash loop
            self._end(fx.Ended(self._held.popleft(), Outcome.FAILED, reason))
        return self._step()

    def no_report_came(self) -> list[Effect]:
        if self.between_turns():
            self._tasks.reports_due = 0
        return self._step()

    def recalled(self, submission: Submission) -> list[Effect]:
        if (written := self._written.get(submission.uuid)) and not written.taken:
            self._drop(written)
        return self._step()

    def receive(self, event: e.Event) -> list[Effect]:
        if self._turn is not None:
            self._turn.answer.follow(event)
        match event:
            case e.Content():
                if isinstance(event, e.ToolResult) and event.parent is None:
                    self._tasks.reports_due = 0  # the model hears of finished tasks along with it
                return [fx.Deliver(self.owner, event)]
            case e.Init():
                self._open_turn(event.session_id)
            case e.Lifecycle():
                self._advance(event)
            case e.Echo(uuid) if uuid in self._written:
                self._take(self._written[uuid])
            case e.Stored(from_model=True):
                self._stop_presuming()  # our line would have been echoed before the model's first message
            case e.CommandFailed(reason) if (owner := self.owner) and owner.kind is Kind.COMMAND:
                self._written[owner.uuid].failure = reason
            case e.CommandFailed(reason):
                return [fx.Deliver(self.owner, e.Notice(reason, warning=True))]
            case e.HookStopped(reason) if self._turn is not None:
                self._turn.stop_reason = reason
            case e.TaskStarted() | e.TaskEnded() | e.TasksListed():
                self._effects += self._tasks.follow(event, interrupting=self.stopping)
            case e.Result():
                self._close_turn(event)
        return self._step()

    # The gate

    def _step(self) -> list[Effect]:
        self._release()
        effects, self._effects = self._effects, []
        return effects

    def _release(self) -> None:
        self._report()
        while self._held and self._change is None:
            first = self._held[0]
            if self.refusal and (first.kind is Kind.MESSAGE or first.command == "compact"):
                self._end(fx.Ended(self._held.popleft(), Outcome.FAILED, self.refusal))
            elif (cause := self._needs_another_cli(first)) is not None:
                if not self._is_free():
                    break
                self._replace_cli(first, cause)
            elif not self._may_write(first):
                break
            elif first.kind is Kind.SETTING:
                self._change = _Change(self._held.popleft(), replies_due=1)
                self._effects.append(fx.Configure(first))
            else:
                self._written[first.uuid] = _Written(self._held.popleft())
                self._effects.append(fx.Write(first))
                self._trace(f"{first.kind.value}Sent", first.text)
                self._report()

    def _needs_another_cli(self, submission: Submission) -> str | None:
        """Why the present CLI will not do for this submission, as the subject of a sentence."""
        if submission.kind in (Kind.RESTART, Kind.MOVE):
            return submission.text
        if submission.kind is Kind.SETTING and self._cli is not _Cli.READY:
            return submission.text  # the old setting may be the reason that no CLI starts
        if self._cli is _Cli.DOWN or self._retired:
            return "Going on after a replay or a failed turn"
        if self.outdated is not None and (self.outdated.urgent or not self._tasks.not_stopping):
            return self.outdated.cause
        return None

    def _replace_cli(self, submission: Submission, cause: str) -> None:
        if self._tasks.not_stopping:
            self._end(fx.Ended(self._held.popleft(), Outcome.FAILED, self._tasks.why_not(cause)))
            return
        if submission.kind not in (Kind.MESSAGE, Kind.COMMAND):
            self._change = _Change(self._held.popleft())
        if submission.kind is Kind.MOVE:
            self._effects.append(fx.Move(submission))
        else:
            self._launch()

    def _may_write(self, submission: Submission) -> bool:
        if self._cli is not _Cli.READY or self.stopping:
            return False
        if submission.gated:
            return self._is_free()
        return all(w.taken and not w.submission.gated for w in self._written.values())

    def _is_free(self) -> bool:
        return self.between_turns() and not self.report_is_due

    def _launch(self) -> None:
        self._forget_cli(_Cli.STARTING)
        self._trace("starting")
        self._effects.append(fx.Launch(self._change.submission if self._change else None))

    def _report(self) -> None:
        running = not self.between_turns()
        if running != self._reported_running:
            self._reported_running = running
            self._trace("running" if running else "idle", "started by the CLI" if running and not self.owner else "")

    # Following a turn

    def _open_turn(self, session_id: str) -> None:
        previous, self._session_id = self._session_id, session_id
        if previous is None and not self._written:
            return  # a greeting at start-up, not a turn
        open_ = [written for written in self._written.values() if written.verdict is None]
        if self._turn is None:
            self._turn = _Turn(members=[written for written in open_ if written.taken])
            if open_ and not self._turn.members and not self._has_lifecycle:
                self._turn.presumed = open_[0]
        owner = self.owner
        # The new id is the one proof that every CLI gives. A CLI's very first id has nothing to differ from.
        if owner is not None and owner.command == "clear" and session_id != previous:
            self._turn.cleared = True
            self._trace("cleared")
        if owner is not None and self._written[owner.uuid].withdrawn:
            self._turn.interrupted = True
            self._send_interrupt()  # the first one came before there was a turn to hit

    def _advance(self, event: e.Lifecycle) -> None:
        self._has_lifecycle = True
        self._stop_presuming()
        if (written := self._written.get(event.uuid)) is None or event.state == "queued":
            return
        if event.state == "started":
            self._take(written)
        elif event.state in ("completed", "cancelled", "discarded", "refused"):
            if written.verdict is not None:
                self._finish(written, written.verdict)
            elif written.taken and self._turn:  # a folded message completes just before its result
                written.stage = _Stage.COMPLETED
            else:
                self._drop(written)

    def _take(self, written: _Written) -> None:
        if written.taken:
            return
        written.stage = _Stage.TAKEN
        if (turn := self._turn) is None:
            return
        if turn.presumed is not written:
            self._effects.append(fx.Folded(written.submission, self.owner))
            if written.submission.kind is Kind.COMMAND:
                written.failure = f"{written.submission.text} did not run: a turn that the CLI started read it as text."
            elif written.submission.alone:
                written.failure = _SHARED
        turn.presumed = None
        turn.members.append(written)

    def _stop_presuming(self) -> None:
        if self._turn is not None and (presumed := self._turn.presumed) is not None:
            self._turn.presumed = None
            self._effects.append(fx.Deliver(presumed.submission, e.DraftStarted()))  # voids what it was shown

    def _close_turn(self, result: e.Result) -> None:
        if result.self_started:
            self._stop_presuming()
        turn, self._turn = self._turn, None
        if turn is None:
            return
        members = [turn.presumed] if turn.presumed else turn.members
        if not members and self.report_is_due:
            self._tasks.reports_due -= 1
        if not (result.is_error or result.aborted):
            result = replace(result, text=turn.answer.whole(result.text))
            owner = members[-1].submission if members else None
            self._effects += (fx.Deliver(owner, warning) for warning in turn.answer.warnings())
        elif result.is_error and turn.stop_reason:
            result = replace(result, text=turn.stop_reason)
        if result.is_error and not (members or result.aborted or turn.interrupted):  # no submission will report it
            self._effects.append(fx.Deliver(None, e.Notice(f"This turn failed. {result.text}", warning=True)))
        self._effects.append(fx.TurnClosed(tuple(w.submission for w in members), result, turn.cleared))
        for written in members:
            written.verdict = self._judge(written, turn, result)
            if written.stage is _Stage.COMPLETED or not self._has_lifecycle:
                self._finish(written, written.verdict)
            else:
                written.stage = _Stage.JUDGED

    def _judge(self, written: _Written, turn: _Turn, result: e.Result) -> fx.Ended:
        submission = written.submission
        if turn.cleared and submission.command == "clear":  # it ran, whatever came after
            return fx.Ended(submission, Outcome.ANSWERED)
        written.withdrawn |= result.aborted  # an interrupt can land on the turn after the one that it was for
        unheard = submission.kind is Kind.MESSAGE and not result.reached_model  # a hook has blocked it
        if result.is_error or written.failure or unheard:
            return self._unanswered(written, result.text or "The turn failed, and the CLI gave no reason.")
        if submission.command == "clear":
            return fx.Ended(submission, Outcome.FAILED, "/clear did not run, so the conversation is as it was.")
        return fx.Ended(submission, Outcome.ANSWERED, result.text)

    # Endings

    def _unanswered(self, written: _Written, reason: str, advice: str = "") -> fx.Ended:
        if written.withdrawn and not written.failure:
            return fx.Ended(written.submission, Outcome.WITHDRAWN, "Interrupted.")
        return fx.Ended(written.submission, Outcome.FAILED, written.failure or reason, advice)

    def _drop(self, written: _Written) -> None:
        if self._turn is not None and self._turn.presumed is written:
            self._stop_presuming()
        self._finish(written, self._unanswered(written, "The CLI dropped this without running it. Run it again."))

    def _finish(self, written: _Written, ended: fx.Ended) -> None:
        del self._written[written.submission.uuid]
        self._end(ended)

    def _end(self, ended: fx.Ended) -> None:
        batch = self._batches[ended.submission]
        self._end_one(ended)
        if ended.outcome is not Outcome.ANSWERED:
            for later in batch[batch.index(ended.submission) + 1 :]:
                if later in self._held:
                    self._held.remove(later)
                    self._end_one(fx.Ended(later, Outcome.WITHDRAWN, _NOT_SENT))

    def _end_one(self, ended: fx.Ended) -> None:
        del self._batches[ended.submission]
        self._effects.append(ended)
        if ended.outcome is not Outcome.ANSWERED:
            self._trace(ended.outcome.value, ended.submission.text)

    def _end_change(self, error: str | None, advice: str = "") -> None:
        change, self._change = self._change, None
        if change is not None and change.withdrawn:
            self._end(fx.Ended(change.submission, Outcome.WITHDRAWN, "Interrupted."))
        elif change is not None:
            outcome = Outcome.ANSWERED if error is None else Outcome.FAILED
            self._end(fx.Ended(change.submission, outcome, error or "", advice))

    def _withdraw_change(self, change: _Change) -> None:
        if change.withdrawn:
            return
        change.withdrawn = True
        if change.replies_due:  # the request cannot be recalled, so its opposite follows it
            change.replies_due += 1
            self._effects.append(fx.Configure(change.submission, undo=True))
        else:
            self._end_change(None)
            self._launch()

    def _withdraw_held(self, submission: Submission) -> None:
        if submission in self._held:
            self._held.remove(submission)
            self._end(fx.Ended(submission, Outcome.WITHDRAWN, "Withdrawn before it was sent."))

    def _send_interrupt(self) -> None:
        self._effects.append(fx.Interrupt(cancel_queued=all(w.withdrawn for w in self._written.values())))
        self._trace("interrupting")

    def _trace(self, name: str, detail: str = "") -> None:
        self._effects.append(fx.Trace(name, detail))
