"""A notebook's cells as Claude is told of them: an outline of all, and the detail of a few."""

import re
from collections.abc import Iterator, Sequence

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
_MAX_MATCHES = 200
_RANDOM_ID = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f-]{21}")  # a UUID, as JupyterLab gives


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
    state: str = ""  # in this kernel, such as "has run"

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
    def name(self) -> str:
        return short_id(self.id)

    @property
    def heading(self) -> str:
        kinds = dict.fromkeys(map(_kind, self.outputs))
        if self.attachments:
            kinds["image"] = None
        number = f" [{self.number}]" if self.number else ""
        outputs = f" ({', '.join(kinds)})" if kinds else ""
        return f"{self.name} {self.type}{number}{outputs}" + (f", {self.state}" if self.state else "")


def short_id(id: str) -> str:
    """Claude writes an id in every edit, and the start of a random one is enough."""
    return id[:8] if _RANDOM_ID.fullmatch(id) else id


def outline(cells: Sequence[NotebookCell], start: int) -> str:
    """A line a cell. The more there are, the less of each is shown, so that the whole stays within its budget."""
    shown = cells[start : start + OUTLINE_CELLS]
    room = OUTLINE_CHARACTERS - sum(len(cell.heading) + 3 for cell in shown)
    width = max(min(room // max(len(shown), 1), _LONGEST_GLIMPSE), 2)
    lines = [f"{cell.heading}: {one_line(mask(cell.source[: 10 * _LONGEST_GLIMPSE]), width)}" for cell in shown]
    if rest := max(len(cells) - start - len(shown), 0):
        lines.append(f"… {count(rest, 'more cell')}. Pass start={start + len(shown)} for them.")
    return "\n".join(lines)


def matches(cells: Sequence[NotebookCell], text: str) -> str:
    """The lines that hold the text, in any letter case. A secret is not searched."""
    wanted, lines, found = re.compile(re.escape(text.replace("\r\n", "\n")), re.IGNORECASE), [], 0
    for cell in cells:
        source = mask(cell.source).replace("\r\n", "\n")
        starts = {source.rfind("\n", 0, it.start()) + 1: it for it in wanted.finditer(source)}
        if starts and found < _MAX_MATCHES:
            lines.append(cell.heading)
        for start, match in list(starts.items())[: max(_MAX_MATCHES - found, 0)]:
            before = source[max(start, match.start() - _LONGEST_GLIMPSE) : match.start()]
            after = source[match.end() : match.end() + _LONGEST_GLIMPSE].partition("\n")[0]
            lines.append(f"| {before}{match[0]}{after}")
        found += len(starts)
    if found > _MAX_MATCHES:
        lines.append(f"… {count(found - _MAX_MATCHES, 'more line')}. Search a range, or for more text.")
    return "\n".join([f"{count(found, 'line')} with that text.", *lines])


def detail(cells: Sequence[NotebookCell], *, with_outputs: bool = True) -> tuple[str, tuple[Image, ...]]:
    from turnwise._namespace.outputs.reader import Reader

    shown = [[*_attachments(cell), *cell.outputs] if with_outputs else [] for cell in cells]
    no_room = "[an image that there is no room for. Read this cell alone]"
    read = Reader.keeping_the_last(MAX_IMAGES, no_room, (output for outputs in shown for output in outputs))
    sources = _within([mask(cell.source) for cell in cells], DETAIL_CHARACTERS * (3 if with_outputs else 4) // 4)
    outputs = _within(
        [mask(read.outputs(it).rstrip("\n")) for it in shown], DETAIL_CHARACTERS - sum(map(len, sources)), 8000
    )
    texts = (
        f"── {cell.heading}\n{source}" + (f"\noutput:\n{output}" if output else "")
        for cell, source, output in zip(cells, sources, outputs, strict=True)
    )
    return "\n\n".join(texts), tuple(read.images)


def _attachments(cell: NotebookCell) -> Iterator[Json]:
    for name in cell.attachments:
        yield from ({"text": f"{name}:"}, {"data": fields.mapping(cell.attachments, name)})


def _within(texts: Sequence[str], room: int, longest: int = DETAIL_CHARACTERS) -> list[str]:
    """The short ones stay whole, and the rest share what is left."""
    for place, size in enumerate(sorted(min(len(text), longest) for text in texts)):
        if size > (share := room // (len(texts) - place)):
            longest = max(share, 2)
            break
        room -= size
    return [cut_middle(text, longest) for text in texts]


def _kind(output: Json) -> str:
    if output.get("output_type") == "error":
        return one_line(fields.text(output, "ename"), 30) or "error"
    return "image" if any(kind.startswith("image/") for kind in fields.mapping(output, "data")) else "output"
