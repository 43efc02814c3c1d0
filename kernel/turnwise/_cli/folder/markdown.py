"""The little that Turnwise must know about the inside of an instruction file."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from turnwise._cli.folder.patterns import without_braces

if TYPE_CHECKING:
    from markdown_it.token import Token

_FRONT_MATTER = re.compile(r"\A---\s*\n(.*?)^---\s*$", re.DOTALL | re.MULTILINE)


def scope(text: str) -> list[str]:
    """The `paths` that a rule is for, or none if it is for all. A YAML parser would refuse the usual `**/*.py`."""
    header = _FRONT_MATTER.match(text)
    value = header and re.search(r"^paths:(.*(?:\n[ \t-].*)*)", header[1], re.MULTILINE)
    entries = re.sub(r"(?m)^\s*- |\s#.*|^\s*\[|\]\s*$", "", value[1]) if value else ""
    patterns = (it.strip(" \t\"'") for it in re.findall(r"(?:\{[^}]*\}|[^,\n])+", entries))
    found = [pattern.removesuffix("/**") for pattern in without_braces(filter(None, patterns))]
    return [] if set(found) <= {"**"} else found


def name(text: str) -> str:
    """That a skill or an agent gives itself."""
    header = _FRONT_MATTER.match(text)
    value = header and re.search(r"^name:([^#\n]*)", header[1], re.MULTILINE)
    return value[1].strip(" \t\"'") if value else ""


def imports(text: str, file: Path, home: Path) -> Iterator[Path]:
    """The paths that the text names with `@`, outside code and comments."""
    blocks = _parse(text) if "@" in text else []
    for token in (child for block in blocks for child in block.children or () if child.type == "text"):
        for mention in re.findall(r"(?:^|\s)@((?:[^\s\\#]|\\ )+)", token.content):
            path = mention.replace("\\ ", " ")
            yield Path(os.path.normpath(home / path[2:] if path.startswith("~/") else file.parent / path))


def body(text: str) -> str:
    """What is meant for the model: neither the front matter nor the comments."""
    text = _FRONT_MATTER.sub("", text)
    for block in _parse(text):
        if block.type == "html_block" and block.content.lstrip().startswith("<!--"):
            text = text.replace(block.content, re.sub(r"(?s)<!--.*?-->", "", block.content))
    return text.strip()


def _parse(text: str) -> "list[Token]":
    from markdown_it import MarkdownIt  # not at the kernel's start

    return MarkdownIt().parse(text)
