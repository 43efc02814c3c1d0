"""Telling formulas from money, shell variables and R's `df$a`. In doubt, the characters stay.

These are rules for markdown-it. Each looks no further than the next delimiter, so that unclosed ones cost linear time.
"""

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.rules_block import StateBlock
    from markdown_it.rules_inline import StateInline

CLOSING = {"$": "$", "$$": "$$", "\\(": "\\)", "\\[": "\\]"}
UNFINISHED = "unfinished_formula"  # in the parser's `env`: the line where one starts that more text could still close
_MAX_LINES = 100
_INLINE = re.compile(
    r"(?s)(?<!\$)(\$\$?+)((?:\\.|[^$\\`])++)\1(?!\$)"
    r"|(\\\()((?:\\[^()]|[^\\`])++)\\\)"
    r"|(\\\[)((?:\\\\|\\[^\[\]]|[^\\`])++)\\\]"
)
_TEX = re.compile(r"\\[A-Za-z]|[\^=]|_\{")
_WORDS = re.compile(r"(?:^|\s)[^\W\d_]{2,}[,.;:]?\s|\s[^\W\d_]{3,}$")
_OPERAND = re.compile(r"\b[^\W\d_]++(?= [-+*/<>|≤≥≠≈×·±] )|(?<= [-+*/<>|≤≥≠≈×·±] )[^\W\d_]+")
_LOOSE_ENDS = re.compile(r"""^(?:[)}/,;:'"*]|\.\D)|(?<![\\^_])[-+*/:=,;_(\[{"]$""")


def plugin(parser: "MarkdownIt") -> None:
    parser.inline.ruler.before("escape", "formula", _inline)
    parser.block.ruler.before("table", "formula", _block, {"alt": ["paragraph"]})


def _inline(state: "StateInline", silent: bool) -> bool:
    source, start = state.src, state.pos
    if source[start] not in "$\\" or not (match := _INLINE.match(source, start, state.posMax)):
        return False
    opening, tex = filter(None, match.groups())
    before, after = source[max(start - 1, 0) : start], source[match.end() : match.end() + 1]
    if not (_is_between_dollars(tex, before, after) if opening == "$" else _is_formula(opening, tex)):
        return False
    if not silent:
        token = state.push("formula", "math", 0)
        token.content, token.markup = tex, opening
    state.pos = match.end()
    return True


def _is_formula(opening: str, tex: str) -> bool:
    """Markdown also has `\\[1\\]` for plain brackets, and a restaurant can cost `$$`."""
    if _TEX.search(tex):
        return True
    is_plain_bracket = opening == "\\[" and not re.search(r"[-+*/<>_(]", tex)
    is_east_asian = any("\u3000" <= letter <= "\ud7ff" for letter in tex)  # whose words have no spaces between them
    # Letters beside an operator are a product or a name, as in `mx + b`. After a price they are words: `5 each + 2`.
    prose = tex if tex[:1].isdigit() else _OPERAND.sub("x", tex)
    return bool(tex.strip()) and not (is_plain_bracket or is_east_asian or _WORDS.search(prose))


def _is_between_dollars(tex: str, before: str, after: str) -> bool:
    """`before` and `after` are the characters outside the two signs."""
    if tex != tex.strip():
        return tex[0].isspace() and tex[-1].isspace() and bool(re.match(r"\s*\\[a-z]{2}", tex))
    if re.fullmatch(r"[\^_](?:\w|\{.*\})|\\[A-Za-z]+|[-+=<>]", tex) and not (tex in "-+" and after.isalnum()):
        return True  # these lean on their neighbours: m$^2$, 5$\pm$2
    if not (tex[0].isdigit() or after.strip()):
        tex = re.sub(r"(?<=[\w)}])[,;:]$", "", tex)  # the sentence's own punctuation, since no second name follows
    follows_a_word = re.fullmatch(r"[A-Za-z0-9)\]]", before)
    starts_another = after.isdigit() or after == "{" or (after.isupper() and tex.isupper() and len(tex) > 1)
    is_in_a_name = re.fullmatch(r"[A-Za-z]", after) and " " in tex and not _TEX.search(tex)  # $5/unit; df$a
    return not (follows_a_word or starts_another or is_in_a_name or _LOOSE_ENDS.search(tex)) and _is_formula("$", tex)


def _block(state: "StateBlock", first: int, end: int, silent: bool) -> bool:
    """A formula on lines of its own, which may look like a list or a heading's rule."""

    def text_of(line: int) -> str:
        return state.src[state.bMarks[line] + state.tShift[line] : state.eMarks[line]].rstrip()

    opening = state.src[(start := state.bMarks[first] + state.tShift[first]) : start + 2]
    if opening not in ("$$", "\\[") or state.sCount[first] - state.blkIndent >= 4:
        return False
    closing, lines = CLOSING[opening], list[str]()
    for line in range(first, min(end, first + _MAX_LINES)):
        text = text_of(line).removeprefix(opening if line == first else "")
        if lines and (state.sCount[line] < state.blkIndent if text else lines[0]):
            return False  # its container has ended, or a paragraph that only began with the sign
        lines.append(text.removesuffix(closing))
        if closing in lines[-1] or lines[-1].startswith(opening) or "`" in text:
            return False
        if text.endswith(closing):
            break
    else:
        if len(lines) < _MAX_LINES:
            state.env.setdefault(UNFINISHED, first)
        return False
    if not _is_formula("$$" if len(lines) > 1 else opening, tex := "\n".join(lines)):
        return False
    if not silent:
        token = state.push("formula", "math", 0)
        token.content, token.markup, token.map, token.block = tex, opening, [first, first + len(lines)], True
        state.line = first + len(lines)
    return True
