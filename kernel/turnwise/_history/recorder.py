"""Listening to live turns, and adding each to a recording once it has been answered."""

import functools
from collections.abc import Callable

from turnwise._driver import events as e
from turnwise._driver.effects import Outcome
from turnwise._history.recording import Recording
from turnwise._history.turn import UNPROMPTED, Turn
from turnwise._session.content import Finished, Listener, ToolBegan
from turnwise._session.exchange import Exchange, lineage
from turnwise._session.mailbox import Mailbox
from turnwise._session.reply import Reply
from turnwise._session.tool_names import RUN_PYTHON


class Recorder:
    """Works on its mailbox's thread, so that a slow disk or another kernel's lock holds up no transcript."""

    def __init__(self, recording: Recording, mailbox: Mailbox) -> None:
        self.recording = recording
        self._mailbox = mailbox
        self._unsaved: set[Reply] = set()

    def last_recorded(self, head: Exchange | None) -> str | None:
        """The turn that the next one is filed under. Failed turns are in the conversation, but not in the recording.

        A turn that was answered counts even if it is not saved, or an answer that was given without it would be found.
        """
        unsaved = {it.exchange for it in tuple(self._unsaved) if it.outcome in (None, Outcome.ANSWERED)}
        return next((it.id for it in lineage(head) if it in unsaved or it.id in self.recording.ids), None)

    def follow(self, reply: Reply, fingerprint: str, show: Listener) -> None:
        """`show` is told if a turn cannot be saved."""
        heard = _Heard(functools.partial(self._add, show))

        def end() -> None:
            heard.end(reply, fingerprint)
            if reply.outcome is not Outcome.ANSWERED or (reply.exchange and reply.exchange.id in self.recording.ids):
                self._unsaved.discard(reply)

        self._unsaved.add(reply)
        reply.listeners.append(lambda content: self._mailbox.post(heard.take_in, content))
        reply.on_end.append(lambda _: self._mailbox.post(end))

    def _add(
        self, show: Listener, it: Exchange, fingerprint: str, answer: str, usage: Finished, contents: list[e.Content]
    ) -> None:
        after, contents = self.last_recorded(it.previous), [*contents, *_never_ran(contents)]
        turn = Turn(it.id, after, fingerprint, it.kind, it.prompt, answer, it.checkpoint, usage, tuple(contents))
        try:
            self.recording.add(turn)
        except Exception as error:
            cause = error.strerror if isinstance(error, OSError) else error
            show(e.Notice(f"This turn was not recorded: {self.recording.path}: {cause}.", warning=True))


class _Heard:
    """What one reply's listeners have been told since its last turn ended."""

    def __init__(self, add: Callable[[Exchange, str, str, Finished, list[e.Content]], None]) -> None:
        self._add = add
        self._contents: list[e.Content] = []
        self._usage = Finished()

    def take_in(self, content: e.Content) -> None:
        match content:
            case Finished(exchange=Exchange(kind="unprompted") as exchange):
                # A subagent's answer usually comes in a turn that the CLI starts, so those are recorded too.
                self._add(exchange, UNPROMPTED, exchange.answer, content, self._take())
            case Finished():
                self._usage = content
            case e.Retracted(uuids):
                self._contents = [it for it in self._contents if it.uuid not in uuids]
            case _ if not isinstance(content, e.TextDelta | e.ThinkingDelta):
                self._contents.append(content)

    def end(self, reply: Reply, fingerprint: str) -> None:
        contents = self._take()
        if reply.outcome is Outcome.ANSWERED and reply.exchange is not None:
            self._add(reply.exchange, fingerprint, reply.text, self._usage, contents)

    def _take(self) -> list[e.Content]:
        taken, self._contents = self._contents, []
        return taken


def _never_ran(contents: list[e.Content]) -> list[e.Decided]:
    """A replay must not run what did not run."""
    denied = {it.call_id for it in contents if isinstance(it, e.Decided) and not it.allowed}
    ran = {it.call_id for it in contents if isinstance(it, ToolBegan)}
    calls = [it.id for it in contents if isinstance(it, e.ToolCall) and it.name == RUN_PYTHON]
    return [e.Decided(id, False, "This Python did not run", e.Decider.RULE) for id in calls if id not in ran | denied]
