"""A masked copy of a file that a message mentions. No hook sees what the CLI attaches."""

import itertools
import json
import re
from pathlib import Path

from turnwise._driver import fields
from turnwise._driver.events import Json
from turnwise._secrets.sources import MAX_FILE_CHARACTERS, text_of
from turnwise._session.guard.privacy import Privacy
from turnwise._text import cut_middle

MAX_COPIED_CHARACTERS = 100_000
EVERY_LINE = "#L1-1000000"
_ATTACHED_LINES = 2000  # the CLI cuts a file there
_RANGE = re.compile(r"#L(\d{1,9})(?:-(\d{1,9}))?")


def masked_copy(path: Path, lines: str, privacy: Privacy) -> str | None:
    """None if the CLI may attach the file itself. `lines` is a mention's range, such as `#L10-20`."""
    if not text_of(path):
        return None
    try:
        original = _notebook(path) or _lines(path, lines)
    except OSError:  # it was readable a moment ago, so the CLI may find it so again
        return "(It could not be read.)"
    if (masked := privacy.masked(original, [path], path.parent)) == original:
        return None
    return cut_middle(masked if isinstance(masked, str) else _cells_as_text(masked), MAX_COPIED_CHARACTERS)


def _lines(path: Path, lines: str) -> str:
    chosen = _RANGE.fullmatch(lines)
    first = max(int(chosen[1]), 1) if chosen else 1
    last = int(chosen[2] or first) if chosen else _ATTACHED_LINES
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        text = "".join(itertools.islice(file, first - 1, max(last, first)))
        is_cut = len(text) > MAX_FILE_CHARACTERS or (not chosen and file.read(1))
    return f"{text[:MAX_FILE_CHARACTERS]}… the rest of the file is cut …" if is_cut else text


def _notebook(path: Path) -> Json | None:
    try:
        notebook = json.loads(path.read_bytes()) if path.suffix.lower() == ".ipynb" else None
    except (ValueError, RecursionError):
        return None
    return (
        {"cells": [_joined(cell) for cell in fields.objects(notebook, "cells")]} if isinstance(notebook, dict) else None
    )


def _joined(cell: Json) -> Json:
    """With each text whole, since a saved notebook parts a table's heading from its rows."""
    outputs = [
        "".join(map(str, it.get("text") or fields.mapping(it, "data").get("text/plain") or ()))
        + "\n".join([fields.text(it, "evalue"), *fields.strings(it, "traceback")])
        for it in fields.objects(cell, "outputs")
    ]
    return {"id": cell.get("id"), "source": "".join(map(str, cell.get("source") or ())), "outputs": outputs}


def _cells_as_text(notebook: Json) -> str:
    return "\n".join(
        "\n".join([f'<cell id="{cell["id"]}">', cell["source"], "</cell>", *cell["outputs"]])
        for cell in notebook["cells"]
    )
