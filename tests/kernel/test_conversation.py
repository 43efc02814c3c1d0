"""A conversation's promises to its listeners, its subscribers and its approver, with a real CLI and no notebook."""

import contextlib
import threading
import time

import pytest

from support import machine
from support.model import PATIENCE, Gate, call
from turnwise import TurnwiseError
from turnwise._cli.options import Options
from turnwise._driver import events as e
from turnwise._driver.effects import Kind, Outcome, Submission
from turnwise._offline.server import Answer
from turnwise._session.approvals import Approver
from turnwise._session.conversation import Conversation
from turnwise._session.exchange import TEXT_ONLY, Exchange
from turnwise._session.reply import Advance, Reply, Setting
from turnwise._session.subscriptions import StatusChanged


@pytest.fixture
def start(env, folder):
    with contextlib.ExitStack() as stack:
        yield lambda approver=None: stack.enter_context(
            contextlib.closing(Conversation(Options(), folder, approver or Approver()))
        )


def send(conversation, text, *listeners):
    conversation.submit(reply := Reply(Submission(Kind.MESSAGE, text), *listeners))
    return reply


def answer(reply):
    reply.ended.result(PATIENCE)
    return reply.answer()


def test_a_listener_that_raises_loses_nobody_anything_and_says_so(start):
    def broken(content):
        if isinstance(content, e.Text):
            raise OSError("too long")
        first.append(content)

    conversation, first, second = start(), [], []
    assert answer(send(conversation, "one", broken, second.append)) == "echo: one"
    assert [it.text for it in second if isinstance(it, e.Text)] == ["echo: one"]
    assert any("could not be shown" in it.text for it in first if isinstance(it, e.Notice))
    assert answer(send(conversation, "two")) == "echo: two"


def test_a_subscriber_that_is_stuck_or_raises_holds_up_nobody(start):
    conversation, release, heads = start(), threading.Event(), []
    conversation.subscribe(StatusChanged, lambda _: release.wait(PATIENCE))
    conversation.subscribe(StatusChanged, lambda _: 1 / 0)
    conversation.on_move(lambda head: heads.append(head.prompt))
    for text in ("one", "two"):
        answer(send(conversation, text))
    assert heads == ["one", "two"]
    assert not release.is_set()
    release.set()


def test_a_listener_that_is_stuck_does_not_hold_the_lock(start):
    conversation, release = start(), threading.Event()
    reply = send(conversation, "one", lambda _: release.wait(PATIENCE))
    machine.eventually(conversation.at_rest)
    assert (reply.outcome, reply.ended.done()) == (Outcome.ANSWERED, False)
    release.set()
    assert answer(reply) == "echo: one"


@pytest.mark.parametrize("method", ["warning", "decide"])
def test_an_approver_that_raises_denies(start, model, folder, method):
    approver = type("Broken", (Approver,), {method: lambda *_: 1 / 0})()
    answer(send(start(approver), model.scene(call("Bash", command="touch made"))))
    assert ("ZeroDivisionError" in model.result(), (folder / "made").exists()) == (True, False)


def test_a_move_waits_for_the_turn_and_is_refused_if_that_moved_the_conversation(start, model):
    conversation = start()
    running = send(conversation, model.scene(gate := Gate()))
    gate.reached()
    conversation.submit(move := Advance("Replaying", None, Exchange(None, "message")))
    assert (move.outcome, conversation.head) == (None, None)
    gate.open()
    move.ended.result(PATIENCE)
    assert (move.outcome, conversation.head) == (Outcome.FAILED, running.exchange)


def test_a_scheduled_turn_on_a_cli_that_was_left_does_not_hide_the_move(start, model):
    conversation = start()
    machine.eventually(lambda: time.localtime().tm_sec < 45)  # or its turn could come before the move
    answer(
        send(conversation, model.scene(call("CronCreate", cron="* * * * *", prompt="Tick.", recurring=False), "set"))
    )
    replayed = Exchange(conversation.head, "message", "replayed question", "replayed answer", TEXT_ONLY)
    conversation.submit(move := Advance("Replaying", conversation.head, replayed))
    answer(move)
    machine.eventually(lambda: conversation.head is not replayed, 60 + PATIENCE)  # at the next whole minute
    answer(send(conversation, "next"))
    assert "replayed answer" in model.sent()


@pytest.mark.parametrize(("budgets", "outcome"), [([5, 0.001], Outcome.FAILED), ([0.001, 5], Outcome.ANSWERED)])
def test_a_message_that_is_held_behind_a_new_budget_obeys_it(start, model, budgets, outcome):
    conversation = start()
    answer(send(conversation, "one"))
    for budget in budgets:
        conversation.submit(Setting("max_budget_usd", budget))
    (held := send(conversation, "two")).ended.result(PATIENCE)
    assert (held.outcome, "two" in model.heard()) == (outcome, outcome is Outcome.ANSWERED)


def test_a_tools_input_that_is_still_streaming_is_not_silence(cli, env, folder, model):
    def last_heard():
        return conversation.status().facts.last_heard

    def in_pieces(text):
        for piece in text:  # each piece must be heard before the next is sent
            before = last_heard()
            yield piece
            heard.append(machine.eventually(lambda before=before: last_heard() > before, seconds=10))

    heard = []
    with contextlib.closing(Conversation(Options(cli=cli), folder, Approver())) as conversation:
        answer(send(conversation, model.scene(Answer(calls=[("Bash", {"command": "pwd"})], split_input=in_pieces))))
    assert len(heard) == len('{"command": "pwd"}')


def test_a_message_that_races_with_close_is_refused(env, folder, model):
    conversation = None

    def close_in_the_gap():
        if conversation is not None:
            conversation.close()
        return ""

    conversation = Conversation(Options(), folder, Approver(), system_prompt=close_in_the_gap)
    with pytest.raises(TurnwiseError, match="closed"):
        send(conversation, "hello")
