"""`%undo`: taking back the last turn."""

from collections.abc import Sequence
from dataclasses import dataclass

from turnwise._cell.cell import Cell
from turnwise._driver.effects import Kind
from turnwise._errors import TurnwiseError
from turnwise._history.jump import stop_with_consent
from turnwise._history.undo import cells, files, variables
from turnwise._history.undo.call_watcher import CallWatcher
from turnwise._history.undo.last_turns import last_turns
from turnwise._history.undo.ledger import Ledger, Turn
from turnwise._history.undo.plan import Plan, some
from turnwise._jupyter.user_code import UserCode
from turnwise._namespace.cell_log import CellLog
from turnwise._page.document import Document
from turnwise._session.conversation import Conversation
from turnwise._session.exchange import Exchange
from turnwise._session.reply import Jump, Move
from turnwise._text import count, one_line, revealed
from turnwise._views import markup
from turnwise._views.transcript import Transcript

_ACTION = "Undoing"
_SETTINGS = ("/model ", "/effort ")
_NOBODY = "%undo asks first, and nobody can be asked here. Nothing was changed."


@dataclass(frozen=True)
class Undo:
    """Called from a cell."""

    conversation: Conversation
    ledger: Ledger
    calls: CallWatcher
    code: UserCode
    document: Document
    log: CellLog

    async def last_turn(self, cell: Cell, *, is_agreed: bool) -> None:
        """Even if it `is_agreed`, the user is asked before later work is overwritten."""
        await stop_with_consent(cell, self.conversation, _ACTION)
        await cell.until_called_back(self.conversation.after_delivery, serve=False)
        self.calls.catch_up()
        self.ledger.close_unfinished()
        head = self.conversation.head
        turns, target = last_turns(self.ledger, head)
        title = _title(turns)
        with cell.interruptible():  # checking a large value takes a while
            plan = self._plan(turns)
        _show(cell, title, plan, leaves_conversation=target is not head)
        if plan.overwrites or not is_agreed:
            nobody = _NOBODY + " %undo --yes does not ask." * (not plan.overwrites)
            question = _question(title, plan, leaves_conversation=target is not head)
            await cell.confirm(question, "Nothing was changed." if cell.outputs.frontend.can_ask else nobody)
        await self._pass_gate(cell, head, target)
        if (now := self._plan(turns)) != plan or self.ledger.open:
            await self._pass_gate(cell, target, head)
            raise TurnwiseError("Something changed while you were being asked, so nothing was undone. Run %undo again.")
        failed = now.carry_out()
        self._forget(turns)
        if failed:
            raise TurnwiseError(f"Undid {title}, except that these could not be restored:\n" + "\n".join(failed))
        cell.say(f"Undid {title}" + (", but for what cannot be taken back." if plan.cannot else "."))

    def _plan(self, turns: Sequence[Turn]) -> Plan:
        plan, made = Plan(), [turn.changes for turn in turns]
        cells.add_to(plan, [it for changes in made for it in changes.cells], self.document)
        files.add_to(plan, [it for changes in made for it in changes.files])
        variables.add_to(plan, [it for changes in made for it in changes.variables], self.code.namespace)
        plan.cannot += map(str, dict.fromkeys(it for changes in made for it in changes.lasting))
        plan.cannot += (it for changes in made for it in changes.recorded.phrases())
        commands = (turn.prompt for turn in turns if turn.kind is Kind.COMMAND)
        plan.cannot += (f"the setting from {one_line(it)}" for it in commands if it.startswith(_SETTINGS))
        runs = [run for changes in made for run in changes.runs]
        if ran := {run.own_cell_id for run in runs if run.own_cell_id}:
            plan.cannot.append(f"the outputs of {count(len(ran), 'cell')} that Claude ran")
        plan.ran_python = bool(runs)
        return plan

    async def _pass_gate(self, cell: Cell, start: Exchange | None, target: Exchange | None) -> None:
        """The move goes nowhere. It fails if a turn has finished since `start`, and then the jump is withdrawn."""
        replies = [Move(_ACTION, start), Jump(_ACTION, target, Transcript(cell.display, {}))]
        self.conversation.submit(*replies)
        await cell.finish(replies)
        for reply in replies:
            reply.answer()

    def _forget(self, turns: Sequence[Turn]) -> None:
        for turn in turns:
            self.ledger.mark_undone(turn, self.code.cell_number)
            if turn.first_cell_told is not None:
                self.log.tell_again(turn.first_cell_told - 1)


def _title(turns: Sequence[Turn]) -> str:
    prompts = [f"“{one_line(turn.prompt, 60)}”" for turn in turns if turn.prompt]
    return " and ".join(prompts) or "work that no message asked for, or that was cut short"


def _question(title: str, plan: Plan, *, leaves_conversation: bool) -> str:
    """The page pins it above the notebook, away from the list in the cell, so it must make sense alone."""
    taken = [*(one_line(it, 60) for it in plan.restores), *["its place in the conversation"] * leaves_conversation]
    sentences = [f"Undoing {title} takes back {some(taken, 3) or 'nothing that was kept'}."]
    sentences += ["It overwrites later work."] * bool(plan.overwrites)
    sentences += [f"It cannot take back {count(len(plan.cannot), 'other thing')}."] * bool(plan.cannot)
    return revealed(" ".join([*sentences, "Undo it?"]))


def _show(cell: Cell, title: str, plan: Plan, *, leaves_conversation: bool) -> None:
    def section(heading: str, items: Sequence[str], colour: str) -> None:
        if items:
            cell.say("\n".join([heading, *(f"• {revealed(item)}" for item in items)]), colour)

    place = ["its place in the conversation, so Claude forgets it"] * leaves_conversation
    section(f"Undoing {title} takes back:", [*plan.restores, *place] or ["nothing that was kept"], markup.BLUE)
    if not leaves_conversation:
        cell.say("The conversation does not hold this turn, and stays as it is.")
    section("It overwrites later work:", plan.overwrites, markup.RED)
    if plan.unchecked:
        cell.say(f"These cannot be checked, so any later change of yours in them is lost: {', '.join(plan.unchecked)}")
    section("It cannot take back:", plan.cannot, markup.AMBER)
    if plan.ran_python:
        cell.say("Whatever else Claude's Python did outside your variables stays, as in a database or a library.")
