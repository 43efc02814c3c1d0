"""Keeping withheld cells from the CLI's tools, which can read the saved notebook.

Read gets the notebook without them. Any other call that names the file is refused, since a command can reshape a cell
past recognition. That leaves what reaches the file without naming it, as `grep -r` and `git diff` do, and there a
cell's lines are known by the file's name in front of them, or by their spelling in the file.
"""

import functools
import itertools
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from turnwise._driver import fields
from turnwise._driver.events import Json
from turnwise._files import stamp
from turnwise._namespace.outputs.kept import joined
from turnwise._namespace.withheld import NOT_SHARED, WithheldCells
from turnwise._session.guard.privacy import Privacy

_LEFT_OUT = "(not shared)"
_FROM_A_NOTEBOOK = re.compile(r"(?m)^(?P<path>[^\n:\0]{1,1000}?\.ipynb)(?::|-\d+-)(?P<rest>.*)")
_STORED_LINE = re.compile(r'(?m)(?:^|(?<= ))"(?:[^"\\\n]|\\.)*+"(?=,?\r?$)')


class NotebookPrivacy(Privacy):
    """While `share_cells` is off, every cell of the open notebook is withheld."""

    def __init__(
        self, withheld: WithheldCells, notebook_path: Callable[[], Path | None], is_shared: Callable[[], bool]
    ) -> None:
        self._withheld, self._notebook_path, self._is_shared = withheld, notebook_path, is_shared

    def masked(self, result: Any, files: Sequence[Path], cwd: Path) -> Any:
        if self._withholds_anything():
            cells = _marks(cell for path in files for cell in self._withheld_cells(path))
            result = self._screened(result, cells, cwd)
        return super().masked(result, files, cwd)

    def found_in(self, text: str, cwd: Path, *, by_name: bool = True) -> set[str]:
        is_private = self._withholds_anything() and self._screened_text(text, cwd) != text
        return super().found_in(text, cwd, by_name=by_name) | ({text} if is_private else set())

    def refusal(self, files: Sequence[Path]) -> str:
        for path in files if self._withholds_anything() else ():
            if self._withheld_cells(path):
                return f"{path} has cells that the user does not share, so nothing was done. Read shows the others."
        return ""

    def _withholds_anything(self) -> bool:
        return not (self._is_shared() and self._withheld.is_empty())

    def _screened(self, value: Any, cells: set[str], cwd: Path) -> Any:
        match value:
            case {"source": str()} if _marks([value]) & cells:
                return value | {"source": NOT_SHARED} | ({"outputs": []} if "outputs" in value else {})
            case str():
                return self._screened_text(value, cwd)
            case list():
                return [self._screened(item, cells, cwd) for item in value]
            case dict():
                return {key: self._screened(item, cells, cwd) for key, item in value.items()}
        return value

    def _screened_text(self, text: str, cwd: Path) -> str:
        if ".ipynb" in text:
            is_private = functools.cache(lambda name: bool(self._withheld_cells(cwd / name)))
            text = _FROM_A_NOTEBOOK.sub(
                lambda it: f"{it['path']}:{_LEFT_OUT}" if is_private(it["path"]) else it[0], text
            )
        if _STORED_LINE.search(text) and (notebook := self._notebook_path()) is not None:
            lines = {line for cell in self._withheld_cells(notebook) for line in _stored_lines(cell)}
            text = _STORED_LINE.sub(lambda it: _LEFT_OUT if it[0] in lines else it[0], text)
        return text

    def _withheld_cells(self, path: Path) -> list[Json]:
        notebook = None if self._is_shared() else self._notebook_path()
        unshared = _marks(_cells(notebook) if notebook else ())
        return [
            cell
            for cell in _cells(path)
            if _marks([cell]) & unshared or self._withheld.covers(fields.text(cell, "id"), joined(cell.get("source")))
        ]


def _cells(path: Path) -> list[Json]:
    return _read_cells(path, now) if ".ipynb" in path.name.lower() and (now := stamp(path)) and now.size else []


@functools.lru_cache(maxsize=4)
def _read_cells(path: Path, _stamp: object) -> list[Json]:
    try:
        notebook = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return []
    return fields.objects(notebook, "cells") if isinstance(notebook, dict) else []


def _marks(cells: Iterable[Json]) -> set[str]:
    """What these cells are known by, in a copy of the notebook or in what Read gives: an id, or else the text."""
    marks = ((fields.text(it, "id"), fields.text(it, "cell_id"), joined(it.get("source"))) for it in cells)
    return set(filter(None, itertools.chain.from_iterable(marks)))


def _stored_lines(cell: Json) -> Iterator[str]:
    """Its texts as the file spells them, in their quotes."""
    pending = [cell.get("source"), cell.get("attachments")]
    pending += (
        it.get(key) for it in fields.objects(cell, "outputs") for key in ("text", "data", "evalue", "traceback")
    )
    while pending:
        match pending.pop():
            case str(text) if text.strip():
                yield from (json.dumps(text), json.dumps(text, ensure_ascii=False))
            case list(items):
                pending += items
            case dict(items):
                pending += items.values()
