"""The driver's rules, one case each. test_driver_machine.py holds it to them under any interleaving."""

import pytest

from turnwise._driver import effects as fx
from turnwise._driver import events as e
from turnwise._driver.driver import Driver
from turnwise._driver.effects import Kind, Outcome, Submission


def message(text="hello", **options):
    return Submission(Kind.MESSAGE, text, **options)


def command(text="/clear"):
    return Submission(Kind.COMMAND, text)


class Rig:
    def __init__(self, lifecycle):
        self.driver, self.effects, self.lifecycle = Driver(), [], lifecycle
        self.driver.start()
        self.driver.cli_ready()

    def submit(self, *submissions):
        self.effects += self.driver.submit(*submissions)

    def receive(self, *events):
        for event in events:
            if self.lifecycle or not isinstance(event, e.Lifecycle):
                self.effects += self.driver.receive(event)

    def begin(self, submission, session="s1"):
        self.receive(e.Lifecycle(submission.uuid, "queued"), e.Lifecycle(submission.uuid, "started"), e.Init(session))
        if submission.kind is Kind.MESSAGE:
            self.receive(e.Echo(submission.uuid))

    def end(self, *submissions, **result):
        self.receive(e.Result(**result), *(e.Lifecycle(it.uuid, "completed") for it in submissions))

    def whole_turn(self):
        self.submit(first := message())
        self.begin(first)
        self.end(first)
        self.effects.clear()

    def of(self, kind):
        return [effect for effect in self.effects if isinstance(effect, kind)]

    @property
    def written(self):
        return [effect.submission for effect in self.of(fx.Write)]

    @property
    def outcomes(self):
        return {effect.submission: effect.outcome for effect in self.of(fx.Ended)}


@pytest.fixture(params=[True, False], ids=["lifecycle", "echoes"])
def rig(request):
    return Rig(request.param)


def test_second_clear_waits_for_the_first(rig):
    rig.submit(first := command(), second := command())
    for submission, session in ((first, "s1"), (second, "s2")):
        assert rig.written[-1] is submission
        rig.begin(submission, session)
        rig.end(submission)
    trace = "commandSent running commandQueued cleared idle commandSent running cleared idle"
    assert [effect.name for effect in rig.of(fx.Trace)] == trace.split()


def test_a_turn_that_the_cli_starts_holds_commands_from_its_init(rig):
    rig.whole_turn()
    rig.receive(e.Init("s1"))
    rig.submit(clear := command())
    assert (rig.driver.phase, rig.driver.owner, rig.written) == ("running", None, [])
    rig.end(self_started=True)
    assert rig.written == [clear]


def test_an_init_at_start_up_is_not_a_turn(rig):
    rig.receive(e.Init(""))
    assert rig.driver.between_turns()


def test_one_result_closes_a_message_and_the_one_folded_into_it(rig):
    rig.submit(first := message())
    rig.begin(first)
    rig.submit(second := message())
    rig.receive(e.Echo(second.uuid), e.Lifecycle(second.uuid, "started"), e.Text("both"))
    rig.receive(e.Lifecycle(second.uuid, "completed"))
    rig.end(first)
    assert rig.outcomes == {first: Outcome.ANSWERED, second: Outcome.ANSWERED}
    assert rig.of(fx.Deliver) == [fx.Deliver(second, e.Text("both"))]


def test_two_messages_never_wait_in_the_cli_together(rig):
    rig.submit(first := message())
    rig.begin(first)
    rig.submit(second := message())
    rig.submit(message())
    assert rig.written == [first, second]


def test_nothing_overtakes_a_held_command(rig):
    rig.submit(first := message())
    rig.begin(first)
    rig.submit(command(), message())
    assert rig.written == [first]


@pytest.mark.parametrize("alone_first", [True, False])
def test_a_message_whose_answer_is_a_value_shares_no_turn(rig, alone_first):
    rig.submit(first := message(alone=alone_first))
    rig.begin(first)
    rig.submit(message(alone=not alone_first))
    assert rig.written == [first]


def test_a_clear_that_leaves_the_session_as_it_was_fails_and_takes_its_batch_along(rig):
    rig.whole_turn()
    rig.submit(clear := command(), after := message())
    rig.begin(clear, "s1")
    rig.end(clear)
    assert rig.outcomes == {clear: Outcome.FAILED, after: Outcome.WITHDRAWN}


def test_a_command_that_a_turn_read_as_text_is_reported(rig):
    rig.whole_turn()
    rig.submit(compact := command("/compact"))
    rig.receive(e.Lifecycle(compact.uuid, "queued"), e.Init("s1"), e.Stored("a", from_model=True), e.Echo(compact.uuid))
    rig.end(compact, self_started=True)
    assert "did not run" in rig.of(fx.Ended)[0].text


def test_a_value_that_such_a_turn_took_in_fails(rig):
    rig.whole_turn()
    rig.submit(ours := message(alone=True))
    rig.receive(e.Lifecycle(ours.uuid, "queued"), e.Init("s1"), e.Stored("a", from_model=True), e.Echo(ours.uuid))
    rig.end(ours, self_started=True, text="The task is done, and the answer is 3.")
    assert rig.outcomes == {ours: Outcome.FAILED}


@pytest.mark.parametrize("method", ["withdraw", "interrupt"])
def test_withdrawing_a_held_clear_takes_its_batch_along(rig, method):
    rig.submit(running := message())
    rig.begin(running)
    rig.submit(clear := command(), after := message("for a fresh conversation"))
    rig.effects += rig.driver.withdraw(clear) if method == "withdraw" else rig.driver.interrupt([clear])
    assert (rig.written, rig.outcomes) == ([running], {clear: Outcome.WITHDRAWN, after: Outcome.WITHDRAWN})


def test_a_turn_that_starts_as_we_write_is_not_taken_for_the_answer(rig):
    rig.whole_turn()
    rig.submit(ours := message())
    rig.receive(e.Lifecycle(ours.uuid, "queued"), e.Init("s1"), e.Stored("a", from_model=True), e.Text("theirs"))
    rig.end(text="theirs")  # a scheduled turn has no origin
    assert rig.of(fx.Deliver)[-1] == fx.Deliver(None, e.Text("theirs"))
    assert not rig.outcomes
    rig.begin(ours)
    rig.end(ours, text="ours")
    assert rig.of(fx.Ended) == [fx.Ended(ours, Outcome.ANSWERED, "ours")]


def test_an_interrupt_that_came_before_the_turn_is_sent_again(rig):
    rig.submit(ours := message())
    rig.effects += rig.driver.interrupt([ours])
    rig.begin(ours)
    assert len(rig.of(fx.Interrupt)) == 2


def test_nothing_is_written_into_a_turn_that_is_being_interrupted(rig):
    rig.submit(first := message())
    rig.begin(first)
    rig.driver.interrupt([first])
    rig.submit(second := message())
    assert rig.written == [first]
    rig.end(first, is_error=True)
    assert (rig.written, rig.outcomes) == ([first, second], {first: Outcome.WITHDRAWN})


def test_an_interrupt_that_lands_on_the_next_turn_is_reported_as_one(rig):
    rig.submit(ours := message())
    rig.begin(ours)
    rig.end(ours, is_error=True, aborted=True, text="[diagnostics]")
    assert rig.of(fx.Ended) == [fx.Ended(ours, Outcome.WITHDRAWN, "Interrupted.")]


def test_a_lost_cli_fails_what_it_had_and_is_replaced_for_what_is_held(rig):
    rig.submit(first := message())
    rig.submit(held := command())
    rig.effects += rig.driver.cli_lost("killed") + rig.driver.cli_ready()
    assert (rig.written, rig.outcomes) == ([first, held], {first: Outcome.FAILED})


def test_a_line_left_in_the_pipe_gets_one_more_cli_and_no_more(rig):
    rig.submit(ours := message())
    rig.effects += rig.driver.cli_lost("killed", ours.uuid) + rig.driver.cli_ready()
    rig.effects += rig.driver.cli_lost("killed", ours.uuid)
    assert (rig.written, rig.outcomes) == ([ours, ours], {ours: Outcome.FAILED})


def test_a_cli_that_never_starts_is_not_launched_again():
    driver = Driver()
    driver.submit(message())
    driver.submit(message())
    effects = driver.cli_lost("missing")
    assert [type(it) for it in effects if not isinstance(it, fx.Trace)] == [fx.Ended, fx.Ended]


def test_a_setting_waits_for_the_turn_and_for_what_is_held(rig):
    rig.submit(first := message())
    rig.begin(first)
    rig.submit(clear := command("/cost"), setting := Submission(Kind.SETTING, "model"), after := message())
    rig.end(first)
    rig.begin(clear)
    assert not rig.of(fx.Configure)
    rig.end(clear)
    assert (rig.of(fx.Configure), rig.written) == ([fx.Configure(setting)], [first, clear])
    rig.effects += rig.driver.configured(None)
    assert rig.written[-1] is after


def test_an_interrupted_setting_is_undone_and_ends_once(rig):
    rig.submit(setting := Submission(Kind.SETTING, "model"))
    rig.effects += rig.driver.interrupt([setting]) + rig.driver.configured(None)
    assert (rig.of(fx.Configure)[1:], rig.of(fx.Ended)) == ([fx.Configure(setting, undo=True)], [])
    rig.effects += rig.driver.configured(None)
    assert rig.of(fx.Ended) == [fx.Ended(setting, Outcome.WITHDRAWN, "Interrupted.")]


def test_a_cli_that_will_not_undo_a_setting_is_replaced(rig):
    rig.submit(setting := Submission(Kind.SETTING, "model"))
    rig.effects += rig.driver.interrupt([setting]) + rig.driver.configured(None) + rig.driver.configured("No.")
    rig.submit(message())
    assert (rig.of(fx.Launch), rig.written) == ([fx.Launch()], [])


@pytest.mark.parametrize("kind", [Kind.RESTART, Kind.MOVE])
def test_a_task_that_starts_while_a_restart_is_held_refuses_it(rig, kind):
    rig.submit(first := message())
    rig.begin(first)
    rig.submit(restart := Submission(kind, "Changing effort"))
    rig.receive(e.TaskStarted("t", "call", "training"))
    rig.end(first)
    assert (rig.outcomes[restart], rig.of(fx.Launch | fx.Move)) == (Outcome.FAILED, [])
    assert "1 background task (training)" in rig.of(fx.Ended)[-1].text


def test_a_task_that_ends_within_the_turn_refuses_nothing(rig):
    rig.submit(first := message())
    rig.begin(first)
    rig.receive(e.TaskStarted("t", "call", "a long command"))
    rig.submit(restart := Submission(Kind.RESTART, "Changing effort"))
    rig.receive(e.TaskEnded("t", e.CallState.DONE), e.ToolResult("call", "its output"))
    rig.end(first)
    assert rig.of(fx.Launch) == [fx.Launch(restart)]


def test_a_task_that_leaves_the_list_is_over_but_one_that_was_never_on_it_is_not(rig):
    rig.receive(e.TasksListed({"a": "listed"}), e.TaskStarted("a", "", "listed"), e.TaskStarted("b", "", "foreground"))
    rig.receive(e.TasksListed({}))
    assert (rig.driver.tasks, rig.of(fx.TaskOver)) == (("foreground",), [fx.TaskOver("a", None)])


def test_a_turn_that_the_cli_started_does_not_fail_in_silence(rig):
    rig.whole_turn()
    rig.receive(e.Init("s1"))
    rig.end(self_started=True, is_error=True, text="Overloaded")
    assert rig.of(fx.Deliver) == [fx.Deliver(None, e.Notice("This turn failed. Overloaded", warning=True))]


@pytest.mark.parametrize("turn_comes", [True, False])
@pytest.mark.parametrize("held", [Submission(Kind.RESTART, "Changing effort"), command(), message(alone=True)])
def test_what_needs_a_turn_of_its_own_waits_until_the_model_has_heard_of_a_finished_task(rig, held, turn_comes):
    rig.whole_turn()
    rig.receive(e.TaskStarted("t", "call", "audit"), e.TaskEnded("t", e.CallState.DONE))
    rig.submit(held)
    assert not rig.of(fx.Launch | fx.Write)
    if turn_comes:
        rig.receive(e.Init("s1"))
        rig.end(self_started=True)
    else:
        rig.effects += rig.driver.no_report_came()
    assert rig.of(fx.Launch | fx.Write) in ([fx.Launch(held)], [fx.Write(held)])
