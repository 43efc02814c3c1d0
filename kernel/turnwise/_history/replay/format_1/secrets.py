"""Masking what looks like a secret. This is a net for accidents, and catches only the usual shapes."""

import re

MASK = "[masked]"
_WORD = (
    r"passw(?:or)?d|passphrase|pwd|secret|token|api[-_ ]?key|access[-_]?key|private[-_]?key|credentials?|authorization"
)
_NAME = re.compile(rf"(?i)(?:{_WORD}|(?<![a-z])(?:pass|auth|cookie))(?:[-_]?(?:key|hash|value|str|\d+))?$|(?-i:_KEY$)")
_TOKEN = re.compile(
    r"(?<![\w-])(?:sk-[\w-]{16,}|[sr]k_(?:live|test)_\w{16,}|gh[pousr]_\w{20,}|github_pat_\w{20,}|glpat-[\w-]{16,}"
    r"|hf_[A-Za-z0-9]{20,}|xox[abeprs]-[\w-]{10,}|A[KS]IA[0-9A-Z]{16}|AIza[\w-]{30,}|eyJ[\w-]{10,}\.[\w-]{10,}\.[\w-]+)"
    r"|-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----[^-]*(?:-----END [A-Z ]{0,20}PRIVATE KEY-----)?"
    r"|(?<=Bearer )[\w.~+/-]{16,}"
)
_IN_URL = re.compile(r"(://[^\s/:@]{0,100}:)(?![{$%])[^\s/@]{1,200}(?=@)")
_QUOTED = re.compile(rf"""(?i)((?:{_WORD}|(?-i:_KEY))["']?\]?(?:: str)? ?[:=] ?b?(["']))(?:(?!\2).)+""")
_BARE = re.compile(rf"(?i)((?:{_WORD}|(?-i:_KEY))=)[^\s\"'&;,()\[\]]+(?=[\s\"'&;]|$)")


def is_secret_name(name: object) -> bool:
    return isinstance(name, str) and _NAME.search(name[-100:]) is not None


def mask_tokens(text: str) -> str:
    """Only what can be nothing but a credential."""
    return _IN_URL.sub(rf"\1{MASK}", _TOKEN.sub(MASK, text))


def mask(text: str) -> str:
    """Also the values that are given to names like `password`."""
    return _BARE.sub(rf"\1{MASK}", _QUOTED.sub(rf"\1{MASK}", mask_tokens(text)))
