"""Which turns the next `%undo` takes back."""

from collections.abc import Collection

from turnwise._errors import TurnwiseError
from turnwise._history.undo.ledger import Ledger, Turn
from turnwise._history.undo.plan import grouped
from turnwise._session.exchange import Exchange, lineage


def last_turns(ledger: Ledger, head: Exchange | None) -> tuple[list[Turn], Exchange | None]:
    """The turns in the order in which they ended, and where undoing them leaves the conversation.

    A turn that crashed or was rewound is not in the conversation, but its changes are still there. It is not skipped.
    """
    in_conversation = {turn for turn in ledger.standing() if turn.exchange}
    turns, target = _from_last_message(in_conversation, head)
    began = min((turn.ended for turn in turns if turn.ended), default=0)
    outside = [it for it in ledger.turns if it.ended > began and it.changes and not it.is_undone]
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
