"""The variables that a message mentions with `@`."""

import keyword
import re
import unicodedata
from collections.abc import Mapping
from typing import Any

from turnwise._errors import TurnwiseError

MAX_ATTACHMENTS = 50
_CODE = re.compile(r"^[ \t]*(`{3,}|~{3,}).*?(?:^[ \t]*\1|\Z)|`[^`\n]+`", re.MULTILINE | re.DOTALL)
_DECORATORS = re.compile(r"(?:^[ \t]*@.*\n)++(?P<defines>[ \t]*(?:async def|def|class) \w+ ?[(:\[])?", re.MULTILINE)
# Not after the first half of an e-mail address, and not the start of a path or a call.
_NAME = re.compile(r"(?<![A-Za-z0-9_.@/\\+-])@([^\W\d]\w*+)(?![/\\(@]|[.-]\w)")


def variables(text: str, namespace: Mapping[str, Any]) -> list[str]:
    if "@" not in text:
        return []
    prose = _DECORATORS.sub(lambda run: " " if run["defines"] else run[0], _CODE.sub(" ", text))
    words = dict.fromkeys(_NAME.findall(unicodedata.normalize("NFKC", prose)))  # as Python does for its names
    names = list(dict.fromkeys(filter(None, (_name_in(word, namespace) for word in words))))
    if len(names) > MAX_ATTACHMENTS:
        raise TurnwiseError(f"A message can attach {MAX_ATTACHMENTS} variables, not {len(names)}. Nothing was sent.")
    return names


def _name_in(word: str, namespace: Mapping[str, Any]) -> str | None:
    """In a script without spaces, the next word follows the name directly."""
    latin = re.match(r"[A-Za-z0-9_]+(?=[\u0e00-\ud7ff])", word)
    candidates = (word, latin[0] if latin else "")
    return next((name for name in candidates if name in namespace and not keyword.iskeyword(name)), None)
