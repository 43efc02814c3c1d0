"""The `@path` mentions in a message, found as the CLI finds them."""

import re
from collections.abc import Iterator

from msgspec import Struct

# A bare path ends at the last ASCII word boundary, which leaves out a comma or a full stop after it.
_MENTION = re.compile(r'(?<![^\s。、？！])@(?:"([^"]+)"|(?!")(\S+)(?a:\b))')


class Mention(Struct, frozen=True):
    """One mention, and where it stands in the text."""

    start: int
    end: int
    path: str
    lines: str  # such as "#L10-20"


def find(text: str) -> Iterator[Mention]:
    for match in _MENTION.finditer(text):
        path, sign, lines = (match[1] or match[2]).partition("#")
        yield Mention(match.start(), match.end(), path, sign + lines)
