"""`%export FILE`."""

import contextlib
import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

from turnwise._cell.cell import Cell
from turnwise._errors import TurnwiseError
from turnwise._export import formats
from turnwise._export.contents import Contents, shown_on_page
from turnwise._export.entries import Steps
from turnwise._export.parts import Code, without_secrets
from turnwise._export.source import Sources
from turnwise._jupyter.user_code import UserCode
from turnwise._namespace.notebook_cells import NotebookCell
from turnwise._page.document import Document
from turnwise._page.pages import NoPage
from turnwise._record.record import Record
from turnwise._record.turn import Turn
from turnwise._secrets import mask
from turnwise._session.conversation import Conversation
from turnwise._session.status import OFFLINE
from turnwise._text import count
from turnwise._views import markup

_FORMATS = {".py": formats.script, ".ipynb": formats.notebook}


@dataclass(frozen=True)
class Export:
    """Called from a cell. `read` takes a cell's text, and `is_ours` a magic's name."""

    conversation: Conversation
    record: Record
    code: UserCode
    document: Document
    notebook_path: Callable[[], Path | None]
    read: Callable[[str], Steps]
    is_ours: Callable[[str], bool]

    async def to(self, cell: Cell, name: str) -> None:
        path = self._checked(name)
        if os.path.lexists(path):
            refusal = f"{name} exists, and was left as it is. Choose another name."
            await cell.confirm(f"{name} exists. Overwrite it?", refusal)
        await cell.catch_up(serve=False)
        sources = Sources(self.code.as_python, self.is_ours, for_script=path.suffix.lower() == ".py")
        history, turns = self.record.cells.runs, self.record.turns.turns[:]
        shown = set(self.record.turns.standing(self.conversation.head))
        if (cells := self._cells_on_page()) is None:
            parts = Contents(history, turns, shown, self.read, sources).of_history()
            origin = "the cells that this kernel ran, in the order in which they ran"
        else:
            shown.update(shown_on_page(history, turns, cells))
            parts = Contents(history, turns, shown, self.read, sources).of_page(cells)
            origin = "the notebook's cells, in their order"
        parts = [Code(preamble), *parts] if (preamble := sources.preamble()) else parts
        parts, left_out = without_secrets(parts)
        warnings = list(dict.fromkeys([*left_out, *map(mask, [*sources.warnings, *self._gaps(shown)])]))
        about = "\n".join([f"Exported from {origin}.", *(f"- {warning}" for warning in warnings)])
        _write(path, _FORMATS[path.suffix.lower()](about, parts))
        cell.say(f"Wrote {path}, from {origin}.")
        for warning in warnings:
            cell.say(warning, markup.AMBER)

    def _checked(self, name: str) -> Path:
        path = Path(name)
        if path.suffix.lower() not in _FORMATS or "\0" in name:
            raise TurnwiseError("Name a .ipynb or .py file, as in %export analysis.py. Nothing was written.")
        path, notebook = Path(os.path.realpath(os.path.expanduser(name))), self.notebook_path()  # noqa: PTH111
        if notebook is not None and (
            path == notebook or (path.exists() and notebook.exists() and path.samefile(notebook))
        ):
            raise TurnwiseError(f"{name} is the open notebook. Choose another name. Nothing was written.")
        if path.suffix.lower() not in _FORMATS:
            raise TurnwiseError(f"{name} is a link to {path}, which is no .ipynb or .py file. Nothing was written.")
        return path

    def _cells_on_page(self) -> dict[str, NotebookCell] | None:
        try:
            return self.document.read().cells
        except NoPage:
            return None

    def _gaps(self, shown: set[Turn]) -> list[str]:
        gaps = [] if self.conversation.at_rest() else ["A turn is still running, and is not all here. Use %wait first."]
        if self.conversation.env.get(OFFLINE) or any(turn.usage.scripted for turn in shown):
            gaps.append("Answers here come from the scripted model, not from Claude.")
        edits = {it.name for turn in shown for it in turn.changes.files}
        edits.update(name for turn in shown for name in turn.changes.not_repeated.files)
        calls = [it for turn in shown for it in turn.changes.side_effects if not it.is_pythons]
        calls += (it for turn in shown for it in turn.changes.not_repeated.calls)
        if done := [count(len(it), noun) for it, noun in ((edits, "edited file"), (calls, "shell or tool call")) if it]:
            gaps.append(f"Only Python is exported, so this does not repeat Claude's {' and '.join(done)}.")
        return gaps


def _write(path: Path, text: str) -> None:
    """Whole or not at all."""
    draft = path.with_name(f".{uuid4().hex}.tmp")
    try:
        draft.write_text(text, "utf-8", "backslashreplace")
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    except OSError as error:
        with contextlib.suppress(OSError):
            draft.unlink()
        raise TurnwiseError(f"{path} cannot be written: {error.strerror}.") from None
