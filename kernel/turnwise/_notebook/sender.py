"""Sending a cell's messages and commands, and seeing each to its end."""

import functools
from collections.abc import Callable
from typing import Any

from turnwise._cell.cell import Cell
from turnwise._driver.effects import Kind, Outcome, Submission
from turnwise._driver.events import Content, Notice
from turnwise._errors import TurnError
from turnwise._notebook.attached_files import AttachedFiles
from turnwise._notebook.settings import Turnwise
from turnwise._notebook.status_display import StatusDisplay
from turnwise._notebook.whereabouts import Whereabouts
from turnwise._page.toolbar import Toolbar
from turnwise._record.outgoing import Outgoing
from turnwise._record.record import Record
from turnwise._record.turn import Turn
from turnwise._replay.command import Replay
from turnwise._replay.context import Query
from turnwise._resume import Resume
from turnwise._rewind import Rewind
from turnwise._session.content import Asked
from turnwise._session.exchange import Origin
from turnwise._session.reply import Reply
from turnwise._session.typed import Shape
from turnwise._text import dollars, one_line
from turnwise._undo.footer import ChangesFooter
from turnwise._views import checklist, markup
from turnwise._views.blocks import Line
from turnwise._views.transcript import Transcript


class Sender:
    """Called from a cell. What it adds to a reply's `on_end` runs on the delivery thread."""

    def __init__(
        self,
        record: Record,
        settings: Turnwise,
        status: StatusDisplay,
        toolbar: Toolbar,
        resume: Resume,
        rewind: Rewind,
        replay: Replay,
        whereabouts: Whereabouts,
    ) -> None:
        self._conversation, self._record, self._log = record.conversation, record, record.cells
        self._settings, self._status, self._toolbar = settings, status, toolbar
        self._resume, self._rewind, self._replay, self._whereabouts = resume, rewind, replay, whereabouts
        self._checklist: checklist.Tasks = {}
        self._has_sent = False

    async def send(self, cell: Cell, batch: list[Outgoing], *, wait: bool = True) -> str:
        """Submit these at once and in order. Only the last may be a message. Returns the last one's answer."""
        turn = await self._send(cell, batch, wait=wait, quiet=False)
        return (turn.answer or "") if wait else ""

    async def value(self, cell: Cell, message: Outgoing, returns: object) -> Any:
        """Send a message in a turn of its own, and return its answer as that type."""
        shape = Shape(returns)
        message.format, message.fits, message.alone = shape.context, shape.fits, True
        turn = await self._send(cell, [message], wait=True, quiet=True)
        turn.keep_value(value := shape.value(turn.answer or ""))
        return value

    async def _send(self, cell: Cell, batch: list[Outgoing], *, wait: bool, quiet: bool) -> Turn:
        """The recording answers as many as it can, and all from the first that it cannot go live."""
        origin = self._record.turns.origin(cell.number, cell.outputs.cell_id)
        await self._prepare(cell, batch, origin)
        replayer, options = self._replay.replayer(), self._conversation.options
        live: list[tuple[Outgoing, Turn, Query | None]] = []
        for outgoing in batch:
            turn = Turn.of(outgoing, origin, ChangesFooter(cell.display))
            question = replayer.query(cell, outgoing, origin, options) if replayer else None
            options = options.after_command(outgoing.text) if outgoing.kind is Kind.COMMAND else options
            begin = functools.partial(self._begin_replayed, cell, outgoing, quiet=quiet)
            if replayer and question and not live and await replayer.replay(cell, question, turn, begin):
                self._mark_told(outgoing)
                self._bind(outgoing.out, turn, in_background=not wait)
            else:
                live.append((outgoing, turn, question))
        if not live:
            await cell.catch_up()
            return turn

        replies = []
        for outgoing, turn, question in live:
            transcript = cell.transcript(self._checklist, quiet=quiet)
            replies.append(self._reply(cell, outgoing, origin, transcript, wait=wait))
            on_finish = [replayer.recorder_for(cell, question, transcript)] if replayer and question else []
            on_finish.append(functools.partial(self._bind, outgoing.out, in_background=not wait))
            self._record.follow(turn, replies[-1], on_finish)
        self._submit(cell, replies, [outgoing for outgoing, _, _ in live], wait=wait)
        self._status.go_live_if_new()  # after submitting, so that the CLI works while the widget is built
        if wait:
            await cell.finish(replies)
            _raise_unless_answered(replies)
        return turn

    async def _prepare(self, cell: Cell, batch: list[Outgoing], origin: Origin) -> None:
        last = batch[-1]
        self._settings.check()
        self._status.appear(cell.outputs)
        cell.show_missed()
        self._record.archive.follow(origin.cell, cell.say)
        if not self._has_sent:
            self._has_sent = True
            await cell.catch_up()  # for the journal to be opened, since a batch run hears nothing once a cell has ended
            if not (self._replay.is_on() or self._conversation.head):
                self._resume.offer(cell, can_ask=cell.outputs.frontend.can_ask)
        if last.kind is Kind.MESSAGE:
            await self._rewind.if_automatic(cell, origin)
            last.cells = self._log.untold() if self._settings.share_cells else ()
            last.notes += self._resume.notes()
            self._whereabouts.add_to(last, origin, is_shared=self._settings.share_cells, after_commands=len(batch) > 1)

    def _begin_replayed(self, cell: Cell, outgoing: Outgoing, *, quiet: bool) -> Transcript:
        AttachedFiles(outgoing.files, cell.display, self._conversation.env).show_as_recorded()
        self._show_attachments(cell, outgoing)
        return cell.transcript(self._checklist, quiet=quiet)

    def _bind(self, name: str | None, turn: Turn, *, in_background: bool) -> None:
        if name is not None and turn.kind is not None and turn.answer is not None:
            self._record.notebook.bind(turn, name, in_background=in_background)

    def _submit(self, cell: Cell, replies: list[Reply], batch: list[Outgoing], *, wait: bool) -> None:
        last, told = batch[-1], self._log.told
        files = [AttachedFiles(it.files, cell.display, self._conversation.env) for it in batch]

        def keep_cells_untold_on_failure(reply: Reply) -> None:
            if reply.outcome is not Outcome.ANSWERED:
                self._log.tell_again(told)

        replies[-1].on_end.append(keep_cells_untold_on_failure)
        for reply, outgoing, its_files in zip(replies, batch, files, strict=True):
            if outgoing.files:
                reply.on_end.append(functools.partial(self._offload, its_files.settle))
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

    def _offload(self, callback: Callable[[Reply], None], reply: Reply) -> None:
        self._conversation.offload(callback, reply)

    def _mark_told(self, outgoing: Outgoing) -> None:
        if outgoing.cells:
            self._log.told = outgoing.cells[-1].number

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
            if reply.outcome is not Outcome.ANSWERED:
                if not wait or cell.display.is_closed:  # nobody is waiting to raise it
                    cell.say(reply.text, markup.RED)
                return
            if text := self._confirmation(submission, said_nothing=transcript.is_empty):
                for listener in reply.listeners:
                    listener(Notice(text))

        reply.on_end.append(on_end)
        return reply

    def _confirmation(self, submission: Submission, *, said_nothing: bool) -> str:
        if submission.command == "clear":
            self._checklist.clear()
            return "Cleared the conversation. Variables and files are as they were."
        if submission.command == "usage":
            spent = dollars(self._conversation.status().facts.spent)
            return f"The CLI counts from its last start or clear. This kernel has spent {spent}."
        return f"Ran {one_line(submission.text)}." if submission.command and said_nothing else ""


def _raise_unless_answered(replies: list[Reply]) -> None:
    for index, reply in enumerate(replies):
        if reply.outcome is not Outcome.ANSWERED:
            what = f"{one_line(reply.submission.text)}: " if reply.submission.command else ""
            unsent = [one_line(it.submission.text, 40) for it in replies[index + 1 :] if it.exchange is None]
            kept = " The conversation is kept." if reply.outcome is Outcome.WITHDRAWN else ""
            raise TurnError(f"{what}{reply.text}{kept}" + (f"\nNot sent: {'; '.join(unsent)}" if unsent else ""))
