"""Facts about the notebook's cells: their text, and their outputs. For a cell's thread."""

from collections.abc import Callable, Collection, Iterable, Mapping

from turnwise._driver.events import Json, ToolCall
from turnwise._namespace.notebook_cells import MAX_IMAGES, NotebookCell
from turnwise._page.document import Document
from turnwise._record.cell_run import CellLog, CellRun, source_digest, without_set_up
from turnwise._record.facts.kind import CELL_WORK, FactKind, Recheck, changed_since_seen, steady
from turnwise._record.output_history import OutputHistory
from turnwise._record.recorded import Fact, short_digest
from turnwise._secrets import mask

OUTPUT_CHANGED = "the output of a cell that Claude read has changed"


class CellFacts(FactKind):
    """The text of the cells that Claude read or ran. The notebook may have grown since."""

    about = "cells"

    def __init__(self, document: Document) -> None:
        self._document = document

    def capture(self, cells: Iterable[NotebookCell]) -> Fact:
        return Fact(self.about, parts={cell.id: source_digest(cell.source) for cell in cells})

    def check(self, fact: Fact, recheck: Recheck) -> str | None:
        now = self.capture(self._document.best_known().values()).parts
        present, may_go = set(now.values()), self._may_go(has_same_ids=not now.keys().isdisjoint(fact.parts))

        def has_changed(id: str) -> bool:
            if id in now:
                return recheck.edits.sources.get(now[id]) != id
            return not (may_go or id in recheck.edits.deleted)

        if any(has_changed(id) for id, source in fact.parts.items() if source not in present):
            return "a cell that Claude read has changed"
        return None

    def _may_go(self, *, has_same_ids: bool) -> bool:
        return False


class OutlineFacts(CellFacts):
    """The cells in an outline. One may have been deleted since, where ids can tell that from an edit."""

    about = "outline"

    def _may_go(self, *, has_same_ids: bool) -> bool:
        return has_same_ids


class NearbyFacts(CellFacts):
    """The cells that a message showed as being above it. Only their text counts, and not where they are now."""

    about = "nearby"

    @classmethod
    def of(cls, cells: Collection[NotebookCell]) -> list[Fact]:
        return [Fact(cls.about, parts={cell.id: source_digest(cell.source) for cell in cells})] if cells else []

    def check(self, fact: Fact, recheck: Recheck) -> str | None:
        return "a cell above it has changed" if fact.parts and super().check(fact, recheck) else None

    def _may_go(self, *, has_same_ids: bool) -> bool:
        return True


class CellWorkFacts(FactKind):
    """What a call did to cells, which other checks go by. Its arguments do not show that of a patch or a range."""

    about = CELL_WORK

    def capture(self, subject: str, cells: Iterable[NotebookCell]) -> Fact:
        return Fact(self.about, subject, parts={cell.id: source_digest(cell.source) for cell in cells})

    def check(self, fact: Fact, recheck: Recheck) -> None:
        return None


class OutputFacts(FactKind):
    """What cells showed when Claude read or ran them, beside what they have shown in this kernel.

    A cell's key is the digest of its source, then its id where there is one, since `df.head()` may be in several.
    """

    about = "outputs"

    def __init__(
        self, log: CellLog, history: OutputHistory, document: Document, python_in: Callable[[str], str | None]
    ) -> None:
        self._log, self._history, self._document, self._python_in = log, history, document, python_in

    def capture_read(self, cells: Iterable[NotebookCell], *, is_from_page: bool) -> Fact:
        python = {_key(it): it for it in cells if self._is_python(it) and not it.is_busy}
        # A cell that Claude ran shows something newer than the user's last run.
        users = {key for key, it in python.items() if it.number and not self._log.is_claudes_run(it.id)}
        shown = self._digests(users if is_from_page else python)
        rest = {key: self._as_it_stands(it) for key, it in python.items() if it.outputs and key not in shown}
        return Fact(self.about, parts=shown | rest)

    def capture_history(self, runs: Iterable[CellRun]) -> Fact:
        return Fact(self.about, parts=self._digests({source_digest(it.source) for it in runs}))

    def capture_run(self, cells: Iterable[NotebookCell]) -> Fact:
        return Fact(self.about, parts={_key(it): self._as_it_stands(it) for it in cells if self._is_python(it)})

    def check(self, fact: Fact, recheck: Recheck) -> str | None:
        then, cells = self._not_replaced(fact, recheck), self._document.best_known()
        now, runs = self._digests(then), self._last_runs(then, cells)
        present = {source_digest(it.source) for it in cells.values()}
        for key in then:
            if _source(key) in present and not (key in runs and runs[key].number >= recheck.replay_cell):
                recheck.pending[key] = then[key]
                recheck.has_unchecked_outputs |= key not in now
        return OUTPUT_CHANGED if any(now[key] != then[key] for key in now) else None

    def change_behind(self, fact: Fact, recheck: Recheck) -> str | None:
        has_changed = any(fact.parts[key] != now for key, now in self._digests(fact.parts).items())
        return changed_since_seen("the output of a cell") if has_changed else None

    def just_shown(self, keys: Collection[str], number: int) -> dict[str, str]:
        """A digest of what the cell with this number, which has just ended, showed, if it is one of these."""
        if self._log.shared and source_digest(self._log.shared[-1].source) in map(_source, keys):
            return self._digests(keys, since=number)
        return {}

    def _digests(self, keys: Collection[str], since: int = 0) -> dict[str, str]:
        """Of those that have run in this kernel. `since` is a cell's number."""
        runs = self._last_runs(keys, self._document.best_known()).items()
        return {key: _digest(self._history.outputs(it.number), it.error) for key, it in runs if it.number >= since}

    def _as_it_stands(self, cell: NotebookCell) -> str:
        """For one that Claude ran, or that ran before this kernel. An error counts as in a run of the user's."""
        error = self._log.error_of(cell.id)
        return _digest((it for it in cell.outputs if not (error and it.get("output_type") == "error")), error)

    def _last_runs(self, keys: Collection[str], cells: Mapping[str, NotebookCell]) -> dict[str, CellRun]:
        runs = [(source_digest(it.source), it) for it in self._log.shared]
        sources = {id: source_digest(it.source) for id, it in cells.items()}
        found = {}
        for key in keys:
            source, _, id = key.partition(" ")
            its_runs = [run for digest, run in runs if digest == source]
            if id in (twins := [it for it in sources if sources[it] == source]) and len(twins) > 1:
                if any(run.id for run in its_runs):
                    its_runs = [run for run in its_runs if run.id == id or run.id not in twins]
                else:  # a batch run sends no ids, and goes from the top
                    its_runs = its_runs[twins.index(id) :][:1]
            if its_runs:
                found[key] = its_runs[-1]
        return found

    def _not_replaced(self, fact: Fact, recheck: Recheck) -> dict[str, str]:
        """Its outputs, less those of cells that Claude went on to run in the same turn. The newer ones are checked."""
        facts = recheck.turn.facts
        runs = {call.id for call in recheck.turn.all(ToolCall) if recheck.cells_run_by(call)}
        later = (it for it in facts[facts.index(fact) + 1 :] if it.about == self.about and it.call in runs)
        replaced = {key for it in later for key in it.parts}
        return {key: digest for key, digest in fact.parts.items() if key not in replaced}

    def _is_python(self, cell: NotebookCell) -> bool:
        """One that only sets Turnwise up does not count, since it never shows the same twice."""
        return cell.type == "code" and bool(without_set_up(self._python_in(cell.source) or ""))


def _key(cell: NotebookCell) -> str:
    return f"{source_digest(cell.source)} {cell.id}"


def _source(key: str) -> str:
    return key.partition(" ")[0]


def _digest(outputs: Iterable[Json], error: str) -> str:
    from turnwise._namespace.outputs.reader import Reader  # slow to import

    read = Reader(MAX_IMAGES)
    text = steady(mask(read.outputs(outputs) + error))
    return short_digest(text.strip(), [image.base64 for image in read.images])
