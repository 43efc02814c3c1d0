"""News about a conversation as a whole, and who hears it. What a turn says goes to its `Reply` instead."""

import time
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from msgspec import Struct

from turnwise._session.mailbox import Mailbox

# Threads share one interpreter lock. News comes just as a cell is trying to end, so the cell goes first.
_PAUSE_SECONDS = 0.015


class StatusChanged(Struct, frozen=True):
    """`Conversation.status` may give something new."""


class CommandsListed(Struct, frozen=True):
    """`Conversation.commands` may give something new."""


News = TypeVar("News", StatusChanged, CommandsListed)


class _Subscriber:
    """Callbacks that share a thread."""

    def __init__(self, kind: type, callbacks: Sequence[Callable[[Any], object]]) -> None:
        self.kind, self.mailbox, self._callbacks = kind, Mailbox(kind.__name__, _PAUSE_SECONDS), callbacks
        self._has_news, self._repeated_at = False, 0.0

    def tell(self, news: object) -> None:
        """News holds nothing, so it is not posted while the same is waiting."""
        if self._has_news:
            self._repeated_at = time.monotonic()
            return
        self._has_news = True
        self.mailbox.post(self._take_news)  # first, so that a change during a callback is told again
        for callback in self._callbacks:
            self.mailbox.post(callback, news)

    def _take_news(self) -> None:
        # A short turn ends during the pause that its start began, and its cell goes first too.
        time.sleep(max(0, self._repeated_at + _PAUSE_SECONDS - time.monotonic()))
        self._has_news = False


class Subscriptions:
    """Each subscriber has a thread of its own, so one that is slow or raises harms nobody else."""

    def __init__(self) -> None:
        self._subscribers: list[_Subscriber] = []

    def add(self, kind: type[News], *callbacks: Callable[[News], object]) -> Mailbox:
        self._subscribers.append(subscriber := _Subscriber(kind, callbacks))
        return subscriber.mailbox

    def publish(self, news: News) -> None:
        for subscriber in self._subscribers:
            if isinstance(news, subscriber.kind):
                subscriber.tell(news)

    def close(self) -> None:
        for subscriber in self._subscribers:
            subscriber.mailbox.close()
