"""A notebook's cells as Claude is told of them: an outline of all, and the detail of a few."""

from collections.abc import Sequence

from msgspec import Struct

from turnwise._driver import fields
from turnwise._driver.events import Image, Json
from turnwise._namespace.outputs.kept import joined
from turnwise._secrets import mask
from turnwise._text import count, cut_middle, one_line

OUTLINE_CELLS = 500
OUTLINE_CHARACTERS = 40_000
DETAIL_CHARACTERS = 40_000
MAX_IMAGES = 6
_LONGEST_GLIMPSE = 200


class NotebookCell(Struct, frozen=True):
    """A cell in the notebook's own format, which nobody has checked."""

    id: str
    type: str
    source: str
    number: int | None
    outputs: list[Json]
    attachments: Json
    is_busy: bool  # running or queued
    has_own_id: bool = True  # an older notebook's cells have none
    tags: Sequence[str] = ()

    @classmethod
    def of(cls, cell: Json, fallback_id: str) -> "NotebookCell":
        return cls(
            fields.text(cell, "id") or fallback_id,
            fields.text(cell, "cell_type"),
            joined(cell.get("source")),
            int(fields.number(cell, "execution_count")) or None,
            fields.objects(cell, "outputs"),
            fields.mapping(cell, "attachments"),
            cell.get("is_busy") is True,
            bool(fields.text(cell, "id")),
            tuple(fields.strings(fields.mapping(cell, "metadata"), "tags")),
        )

    @property
    def heading(self) -> str:
        kinds = dict.fromkeys(map(_kind, self.outputs))
        if self.attachments:
            kinds["image"] = None
        number = f" [{self.number}]" if self.number else ""
        heading = f"{self.id} {self.type}{number}"
        return f"{heading} ({', '.join(kinds)})" if kinds else heading


def outline(cells: Sequence[NotebookCell], start: int) -> str:
    """A line a cell. The more there are, the less of each is shown, so that the whole stays within its budget."""
    shown = cells[start : start + OUTLINE_CELLS]
    room = OUTLINE_CHARACTERS - sum(len(cell.heading) + 3 for cell in shown)
    width = max(min(room // max(len(shown), 1), _LONGEST_GLIMPSE), 2)
    lines = [f"{cell.heading}: {one_line(mask(cell.source[: 10 * _LONGEST_GLIMPSE]), width)}" for cell in shown]
    if rest := max(len(cells) - start - len(shown), 0):
        lines.append(f"… {count(rest, 'more cell')}. Pass start={start + len(shown)} for them.")
    return "\n".join(lines)


def detail(cells: Sequence[NotebookCell]) -> tuple[str, tuple[Image, ...]]:
    from turnwise._namespace.outputs.reader import Reader

    share, texts = DETAIL_CHARACTERS // len(cells), []
    attachments = [{"data": fields.mapping(cell.attachments, name)} for cell in cells for name in cell.attachments]
    everything = [*attachments, *(output for cell in cells for output in cell.outputs)]
    read = Reader.keeping_the_last(MAX_IMAGES, "[an image that there is no room for. Read this cell alone]", everything)
    for cell in cells:
        source = cut_middle(mask(cell.source), share * 3 // 4)
        attached = [f"{name}: {read.bundle(fields.mapping(cell.attachments, name))}" for name in cell.attachments]
        outputs = mask("\n".join([*attached, read.outputs(cell.outputs)]).rstrip("\n"))
        shown = f"\noutput:\n{cut_middle(outputs, min(share - len(source), 8000))}" if outputs else ""
        texts.append(f"{cell.heading}\n{source}{shown}")
    return "\n\n".join(texts), tuple(read.images)


def _kind(output: Json) -> str:
    if output.get("output_type") == "error":
        return one_line(fields.text(output, "ename"), 30) or "error"
    return "image" if any(kind.startswith("image/") for kind in fields.mapping(output, "data")) else "output"
