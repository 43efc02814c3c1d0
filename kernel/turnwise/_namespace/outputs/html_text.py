"""The text that a browser would show for some HTML, with a table as a row a line."""

import contextlib
import re
from collections.abc import Callable
from html.parser import HTMLParser

MAX_CHARACTERS = 40_000
_MAX_SOURCE, _MAX_TAGS, _MAX_SPAN = 20_000_000, 50_000, 100
_VOID = re.compile("area|base|br|col|embed|hr|img|input|link|meta|source|track|wbr")
_UNSEEN = re.compile("script|style|template|title|noscript|defs|metadata")
_BLOCK = re.compile("p|div|br|hr|h[1-6]|[uod]l|li|d[td]|pre|table|caption|section|blockquote|figcaption|summary|text")
_EMBEDDED = re.compile("iframe|video|audio|canvas|object|embed")
_HIDING = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)
_MARKS = {"sup": "^", "sub": "_", "li": "- "}
_SPACE = re.compile(r"\s+")


def text_of(html: str, image: Callable[[str], str], script: Callable[[str], str]) -> str:
    """`image` gives the words for an image's address, and `script` for a script's source."""
    parser, is_whole = _Parser(image, script), False
    with contextlib.suppress(_Enough):
        parser.feed(html[:_MAX_SOURCE] + "<br>")  # the tag flushes the last text. `close` can take quadratic time
        is_whole = len(html) <= _MAX_SOURCE
    text = "\n".join(line.rstrip() for line in "".join(parser.parts).splitlines() if line.strip())
    if not is_whole:
        return f"{text[:MAX_CHARACTERS]}\n… the rest of this HTML is cut …"
    if not text and parser.has_script:
        return "[HTML that a script draws, which was not run]"
    return text


class _Enough(Exception):
    """More has been read than Claude would be given."""


class _Table:
    """Where the next cell goes, given those that span several columns or rows."""

    def __init__(self) -> None:
        self.is_in_cell = False
        self._row = self._column = self._written = 0
        self._taken_until: dict[int, int] = {}  # by column: the first row that is free again

    def next_row(self) -> None:
        self._row, self._column, self._written, self.is_in_cell = self._row + 1, 0, 0, False

    def next_cell(self, columns: int, rows: int) -> str:
        """The separators that come before it."""
        while self._taken_until.get(self._column, 0) > self._row:
            self._column += 1
        separators, self._written = " | " * (self._column - self._written), self._column
        self._taken_until |= dict.fromkeys(range(self._column, self._column + columns), self._row + rows)
        self._column, self.is_in_cell = self._column + columns, True
        return separators


class _Parser(HTMLParser):
    """Knows inline styles only. What a style sheet hides is read too."""

    def __init__(self, image: Callable[[str], str], script: Callable[[str], str]) -> None:
        super().__init__()
        self.parts: list[str] = []
        self.has_script = False
        self._image, self._script = image, script
        self._open: list[tuple[str, bool]] = []  # each element, and whether its content is seen
        self._tables: list[_Table] = []
        self._size = self._tags = 0

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._tags += 1
        if self._tags > _MAX_TAGS:
            raise _Enough
        if self._open and self._open[-1][0] == tag and tag in ("p", "li", "td", "th", "tr"):  # it needs no end tag
            self._open.pop()
        attributes = {name: value or "" for name, value in attrs}
        is_seen = self._is_seen(self._open[:-1] if tag == "summary" else self._open) and not (
            _UNSEEN.fullmatch(tag) or "hidden" in attributes or _HIDING.search(attributes.get("style", ""))
        )
        if is_seen:
            self._begin(tag, attributes)
        if not _VOID.fullmatch(tag):
            is_folded = tag == "details" and "open" not in attributes
            self._open.append((tag, is_seen and not is_folded and not _EMBEDDED.fullmatch(tag)))
            del self._open[:-_MAX_SPAN]

    def handle_endtag(self, tag: str) -> None:
        if tag not in (tags := [name for name, _ in reversed(self._open)]):
            return
        index = len(tags) - 1 - tags.index(tag)
        was_seen, self._open = self._open[index][1], self._open[:index]
        if was_seen and tag == "table" and self._tables:
            self._tables.pop()
        if was_seen and tag == "summary" and not self._is_seen(self._open):
            self._add(" [folded]")
        if was_seen and _BLOCK.fullmatch(tag):
            self._break()

    def handle_data(self, data: str) -> None:
        if self._open and self._open[-1][0] == "script":
            self.has_script = True
            self._add(f"\n{self._script(data)}\n")
        elif self._is_seen(self._open):
            data = data[: 10 * MAX_CHARACTERS]
            if not any(tag == "pre" for tag, _ in self._open):
                data = _SPACE.sub(" ", data)
                data = data.lstrip() if not self.parts or self.parts[-1][-1] in " \n" else data
            self._add(data)

    def _begin(self, tag: str, attributes: dict[str, str]) -> None:
        if _BLOCK.fullmatch(tag):
            self._break()
        if tag == "table":
            self._tables.append(_Table())
        elif tag == "tr" and self._tables:
            self._tables[-1].next_row()
            self._add("\n")
        elif tag in ("td", "th") and self._tables:
            separators = self._tables[-1].next_cell(_span(attributes, "colspan"), _span(attributes, "rowspan"))
            if separators and self.parts[-1].endswith(" ") and not self.parts[-1].endswith("| "):
                separators = separators[1:]
            self._add(separators)
        elif tag == "img":
            image, words = self._image(attributes.get("src", "")), attributes.get("alt", "")
            self._add(image if words in ("", "image") else f"{image} {words}")
        elif tag == "progress":
            self._add(f"[{attributes.get('value', '?')} of {attributes.get('max', '1')}] ")
        elif _EMBEDDED.fullmatch(tag):
            source = attributes.get("src", "")
            what = tag if source[:5] in ("", "data:") else f"{tag} of {source[:200]}"
            self._add(f"[{what}, which cannot be read]")
        else:
            self._add(_MARKS.get(tag, ""))

    @staticmethod
    def _is_seen(elements: list[tuple[str, bool]]) -> bool:
        return not elements or elements[-1][1]

    def _break(self) -> None:
        self._add(" " if self._tables and self._tables[-1].is_in_cell else "\n")

    def _add(self, text: str) -> None:
        if text:
            self.parts.append(text)
            self._size += len(text)
        if self._size > MAX_CHARACTERS:
            raise _Enough


def _span(attributes: dict[str, str], name: str) -> int:
    value = attributes.get(name, "")[:6]
    return min(max(int(value), 1), _MAX_SPAN if name == "colspan" else _MAX_TAGS) if value.isdecimal() else 1
