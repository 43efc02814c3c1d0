"""Secrets that show by their form alone."""

import re
from collections.abc import Iterator

from turnwise._secrets.names import Needs, Span, is_stand_in, meets

# Each starts with a fixed text, which the engine finds far faster than it would try one pattern at every place.
_STARTS = (
    ("sk-", r"(?=[\w-]{0,100}\d|ant-|proj-)[\w-]{16,}"),
    ("sk_", r"(?:live|test)_\w{16,}"),
    ("rk_", r"(?:live|test)_\w{16,}"),
    ("gh", r"[pousr]_\w{20,}"),
    ("github_pat_", r"\w{20,}"),
    ("glpat-", r"[\w-]{16,}"),
    ("hf_", r"[A-Za-z0-9]{20,}"),
    ("xox", r"[abeprs]-[\w-]{10,}"),
    ("AKIA", r"[0-9A-Z]{16}"),
    ("ASIA", r"[0-9A-Z]{16}"),
    ("AIza", r"[\w-]{30,}"),
    ("eyJ", r"[\w-]{10,}+\.[\w-]{10,}+\.[\w-]+"),
)
_TOKENS = [(start, rf"{start}(?<![\w-]{start}){rest}") for start, rest in _STARTS]
_TOKENS += [("-----BEGIN", r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?:[^-]|-(?!--))*+(?:-----END [A-Z ]{0,40}-----)?")]
_BEARER = re.compile(r"Bearer ([\w.~+/=-]+)")
_IN_URL = re.compile(r"""://[^\s/:"']{0,100}+:(?!\d+[?#])([^\s/"']{1,200})@""")


def find(text: str) -> Iterator[Span]:
    for start, pattern in _TOKENS:
        if start in text:  # so most are never compiled
            yield from (match.span() for match in re.finditer(pattern, text))
    yield from (match.span(1) for match in _BEARER.finditer(text) if meets(Needs.LONG, match[1]))
    for match in _IN_URL.finditer(text):
        if not (is_stand_in(match[1]) or match[1].lower() in ("pass", "pwd", "passwd", "token")):
            yield match.span(1)
