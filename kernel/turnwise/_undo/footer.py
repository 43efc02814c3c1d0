"""The line under a turn that says what it changed."""

import weakref

from turnwise._record.changes import cells, files, process_state, variables
from turnwise._record.changes.changes import Changes
from turnwise._record.changes.plan import grouped, some
from turnwise._record.turn import Turn
from turnwise._text import count, one_line
from turnwise._views.blocks import Line
from turnwise._views.display import CellDisplay

_SHOWN = 6


class ChangesFooter:
    """A turn's `on_change`. It does not keep its cell's display alive."""

    def __init__(self, display: CellDisplay) -> None:
        self._display = weakref.ref(display)
        self._shown: dict[Turn, Line] = {}

    def __call__(self, turn: Turn) -> None:
        if not turn.changes or (display := self._display()) is None:
            return
        with display.lock:
            if turn in self._shown:
                display.remove(self._shown.pop(turn))
            if (line := _line(turn.changes)) is not None:
                self._shown[turn] = line
                display.add(line)
            display.paint()


def _line(changes: Changes) -> Line | None:
    """It never says that nothing changed, which it cannot know."""
    changed = [*files.summary(changes.files), *cells.summary(changes.cells), *variables.summary(changes.variables)]
    changed += process_state.summary(changes.process)
    lasting = grouped(dict.fromkeys(changes.side_effects), lambda it: it.kind)
    unkept = dict.fromkeys(it.name for it in changes.files if it.is_dropped)
    unkept |= dict.fromkeys(it.name for it in changes.variables if it.is_dropped or it.unkept)
    beyond = [
        *unkept,
        *(
            f"{kind} {one_line(all_[0].what, 40)}" if len(all_) == 1 else count(len(all_), kind)
            for kind, all_ in lasting.items()
        ),
    ]
    sections = {"Changed": changed, "Beyond %undo": beyond, "Cannot be checked": variables.unchecked(changes.variables)}
    lines = [f"{title}: {some(parts, _SHOWN)}" for title, parts in sections.items() if parts]
    is_cut = max(map(len, sections.values())) > _SHOWN
    detail = "\n".join(part for parts in sections.values() for part in parts) if is_cut else ""
    return Line("\n".join(lines), detail=detail) if lines else None
