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
    ("xapp-", r"\d-[\w-]{20,}"),
    ("npm_", r"[A-Za-z0-9]{36}"),
    ("pypi-", r"AgE[\w-]{40,}"),
    ("dapi", r"[0-9a-f]{32}"),
    ("SG.", r"[\w-]{22}\.[\w-]{43}"),
    ("ya29.", r"[\w.-]{30,}"),
    ("eyJ", r"[\w-]{10,}+\.[\w-]{10,}+\.[\w-]+"),
)
_TOKENS = [(start, rf"{re.escape(start)}(?<![\w-]{re.escape(start)}){rest}") for start, rest in _STARTS]
_TOKENS += [("-----BEGIN", r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?:[^-]|-(?!--))*+(?:-----END [A-Z ]{0,40}-----)?")]
_BEARER = re.compile(r"Bearer ([\w.~+/=-]+)")
_IN_A_LOGIN = [
    re.compile(r"""://[^\s/:"']{0,100}+:(?!\d+[?#])([^\s/"']{1,200})@"""),
    re.compile(r"""jdbc:oracle:\w+:[^\s/@"']{1,100}+/([^\s"'@]{1,200})@"""),
    re.compile(r"""%3[Bb](?i:pwd|password)%3[Dd]((?:(?!%3[Bb])[^\s&"']){1,200})"""),  # a quoted connection string
    re.compile(r"(?:IDENTIFIED BY|identified by) '([^'\n]{1,200})'"),
]
# Whoever has such a URL can use it: a webhook, a token in place of a user, or a signed link.
_URL = re.compile(r"""://(?:(?P<user>[\w-]{20,200})@)?(?P<host>[\w.:-]{1,200}+)(?P<rest>[/?][^\s"'<>`)\]]{1,2000}+)?""")
_HOOK_PATH = re.compile(r"(?<=/)[\w-]{20,}+")
_SIGNATURE = re.compile(r"(?i)[?&;](?:sig|(?:x-\w+-)?signature)=([\w%+/=-]{16,})")
_WORDS = re.compile(r"[a-z]{1,12}(?:[_-][a-z]{1,12})++")  # as in the address of a page about webhooks
_IS_A_HOOK = re.compile(r"(?i)^hooks?\.|^[^?]*(?:webhook\.|/webhooks?/)")


def find(text: str) -> Iterator[Span]:
    for start, pattern in _TOKENS:
        if start in text:  # so most are never compiled
            yield from (match.span() for match in re.finditer(pattern, text))
    yield from (match.span(1) for match in _BEARER.finditer(text) if meets(Needs.LONG, match[1]))
    for match in (it for pattern in _IN_A_LOGIN for it in pattern.finditer(text)):
        if not (is_stand_in(match[1]) or match[1].lower() in ("pass", "pwd", "passwd", "token")):
            yield match.span(1)
    for url in _URL.finditer(text):
        yield from _in_capability(url, text)


def _in_capability(url: re.Match[str], text: str) -> Iterator[Span]:
    if url["user"] and meets(Needs.RANDOM, url["user"]):
        yield url.span("user")
    if url["rest"]:
        yield from (match.span(1) for match in _SIGNATURE.finditer(text, *url.span("rest")))
        if _IS_A_HOOK.search(url["host"] + url["rest"]):
            parts = _HOOK_PATH.finditer(text, *url.span("rest"))
            yield from (part.span() for part in parts if not _WORDS.fullmatch(part[0]))
