"""The difference between two texts, as lines that start with +, - or a space."""

import difflib
from collections.abc import Iterator

_MAX_COMPARED_LINES = 2000  # comparing is quadratic at worst


def diff_lines(old_text: str, new_text: str, *, whole: bool = False) -> Iterator[str]:
    """With `whole`, no unchanged line is left out."""
    old, new = (text.split("\n") if text else [] for text in (old_text, new_text))
    if old[-1:] in ([], [""]) and new[-1:] in ([], [""]):
        old, new = old[:-1], new[:-1]
    if max(len(old), len(new)) > _MAX_COMPARED_LINES:
        yield from ("-" + line for line in old)
        yield from ("+" + line for line in new)
    elif whole and old == new:
        yield from (" " + line for line in old)
    else:
        lines = list(difflib.unified_diff(old, new, lineterm="", n=len(old) if whole else 3))[3:]
        yield from ("⋯" if line.startswith("@@") else line for line in lines)
