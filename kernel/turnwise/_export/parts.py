"""What an export is made of: an entry for each cell, and the parts that are written for it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from msgspec import Struct
from msgspec.structs import replace

from turnwise._driver import fields
from turnwise._driver.events import Json
from turnwise._jupyter.failures import FailedStatement
from turnwise._namespace.notebook_cells import NotebookCell
from turnwise._namespace.outputs.kept import joined
from turnwise._record.cell_run import CellRun
from turnwise._record.turn import Turn
from turnwise._secrets import MASK, mask, mask_json, mask_values
from turnwise._text import one_line

_TEXTS = ("json", "xml", "javascript")
_AROUND = 50  # characters of a line, on each side of a mask

Outputs = Sequence[Json]


class Code(Struct, frozen=True):
    """Python that is ready for the file."""

    source: str
    outputs: Outputs = ()
    is_users: bool = False


class Notes(Struct, frozen=True):
    """One of the user's own Markdown or raw cells."""

    text: str
    type: str = "markdown"


class Said(Struct, frozen=True):
    """A message or an answer. Its text is not to be trusted."""

    speaker: str
    text: str


Part = Code | Notes | Said


Steps = list[str | Said]
"""A cell as it is read: its Python, and each message or command that it sends."""


@dataclass
class ExportEntry:
    """One cell of the export's source, with what came of it."""

    origin: NotebookCell | CellRun  # the cell as the page has it, or else its run
    number: int | None = None  # of the run that `turns` are from
    failure: FailedStatement | None = None
    turns: list[Turn] = field(default_factory=list)
    earlier: list[Turn] = field(default_factory=list)  # from its earlier runs
    waited_for: list[CellRun] = field(default_factory=list)  # Python of another cell's turn, which ran in this one
    is_edited: bool = False  # since that run
    has_stale_outputs: bool = False  # they are of another text

    @property
    def cell(self) -> NotebookCell | None:
        return self.origin if isinstance(self.origin, NotebookCell) else None

    @property
    def text(self) -> str:
        return self.origin.source if isinstance(self.origin, NotebookCell) else self.origin.text


def quoted(turn: Turn) -> str:
    return f"“{one_line(turn.prompt, 40)}”" if turn.prompt else "A turn that no message asked for"


def without_secrets(parts: Iterable[Part]) -> tuple[list[Part], list[str]]:
    """The parts masked, and a warning for each line that lost a secret."""
    masked_parts, warnings = list[Part](), list[str]()
    for part in parts:
        field = "source" if isinstance(part, Code) else "text"
        masked = mask(text := getattr(part, field))
        if isinstance(part, Code):
            outputs = list(map(_joined_up, part.outputs))
            part = replace(part, outputs=list(map(_masked, outputs)))
            if part.outputs != outputs:
                warnings.append(f"A secret was left out of the output of “{one_line(masked, _AROUND)}”.")
        masked_parts.append(replace(part, **{field: masked}))
        kept = set(text.splitlines())
        warnings += (_left_out(part, line) for line in masked.splitlines() if MASK in line and line not in kept)
    return masked_parts, warnings


def _joined_up(output: Json) -> Json:
    """A saved text may be split into lines, and a secret may span them."""
    if "data" not in output:
        return output | {"text": joined(output["text"])} if "text" in output else output
    forms = fields.mapping(output, "data").items()
    return output | {"data": {kind: it if kind.endswith("json") else joined(it) or it for kind, it in forms}}


def _masked(output: Json) -> Json:
    """Where its plain text had a secret, only that is kept, since a picture or a table could show the same."""
    if "data" not in output:
        return output | {key: mask_json(output[key]) for key in ("text", "evalue", "traceback") if key in output}
    data = output["data"]
    if (plain := mask(fields.text(data, "text/plain"))) != fields.text(data, "text/plain"):
        return output | {"data": {"text/plain": plain}}
    texts = {kind: it for kind, it in data.items() if kind.startswith("text/") or kind.endswith(_TEXTS)}
    masked = {kind: mask_json(it, mask if kind == "text/markdown" else mask_values) for kind, it in texts.items()}
    return output | {"data": data | masked}


def _left_out(part: Part, line: str) -> str:
    start = max(line.index(MASK) - _AROUND, 0)
    quoted = f"“{'…' if start else ''}{one_line(line[start:], 2 * _AROUND)}”"
    if isinstance(part, Code):
        return f"A secret was left out of the code {quoted}. Have it read from the environment before you run this."
    return f"A secret was left out of the text {quoted}."
