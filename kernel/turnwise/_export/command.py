"""`%export FILE [--clean] [--check]`."""

import contextlib
import os
import shutil
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from pathlib import Path
from uuid import uuid4

from turnwise._cell.cell import Cell
from turnwise._errors import TurnwiseError
from turnwise._export import formats, helpers, needs
from turnwise._export.contents import ExportContents, shown_on_page
from turnwise._export.outputs import CellOutputs
from turnwise._export.parts import Code, Part, Said, Steps, without_secrets
from turnwise._export.source import Sources
from turnwise._jupyter.user_code import UserCode
from turnwise._namespace.notebook_cells import NotebookCell
from turnwise._page.document import Document
from turnwise._page.pages import NoPage
from turnwise._record.output_history import OutputHistory
from turnwise._record.record import Record
from turnwise._record.turn import Turn
from turnwise._rerun.causes import Causes, Doubt
from turnwise._rerun.rerun import Rerun, Subject
from turnwise._rerun.showing import show_report, showing_progress
from turnwise._secrets import mask
from turnwise._session.conversation import Conversation
from turnwise._session.status import OFFLINE
from turnwise._text import count, one_line
from turnwise._views import markup

_FORMATS = (".py", ".ipynb")
_MAX_DOUBTS = 10
_CHECK_WILL_TELL = "So the export may not give the results that you have here. Add --check, which runs it and compares."


@dataclass(frozen=True)
class _Draft:
    """All that is to be written, with its secrets masked."""

    path: Path
    origin: str
    parts: list[Part]
    warnings: list[str]
    doubts: list[Doubt]  # from reading the code, so that running it can settle them
    causes: Causes
    is_clean: bool
    rewritten: Collection[str]  # functions, by name

    @property
    def is_script(self) -> bool:
        return self.path.suffix.lower() == ".py"

    def text(self) -> str:
        return formats.script(self._about(), self.parts) if self.is_script else formats.notebook(self.cells())

    def cells(self) -> list[Part]:
        """A clean notebook with nothing to warn of has no heading."""
        is_bare = self.is_clean and not (self.warnings or self.doubts)
        return self.parts if is_bare else [Said("", self._about()), *self.parts]

    def _about(self) -> str:
        notes = [*self.warnings, *self.said_of_doubts()]
        return "\n".join([f"Exported from {self.origin}.", *(f"- {it}" for it in notes)])

    def said_of_doubts(self) -> list[str]:
        texts = list(dict.fromkeys(mask(it.for_an_export) for it in self.doubts))
        if len(texts) > _MAX_DOUBTS + 1:
            return [*texts[:_MAX_DOUBTS], f"There are {len(texts) - _MAX_DOUBTS:,} more like these."]
        return texts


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
    output_history: OutputHistory
    rerun: Rerun

    async def to(self, cell: Cell, name: str, *, is_clean: bool = False, check: bool = False) -> None:
        path = self._checked(name)
        if os.path.lexists(path):
            refusal = f"{name} exists, and was left as it is. Choose another name."
            await cell.confirm(f"{name} exists. Overwrite it?", refusal)
        await cell.catch_up(serve=False)
        with cell.interruptible():
            draft = self._draft(path, is_clean=is_clean)
        _write(path, draft.text())
        cell.say(f"Wrote {path}, from {draft.origin}.")
        for warning in draft.warnings:
            cell.say(warning, markup.AMBER)
        if check and (unsettled := self._unsettled(cell, draft)) != draft.doubts:
            _write(path, (draft := replace(draft, doubts=unsettled)).text())
        if doubts := draft.said_of_doubts():
            cell.say("\n".join(doubts if check else [*doubts, _CHECK_WILL_TELL]), markup.AMBER)

    def _draft(self, path: Path, *, is_clean: bool) -> _Draft:
        for_script = path.suffix.lower() == ".py"
        sources = Sources(self.code.as_python, self.is_ours, for_script=for_script)
        history, turns = self.record.cells.runs, self.record.turns.turns[:]
        shown = set(self.record.turns.standing(self.conversation.head))
        outputs = CellOutputs(self.document, self.output_history, self.record.cells.withheld, self.is_ours)
        contents = ExportContents(history, turns, shown, self.read, sources, outputs, is_clean)
        if (cells := self._cells_on_page()) is None:
            (parts, caveats), left_out = contents.of_history(), "was rewound"
            origin = "the cells that this kernel ran, in the order in which they ran"
        else:
            shown.update(shown_on_page(history, turns, cells))
            (parts, caveats), left_out = contents.of_page(cells), "is from a cell that was deleted or sent again"
            origin = "the notebook's cells, in their order"
        named = {f"cell {n}": it for n, it in enumerate((cells or {}).values(), 1) if it.type == "code"}
        causes = self.rerun.history(named).causes(list(caveats.steps()), left_out=left_out, with_queued=True)
        sources.guesses += caveats.guesses()
        sources.warnings += dict.fromkeys([*causes.files_left(), *caveats.files_left_by_an_undo()])
        parts = [Code(preamble), *parts] if (preamble := sources.preamble()) else parts
        statements = [it for part in parts if isinstance(part, Code) for it in sources.statements_of(part.source)]
        sources.guesses += needs.unmet(statements, self.code.namespace, for_script=for_script)
        if for_script:
            parts = [Code(part.source) if isinstance(part, Code) else part for part in parts]
        parts, secrets = without_secrets(parts)
        warnings = dict.fromkeys([*secrets, *map(mask, [*sources.warnings, *self._gaps(shown)])])
        doubts = [*causes.doubts(), *map(Doubt, sources.guesses)]
        return _Draft(path, origin, parts, list(warnings), doubts, causes, is_clean, sources.rewritten)

    def _unsettled(self, cell: Cell, draft: _Draft) -> list[Doubt]:
        """Runs what was written. A variable that differs on every run, or was not compared, proves nothing."""
        from turnwise._rerun.fresh import FreshCell

        code = {place: it.source for place, it in enumerate(draft.cells(), 1) if isinstance(it, Code)}
        subject = Subject(folder := draft.path.parent, draft.rewritten, helpers.NAMES)
        note = "" if folder == self.conversation.folder.resolve() else f"It runs in its own folder, {folder}."
        with showing_progress(cell, note) as progress:
            if draft.is_script:
                report = self.rerun.of_script(draft.path, progress, subject)
            else:
                labels = [f"its cell {place} (“{one_line(source, 50)}”)" for place, source in code.items()]
                report = self.rerun.of_cells([FreshCell([it]) for it in code.values()], labels, progress, subject)
        if report.failure is not None and self.record.cells.withheld.has_any_here():
            report.place, report.failure = report.place.partition("“")[0].strip(" ,("), report.failure.without_words()
        show_report(cell, report, report.lines("The export", draft.causes))
        if not report.is_clean or report.varying:
            return draft.doubts
        return [_explained(it) for it in draft.doubts if it.overwritten or not set(report.unread).isdisjoint(it.names)]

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


def _explained(doubt: Doubt) -> Doubt:
    return Doubt(f"{doubt.for_an_export} {doubt.why_unsettled}") if doubt.overwritten else doubt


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
