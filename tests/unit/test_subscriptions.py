"""News reaches each subscriber in order, and no change goes untold."""

import contextlib
import threading

import pytest

from support.model import PATIENCE
from turnwise._session.subscriptions import StatusChanged, Subscriptions


@pytest.fixture
def subscriptions():
    with contextlib.closing(Subscriptions()) as subscriptions:
        yield subscriptions


def drain(mailbox):
    mailbox.after_posted((done := threading.Event()).set)
    assert done.wait(PATIENCE)


def test_changes_during_a_callback_are_told_once(subscriptions):
    news = StatusChanged()
    heard, is_busy, release = [], threading.Event(), threading.Event()

    def hear(news):
        heard.append(news)
        is_busy.set()
        release.wait(PATIENCE)

    mailbox = subscriptions.add(type(news), hear)
    subscriptions.publish(news)
    assert is_busy.wait(PATIENCE)
    for _ in range(50):
        subscriptions.publish(news)
    release.set()
    drain(mailbox)
    assert heard == [news] * 2


def test_a_callback_that_raises_does_not_stop_those_that_share_its_thread(subscriptions):
    heard = []
    mailbox = subscriptions.add(StatusChanged, lambda _: 1 / 0, heard.append)
    for _ in range(2):
        subscriptions.publish(StatusChanged())
        drain(mailbox)
    assert len(heard) == 2
