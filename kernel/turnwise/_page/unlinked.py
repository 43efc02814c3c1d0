"""Telling which run a pasted cell came from.

JupyterLab routes output to a cell's widget. A cell that is pasted, restored or moved may get a new one, which holds the
outputs as they were and gets no more.
"""

import time

from msgspec import Struct

from turnwise._driver import fields
from turnwise._driver.events import Json
from turnwise._page.cell_record import MAX_OUTPUTS, CellRecord


class UnlinkedCell(Struct, frozen=True):
    """A cell that has appeared in a page, and to which no output is routed."""

    id: str
    source: str
    count: int | None
    texts: list[str]  # as `CellRecord.texts`
    unlinked_at: float

    @classmethod
    def of(cls, data: Json) -> "UnlinkedCell":
        return cls(
            fields.text(data, "cell"),
            fields.text(data, "source"),
            int(fields.number(data, "count")) or None,
            list(fields.strings(data, "texts")),
            time.monotonic() - fields.number(data, "seconds_ago"),
        )

    @property
    def is_blank(self) -> bool:
        return not any(self.texts)

    def came_from(self, record: CellRecord) -> bool:
        """Its text and number are not proof: a cell from another notebook can share both, and has its own answer."""
        has_id, has_source = self.id == record.cell_id, self.source == record.source
        if self.is_blank:
            return has_id and has_source
        is_same_run = self.count == record.count if self.count else has_id or has_source  # a running cell has no number
        return is_same_run and record.has_shown(self.texts)

    def is_up_to_date(self, record: CellRecord) -> bool:
        return not record.running and self.count == record.count and self.texts[:MAX_OUTPUTS] == record.texts
