"""Sending a cell's messages and commands, and seeing each to its end."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from turnwise._cells.cell import Cell
from turnwise._cells.outgoing import Attachment, Outgoing, attach_variables
from turnwise._driver.effects import Kind, Outcome, Submission
from turnwise._driver.events import Notice
from turnwise._errors import TurnError, TurnwiseError
from turnwise._namespace.tools import user_variables
from turnwise._session import commands
from turnwise._session.reply import Reply, check_text
from turnwise._session.typed import Shape
from turnwise._text import dollars, one_line
from turnwise._views import checklist, markup
from turnwise._views.blocks import Line
from turnwise._views.transcript import Transcript

if TYPE_CHECKING:
    from turnwise._cells.notebook import Notebook


class Sender:
    def __init__(self, notebook: "Notebook") -> None:
        self._notebook = notebook
        self._tasks: checklist.Tasks = {}

    def message(self, text: str, attachments: Sequence[Attachment] = ()) -> Outgoing:
        check_text(text)
        notebook = self._notebook
        with notebook.interruptible():  # describing runs the user's own code
            variables = attach_variables(text, lambda: user_variables(notebook.shell))
        return Outgoing(Kind.MESSAGE, text, [*attachments, *variables])

    async def command(self, cell: Cell, name: str, arguments: str) -> Outgoing:
        notebook, conversation = self._notebook, self._notebook.conversation
        if not conversation.facts.commands:
            conversation.start()
            await cell.until(lambda: not conversation.starting())
        others = [*notebook.magics, *notebook.names().ipython_lines]
        return Outgoing.command(commands.submission(conversation.listed_commands(), name, arguments, others))

    async def value(self, cell: Cell, text: str, returns: object) -> Any:
        shape, outgoing = Shape(returns), self.message(text)
        outgoing.format, outgoing.alone = shape.context, True
        return shape.value(await self.send(cell, [outgoing], quiet=True))

    async def send(self, cell: Cell, batch: list[Outgoing], *, wait: bool = True, quiet: bool = False) -> str:
        """Submit these at once and in order. Returns the last one's answer."""
        notebook = self._notebook
        for problem in notebook.settings.problems.values():
            raise TurnwiseError(problem)
        notebook.greet(cell)
        if batch[-1].kind is Kind.MESSAGE:
            await notebook.past.rewind_if_run_again(cell)
            batch[-1].cells = notebook.log.untold() if notebook.settings.share_cells else ()
        answer = ""
        while batch and (turn := notebook.replay.find(batch[0])):
            outgoing, batch = batch[0], batch[1:]
            self._take_note(cell, outgoing)
            exchange = await notebook.replay.play(cell, turn, outgoing, Transcript(cell.page, self._tasks, quiet=quiet))
            notebook.past.timeline.turn_finished(cell.number, exchange)
            for callback in outgoing.on_answer:
                callback(turn.answer)
            answer = turn.answer
        if not batch:
            return answer
        replies = self._submit(cell, batch, wait=wait, quiet=quiet)
        if not wait:
            return ""
        await cell.finish(replies)
        notebook.past.say_problems(cell)
        return _answer(replies)

    def _submit(self, cell: Cell, batch: list[Outgoing], *, wait: bool, quiet: bool) -> list[Reply]:
        notebook, told = self._notebook, self._notebook.log.told
        replies = [self._reply(cell, outgoing, report=not wait, quiet=quiet) for outgoing in batch]
        if batch[-1].kind is Kind.MESSAGE:
            replies[-1].context = [*notebook.past.take_news(replies[-1]), *replies[-1].context]

            def tell_again(reply: Reply) -> None:
                if reply.outcome is not Outcome.ANSWERED:
                    notebook.log.told = min(told, notebook.log.told)

            replies[-1].on_end.append(tell_again)
        with notebook.conversation.lock:  # nothing may be shown above what was attached
            notebook.conversation.submit(*replies)
            if replies[-1].outcome is None:
                self._take_note(cell, batch[-1])
                if not wait:
                    cell.page.hint(Line("In the background…"), lasting=True)
        return replies

    def _take_note(self, cell: Cell, outgoing: Outgoing) -> None:
        if outgoing.cells:
            self._notebook.log.told = outgoing.cells[-1].number
        for attachment in outgoing.attachments:
            images = [attachment.image] if attachment.image else []
            cell.page.add(Line(f"Attached {attachment.title}", detail=attachment.text, images=images))
        cell.page.paint()

    def _reply(self, cell: Cell, outgoing: Outgoing, *, report: bool, quiet: bool) -> Reply:
        notebook, transcript = self._notebook, Transcript(cell.page, self._tasks, quiet=quiet)
        submission = Submission(outgoing.kind, outgoing.text, alone=outgoing.alone or notebook.replay.is_on)
        reply = Reply(submission, transcript, outgoing.context())

        def on_end(reply: Reply) -> None:
            if reply.exchange is not None:
                notebook.past.timeline.turn_finished(cell.number, reply.exchange)
            if reply.outcome is not Outcome.ANSWERED:
                if report or cell.page.is_closed:  # nobody is waiting to raise it
                    cell.say(reply.text, markup.RED)
                return
            for callback in outgoing.on_answer:
                callback(reply.text)
            if submission.command == "clear":
                self._tasks.clear()
                reply.listener(Notice("Cleared the conversation. Variables and files are as they were."))
            elif submission.command == "usage":
                spent = dollars(notebook.conversation.facts.spent)
                reply.listener(Notice(f"The CLI counts from its last start or clear. This kernel has spent {spent}."))
            elif submission.command and transcript.is_empty:
                reply.listener(Notice(f"Ran {one_line(submission.text)}."))

        reply.on_end.append(on_end)
        notebook.replay.record(reply, outgoing)
        return reply


def _answer(replies: list[Reply]) -> str:
    for index, reply in enumerate(replies):
        if reply.outcome is not Outcome.ANSWERED:
            what = f"{one_line(reply.submission.text)}: " if reply.submission.command else ""
            unsent = [one_line(it.submission.text, 40) for it in replies[index + 1 :] if it.exchange is None]
            kept = " The conversation is kept." if reply.outcome is Outcome.WITHDRAWN else ""
            raise TurnError(f"{what}{reply.text}{kept}" + (f"\nNot sent: {'; '.join(unsent)}" if unsent else ""))
    return replies[-1].text
