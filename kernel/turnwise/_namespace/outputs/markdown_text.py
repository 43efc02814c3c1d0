"""Markdown that holds HTML or pictures, as a saved answer does. Its own marks stay, since Claude reads them well."""

import html
import re

_MARKUP = re.compile(r"</\w+>|<(?:img|br)\b|&#\d+;|\]\(data:")
_PART = re.compile(
    r"^(?P<fence>`{3,}+|~{3,}+).*?(?:^(?P=fence)|\Z)|`[^`\n]++`"
    r"|!\[[^\[\]]*+\]\((?P<picture>data:[\w/+;,=%.-]++)\)"
    r"|<(?!/?[a-z][a-z0-9]*+(?:/?>|\s++[\w-]++[=>]))",  # as in `a <b`, which opens no tag
    re.MULTILINE | re.DOTALL,
)


def as_html(markdown: str) -> str:
    """Empty if it can be read as it is."""
    return f"<pre>{_PART.sub(_part_as_html, markdown)}</pre>" if _MARKUP.search(markdown) else ""


def _part_as_html(part: re.Match[str]) -> str:
    return f'<img src="{part["picture"]}">' if part["picture"] else html.escape(part[0])
