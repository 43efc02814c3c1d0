"""Telling a submission's sender what has happened to it, in order and outside the conversation's lock."""

import functools

from turnwise._driver.events import Content, Notice
from turnwise._session.content import Listener
from turnwise._session.mailbox import Mailbox
from turnwise._session.reply import Reply


class Delivery(Mailbox):
    """One thread for all replies, requests and tool calls, since a cell must show them in the order that they came."""

    def __init__(self) -> None:
        super().__init__("delivery")

    def listener_for(self, reply: Reply) -> Listener:
        return self.queued(*reply.listeners)

    def queued(self, *listeners: Listener) -> Listener:
        """One listener that stands for these, and never blocks or raises."""
        return functools.partial(self._post_content, listeners)

    def end(self, reply: Reply) -> None:
        callbacks, reply.on_end = reply.on_end, []
        for callback in callbacks:
            self.post(callback, reply)
        self.post(reply.ended.set_result, None)

    def _post_content(self, listeners: tuple[Listener, ...], content: Content) -> None:
        for listener in listeners:
            self.post(_tell, listener, content)


def _tell(listener: Listener, content: Content) -> None:
    try:
        listener(content)
    except Exception as error:  # a gap in a transcript must not pass for the whole of it
        listener(Notice(f"Part of this turn could not be shown, which is a fault in Turnwise: {error!r}", warning=True))
