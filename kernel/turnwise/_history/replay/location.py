"""Where a notebook's recording is."""

from pathlib import Path

SUFFIX = ".turns.jsonl"


def beside(notebook: Path) -> Path:
    return notebook.with_name(notebook.stem + SUFFIX)


def rows_beside(recording: Path) -> Path:
    """Where the answers of `ask_each` are kept."""
    return recording.with_name(recording.name.removesuffix(SUFFIX) + ".rows.jsonl")
