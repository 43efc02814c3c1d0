"""The model's Markdown, rewritten so that it can only be read.

Front ends differ in how they parse, so finding the dangerous parts with one parser and passing the rest to another is
not safe. Instead we parse, and write everything out again in a small form on which they all agree. Raw HTML is text,
an image is a link, and code that could mean anything else to anybody is written as escaped HTML.
"""

import functools
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING
from urllib.parse import quote

from turnwise._text import printable
from turnwise._views import backslashes, formulas, markup, tables

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

_MAX_NESTING = 40
_WIDEST_MARKER = 99  # JupyterLab clips a list's numbers to two digits
_ONLY_WORDS = re.compile(r"(?:(?![\d :])(?:[^\W_]|[ ,.:;?!'\"%])++(?:\n\n++|\n?\Z))++")
_LIVE_CODE = re.compile(r"[<$`|\\&\t]|!\[|\]\(|\]:|@@")
_TAKEN_FOR_MATH = re.compile(r"\\\\[(\[]|\\begin\{|@@\d")  # JupyterLab lifts these out even from a fence
_LIVE_MATH = re.compile(
    r"`|(?<!\\)%|@@|\\$|\\(?:href|url|style|class|css|data|html|require|unicode|mml|bbox|color|textcolor|fcolor"
    r"|definecolor|[gex]?def|let|(?:re)?new|provide|Declare|setOptions|includegraphics|toggle|[lrc]lap|math[lrc]lap"
    r"|raise|lower|move|smash|[hm]?skip|m?kern|[hm]space|[Rr]ule|[Ss]pace)"
)
_SPECIAL = re.compile(r"[<>*`\[\]|~$\\\n\t]|&(?=#?\w+;)|@(?=@)|(?<![^\W_])_|_(?![^\W_])")
_LINE_START = re.compile(r"^(\d*)([-+=#: ]|(?<=\d)[.)](?= |$))(?<!\d[-+=#: ])")
_URL = re.compile(r"(https?://[^\s<>\[\]]*[^\s<>\[\].,;:!?)'\"])")
# Around an opening mark: 2*3*4, x**2 + y**2, data/*.csv, __init__
_NO_EMPHASIS = re.compile(r"(?a)[\w)\]]\**\n\*|/\n\*\n\.|\n__\n\w+$")
_LINE_BREAK = re.compile(r"(?i)<br ?/?>")
_SAFE_LINK = re.compile(r"(?i)https?://|mailto:|[^:]*$")


@functools.cache
def parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt  # slow, and the simplest answers do without it

    # Link definitions stay text, since a definition and its use may be in different pieces of an answer.
    options = {"html": False, "maxNesting": _MAX_NESTING}
    plain = MarkdownIt("commonmark", options).enable("strikethrough").disable("reference")
    return plain.use(tables.plugin).use(formulas.plugin).use(backslashes.plugin)


def safe(source: str) -> str:
    source = printable(source)
    if _ONLY_WORDS.fullmatch(source):
        return source.strip()
    tokens = parser().parse(source)
    if any(token.level >= _MAX_NESTING - 1 for token in tokens):  # the parser drops what is deeper
        return fence(source)
    _mark_containers_of_code(tokens)
    _mark_lists_with_own_numbers(tokens)
    return "\n\n".join(_blocks(iter(tokens)))


def as_html(source: str) -> str:
    """For widgets, which take no Markdown. Images and links are left as their source."""
    from markdown_it import MarkdownIt

    strict = MarkdownIt("commonmark", {"html": False}).disable(["image", "link", "autolink", "reference"])
    return re.sub(r"<(t[hd])\b[^>]*>", r'<\1 style="padding:0 8px">', strict.use(tables.plugin).render(source))


def fence(code: str, language: str = "") -> str:
    code = printable(code).removesuffix("\n")
    if _TAKEN_FOR_MATH.search(code):
        return f"<pre><code>{markup.escape(code)}</code></pre>"
    if not re.fullmatch(r"[\w+#.-]+", language) or language.lower().startswith(("mermaid", "math")):
        language = ""  # those are drawn, not shown, and a diagram can fetch images
    ticks = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    return f"{ticks}{language}\n{code}\n{ticks}"


def _mark_containers_of_code(tokens: Sequence["Token"]) -> None:
    """Front ends agree on a fence only at the margin. So the lists and quotes around one are written as HTML."""
    containers: list[Token] = []
    for token in tokens:
        del containers[token.level :]
        if token.nesting > 0:
            containers.append(token)
        elif token.type in ("fence", "code_block"):
            for container in containers:
                container.meta["holds_code"] = True


def _mark_lists_with_own_numbers(tokens: Sequence["Token"]) -> None:
    """A front end counts up from the first number, and would show 2019, 2021 as 2019, 2020."""
    lists: list[tuple[Token, list[int]]] = []
    for token, following in itertools.zip_longest(tokens, tokens[1:]):
        if token.type == "ordered_list_open":
            lists.append((token, []))
        elif token.type == "list_item_open" and token.info:
            lists[-1][1].append(int(token.info))
            if following.type == "paragraph_open":
                token.meta["starts_with_text"] = True
        elif token.type == "ordered_list_close":
            opening, numbers = lists.pop()
            is_counted = numbers in (list(range(numbers[0], numbers[0] + len(numbers))), [1] * len(numbers))
            if not is_counted or numbers[-1] > _WIDEST_MARKER:
                opening.meta["has_own_numbers"] = True


def _blocks(tokens: Iterator["Token"]) -> Iterator[str]:
    """The blocks up to the end of the container that they are in."""
    for token in tokens:
        match token.type:
            case _ if token.nesting < 0:
                return
            case "paragraph_open":
                yield _inline_of(tokens)
            case "heading_open":
                yield "#" * int(token.tag[1]) + " " + re.sub("#$", "&#35;", _inline_of(tokens).replace("  \n", " "))
            case "fence" | "code_block":
                yield fence(token.content, next(iter(token.info.split()), ""))
            case "formula":
                yield _math(token.content, token.markup)
            case "hr":
                yield "___"
            case "ordered_list_open" if "has_own_numbers" in token.meta:
                yield from _numbered_paragraphs(tokens)
            case "blockquote_open" if "holds_code" in token.meta:
                yield _element("blockquote", _blocks(tokens))
            case "bullet_list_open" | "ordered_list_open" if "holds_code" in token.meta:
                yield _html_list(token, tokens)
            case "blockquote_open":
                yield _indented("\n\n".join(_blocks(tokens)), "> ", "> ")
            case "bullet_list_open" | "ordered_list_open":
                yield _list(tokens)
            case "table_open":
                yield _table(tokens)


def _list(tokens: Iterator["Token"]) -> str:
    items = []
    while (item := next(tokens)).type == "list_item_open":
        marker, body = f"{item.info}{item.markup} ", ""
        for block in _blocks(tokens):
            starts_list = re.match(r"(?:[-+*]|1[.)]) \S", block) and not body.endswith(">")
            body += ("\n" if starts_list else "\n\n") + block if body else block
        items.append(_indented(_with_checkbox(body), marker, " " * len(marker)))
    return "\n".join(items)


def _numbered_paragraphs(tokens: Iterator["Token"]) -> Iterator[str]:
    while (item := next(tokens)).type == "list_item_open":
        number, blocks = f"{item.info}&#{ord(item.markup)};", _blocks(tokens)
        yield f"{number} {_with_checkbox(next(blocks))}" if "starts_with_text" in item.meta else number
        yield from blocks


def _html_list(opening: "Token", tokens: Iterator["Token"]) -> str:
    items = []
    while next(tokens).type == "list_item_open":
        items.append(_element("li", [_with_checkbox("\n\n".join(_blocks(tokens)))]))
    start = opening.attrGet("start")
    return _element(opening.tag, items, "" if start is None else f' start="{start}"')


def _element(tag: str, blocks: Iterable[str], attributes: str = "") -> str:
    """After a blank line, what is inside is Markdown again."""
    return "\n\n".join([f"<{tag}{attributes}>", *blocks, f"</{tag}>"])


def _with_checkbox(item: str) -> str:
    return re.sub(r"^&#91;([ xX])&#93; ", lambda box: "☐ " if box[1] == " " else "☑ ", item)


def _table(tokens: Iterator["Token"]) -> str:
    rows: list[list[str]] = []
    rule = []
    while (token := next(tokens)).type != "table_close":
        if token.type == "tr_open":
            rows.append([])
        elif token.type in ("th_open", "td_open"):
            cell = _inline_of(tokens, in_table=True)
            rows[-1].append(cell.replace("\\|", "\\Vert ").replace("|", "\\vert "))  # left only in math
        if token.type == "th_open":
            side = str(token.attrGet("style")).removeprefix("text-align:")
            rule.append({"left": ":--", "right": "--:", "center": ":-:"}.get(side, "---"))
    return "\n".join(f"| {' | '.join(row)} |" for row in (rows[0], rule, *rows[1:]))


def _indented(text: str, first: str, rest: str) -> str:
    return first + text.replace("\n", "\n" + rest)


def _inline_of(tokens: Iterator["Token"], *, in_table: bool = False) -> str:
    inline, _closing = next(tokens), next(tokens)
    return _inline(list(_keeping_operators(inline.children or [])), in_table=in_table)


def _keeping_operators(tokens: Sequence["Token"]) -> Iterator["Token"]:
    """CommonMark takes `2*3*4` for emphasis, which would read as 234. Such marks become text."""
    texts = [token.content if token.type == "text" else " " for token in tokens]
    are_text: list[bool] = []
    before = ""
    for index, token in enumerate(tokens):
        if token.tag in ("em", "strong"):
            if token.nesting > 0:
                are_text.append(bool(_NO_EMPHASIS.search(f"{before}\n{token.markup}\n{texts[index + 1]}")))
            if are_text[-1] if token.nesting > 0 else are_text.pop():
                token = token.copy(type="text", nesting=0, content=token.markup)
        before = (before + (token.content if token.type == "text" else " "))[-4:]
        yield token


def _inline(tokens: Sequence["Token"], *, in_table: bool) -> str:
    parts: list[str] = []
    links: list[str] = []
    emphasis: list[tuple[int, Token]] = []
    for token in tokens:
        match token.type:
            case "softbreak" | "hardbreak":
                parts.append("  \n" if parts and parts[-1] != "  \n" else "")
            case "code_inline":
                plain = not _LIVE_CODE.search(token.content) and token.content == token.content.strip()
                parts.append(f"`{token.content}`" if plain else markup.code(token.content))
            case "formula":
                gap = "<span></span>" if parts and parts[-1].endswith("$") else ""  # or two signs would read as one
                parts.append(gap + _math(token.content, token.markup))
            case "link_open":
                links.append(_target(str(token.attrGet("href"))))
                parts.append("[" if links[-1] else "")
            case "link_close":
                target = links.pop()
                parts.append(f"]({target})" if target else "")
            case "image":
                label, target = _text(f"image: {token.content}".rstrip(": ")), _target(str(token.attrGet("src")))
                parts.append(f"[{label}]({target})" if target and not links else label)
            case _ if token.nesting:
                emphasis.append((len(parts), token))
                parts.append(token.markup)
            case _ if token.content:
                lines = _LINE_BREAK.split(token.content) if in_table else [token.content]  # a cell has no other way
                text = "<br>".join(map(_text if links else _text_with_links, lines))
                starts_line = not parts or parts[-1] == "  \n"
                parts.append(_LINE_START.sub(lambda m: f"{m[1]}&#{ord(m[2])};", text) if starts_line else text)
    if any(part.startswith(("<", "&")) or part.endswith((">", ";")) for part in parts):
        for index, token in emphasis:  # next to our escapes, a `*` may no longer count as one
            parts[index] = f"</{token.tag}>" if token.nesting < 0 else f"<{token.tag}>"
    return "".join(parts).replace("![", "&#33;[")


def _text(text: str) -> str:
    return markup.hide_from_mathjax(_SPECIAL.sub(lambda match: f"&#{ord(match[0])};", printable(text)))


def _text_with_links(text: str) -> str:
    """A front end would make a link of a bare address itself, with our escapes in it."""
    pieces = _URL.split(text)
    return "".join(f"[{_text(it)}]({_target(it)})" if index % 2 else _text(it) for index, it in enumerate(pieces))


def _target(url: str) -> str:
    return quote(url, safe="%/:?#=&+,@") if _SAFE_LINK.match(url) else ""


def _math(tex: str, opening: str) -> str:
    tex, dollars = " ".join(tex.split()), "$" if opening in ("$", "\\(") else "$$"
    unescaped = re.sub(r"\\.", "", tex)
    if _LIVE_MATH.search(tex) or "$" in unescaped or unescaped.count("{") != unescaped.count("}"):
        return markup.code(f"{opening}{tex}{formulas.CLOSING[opening]}")
    if tex.endswith("$"):
        tex += "{}"
    # The same to MathJax, and harmless to a front end that reads it as Markdown.
    for live, inert in (("<", r"\lt "), (">", r"\gt "), ("![", "! ["), ("](", "] (")):
        tex = tex.replace(live, inert)
    return f"{dollars}{tex.strip()}{dollars}"


def last_seam(source: str) -> int:
    """Where the last top-level block starts, if nothing that follows can change what comes before it. Else 0."""
    whole_lines = source[: source.rfind("\n") + 1]  # "2" could still become "2. An item of the list above"
    if "\r" in whole_lines.replace("\r\n", ""):
        return 0  # the parser would count lines differently
    lines = whole_lines.split("\n")
    seam, found = 0, dict[str, int]()
    for token in parser().parse(whole_lines, found):
        if token.level == 0 and token.map is not None:
            first = token.map[0]
            if 0 < first <= found.get(formulas.UNFINISHED, first) and not lines[first - 1].strip():
                seam = first
    return sum(len(line) + 1 for line in lines[:seam])
