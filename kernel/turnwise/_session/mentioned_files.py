"""Where the `@path` mentions of a message lead."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from turnwise._driver.mentions import Mention


def locate(path: str, folders: Sequence[Path]) -> Path | None:
    """In the first of the folders that has it."""
    return next(filter(os.path.exists, _places(path, folders)), None)  # unlike the method, it never raises


def is_outside(mention: Mention, folders: Sequence[Path]) -> bool:
    """A program's text may hold data, which must not attach more than Claude could read without asking."""
    places = [found] if (found := locate(mention.path, folders)) else _places(mention.path, folders)
    return any(not any(map(place.is_relative_to, folders)) for place in places)


def left_out(mentions: Iterable[Mention], folders: Sequence[Path]) -> list[str]:
    """A warning for each file among these."""
    return [
        f"@{path} was not attached, since it is outside the folder. If you wrote that mention, pass attach=True."
        for path in dict.fromkeys(it.path for it in mentions)
        if locate(path, folders)
    ]


def _places(path: str, folders: Sequence[Path]) -> list[Path]:
    expanded = os.path.expanduser(path)  # noqa: PTH111 - unlike the method, it never raises
    return [Path(os.path.normpath(folder / expanded)) for folder in folders if path]
