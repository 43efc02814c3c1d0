"""Keeping the backslashes of a Windows path or a pattern, which Markdown would take for escapes."""

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.rules_inline import StateInline

_LONGEST_WORD = 200
_ESCAPE = re.compile(r"\\[!-/:-@\[-`{-~]?")
_ESCAPES_NOTHING = re.compile(r"(?<!\\)(?:\\\\)*+\\[A-Za-z0-9]|\b[A-Z]:\\(?!\\)")


def plugin(parser: "MarkdownIt") -> None:
    parser.inline.ruler.before("escape", "backslash", _literal)


def _literal(state: "StateInline", silent: bool) -> bool:
    """If one backslash in a word escapes nothing, then none of them does."""
    source, at = state.src, state.pos
    if not (escape := _ESCAPE.match(source, at, state.posMax)):
        return False
    up_to_it, from_it = source[max(at - _LONGEST_WORD, 0) : at + 1], source[at : at + _LONGEST_WORD]
    if not _ESCAPES_NOTHING.search(up_to_it.split()[-1] + from_it.split()[0][1:]):
        return False
    if not silent:
        state.pending += escape[0]
    state.pos = escape.end()
    return True
