"""What decides whether a cell has changed since it was recorded in format 1."""

import hashlib
import json
import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path

from turnwise._cell.outgoing import Attachment, Outgoing
from turnwise._driver.events import Image
from turnwise._history.replay.format_1.describe import describe
from turnwise._namespace.cell_log import PythonCell

_VOLATILE = re.compile(
    r"\b0x[0-9a-fA-F]{6,}\b"  # an address
    r"|(?<![\w.])\d+(?:\.\d+)?(?:e-\d+)? ?(?:[nµμum]?s|secs?|seconds?|it/s)\b"  # a timing
    r"|ipykernel_\d+[/\\]\d+|Claude's code \d+"
)
_PATH = re.compile(r'(?<!\S)@(?:"([^"\n]+)"|(\S+))')  # which is not quite as the CLI has it
_MAX_HASHED_BYTES = 10_000_000


def steady(output: str) -> str:
    """Without what differs from one run to the next."""
    return _VOLATILE.sub("~", output)


def fingerprint(outgoing: Outgoing, after_cell: int) -> str:
    """A cell that was run twice, or failed and was fixed, must match the same notebook run from the top."""
    newest = {cell.id or cell.source: cell for cell in outgoing.cells if cell.number > after_cell}
    typed = [outgoing.kind.value, outgoing.text, *(cell.source for cell in newest.values() if not cell.error)]
    attached = [part for it in outgoing.attachments for part in _described(it) if part]
    paths = [quoted or bare.rstrip(".,;:!?)") for quoted, bare in _PATH.findall(outgoing.text)]
    parts = [
        [unicodedata.normalize("NFC", text).replace("\r\n", "\n").strip() for text in typed],
        [steady(part) if isinstance(part, str) else part.base64 for part in (*attached, *outgoing.format)],
        [digest for path in paths if (digest := _first_digest(path, outgoing.folders))],
    ]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]


def _described(attachment: Attachment) -> tuple[str, Image | None]:
    if isinstance(cell := attachment.value, PythonCell):
        return f"{cell.source}\n{cell.error}", None
    if not (name := attachment.title.removeprefix("@")).isidentifier():  # only a whole variable could be attached
        return "", None
    description = describe(name, attachment.value)
    return description.text, description.image


def _first_digest(path: str, folders: Iterable[Path]) -> str | None:
    return next(filter(None, (_digest(folder / path) for folder in folders)), None)


def _digest(path: Path) -> str | None:
    try:
        if not path.is_file():
            return None
        with path.open("rb") as file:
            return hashlib.sha256(file.read(_MAX_HASHED_BYTES).replace(b"\r\n", b"\n")).hexdigest()
    except (OSError, ValueError):
        return None
