"""Where a notebook's recording is."""

from pathlib import Path

SUFFIX = ".turns.jsonl"


def beside(notebook: Path) -> Path:
    return notebook.with_name(notebook.stem + SUFFIX)
