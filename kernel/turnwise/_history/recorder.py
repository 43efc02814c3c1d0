"""Listening to live turns, and adding each to a recording once it has been answered."""

import dataclasses
from collections.abc import Sequence

from turnwise._driver import events as e
from turnwise._driver.effects import Outcome
from turnwise._history.recording import Recording, Turn
from turnwise._session.approvals import RUN_PYTHON
from turnwise._session.exchange import Exchange, lineage
from turnwise._session.reply import Finished, Listener, Reply

UNPROMPTED = "unprompted"  # the fingerprint of a turn that the CLI started


class Recorder:
    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        self.ran: set[str] = set()  # the calls whose Python really ran
        self._unprompted: tuple[Sequence[e.Content], Finished, Listener] | None = None

    def last_recorded(self, head: Exchange | None) -> str | None:
        """Failed turns are in the conversation, but not in the recording."""
        return next((exchange.id for exchange in lineage(head) if exchange.id in self.recording.ids), None)

    def follow(self, reply: Reply, fingerprint: str) -> None:
        show, contents, usage = reply.listener, list[e.Content](), Finished()

        def take() -> list[e.Content]:
            taken, contents[:] = contents[:], []
            return taken

        def listen(content: e.Content) -> None:
            nonlocal usage
            match content:
                case Finished() if reply.outcome is not None:
                    self._unprompted = take(), content, show
                case Finished():
                    usage = content
                case e.Retracted(uuids):
                    contents[:] = [it for it in contents if it.uuid not in uuids]
                case _ if not isinstance(content, e.TextDelta | e.ThinkingDelta):
                    contents.append(content)
            show(content)

        def save(reply: Reply) -> None:
            taken = take()
            if reply.outcome is Outcome.ANSWERED and reply.exchange is not None:
                self._add(reply.exchange, fingerprint, reply.text, (taken, usage, show))

        reply.listener = listen
        reply.on_end.append(save)

    def turn_finished(self, exchange: Exchange) -> None:
        """A subagent's answer usually comes in a turn that the CLI starts, so those are recorded too."""
        heard, self._unprompted = self._unprompted, None
        if exchange.kind == "unprompted" and heard is not None:
            self._add(exchange, UNPROMPTED, exchange.answer, heard)

    def _add(
        self, it: Exchange, fingerprint: str, answer: str, heard: tuple[Sequence[e.Content], Finished, Listener]
    ) -> None:
        contents, usage, show = heard
        turn = Turn(
            it.id, self.last_recorded(it.previous), fingerprint, it.kind, it.prompt, answer, it.checkpoint, usage, ()
        )
        try:
            self.recording.add(dataclasses.replace(turn, contents=(*contents, *self._never_ran(contents))))
        except OSError as error:
            show(e.Notice(f"This turn was not recorded: {self.recording.path}: {error.strerror}.", warning=True))

    def _never_ran(self, contents: Sequence[e.Content]) -> list[e.Decided]:
        """A hook can block a call with no word to us, and a replay must not run what did not run."""
        denied = {it.call_id for it in contents if isinstance(it, e.Decided) and not it.allowed}
        calls = [it.id for it in contents if isinstance(it, e.ToolCall) and it.name == RUN_PYTHON]
        return [e.Decided(id, False, "This Python did not run") for id in calls if id not in self.ran | denied]
