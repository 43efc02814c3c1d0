"""News about a conversation as a whole, and who hears it. What a turn says goes to its `Reply` instead."""

from collections.abc import Callable
from typing import Any, TypeVar

from msgspec import Struct

from turnwise._session.exchange import Exchange
from turnwise._session.mailbox import Mailbox

# Threads share one interpreter lock. News comes just as a cell is trying to end, so the cell goes first.
_PAUSE_SECONDS = 0.015


class StatusChanged(Struct, frozen=True):
    """`Conversation.status` may give something new."""


class CommandsListed(Struct, frozen=True):
    """`Conversation.commands` may give something new."""


class Moved(Struct, frozen=True):
    """A turn has finished, or the conversation has gone to another point in history."""

    head: Exchange | None


News = TypeVar("News", StatusChanged, CommandsListed, Moved)


class Subscriptions:
    """Each subscriber has a thread of its own, so one that is slow or raises harms nobody else."""

    def __init__(self) -> None:
        self._subscribers: list[tuple[type, Callable[[Any], object], Mailbox]] = []

    def add(self, kind: type[News], callback: Callable[[News], object]) -> Mailbox:
        mailbox = Mailbox(kind.__name__, _PAUSE_SECONDS)
        self._subscribers.append((kind, callback, mailbox))
        return mailbox

    def publish(self, news: News) -> None:
        for kind, callback, mailbox in self._subscribers:
            if isinstance(news, kind):
                mailbox.post(callback, news)

    def close(self) -> None:
        for *_, mailbox in self._subscribers:
            mailbox.close()
