"""Telling a submission's sender what has happened to it, in order and outside the conversation's lock."""

import functools
from collections.abc import Callable
from typing import ParamSpec

from turnwise._blocking import no_blocking
from turnwise._driver.events import Content, Notice
from turnwise._session.content import Listener
from turnwise._session.mailbox import Mailbox
from turnwise._session.reply import Reply

P = ParamSpec("P")


class Delivery(Mailbox):
    """One thread for all that replies say, since a cell must show it in the order in which it came.

    It must never block. What can goes on to the worker, in the same order.
    """

    def __init__(self) -> None:
        self._worker = Mailbox("worker")
        super().__init__("delivery")

    def offload(self, function: Callable[P, object], *args: P.args, **kwargs: P.kwargs) -> None:
        work = functools.partial(function, *args, **kwargs)
        if self.is_current:
            self._worker.post(work)
        else:
            self.post(self._worker.post, work)

    def offload_at_once(self, work: Callable[[], object]) -> None:
        """For the CLI's own traffic, which a slow listener must not hold up."""
        self._worker.post(work)

    def after_posted(self, callback: Callable[[], object]) -> None:
        """Also after all that was offloaded, and whatever listeners were told by that."""
        after_listeners = super().after_posted
        after_listeners(lambda: self._worker.after_posted(lambda: after_listeners(callback)))

    def close(self) -> None:
        super().close()
        self._worker.close()

    def listener_for(self, reply: Reply) -> Listener:
        return self.queued(*reply.listeners)

    def queued(self, *listeners: Listener) -> Listener:
        """One listener that stands for these, and never blocks or raises."""
        return functools.partial(self._post_content, listeners)

    def end(self, reply: Reply) -> None:
        callbacks, reply.on_end = reply.on_end, []
        for callback in callbacks:
            self.post(callback, reply)
        self.after_posted(lambda: reply.ended.set_result(None))

    def _run(self) -> None:
        with no_blocking("delivery"):
            super()._run()

    def _post_content(self, listeners: tuple[Listener, ...], content: Content) -> None:
        for listener in listeners:
            self.post(_tell, listener, content)


def _tell(listener: Listener, content: Content) -> None:
    try:
        listener(content)
    except Exception as error:  # a gap in a transcript must not pass for the whole of it
        listener(Notice(f"Part of this turn could not be shown, which is a fault in Turnwise: {error!r}", warning=True))
