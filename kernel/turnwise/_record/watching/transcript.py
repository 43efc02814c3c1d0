"""Following one message's transcript, to fill in its turn and any that the CLI starts under it."""

from collections.abc import Callable, Sequence

from turnwise._driver import events as e
from turnwise._driver.effects import Outcome
from turnwise._record.turn import Turn, TurnLog
from turnwise._record.watching.calls import CallWatcher
from turnwise._session.content import Finished
from turnwise._session.conversation import Conversation
from turnwise._session.reply import Reply


class TurnFollower:
    """It hears on the delivery thread, and does its work on the worker, in the same order."""

    def __init__(
        self,
        conversation: Conversation,
        log: TurnLog,
        calls: CallWatcher,
        turn: Turn,
        on_finish: Sequence[Callable[[Turn], None]],
    ) -> None:
        """`on_finish` hears of each turn once all is known of it, and before its cell does."""
        self._conversation, self._log, self._calls, self._on_finish = conversation, log, calls, on_finish
        self._turn = turn  # the one that was asked for and, once that is over, the next that the CLI may start

    def hear(self, content: e.Content) -> None:
        if not isinstance(content, e.TextDelta | e.ThinkingDelta):
            self._conversation.offload(self._take, content)

    def reply_ended(self, reply: Reply) -> None:
        self._conversation.offload(self._take_outcome, reply)

    def _take(self, content: e.Content) -> None:
        turn = self._turn
        self._calls.hear(turn, content)
        if not isinstance(content, Finished) or content.goes_on:
            return
        head = self._conversation.head
        turn.usage = content
        if turn.kind is not None:
            self._log.end(turn, content.exchange, head)
            return
        turn.answer = content.exchange.answer if content.exchange else None
        self._log.add(turn, head)
        self._log.end(turn, content.exchange, head)
        self._finish(turn)

    def _take_outcome(self, reply: Reply) -> None:
        turn = self._turn
        turn.exchange, turn.answer = reply.exchange, reply.text if reply.outcome is Outcome.ANSWERED else None
        self._finish(turn)

    def _finish(self, turn: Turn) -> None:
        self._turn = turn.successor()
        for callback in self._on_finish:
            callback(turn)
        self._log.finish(turn)
