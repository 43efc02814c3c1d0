"""What an export is made of."""

from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from turnwise._secrets import MASK, mask
from turnwise._text import one_line

_AROUND = 50  # characters of a line, on each side of a mask


class Code(Struct, frozen=True):
    """Python that is ready for the file."""

    source: str


class Notes(Struct, frozen=True):
    """One of the user's own Markdown or raw cells."""

    text: str
    type: str = "markdown"


class Said(Struct, frozen=True):
    """A message or an answer. Its text is not to be trusted."""

    speaker: str
    text: str


Part = Code | Notes | Said


def without_secrets(parts: Iterable[Part]) -> tuple[list[Part], list[str]]:
    """The parts masked, and a warning for each line that lost a secret."""
    masked_parts, warnings = list[Part](), list[str]()
    for part in parts:
        field = "source" if isinstance(part, Code) else "text"
        masked = mask(text := getattr(part, field))
        masked_parts.append(replace(part, **{field: masked}))
        kept = set(text.splitlines())
        warnings += (_left_out(part, line) for line in masked.splitlines() if MASK in line and line not in kept)
    return masked_parts, warnings


def _left_out(part: Part, line: str) -> str:
    start = max(line.index(MASK) - _AROUND, 0)
    quoted = f"“{'…' if start else ''}{one_line(line[start:], 2 * _AROUND)}”"
    if isinstance(part, Code):
        return f"A secret was left out of the code {quoted}. Have it read from the environment before you run this."
    return f"A secret was left out of the text {quoted}."
