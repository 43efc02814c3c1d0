"""Secrets in a printed table, under a heading such as `password`. No variable may ever have held them.

A heading counts only in a table's first line. Further down, `password,varchar` is a row of a data dictionary.
"""

import re
from collections.abc import Iterator, Sequence

from turnwise._secrets.names import SOUNDS_SECRET, Span, is_secret_in_column, names_a_secret_column

_Line = re.Match[str]
_LINE = re.compile(r"(?m)^[^\r\n]*")
_HEADING = re.compile(r'"?[\w .()/%#-]{0,60}"?')
# The cells of a line, for each way to part them. After a comma and a space comes code or prose.
_CELLS = [
    re.compile(r"(?:^|(?<=[|│┆]))[^|│┆]*"),
    re.compile(r'(?:^|(?<=\t))(?:"(?:[^"]|"")*+"|[^\t]*)'),
    re.compile(r'(?:^(?! )|(?<=,)(?! ))(?:"(?:[^"]|"")*+"|[^,]*)'),
    re.compile(r'(?:^(?! )|(?<=;)(?! ))(?:"(?:[^"]|"")*+"|[^;]*)'),
]
_ALIGNED_HEADINGS = re.compile(r"(?: +[\w.()/%#-]+)++(?= *\\?$)")
_LAST_VALUE = re.compile(r"\S+(?: \S+)*+$")
_LABELLED = re.compile(r"(?P<name>[\w-]+) {2,}+(?P<value>\S+(?: \S+)*+)")  # a row as a Series
_MAX_WIDTH = 200  # of one aligned column


def find(text: str) -> Iterator[Span]:
    if not SOUNDS_SECRET.search(text.lower()):
        return
    lines = [line for line in _LINE.finditer(text) if not _is_rule(line[0])]
    for index, line in enumerate(lines):
        if SOUNDS_SECRET.search(line[0].lower()):
            for name, start, end in (*_parted(lines, index), *_aligned(lines, index), *_labelled(line)):
                yield from _secret(name, text, start, end)


def _is_rule(line: str) -> bool:
    return not line.strip(" \t|:+=-─━═╌│┃┆┌┐└┘├┤┬┴┼╞╡╪") and any(mark in line for mark in "=-─━═╌")


def _parted(lines: Sequence[_Line], index: int) -> Iterator[tuple[str, int, int]]:
    """CSV, Markdown, and the tables of polars, DuckDB and psql."""
    above = lines[index - 1][0] if index else ""
    for cells in _CELLS:
        names = [name.strip() for name in cells.findall(lines[index][0])]
        is_heading = len(names) > 1 and all(map(_HEADING.fullmatch, names)) and len(cells.findall(above)) != len(names)
        columns = [column for column, name in enumerate(names) if is_heading and names_a_secret_column(name)]
        for row in range(index + 1, len(lines)) if columns else ():
            if len(values := list(cells.finditer(lines[row][0]))) != len(names):
                break
            offset = lines[row].start()
            yield from ((names[it], offset + values[it].start(), offset + values[it].end()) for it in columns)


def _aligned(lines: Sequence[_Line], index: int) -> Iterator[tuple[str, int, int]]:
    """As pandas prints a frame: nothing is above the index, and each value ends where its heading does."""
    heading = _ALIGNED_HEADINGS.match(lines[index][0])
    if heading is None or index + 1 == len(lines) or not lines[index + 1][0][:1].strip():
        return
    previous_end = 0
    for name in re.finditer(r"\S+", heading[0]):
        left, previous_end = max(previous_end, name.end() - _MAX_WIDTH), name.end()
        for row in range(index + 1, len(lines)) if names_a_secret_column(name[0]) else ():
            text, offset = lines[row][0].rstrip(), lines[row].start()
            if len(text) != heading.end() and (row > index + 1 or len(text) > heading.end()):  # the index's name
                break
            if not text[name.end() : name.end() + 1].strip() and (value := _LAST_VALUE.search(text, left, name.end())):
                yield name[0], offset + value.start(), offset + value.end()


def _labelled(line: _Line) -> Iterator[tuple[str, int, int]]:
    """A number there is a count, as from `df.nunique()`."""
    if (row := _LABELLED.fullmatch(line[0])) and names_a_secret_column(row["name"]) and not row["value"].isdigit():
        yield row["name"], line.start() + row.start("value"), line.end()


def _secret(name: str, text: str, start: int, end: int) -> Iterator[Span]:
    value = text[start:end].strip().strip("\"'")
    if is_secret_in_column(name, value.removesuffix("...").removesuffix("…")):
        start = text.index(value, start)
        yield start, start + len(value)
