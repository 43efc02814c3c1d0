"""Going back: `%resume` to an earlier kernel's conversation, and `%rewind` within this one."""

import time
from collections.abc import Mapping
from typing import TYPE_CHECKING

from turnwise._cells.cell import Cell
from turnwise._cli import transcripts
from turnwise._driver.effects import Outcome
from turnwise._errors import TurnwiseError
from turnwise._history.journal import Entry, Journal
from turnwise._history.timeline import Timeline, turns_lost
from turnwise._session.exchange import Checkpoint, Exchange, remembered
from turnwise._session.reply import Reply, Restart
from turnwise._text import count, dollars, one_line
from turnwise._views import markup
from turnwise._views.blocks import Preformatted
from turnwise._views.transcript import Transcript

if TYPE_CHECKING:
    from turnwise._cells.notebook import Notebook

_UNKNOWN = (
    "This front end does not say which notebook this is, so its conversations are not remembered. "
    "The `notebook` setting names it."
)
_RESUMED = (
    "<notebook-activity>\nThis conversation has been resumed in a new kernel. The Python variables from earlier turns "
    "are gone, unless the user has made them again.\n</notebook-activity>"
)
_MAX_LISTED = 30


class Past:
    def __init__(self, notebook: "Notebook") -> None:
        self.timeline = Timeline()
        self.rewinds_automatically: bool | None = None  # until it is set, only while replaying
        self._notebook = notebook
        self._journal: Journal | None = None
        self._left_by_last_kernel: Entry | None = None
        self._resumed: Exchange | None = None  # until Claude has been told
        self._problem = ""
        self._has_warned = False

    # Remembering

    def open_journal(self) -> None:
        path = self._notebook.path()
        if path != (self._journal.notebook if self._journal else None):
            self._journal = Journal(path) if path else None
            self._left_by_last_kernel = self._last_entry()

    def remember(self, head: Exchange | None) -> None:
        if head is not None and head.kind == "clear":
            self._left_by_last_kernel = self._resumed = None
        if self._journal is None:
            return
        try:
            self._journal.record(head)
        except OSError as error:
            self._problem = f"This conversation cannot be saved for %resume: {self._journal.path}: {error.strerror}."

    def say_problems(self, cell: Cell) -> None:
        if self._problem and not self._has_warned:
            self._has_warned = True
            cell.say(self._problem, markup.AMBER)

    def offer(self, cell: Cell) -> None:
        self.open_journal()
        if self._notebook.replay.is_on or self._notebook.conversation.head is not None:
            return
        if (entry := self._left_by_last_kernel) is not None:
            cell.say(f"This is a fresh conversation. %resume continues the last one, “{one_line(entry.title, 50)}”.")
        elif self._journal is None and self._notebook.frontend.can_ask:
            cell.say(_UNKNOWN)

    def take_news(self, reply: Reply) -> list[str]:
        """What Claude must hear along with this message."""
        resumed, self._resumed = self._resumed, None

        def keep_unless_heard(reply: Reply) -> None:
            if reply.outcome is not Outcome.ANSWERED:
                self._resumed = self._resumed or resumed

        reply.on_end.append(keep_unless_heard)
        return [_RESUMED] if resumed else []

    # Resuming

    def list_conversations(self, cell: Cell) -> None:
        entries, env = self._known_journal().conversations(), self._notebook.conversation.env
        latest = next(remembered(self._notebook.conversation.head), None)
        current = latest.checkpoint.session_id if latest and latest.checkpoint else None
        rows = [_row(entry, env, is_current=entry.session == current) for entry in entries[:_MAX_LISTED]]
        if not rows:
            cell.say("This notebook has no conversations yet.")
            return
        cell.page.add(Preformatted("\n".join(rows)))
        older = f" {count(len(entries) - len(rows), 'older one')} not shown." if len(entries) > len(rows) else ""
        cell.say(f"%resume ID continues one here. The command under it does so in a terminal, in this folder.{older}")

    async def resume(self, cell: Cell, id: str) -> None:
        self.open_journal()
        head = self._named(id.strip("'\"").lower()) if id else self._checked(self._most_recent())
        await self.come_to_rest(cell, "Resuming")
        await self._go_to(cell, head, "resume")
        self._resumed, self._left_by_last_kernel = head, None
        cell.say(
            f"Resumed “{one_line(head.prompt, 60)}”. Claude remembers it, and is told that its variables are gone."
        )

    def _most_recent(self) -> Entry:
        self._known_journal()
        if (entry := self._left_by_last_kernel or self._last_entry()) is None:
            raise TurnwiseError("There is nothing to resume: this notebook is new, or was cleared. See %conversations.")
        return entry

    def _named(self, id: str) -> Exchange:
        listed = [it for it in self._journal.conversations() if it.session.startswith(id)] if self._journal else []
        if len(listed) > 1:
            raise TurnwiseError(f"More than one conversation starts with {id}. Give more of its id.")
        if listed:
            return self._checked(listed[0], to_its_end=True)
        transcript = transcripts.find(id, self._notebook.conversation.env)
        title, last = transcripts.summary(transcript) if transcript else ("", None)
        if last is None:
            raise TurnwiseError(
                f"There is no conversation {id} with a finished turn. The current one is unchanged. See %conversations."
            )
        return Exchange(None, "message", title, "", Checkpoint(id, last))

    def _checked(self, entry: Entry, *, to_its_end: bool = False) -> Exchange:
        """With `to_its_end`, turns that were added in a terminal come too."""
        transcript, head = transcripts.find(entry.session, self._notebook.conversation.env), entry.as_exchange()
        if transcript is None or entry.message not in transcripts.message_ids(transcript):
            raise TurnwiseError(
                f"The conversation {entry.session[:8]} has expired: the CLI no longer has it. "
                "The current one is unchanged."
            )
        if to_its_end:
            head.checkpoint = Checkpoint(entry.session, transcripts.summary(transcript, entry.message)[1] or "")
        return head

    def _known_journal(self) -> Journal:
        self.open_journal()
        if self._journal is None:
            raise TurnwiseError(_UNKNOWN)
        return self._journal

    def _last_entry(self) -> Entry | None:
        return next(reversed(self._journal.read()), None) if self._journal else None

    # Rewinding

    async def rewind(self, cell: Cell, number: int, where: str = "") -> None:
        moment = self.timeline.before(number)
        await self.come_to_rest(cell, "Rewinding")
        lost = turns_lost(self._notebook.conversation.head, moment.head)
        await self._go_to(cell, moment.head, "rewind")
        self._notebook.log.told = moment.told
        cell.say(
            f"Rewound to just before {where or [number]}: {count(lost, 'turn')} went. "
            "Files and variables were not rolled back."
            + (" %conversations still has the other branch." if lost and self._journal else "")
        )

    async def rewind_if_run_again(self, cell: Cell) -> None:
        notebook = self._notebook
        if (cell_id := notebook.frontend.cell_id) is not None:
            earlier = self.timeline.sends_message(cell_id, cell.number)
            is_on = notebook.replay.is_on if self.rewinds_automatically is None else self.rewinds_automatically
            if is_on and earlier and self.timeline.still_counts(earlier, notebook.conversation.head):
                await self.rewind(cell, earlier, "this cell last ran")

    async def come_to_rest(self, cell: Cell, action: str) -> None:
        conversation = self._notebook.conversation
        tasks = conversation.status().tasks
        if tasks or not conversation.at_rest():
            work = one_line(", ".join(tasks)) or "the turn that is running"
            cell.confirm(
                f"{action} ends background work ({work}). Go on?",
                f"{action} would end background work ({work}), so nothing was changed. Use %wait or %stop first.",
            )
            conversation.stop()
            await cell.until(conversation.at_rest, serve=False)

    async def _go_to(self, cell: Cell, head: Exchange | None, action: str) -> None:
        reply = Restart(action, Transcript(cell.page, {}), moves=True, head=head)
        self._notebook.conversation.submit(reply)
        await cell.finish([reply])
        reply.answer()


def _row(entry: Entry, env: Mapping[str, str], *, is_current: bool) -> str:
    when = time.strftime("%Y-%m-%d %H:%M", time.localtime(entry.time))
    lines = [
        f"{entry.session[:8]}  {when}  {dollars(entry.cost):>7}  {one_line(entry.title, 60)}"
        + "  (current)" * is_current,
        f"last: {one_line(entry.last, 60)}" if entry.last != entry.title else "",
        f"turnwise cli --resume {entry.session}" if transcripts.find(entry.session, env) else "(expired)",
    ]
    return "\n          ".join(filter(None, lines))
