"""Sending a cell's messages and commands, and seeing each to its end."""

import itertools
from typing import TYPE_CHECKING, Any

from turnwise._cell.cell import Cell
from turnwise._cell.outgoing import Outgoing
from turnwise._driver.effects import Kind, Outcome, Submission
from turnwise._driver.events import Content, Notice
from turnwise._errors import TurnError
from turnwise._history.journal_keeper import JournalKeeper
from turnwise._history.replay.switch import Replay
from turnwise._history.resume import Resume
from turnwise._history.rewind import Rewind
from turnwise._history.timeline import Timeline
from turnwise._history.undo.ledger import Ledger
from turnwise._history.undo.recorded_calls import recorded_in
from turnwise._namespace.cell_log import CellLog
from turnwise._notebook.attached_files import AttachedFiles
from turnwise._notebook.settings import Turnwise
from turnwise._notebook.status_display import StatusDisplay
from turnwise._page.toolbar import Toolbar
from turnwise._session.content import Asked
from turnwise._session.conversation import Conversation
from turnwise._session.exchange import Origin
from turnwise._session.reply import Reply
from turnwise._session.typed import Shape
from turnwise._text import dollars, one_line
from turnwise._views import checklist, markup
from turnwise._views.blocks import Line
from turnwise._views.transcript import Transcript

if TYPE_CHECKING:
    from turnwise._history.replay.replayer import Attempt, Replayer


class Sender:
    """Called from a cell. What it adds to a reply's `on_end` runs on the delivery thread."""

    def __init__(
        self,
        conversation: Conversation,
        settings: Turnwise,
        log: CellLog,
        status: StatusDisplay,
        toolbar: Toolbar,
        journal: JournalKeeper,
        timeline: Timeline,
        resume: Resume,
        rewind: Rewind,
        replay: Replay,
        ledger: Ledger,
    ) -> None:
        self._conversation, self._settings, self._log, self._status = conversation, settings, log, status
        self._toolbar, self._journal, self._timeline = toolbar, journal, timeline
        self._resume, self._rewind, self._replay, self._ledger = resume, rewind, replay, ledger
        self._checklist: checklist.Tasks = {}
        self._has_sent = False

    async def value(self, cell: Cell, message: Outgoing, returns: object) -> Any:
        """Send a message in a turn of its own, and return its answer as that type."""
        shape = Shape(returns)
        message.format, message.fits, message.alone = shape.context, shape.fits, True
        value = shape.value(await self.send(cell, [message], quiet=True))
        self._ledger.note_value(message, value)
        return value

    async def send(self, cell: Cell, batch: list[Outgoing], *, wait: bool = True, quiet: bool = False) -> str:
        """Submit these at once and in order. Only the last may be a message. Returns the last one's answer."""
        origin = self._timeline.origin(cell.number, cell.outputs.cell_id)
        await self._prepare(cell, batch[-1], origin)
        attempts: list[Attempt] = []
        if (replayer := self._replay.replayer()) is not None:
            answer, attempts = await self._replay_from(replayer, cell, batch, origin, quiet=quiet)
            if not (batch := [attempt.outgoing for attempt in attempts]):
                return answer
        replies = []
        for outgoing, attempt in itertools.zip_longest(batch, attempts):
            transcript = Transcript(cell.display, self._checklist, quiet=quiet)
            replies.append(self._reply(cell, outgoing, origin, transcript, wait=wait))
            if replayer is not None:
                replayer.record(cell, attempt, replies[-1], transcript)
        self._submit(cell, replies, batch, wait=wait)
        self._status.go_live_if_new()  # after submitting, so that the CLI works while the widget is built
        if not wait:
            return ""
        await cell.finish(replies)
        await self._replay.until_saved(cell)
        return _answer(replies)

    async def _replay_from(
        self, replayer: "Replayer", cell: Cell, batch: list[Outgoing], origin: Origin, *, quiet: bool
    ) -> tuple[str, list["Attempt"]]:
        """Returns the last recorded answer, and all from the first that has to go live."""

        def begin(outgoing: Outgoing) -> Transcript:
            AttachedFiles(outgoing.files, cell.display, self._conversation.env).show_as_recorded()
            self._show_attachments(cell, outgoing)
            return Transcript(cell.display, self._checklist, quiet=quiet)

        def roll_back() -> None:
            if lasting := self._ledger.roll_back_rerun(cell):
                cell.say(f"The recorded Python ran, and this is not taken back: {'; '.join(lasting)}.", markup.AMBER)

        answer, live, options = "", list["Attempt"](), self._conversation.options
        for outgoing in batch:
            attempt = replayer.attempt(cell, outgoing, origin, options)
            options = options.after_command(outgoing.text) if outgoing.kind is Kind.COMMAND else options
            if live or (exchange := await replayer.replay(cell, attempt, begin, roll_back)) is None:
                live.append(attempt)
                continue
            answer = attempt.answer
            self._mark_told(outgoing)
            self._timeline.turn_finished(cell.number, exchange)
            recorded = recorded_in(attempt.contents, self._conversation.folder)
            self._ledger.replayed(cell, outgoing, exchange, answer, recorded, is_scripted=attempt.is_scripted)
            for callback in outgoing.on_answer:
                callback(answer)
        return answer, live

    async def _prepare(self, cell: Cell, last: Outgoing, origin: Origin) -> None:
        self._settings.check()
        self._status.appear(cell.outputs)
        cell.show_missed()
        self._journal.follow(cell)
        if not (self._has_sent or self._replay.is_on() or self._conversation.head):
            self._resume.offer(cell, can_ask=cell.outputs.frontend.can_ask)
        self._has_sent = True
        if last.kind is Kind.MESSAGE:
            await self._rewind.if_automatic(cell, origin)
            last.cells = self._log.untold() if self._settings.share_cells else ()
            last.notes += self._resume.notes()

    def _submit(self, cell: Cell, replies: list[Reply], batch: list[Outgoing], *, wait: bool) -> None:
        last, told = batch[-1], self._log.told
        files = [AttachedFiles(it.files, cell.display, self._conversation.env) for it in batch]

        def keep_cells_untold_on_failure(reply: Reply) -> None:
            if reply.outcome is not Outcome.ANSWERED:
                self._log.tell_again(told)

        replies[-1].on_end.append(keep_cells_untold_on_failure)
        for reply, its_files in zip(replies, files, strict=True):
            reply.on_end.append(its_files.settle)
        with cell.display.lock:  # holds back the delivery thread, so that attachments are shown first
            self._mark_told(last)
            try:
                self._conversation.submit(*replies)
            except Exception:
                self._log.tell_again(told)
                raise
            self._status.move_to(cell.outputs)
            if replies[-1].outcome in (None, Outcome.ANSWERED):
                for its_files in files:
                    its_files.show()
                self._show_attachments(cell, last)
                if not wait:
                    cell.display.hint(Line("In the background…"), lasting=True)

    def _mark_told(self, outgoing: Outgoing) -> None:
        if outgoing.cells:
            self._log.mark_told(outgoing.cells[-1].number)

    def _show_attachments(self, cell: Cell, outgoing: Outgoing) -> None:
        for attachment in outgoing.attachments:
            images = [attachment.image] if attachment.image else []
            cell.display.add(Line(f"Attached {attachment.title}", detail=attachment.text, images=images))
        for warning in outgoing.warnings:
            cell.display.add(Line(warning, markup.AMBER))
        cell.display.paint()

    def _reply(self, cell: Cell, outgoing: Outgoing, origin: Origin, transcript: Transcript, *, wait: bool) -> Reply:
        # The CLI attaches no file to a message that joins a running turn.
        alone = outgoing.alone or bool(outgoing.files) or self._replay.is_on()
        submission = Submission(outgoing.kind, outgoing.sent_as or outgoing.text, alone=alone)

        def note_origin(content: Content) -> None:
            if isinstance(content, Asked):
                self._toolbar.note_origin(content.call_id, cell.outputs.cell_id)

        reply = Reply(
            submission, transcript, note_origin, context=outgoing.context(), mentions=outgoing.mentions, origin=origin
        )

        def on_end(reply: Reply) -> None:
            if reply.exchange is not None:
                self._timeline.turn_finished(cell.number, reply.exchange)
            if reply.outcome is not Outcome.ANSWERED:
                if not wait or cell.display.is_closed:  # nobody is waiting to raise it
                    cell.say(reply.text, markup.RED)
                return
            for callback in outgoing.on_answer:
                callback(reply.text)
            if text := self._confirmation(submission, said_nothing=transcript.is_empty):
                for listener in reply.listeners:
                    listener(Notice(text))

        reply.on_end.append(on_end)
        self._ledger.follow(reply, cell, outgoing)
        return reply

    def _confirmation(self, submission: Submission, *, said_nothing: bool) -> str:
        if submission.command == "clear":
            self._checklist.clear()
            return "Cleared the conversation. Variables and files are as they were."
        if submission.command == "usage":
            spent = dollars(self._conversation.status().facts.spent)
            return f"The CLI counts from its last start or clear. This kernel has spent {spent}."
        return f"Ran {one_line(submission.text)}." if submission.command and said_nothing else ""


def _answer(replies: list[Reply]) -> str:
    for index, reply in enumerate(replies):
        if reply.outcome is not Outcome.ANSWERED:
            what = f"{one_line(reply.submission.text)}: " if reply.submission.command else ""
            unsent = [one_line(it.submission.text, 40) for it in replies[index + 1 :] if it.exchange is None]
            kept = " The conversation is kept." if reply.outcome is Outcome.WITHDRAWN else ""
            raise TurnError(f"{what}{reply.text}{kept}" + (f"\nNot sent: {'; '.join(unsent)}" if unsent else ""))
    return replies[-1].text
