"""`%undo`: taking back the last turn."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from turnwise._cell.cell import Cell
from turnwise._driver.effects import Kind
from turnwise._errors import TurnwiseError
from turnwise._jupyter.user_code import UserCode
from turnwise._page.document import Document
from turnwise._record.changes import cells, files, process_state, variables
from turnwise._record.changes.plan import UndoPlan, grouped, some
from turnwise._record.record import Record
from turnwise._record.turn import Turn, TurnLog
from turnwise._session.conversation import Conversation
from turnwise._session.exchange import Exchange, lineage
from turnwise._session.reply import Advance, Jump
from turnwise._text import count, one_line, revealed
from turnwise._views import markup

_ACTION = "Undoing"
_SETTINGS = ("/model ", "/effort ")
_NOBODY = "%undo asks first, and nobody can be asked here. Nothing was changed."


@dataclass(frozen=True)
class Undo:
    """Called from a cell."""

    conversation: Conversation
    record: Record
    code: UserCode
    document: Document

    async def last_turn(self, cell: Cell, *, is_agreed: bool) -> None:
        """Even if it `is_agreed`, the user is asked before later work is overwritten."""
        self.record.archive.follow(cell.outputs.cell_id, cell.say)
        await cell.stop_with_consent(_ACTION)
        self.record.close_unfinished()
        await cell.catch_up(serve=False)
        head = self.conversation.head
        turns, target = _last_turns(self.record.turns, head)
        title = _title(turns)
        with cell.interruptible():  # checking a large value takes a while
            plan = self._plan(turns)
        _show(cell, title, plan, leaves_conversation=target is not head)
        if (may_destroy := plan.overwrites or plan.unchecked) or not is_agreed:
            nobody = _NOBODY if may_destroy else f"{_NOBODY} %undo --yes does not ask."
            question = _question(title, plan, leaves_conversation=target is not head)
            await cell.confirm(question, "Nothing was changed." if cell.outputs.frontend.can_ask else nobody)
        await self._pass_gate(cell, head, target)
        if (now := self._plan(turns)) != plan or self.record.turns.open:
            await self._pass_gate(cell, target, head)
            raise TurnwiseError("Something changed while you were being asked, so nothing was undone. Run %undo again.")
        failed = now.carry_out()
        for turn in turns:
            self.record.mark_undone(turn, cell.number)
        if failed:
            raise TurnwiseError(f"Undid {title}, except that these could not be restored:\n" + "\n".join(failed))
        cell.say(f"Undid {title}" + (", but for what cannot be taken back." if plan.cannot else "."))

    def _plan(self, turns: Sequence[Turn]) -> UndoPlan:
        plan, made = UndoPlan(), [turn.changes for turn in turns]
        cells.add_to(plan, [it for changes in made for it in changes.cells], self.document)
        files.add_to(plan, [it for changes in made for it in changes.files])
        variables.add_to(plan, [it for changes in made for it in changes.variables])
        process_state.add_to(plan, [it for changes in made for it in changes.process])
        plan.cannot += map(str, dict.fromkeys(it for changes in made for it in changes.side_effects))
        plan.cannot += (it for changes in made for it in changes.not_repeated.phrases())
        commands = (turn.prompt for turn in turns if turn.kind is Kind.COMMAND)
        plan.cannot += (f"the setting from {one_line(it)}" for it in commands if it.startswith(_SETTINGS))
        runs = [run for changes in made for run in changes.runs]
        if ran := {run.id for run in runs if run.id and plan.reset_cells.get(run.id, run.number) == run.number}:
            plan.cannot.append(f"the outputs of {count(len(ran), 'cell')} that Claude ran")
        plan.ran_python = bool(runs)
        return plan

    async def _pass_gate(self, cell: Cell, start: Exchange | None, target: Exchange | None) -> None:
        """The move goes nowhere. It fails if a turn has finished since `start`, and then the jump is withdrawn."""
        replies = [Advance(_ACTION, start), Jump(_ACTION, target, cell.transcript())]
        self.conversation.submit(*replies)
        await cell.finish(replies)
        for reply in replies:
            reply.answer()


def _title(turns: Sequence[Turn]) -> str:
    prompts = [f"“{one_line(turn.prompt, 60)}”" for turn in turns if turn.prompt]
    return " and ".join(prompts) or "work that no message asked for, or that was cut short"


def _question(title: str, plan: UndoPlan, *, leaves_conversation: bool) -> str:
    """The page pins it above the notebook, away from the list in the cell, so it must make sense alone."""
    taken = [one_line(it, 60) for it in plan.restores]
    if leaves_conversation:
        taken.append("its place in the conversation")
    sentences = [f"Undoing {title} takes back {some(taken, 3) or 'nothing that was kept'}."]
    if plan.overwrites:
        sentences.append("It overwrites later work.")
    elif plan.unchecked:
        sentences.append("It may overwrite later work.")
    if plan.cannot:
        sentences.append(f"It cannot take back {count(len(plan.cannot), 'other thing')}.")
    return revealed(" ".join([*sentences, "Undo it?"]))


def _show(cell: Cell, title: str, plan: UndoPlan, *, leaves_conversation: bool) -> None:
    def section(heading: str, items: Sequence[str], colour: str) -> None:
        if items:
            cell.say("\n".join([heading, *(f"• {revealed(item)}" for item in items)]), colour)

    place = ["its place in the conversation, so Claude forgets it"] if leaves_conversation else []
    section(f"Undoing {title} takes back:", [*plan.restores, *place] or ["nothing that was kept"], markup.BLUE)
    if not leaves_conversation:
        cell.say("The conversation does not hold this turn, and stays as it is.")
    section("It overwrites later work:", plan.overwrites, markup.RED)
    if plan.unchecked:
        cell.say(f"These cannot be checked, so any later change of yours in them is lost: {', '.join(plan.unchecked)}")
    section("It cannot take back:", plan.cannot, markup.AMBER)
    if plan.left_alone:
        cell.say(f"What cannot be checked, such as a connection, stays as it is: {', '.join(plan.left_alone)}")
    if plan.ran_python:
        cell.say("Whatever else Claude's Python did outside your variables stays, as in a database or a library.")


def _last_turns(log: TurnLog, head: Exchange | None) -> tuple[list[Turn], Exchange | None]:
    """The turns in the order in which they ended, and where undoing them leaves the conversation.

    A turn that crashed or was rewound is not in the conversation, but its changes are still there. It is not skipped.
    """
    in_conversation = {turn for turn in log.standing(head) if turn.exchange}
    turns, target = _from_last_message(in_conversation, head)
    began = min((turn.ended for turn in turns if turn.ended), default=0)
    outside = [it for it in log.turns if it.ended > began and it.changes and not it.is_undone]
    turns = sorted({*turns, *(it for it in outside if it not in in_conversation)}, key=lambda it: it.ended)
    if (changing := [turn for turn in turns if turn.changes]) and changing[-1] not in in_conversation:
        return changing[-1:], head
    if turns:
        return turns, target
    own = {turn.exchange.id for turn in in_conversation if turn.exchange}
    if any(exchange.kind == "message" and exchange.id not in own for exchange in lineage(head)):
        raise TurnwiseError("There is nothing to undo: what a resumed turn changed is not known. Nothing was changed.")
    raise TurnwiseError("There is nothing to undo.")


def _from_last_message(known: Collection[Turn], head: Exchange | None) -> tuple[list[Turn], Exchange | None]:
    """Turns that the CLI started go with the message before them, and so do commands such as `/cost`."""
    by_exchange = grouped(known, lambda it: it.exchange and it.exchange.id)
    turns, target = list[Turn](), head
    for exchange in lineage(head):
        own = by_exchange.get(exchange.id, [])
        if not own and exchange.kind != "unprompted":
            break
        turns, target = [*turns, *own], exchange.previous
        has_done_something = exchange.cost > 0 or any(turn.changes for turn in own)  # as `/compact` and a skill have
        if exchange.kind in ("message", "clear") or (exchange.kind == "command" and has_done_something):
            return turns, target
    return (turns, target) if any(turn.changes for turn in turns) else ([], head)
