"""The driver against a model of the CLI, with every line delayed at random in both directions."""

import itertools
from collections import deque

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from turnwise._driver import effects as fx
from turnwise._driver import events as e
from turnwise._driver.driver import Driver
from turnwise._driver.effects import Kind, Outcome, Submission

sessions = itertools.count()
KINDS = {"/": Kind.COMMAND, "r": Kind.RESTART, "s": Kind.SETTING, "m": Kind.MOVE}
TEXTS = ["hi", "hi", "alone", "/clear", "/cost", "restart", "setting", "move"]
MOVES = ["read", "hear", "hear", "go", "speak", "fold", "task", "cron", "spawn", "reap", "time out", "refuse"]


class Cli:
    """Acts as the real ones do. What it says names whom it is really for."""

    def __init__(self, lifecycle, started, setting):
        self.lifecycle, self.started, self.setting, self.tasks = lifecycle, started, setting, []
        self.inbox, self.queue, self.outbox = deque(), deque(), deque()
        self.turn = None  # the submissions in the running turn
        self.folded = set()
        self.session, self.has_origin, self.unechoed, self.has_spoken = str(next(sessions)), False, None, False

    def tell(self, submission, state):
        if self.lifecycle:
            self.outbox.append(e.Lifecycle(submission.uuid, state))

    def read(self, *, refuses_a_setting=False):
        match self.inbox.popleft():
            case fx.Write(submission):
                assert not self.queue, "two lines that wait together are merged, or lost"
                self.queue.append(submission)
                self.tell(submission, "queued")
            case fx.Recall(submission) if submission in self.queue:
                self.queue.remove(submission)
                self.tell(submission, "cancelled")
                self.outbox.append(submission)
            case fx.Interrupt() if self.turn is not None:
                self.finish(interrupted=True)
            case fx.StopTask(id) if id in self.tasks:
                self.reap(id)
            case ("set", _) if refuses_a_setting:
                self.outbox.append("refused")
            case ("set", setting):
                self.setting = setting
                self.outbox.append("configured")

    def spawn(self):
        self.tasks.append(id := str(next(sessions)))
        self.outbox.append(e.TaskStarted(id, "call", id))

    def reap(self, id):
        self.tasks.remove(id)
        self.outbox.append(e.TaskEnded(id, e.CallState.DONE))

    def begin(self):
        submission = self.queue.popleft()
        self.started.append(submission)
        self.tell(submission, "started")
        if submission.command == "clear":
            self.session = str(next(sessions))
        self.turn, self.has_origin, self.has_spoken = [submission], False, True
        self.unechoed = submission if submission.kind is Kind.MESSAGE else None
        self.outbox.append(e.Init(self.session))
        if submission.kind is Kind.COMMAND:
            self.finish()

    def begin_unprompted(self, has_origin):
        self.turn, self.has_origin = [], has_origin
        self.outbox.append(e.Init(self.session))
        self.speak()

    def echo(self):
        if self.unechoed:
            self.outbox.append(e.Echo(self.unechoed.uuid))
        self.unechoed = None

    def speak(self):
        self.echo()
        self.outbox += [e.Stored("id", from_model=True), e.Text(self.turn[-1].uuid if self.turn else "nobody")]
        self.outbox.append(e.MessageEnded("end_turn"))

    def fold(self):
        self.speak()
        self.turn.append(submission := self.queue.popleft())
        self.started.append(submission)
        self.folded.add(submission)
        self.outbox.append(e.Echo(submission.uuid))
        self.tell(submission, "started")

    def finish(self, interrupted=False):
        self.echo()
        state = "cancelled" if interrupted else "completed"
        for submission in self.turn[1:]:
            self.tell(submission, state)
        text = " ".join(submission.uuid for submission in self.turn)
        self.outbox.append(e.Result(text, is_error=interrupted, self_started=self.has_origin))
        for submission in self.turn[:1]:
            self.tell(submission, state)
        self.turn = None


class Gate(RuleBasedStateMachine):
    @initialize(lifecycle=st.booleans())
    def start(self, lifecycle):
        self.driver, self.lifecycle, self.cli, self.is_ready = Driver(), lifecycle, None, False
        self.submitted, self.written, self.started, self.ended = [], [], [], {}
        self.turn_is_open = self.was_disturbed = False
        self.setting, self.is_stale, self.tasks = None, False, set()
        self.perform(self.driver.start())

    def perform(self, effects):
        for effect in effects:
            match effect:
                case fx.Launch(restart):
                    assert not (self.in_flight() or self.turn_is_open), "rule 9"
                    assert not self.tasks, "rule 10"
                    setting = restart if restart and restart.kind is Kind.SETTING else self.setting
                    self.cli, self.is_ready, self.is_stale = Cli(self.lifecycle, self.started, setting), False, False
                    self.is_next(restart)
                case fx.Configure(submission, undo):
                    assert undo or not (self.in_flight() or self.turn_is_open), "rule 9"
                    self.is_next(submission)
                    self.cli.inbox.append(("set", self.setting if undo else submission))
                case fx.Move(submission):
                    assert not (self.in_flight() or self.turn_is_open), "rule 9"
                    assert not self.tasks, "rule 10"
                    self.is_next(submission)
                    self.is_stale = True
                    self.perform(self.driver.moved(None))
                case fx.StopTask(id):
                    self.tasks.discard(id)
                    self.cli.inbox.append(effect)
                case fx.Write(submission):
                    assert self.is_ready
                    assert not self.is_stale, "a CLI with the wrong history or surroundings is sent nothing"
                    assert self.cli.setting is self.setting, "a setting applies if and only if it was answered"
                    assert not any(it.gated for it in self.in_flight()), "rule 6"
                    assert not (submission.gated and (self.in_flight() or self.turn_is_open)), "rules 1, 2 and 4"
                    assert not (submission.gated and self.driver.report_is_due), "rule 11"
                    self.is_next(submission)
                    self.written.append(submission)
                    self.cli.inbox.append(effect)
                case fx.Interrupt() | fx.Recall():
                    self.cli.inbox.append(effect)
                case fx.Deliver(owner, e.Text(text)):
                    assert text == (owner.uuid if owner else "nobody"), "rule 8"
                case fx.Ended(submission, outcome, text):
                    assert submission not in self.ended, "rule 8"
                    self.ended[submission] = outcome
                    if outcome is Outcome.FAILED and "background task" in text:
                        assert self.tasks, "rule 10 refuses nothing else"
                        self.was_disturbed = True
                    if submission.alone and self.cli and submission in self.cli.folded:
                        assert outcome is not Outcome.ANSWERED, "rule 11"
                        self.was_disturbed = True
                    if outcome is Outcome.ANSWERED and submission.kind is Kind.SETTING:
                        self.setting = submission
                    if outcome is Outcome.ANSWERED and submission.kind in (Kind.MESSAGE, Kind.COMMAND):
                        assert submission in self.started, "rule 7"
                        assert submission.uuid in text or submission.command == "clear", "rule 8"

    def is_next(self, submission):
        earlier = self.submitted[: self.submitted.index(submission)] if submission else ()
        assert all(it in self.written or it in self.ended for it in earlier), "rule 6"

    def in_flight(self):
        return [it for it in self.written if it not in self.ended]

    @rule(texts=st.lists(st.sampled_from(TEXTS), min_size=1, max_size=3))
    def submit(self, texts):
        batch = [Submission(KINDS.get(text[0], Kind.MESSAGE), text, alone=text == "alone") for text in texts]
        self.submitted += batch
        self.perform(self.driver.submit(*batch))

    @rule(data=st.data(), disturb=st.sampled_from(["interrupt", "withdraw", "kill", "stop", "outdate"]))
    def disturb(self, data, disturb):
        self.was_disturbed = True
        chosen = [it for it in self.submitted if it not in self.ended and data.draw(st.booleans())]
        if disturb == "interrupt":
            self.perform(self.driver.interrupt(chosen))
        elif disturb == "withdraw" and chosen:
            self.perform(self.driver.withdraw(chosen[0]))
        elif disturb == "kill" and self.cli:
            self.cli, self.turn_is_open, self.tasks = None, False, set()
            self.perform(self.driver.cli_lost("killed"))
        elif disturb == "stop":
            self.perform(self.driver.stop())
        elif disturb == "outdate":
            self.driver.outdated, self.is_stale = fx.Outdated("A change", urgent=True), True

    @precondition(lambda self: self.driver.at_rest() and self.is_ready)
    @rule(replies=st.lists(st.sampled_from(["read", "refuse"]), min_size=2, max_size=2))
    def interrupt_a_setting(self, replies):
        """Left to chance, no interrupt would come just while the CLI is being asked."""
        self.submit(["setting"])
        self.was_disturbed = True
        self.perform(self.driver.interrupt(self.submitted[-1:]))
        self.run([*replies, "hear", "hear"])
        self.submit(["hi"])

    @rule(moves=st.lists(st.sampled_from(MOVES), min_size=4))
    def run(self, moves):
        for move in moves:
            self.move(move)
            self.the_driver_knows_of_every_turn()

    def move(self, move):
        if (cli := self.cli) is None:
            return
        if not self.is_ready:
            self.is_ready = True
            self.perform(self.driver.cli_ready())
        elif move == "read" and cli.inbox:
            cli.read()
        elif move == "refuse" and cli.inbox:
            cli.read(refuses_a_setting=True)
        elif move == "hear" and cli.outbox:
            self.hear(cli.outbox.popleft())
        elif move == "go" and cli.turn is not None:
            cli.finish()
        elif move == "go" and cli.queue:
            cli.begin()
        elif move == "speak" and cli.turn is not None:
            cli.speak()
        elif move == "fold" and cli.turn is not None and cli.queue and cli.queue[0].kind is Kind.MESSAGE:
            cli.fold()
        elif move in ("task", "cron") and cli.turn is None and cli.has_spoken:
            cli.begin_unprompted(has_origin=move == "task")
        elif move == "time out":
            self.perform(self.driver.no_report_came())
        elif move == "spawn" and cli.turn is not None:
            cli.spawn()
        elif move == "reap" and cli.tasks:
            cli.reap(cli.tasks[0])

    def hear(self, line):
        if isinstance(line, e.Init | e.Result):
            self.turn_is_open = isinstance(line, e.Init)
        match line:
            case e.TaskStarted(id):
                self.tasks.add(id)
            case e.TaskEnded(id):
                self.tasks.discard(id)
        if line in ("configured", "refused"):
            self.was_disturbed |= line == "refused"
            self.perform(self.driver.configured("No such model." if line == "refused" else None))
        else:
            self.perform(self.driver.recalled(line) if isinstance(line, Submission) else self.driver.receive(line))

    @invariant()
    def the_driver_knows_of_every_turn(self):
        assert self.driver.between_turns() == (not self.turn_is_open and not self.in_flight()), "rules 3 and 4"

    def teardown(self):
        for move in ("read", "go", "hear", "hear", "hear", "hear", "time out") * (10 * len(self.submitted) + 50):
            self.move(move)
        while self.cli and self.cli.outbox:
            self.move("hear")
        assert set(self.ended) == set(self.submitted), "rule 8"
        assert self.started == [it for it in self.submitted if it in self.started], "once each, and in order"
        assert self.was_disturbed or set(self.ended.values()) <= {Outcome.ANSWERED}


TestGate = pytest.mark.quick(Gate.TestCase)
TestGate.settings = settings(max_examples=200, stateful_step_count=30)
