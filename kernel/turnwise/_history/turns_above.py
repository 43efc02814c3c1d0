"""The conversation that a cell should go on from: the turns of the cells above it, in their order."""

from collections.abc import Mapping, Sequence

from msgspec import Struct

from turnwise._session.exchange import Exchange, Origin, lineage, remembered


class Arrangement(Struct, frozen=True):
    """A new head for the conversation, and how it differs from the old one."""

    head: Exchange | None
    gone: list[Exchange]  # oldest first
    back: int  # how many that were set aside have returned
    set_aside: list[Exchange]  # the turns that other cells still show


def arrange(head: Exchange | None, set_aside: Sequence[Exchange], cell: Origin, order: Sequence[str]) -> Arrangement:
    """`order` has the ids of all cells. A turn from no cell stays where it is."""
    places = {id: place for place, id in enumerate(order)}
    here, turns = places[cell.cell or ""], list(lineage(head))[::-1]

    def stays(turn: Exchange) -> bool:
        if (id := cell_of(turn)) is None or turn.origin == cell:
            return True
        # Deleting a `%clear` must not bring back what it cleared.
        return places[id] < here if id in places else turn.kind in ("clear", "command")

    kept, gone = list(filter(stays, turns)), [turn for turn in turns if not stays(turn)]
    start = next((index + 1 for index in reversed(range(len(kept))) if kept[index].kind == "clear"), 0)
    has_turn = {cell.cell, *map(cell_of, turns)}
    waiting = [turn for turn in set_aside if cell_of(turn) not in has_turn and cell_of(turn) in places]
    below_clear = places.get(cell_of(kept[start - 1]) or "", here) if start else -1
    back = [turn for turn in waiting if below_clear < places[cell_of(turn) or ""] < here]
    wanted = [*kept[:start], *_in_order([*kept[start:], *back], places)]
    aside = [turn for turn in (*waiting, *gone) if turn not in back and cell_of(turn) != cell.cell]
    return Arrangement(_linked(wanted), gone, len(back), aside)


def cell_of(turn: Exchange) -> str | None:
    return turn.origin.cell if turn.origin else None


def _in_order(turns: list[Exchange], places: Mapping[str, int]) -> list[Exchange]:
    place, placed = -1, []
    for turn in turns:
        placed.append((place := places.get(cell_of(turn) or "", place), turn))
    return [turn for _, turn in sorted(placed, key=lambda it: it[0])]


def _linked(turns: list[Exchange]) -> Exchange | None:
    head = None
    for turn in turns:
        if turn.previous is not head:
            turn = turn.placed_after(head, same_history=_ids(turn.previous) == _ids(head))
        head = turn
    return head


def _ids(head: Exchange | None) -> list[str]:
    return [turn.id for turn in remembered(head)]
