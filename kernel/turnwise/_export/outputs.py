"""The outputs that go into an exported notebook."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from turnwise._driver import fields
from turnwise._driver.events import Json
from turnwise._errors import TurnwiseError
from turnwise._export.parts import ExportEntry, Outputs
from turnwise._namespace.withheld import WithheldCells
from turnwise._page.document import Document
from turnwise._record.output_history import OutputHistory

_MAY_SHOW_OURS = re.compile(r"\bask|turnwise", re.IGNORECASE)
_MAGIC = re.compile(r"^[ \t]*%%?([\w-]+)", re.MULTILINE)


@dataclass(frozen=True)
class CellOutputs:
    """The page has them whole, whichever kernel made them. This kernel's history has them without Turnwise's own."""

    document: Document
    history: OutputHistory
    withheld: WithheldCells
    is_ours: Callable[[str], bool]

    def of(self, entry: ExportEntry, warn: Callable[[str], None]) -> Outputs:
        """An error goes only with code that still raises it."""
        if entry.has_stale_outputs or (entry.cell is not None and not entry.cell.outputs):
            return ()
        if self.withheld.covers(entry.origin.id or "", entry.text):
            warn("The outputs of cells that ran while share_cells was off are left out.")
            return ()
        if (outputs := self._found(entry)) is None:
            warn("Some outputs are left out, since this kernel no longer has them. Run the export to get them.")
            return ()
        return [it for it in outputs if entry.failure is None or it.get("output_type") != "error"]

    def as_it_ran(self, entry: ExportEntry) -> Outputs | None:
        """All that it showed in this kernel, if that is known."""
        is_known = not entry.is_edited and "%%capture" not in entry.text
        return self.history.outputs_if_kept(entry.number, entry.text) if entry.number and is_known else None

    def _found(self, entry: ExportEntry) -> list[Json] | None:
        kept = self.history.outputs_if_kept(entry.number, entry.text) if entry.number else None
        is_mixed = (
            entry.turns or _MAY_SHOW_OURS.search(entry.text) or any(map(self.is_ours, _MAGIC.findall(entry.text)))
        )
        if entry.cell is None or (is_mixed and kept is not None):
            return kept
        try:
            outputs = self.document.outputs(entry.cell.id)
        except TurnwiseError:
            return kept
        return list(_without_ours(outputs)) if is_mixed else outputs


def _without_ours(outputs: list[Json]) -> Iterator[Json]:
    for output in outputs:
        is_prose = output.get("output_type") == "display_data" and "text/markdown" in fields.mapping(output, "data")
        if not (is_prose or "turnwise" in fields.mapping(output, "metadata")):
            yield output
