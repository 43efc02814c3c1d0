"""`%resume` and `%conversations`: going on from an earlier kernel's conversation."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from turnwise._cell.cell import Cell
from turnwise._cli import transcripts
from turnwise._errors import TurnwiseError
from turnwise._record.record import Record
from turnwise._record.stored.journal import Journal, JournalEntry
from turnwise._record.turn import SetAside
from turnwise._session.exchange import TEXT_ONLY, Checkpoint, Exchange, Origin, lineage, remembered
from turnwise._session.reply import Jump
from turnwise._text import count, dollars, one_line
from turnwise._views import markup

_UNKNOWN = (
    "This front end does not say which notebook this is, so its conversations are not remembered. "
    "The `notebook` setting names it."
)
_RESUMED = (
    "This conversation has been resumed in a new kernel. The Python variables from earlier turns are gone, unless the "
    "user has made them again."
)
_MAX_LISTED = 30


class Resume:
    """Called from a cell."""

    def __init__(self, record: Record) -> None:
        self._conversation, self._archive, self._turns = record.conversation, record.archive, record.turns
        self._resumed: set[str] = set()  # the ids of its turns

    def offer(self, cell: Cell, *, can_ask: bool) -> None:
        """For a conversation's first cell."""
        if (entry := self._archive.left_by_last_kernel) is not None:
            cell.say(f"This is a fresh conversation. %resume continues the last one, “{one_line(entry.title, 50)}”.")
        elif self._archive.journal is None and can_ask:
            cell.say(_UNKNOWN)

    def notes(self) -> list[str]:
        """What Claude must be told along with the next message."""
        for exchange in remembered(self._conversation.head) if self._resumed else ():
            if exchange.kind == "message":
                return [_RESUMED] if exchange.id in self._resumed else []
        return []

    async def list_conversations(self, cell: Cell) -> None:
        entries = _known(await self._journal(cell)).conversations()
        if not entries:
            cell.say("This notebook has no conversations yet.")
            return
        latest, env = next(remembered(self._conversation.head), None), self._conversation.env
        current = latest.checkpoint.session_id if latest and latest.checkpoint else None
        rows = [_row(entry, env, is_current=entry.session == current) for entry in entries[:_MAX_LISTED]]
        cell.show_text("\n".join(rows))
        older = f" {count(len(entries) - len(rows), 'older one')} not shown." if len(entries) > len(rows) else ""
        cell.say(f"%resume ID continues one here. The command under it does so in a terminal, in this folder.{older}")

    async def resume(self, cell: Cell, id: str) -> None:
        journal = await self._journal(cell)
        if not id and self._archive.recording and (turns := list(remembered(self._conversation.head))):
            # Run All has just built the notebook's conversation from the top, and the cells below go on from that.
            cell.say(f"Resumed “{one_line(turns[-1].prompt, 60)}”, which this run of the notebook was in already.")
            return
        title, head = self._named(cell, journal, id) if id else self._most_recent(cell, _known(journal))
        await cell.stop_with_consent("Resuming")
        last = journal.by_message().get(head.id) if journal else None
        set_aside = self._as_text(journal, last.set_aside) if journal and last else []
        self._turns.set_aside = SetAside(set_aside, head)  # first, since the journal notes it along with the jump
        await cell.perform(Jump("Resuming", head, cell.transcript()))
        self._resumed = {exchange.id for exchange in (*lineage(head), *set_aside)}
        cell.say(f"Resumed “{one_line(title, 60)}”. Claude remembers it, and is told that its variables are gone.")

    async def _journal(self, cell: Cell) -> Journal | None:
        self._archive.follow(cell.outputs.cell_id, cell.say)
        await cell.catch_up()
        return self._archive.journal

    def _most_recent(self, cell: Cell, journal: Journal) -> tuple[str, Exchange]:
        """The last kernel's, until this one has resumed or cleared."""
        has_moved_on = self._resumed or any(it.kind == "clear" for it in lineage(self._conversation.head))
        if (entry := (None if has_moved_on else self._archive.left_by_last_kernel) or journal.last_entry()) is None:
            raise TurnwiseError("There is nothing to resume: this notebook is new, or was cleared. See %conversations.")
        return entry.title, self._checked(cell, journal, entry)

    def _named(self, cell: Cell, journal: Journal | None, id: str) -> tuple[str, Exchange]:
        listed = [entry for entry in journal.conversations() if entry.session.startswith(id)] if journal else []
        if len(listed) > 1:
            raise TurnwiseError(f"More than one conversation starts with {id}. Give more of its id.")
        if journal and listed:
            return listed[0].title, self._checked(cell, journal, listed[0], to_its_end=True)
        transcript = transcripts.find(id, self._conversation.env)
        title, last = transcripts.summary(transcript) if transcript else ("", None)
        if last is None:
            raise TurnwiseError(
                f"There is no conversation {id} with a finished turn. The current one is unchanged. See %conversations."
            )
        return title, Exchange(None, "message", title, "", Checkpoint(id, last), id=last)

    def _checked(self, cell: Cell, journal: Journal, entry: JournalEntry, *, to_its_end: bool = False) -> Exchange:
        """With `to_its_end`, turns that were added in a terminal come too."""
        transcript = transcripts.find(entry.session, self._conversation.env)
        is_whole = transcript is not None and entry.message in transcripts.resumable_ids(transcript)
        last: str | None = entry.message
        if to_its_end or not is_whole:
            last = transcripts.summary(transcript, entry.message)[1] if transcript else None
        if transcript is None or last is None:
            raise TurnwiseError(
                f"The conversation {entry.session[:8]} has expired: the CLI no longer has it. "
                "The current one is unchanged."
            )
        if not is_whole:
            text = "The CLI did not save all of this conversation, as on a full disk. Its later turns are left out."
            cell.say(text, markup.AMBER)
        return self._rebuilt(journal, entry, transcript, last)

    def _rebuilt(self, journal: Journal, final: JournalEntry, transcript: Path, last: str) -> Exchange:
        """Each turn with its cell, so that `%rewind auto` can go back among them."""
        whole = transcripts.resumable_ids(transcript)
        entries = [entry for entry in journal.leading_to(final) if entry.message in whole]
        if not entries or entries[-1].message != last:
            entries.append(replace(final, message=last, cell=None, as_text=()))
        texts, head, cost = transcripts.texts(transcript, {entry.message for entry in entries}), None, 0.0
        for entry in entries:
            for turn in self._as_text(journal, entry.as_text):
                head = turn.placed_after(head, same_history=True)
            checkpoint = Checkpoint(final.session, entry.message)
            head, cost = _exchange(head, entry, texts, checkpoint, entry.cost - cost), entry.cost
        assert head is not None
        return head

    def _as_text(self, journal: Journal, messages: Sequence[str]) -> list[Exchange]:
        """Turns from other branches, each from the transcript that it was made in."""
        known, turns = journal.by_message() if messages else {}, []
        for entry in filter(None, map(known.get, messages)):
            if transcript := transcripts.find(entry.session, self._conversation.env):
                turns.append(_exchange(None, entry, transcripts.texts(transcript, [entry.message]), TEXT_ONLY, 0))
        return turns


def _exchange(
    previous: Exchange | None, entry: JournalEntry, texts: Mapping[str, tuple[str, str]], at: Checkpoint, cost: float
) -> Exchange:
    prompt, answer = texts.get(entry.message, ("", ""))
    return Exchange(
        previous, "message", prompt or entry.last, answer, at, cost, entry.time, entry.message, Origin(entry.cell)
    )


def _known(journal: Journal | None) -> Journal:
    if journal is None:
        raise TurnwiseError(_UNKNOWN)
    return journal


def _row(entry: JournalEntry, env: Mapping[str, str], *, is_current: bool) -> str:
    when = time.strftime("%Y-%m-%d %H:%M", time.localtime(entry.time))
    mark = "  (current)" if is_current else ""
    lines = [
        f"{entry.session[:8]}  {when}  {dollars(entry.cost):>7}  {one_line(entry.title, 60)}{mark}",
        f"last: {one_line(entry.last, 60)}" if entry.last != entry.title else "",
        f"turnwise cli --resume {entry.session}" if transcripts.find(entry.session, env) else "(expired)",
    ]
    return "\n          ".join(filter(None, lines))
