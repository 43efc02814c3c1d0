"""What decides whether a cell has changed since it was recorded."""

import hashlib
import json
import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path

from turnwise._driver.events import Image

_VOLATILE = re.compile(
    r"\b0x[0-9a-fA-F]{6,}\b"  # an address
    r"|(?<![\w.])\d+(?:\.\d+)?(?:e-\d+)? ?(?:[nµμum]?s|secs?|seconds?|it/s)\b"  # a timing
    r"|ipykernel_\d+[/\\]\d+|Claude's code \d+"
)
_MAX_HASHED_BYTES = 10_000_000


def steady(output: str) -> str:
    """Without what differs from one run to the next."""
    return _VOLATILE.sub("~", output)


def fingerprint(typed: Iterable[str], attached: Iterable[str | Image], files: Iterable[Path]) -> str:
    """`typed` is the cell's text and its Python predecessors, where only the way of saving may differ."""
    parts = [
        [unicodedata.normalize("NFC", text).replace("\r\n", "\n").strip() for text in typed],
        [steady(part) if isinstance(part, str) else part.base64 for part in attached],
        [digest for path in files if (digest := _digest(path))],
    ]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]


def _digest(path: Path) -> str | None:
    try:
        if not path.is_file():
            return None
        with path.open("rb") as file:
            return hashlib.sha256(file.read(_MAX_HASHED_BYTES).replace(b"\r\n", b"\n")).hexdigest()
    except (OSError, ValueError):
        return None
