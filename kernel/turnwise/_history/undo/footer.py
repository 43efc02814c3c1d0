"""The line under a turn that says what it changed."""

from turnwise._history.undo import cells, files, variables
from turnwise._history.undo.changes import Changes
from turnwise._history.undo.plan import grouped, some
from turnwise._text import count, one_line
from turnwise._views.blocks import Line

_SHOWN = 6


def footer(changes: Changes) -> Line | None:
    """It never says that nothing changed, which it cannot know."""
    changed = [*files.summary(changes.files), *cells.summary(changes.cells), *variables.summary(changes.variables)]
    lasting = grouped(dict.fromkeys(changes.lasting), lambda it: it.kind)
    unkept = dict.fromkeys(it.name for it in changes.files if it.is_dropped)
    unkept |= dict.fromkeys(it.name for it in changes.variables if it.is_dropped or (it.unkept and it.is_certain))
    beyond = [
        *unkept,
        *(
            f"{kind} {one_line(all_[0].what, 40)}" if len(all_) == 1 else count(len(all_), kind)
            for kind, all_ in lasting.items()
        ),
    ]
    lines = [
        f"{title}: {some(parts, _SHOWN)}" for title, parts in (("Changed", changed), ("Beyond %undo", beyond)) if parts
    ]
    is_cut = max(len(changed), len(beyond)) > _SHOWN
    return Line("\n".join(lines), detail="\n".join([*changed, *beyond]) * is_cut) if lines else None
