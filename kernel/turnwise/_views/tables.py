"""Tables whose cells hold a `|`, as in P(A|B). Markdown would shift the cells after it, and drop the last."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.rules_block import StateBlock
    from markdown_it.token import Token

_ANY_BAR = re.compile(r"(?<!\\)(?P<bar>\|)")
_SPAN = r"`[^`]*+`|\$[^\s$|][^$]*+(?<![\s|])\$"  # code, or a formula
_BAR_BETWEEN_SPACES = r"(?<!\S)(?P<bar>\|)(?!\S)"
# Other readings of a row that is too long. In each, the group `bar` is what ends a cell.
_READINGS = [re.compile(f"{_SPAN}|{bar}") for bar in (_ANY_BAR.pattern, _BAR_BETWEEN_SPACES)]


def plugin(parser: "MarkdownIt") -> None:
    parser.enable("table").block.ruler.at("table", _table, {"alt": ["paragraph"]})


def _table(state: "StateBlock", first: int, end: int, silent: bool) -> bool:
    """If no reading makes a row fit, the table is shown as it was written."""
    from markdown_it.rules_block import table

    start = len(state.tokens)
    if not table(state, first, end, silent):
        return False
    for line, cells in _rows(state.tokens[start:]):
        text = state.src[state.bMarks[line] + state.tShift[line] : state.eMarks[line]].strip()
        if not any(_split(text, _ANY_BAR)[len(cells) :]):
            continue
        if not (fitting := [it for reading in _READINGS if len(it := _split(text, reading)) == len(cells)]):
            del state.tokens[start:]
            token = state.push("code_block", "code", 0)
            token.content, token.map = state.getLines(first, state.line, state.blkIndent, True), [first, state.line]
            break
        for cell, content in zip(cells, fitting[0], strict=True):
            cell.content = content
    return True


def _rows(tokens: list["Token"]) -> Iterator[tuple[int, list["Token"]]]:
    """Each row's line, and its cells."""
    line, cells = 0, list["Token"]()
    for token in tokens:
        if token.type == "tr_open" and token.map:
            line, cells = token.map[0], []
        elif token.type == "inline":
            cells.append(token)
        elif token.type == "tr_close":
            yield line, cells


def _split(row: str, reading: re.Pattern[str]) -> list[str]:
    bars = [match.start() for match in reading.finditer(row) if match["bar"]]
    pieces = [row[start + 1 : end] for start, end in zip([-1, *bars], [*bars, len(row)], strict=True)]
    inner = pieces[not pieces[0] : len(pieces) - (not pieces[-1])]  # the bars at a row's ends are optional
    return [piece.strip().replace("\\|", "|") for piece in inner]
