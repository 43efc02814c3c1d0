"""Moving a recording, with its rows, when its notebook moves. No file is ever deleted or overwritten."""

import contextlib
import itertools
import json
from collections.abc import Collection
from pathlib import Path

from turnwise import _jsonl as jsonl
from turnwise._driver import fields
from turnwise._driver.events import Json
from turnwise._record.stored.recording import beside, rows_beside


def cells_in(recording: Path) -> set[str]:
    """The ids of the cells that it was recorded in, which tell whose it is. Raises OSError."""
    turns = _entries(recording)
    asking = (fields.text(fields.mapping(it, "origin"), "cell") for it in turns)
    told = (fields.text(cell, "id") for it in turns for cell in fields.objects(it, "told"))
    return {*asking, *told} - {""}


def move(old: Path, new: Path, turns_in_use: Collection[str]) -> None:
    """Takes the paths of the notebook, and the ids of the turns that this kernel holds. Raises OSError."""
    source, target = beside(old), beside(new)
    if source == target:
        return
    was_moved_by_hand = target.exists() and _goes_on_from(source, target, turns_in_use)
    if source.exists() and target.exists() and not was_moved_by_hand:
        set_aside(new)
    for ours, there, earlier in zip(_files(old), _files(new), _files(earlier_name(new)), strict=True):
        if ours.exists() and there.exists() and was_moved_by_hand:
            _add_missing(ours, there)
        elif ours.exists():
            if there.exists():
                there.rename(earlier)
            ours.rename(there)
    set_aside(old)  # what was added to the other, so that no later notebook of the old name finds it


def set_aside(notebook: Path) -> None:
    """Raises OSError."""
    for file, earlier in zip(_files(notebook), _files(earlier_name(notebook)), strict=True):
        with contextlib.suppress(FileNotFoundError):
            file.rename(earlier)


def earlier_name(notebook: Path) -> Path:
    """A name that no recording has yet, for that of an earlier notebook at this path."""
    endings = (".earlier.ipynb" if number == 1 else f".earlier-{number}.ipynb" for number in itertools.count(1))
    names = map(notebook.with_suffix, endings)
    return next(it for it in names if not (beside(it).exists() or rows_beside(beside(it)).exists()))


def _files(notebook: Path) -> tuple[Path, Path]:
    return beside(notebook), rows_beside(beside(notebook))


def _goes_on_from(source: Path, target: Path, turns_in_use: Collection[str]) -> bool:
    """Whether the target has turns of this notebook's that the source lacks, as when recording went on after a move."""
    turns = _entries(source)
    needed = {*turns_in_use, *(fields.text(it, "after") for it in turns)} - {
        "",
        *(fields.text(it, "id") for it in turns),
    }
    return any(fields.text(it, "id") in needed for it in _entries(target))


def _add_missing(source: Path, target: Path) -> None:
    present = set(map(json.dumps, _entries(target)))
    for entry in _entries(source):
        if json.dumps(entry) not in present:
            jsonl.append(target, entry)


def _entries(path: Path) -> list[Json]:
    """A damaged line is passed over here. `%replay` names it."""
    entries = []
    for _, line in jsonl.lines(path.read_bytes() if path.exists() else b""):
        with contextlib.suppress(ValueError, RecursionError):
            entries.append(json.loads(line))
    return [it for it in entries if isinstance(it, dict)]
