"""`%undo`: taking back the last turn."""

from collections.abc import Sequence
from dataclasses import dataclass

from turnwise._cell.cell import Cell
from turnwise._driver.effects import Kind
from turnwise._errors import TurnwiseError
from turnwise._history.jump import stop_with_consent
from turnwise._history.undo import cells, files, variables
from turnwise._history.undo.call_watcher import CallWatcher
from turnwise._history.undo.ledger import Ledger, Turn
from turnwise._history.undo.plan import Plan
from turnwise._jupyter.user_code import UserCode
from turnwise._namespace.cell_log import CellLog
from turnwise._page.document import Document
from turnwise._session.conversation import Conversation
from turnwise._session.exchange import Exchange, lineage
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

    async def last_turn(self, cell: Cell) -> None:
        await stop_with_consent(cell, self.conversation, _ACTION)
        await cell.until_called_back(self.conversation.after_delivery, serve=False)
        self.calls.catch_up()
        self.ledger.close_unfinished()
        head = self.conversation.head
        turns, target = _last(self.ledger.standing(), head)
        title = _title(turns)
        _show(cell, title, plan := self._plan(turns), leaves_conversation=target is not head)
        cell.confirm("Undo it?", "Nothing was changed." if cell.outputs.frontend.can_ask else _NOBODY)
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
            self.ledger.mark_undone(turn)
            if turn.first_cell_told is not None:
                self.log.tell_again(turn.first_cell_told - 1)


def _last(standing: Sequence[Turn], head: Exchange | None) -> tuple[list[Turn], Exchange | None]:
    """The turns to take back, and where that leaves the conversation.

    Turns that the CLI started go with the message before them, and so do commands such as `/cost`, which do nothing.
    """
    unfinished = [turn for turn in standing if turn.exchange is None and turn.changes]
    if cut_short := [turn for turn in unfinished if turn.start is head]:
        return cut_short[-1:], head
    known, passed = {turn.exchange.id for turn in standing if turn.exchange}, list[Exchange]()
    changed = {turn.exchange.id for turn in standing if turn.exchange and turn.changes}
    for exchange in lineage(head):
        if exchange.kind != "unprompted" and exchange.id not in known:
            raise TurnwiseError("There is nothing to undo: the turns before this point were made in another kernel.")
        passed.append(exchange)
        is_idle = exchange.kind == "command" and exchange.id not in changed and not _is_heard(exchange)
        if exchange.kind != "unprompted" and not is_idle:
            break
    else:
        if not changed.intersection(it.id for it in passed) and not unfinished:
            raise TurnwiseError("There is nothing to undo.")
    order = {exchange.id: -2 * index for index, exchange in enumerate(passed)}
    placed = [(order[it.exchange.id], it) for it in standing if it.exchange and it.exchange.id in order]
    placed += [(order[it.start.id] + 1, it) for it in unfinished if it.start and it.start.id in order]
    return [turn for _, turn in sorted(placed, key=lambda it: it[0])], passed[-1].previous


def _is_heard(command: Exchange) -> bool:
    """Whether it called the model, as `/compact` and a skill do."""
    return command.cost > 0


def _title(turns: Sequence[Turn]) -> str:
    prompts = [f"“{one_line(turn.prompt, 60)}”" for turn in turns if turn.prompt]
    return " and ".join(prompts) or "work that no message asked for, or that was cut short"


def _show(cell: Cell, title: str, plan: Plan, *, leaves_conversation: bool) -> None:
    def section(heading: str, items: Sequence[str], colour: str) -> None:
        if items:
            cell.say("\n".join([heading, *(f"• {revealed(item)}" for item in items)]), colour)

    place = ["its place in the conversation, so Claude forgets it"] * leaves_conversation
    section(f"Undoing {title} takes back:", [*plan.restores, *place] or ["nothing that was kept"], markup.BLUE)
    section("It overwrites later work:", plan.overwrites, markup.RED)
    section("It cannot take back:", plan.cannot, markup.AMBER)
    if plan.ran_python:
        cell.say("Whatever else Claude's Python did outside your variables stays, as in a database or a library.")
