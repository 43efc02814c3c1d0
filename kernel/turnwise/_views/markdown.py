"""The model's Markdown, rewritten so that it can only be read.

Front ends differ in how they parse, so finding the dangerous parts with one parser and passing the rest to another is
not safe. Instead we parse, and write everything out again in a small form on which they all agree. Raw HTML is text,
an image is a link, and code that could mean anything else to anybody is written as escaped HTML.
"""

import functools
import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING
from urllib.parse import quote

from turnwise._text import printable
from turnwise._views import markup

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

_MAX_NESTING = 40
_ONLY_WORDS = re.compile(r"(?:(?![\d ])(?:[^\W_]|[ ,.;?!'\"%])++(?:\n\n++|\n?\Z))++")
_LIVE_CODE = re.compile(r"[<$`|\\&\t]|!\[|\]\(|\]:|@@")
_TAKEN_FOR_MATH = re.compile(r"\\\\[(\[]|\\begin\{|@@\d")  # JupyterLab lifts these out even from a fence
_LIVE_MATH = re.compile(
    r"[$`]|(?<!\\)%|@@|\\$|\\(?:href|url|style|class|css|data|html|require|unicode|mml|bbox|color|textcolor|fcolor"
    r"|definecolor|[gex]?def|let|(?:re)?new|provide|Declare|setOptions|includegraphics|toggle|[lrc]lap|math[lrc]lap"
    r"|raise|lower|move|smash|[hm]?skip|m?kern|[hm]space|[Rr]ule|[Ss]pace)"
)
_SPECIAL = re.compile(r"[<>*`\[\]|~$\\\n\t]|&(?=#?\w+;)|@(?=@)|(?<![^\W_])_|_(?![^\W_])")
_LINE_START = re.compile(r"^(\d*)([-+=#: ]|(?<=\d)[.)](?= |$))(?<!\d[-+=#: ])")
_URL = re.compile(r"(https?://[^\s<>\[\]]*[^\s<>\[\].,;:!?)'\"])")
_SAFE_LINK = re.compile(r"(?i)https?://|mailto:|[^:]*$")


@functools.cache
def parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt  # slow, and the simplest answers do without it
    from mdit_py_plugins.dollarmath import dollarmath_plugin

    # Link definitions stay text, since a definition and its use may be in different pieces of an answer.
    options = {"html": False, "maxNesting": _MAX_NESTING}
    return (
        MarkdownIt("commonmark", options)
        .enable(["table", "strikethrough"])
        .disable("reference")
        .use(dollarmath_plugin, allow_labels=False, allow_space=False, allow_digits=False, double_inline=True)
    )


def safe(source: str) -> str:
    source = printable(source)
    if _ONLY_WORDS.fullmatch(source):
        return source.strip()
    tokens = parser().parse(source)
    if any(token.level >= _MAX_NESTING - 1 for token in tokens):  # the parser drops what is deeper
        return fence(source)
    return "\n\n".join(_blocks(iter(tokens)))


def as_html(source: str) -> str:
    """For widgets, which take no Markdown. Images and links are left as their source."""
    from markdown_it import MarkdownIt

    strict = MarkdownIt("commonmark", {"html": False}).disable(["image", "link", "autolink", "reference"])
    return re.sub(r"<(t[hd])\b[^>]*>", r'<\1 style="padding:0 8px">', strict.enable("table").render(source))


def fence(code: str, language: str = "", *, nested: bool = False) -> str:
    code = printable(code).removesuffix("\n")
    if _TAKEN_FOR_MATH.search(code) or (nested and _LIVE_CODE.search(code)):
        return f"<pre><code>{markup.escape(code)}</code></pre>"
    if not re.fullmatch(r"[\w+#.-]+", language) or language.lower().startswith(("mermaid", "math")):
        language = ""  # those are drawn, not shown, and a diagram can fetch images
    ticks = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    return f"{ticks}{language}\n{code}\n{ticks}"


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
                yield fence(token.content, next(iter(token.info.split()), ""), nested=token.level > 0)
            case "math_block":
                yield _math(token.content, "$$")
            case "hr":
                yield "___"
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
        body = re.sub(r"^&#91;([ xX])&#93; ", lambda box: "☐ " if box[1] == " " else "☑ ", body)
        items.append(_indented(body, marker, " " * len(marker)))
    return "\n".join(items)


def _table(tokens: Iterator["Token"]) -> str:
    rows: list[list[str]] = []
    rule = []
    while (token := next(tokens)).type != "table_close":
        if token.type == "tr_open":
            rows.append([])
        elif token.type in ("th_open", "td_open"):
            rows[-1].append(_inline_of(tokens).replace("\\|", "\\Vert ").replace("|", "\\vert "))  # left only in math
        if token.type == "th_open":
            side = str(token.attrGet("style")).removeprefix("text-align:")
            rule.append({"left": ":--", "right": "--:", "center": ":-:"}.get(side, "---"))
    return "\n".join(f"| {' | '.join(row)} |" for row in (rows[0], rule, *rows[1:]))


def _indented(text: str, first: str, rest: str) -> str:
    return first + text.replace("\n", "\n" + rest)


def _inline_of(tokens: Iterator["Token"]) -> str:
    inline, _closing = next(tokens), next(tokens)
    return _inline(inline.children or [])


def _inline(tokens: Sequence["Token"]) -> str:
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
            case "math_inline" | "math_inline_double":
                parts.append(_math(token.content, token.markup))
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
                text = _text(token.content) if links else _text_with_links(token.content)
                starts_line = not parts or parts[-1] == "  \n"
                parts.append(_LINE_START.sub(lambda m: f"{m[1]}&#{ord(m[2])};", text) if starts_line else text)
    if any(part.startswith(("<", "&")) or part.endswith((">", ";")) for part in parts):
        for index, token in emphasis:  # next to our escapes, a `*` may no longer count as one
            parts[index] = f"<{'/' * (token.nesting < 0)}{token.tag}>"
    return "".join(parts).replace("![", "&#33;[")


def _text(text: str) -> str:
    return markup.hide_from_mathjax(_SPECIAL.sub(lambda match: f"&#{ord(match[0])};", printable(text)))


def _text_with_links(text: str) -> str:
    """A front end would make a link of a bare address itself, with our escapes in it."""
    pieces = _URL.split(text)
    return "".join(f"[{_text(it)}]({_target(it)})" if index % 2 else _text(it) for index, it in enumerate(pieces))


def _target(url: str) -> str:
    return quote(url, safe="%/:?#=&+,@") if _SAFE_LINK.match(url) else ""


def _math(tex: str, dollars: str) -> str:
    tex = " ".join(tex.split())
    braces = re.sub(r"\\.", "", tex)
    if not tex or _LIVE_MATH.search(tex) or braces.count("{") != braces.count("}"):
        return markup.code(f"{dollars}{tex}{dollars}")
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
    seam = 0
    for token in parser().parse(whole_lines):
        if token.level == 0 and token.map is not None:
            first = token.map[0]
            if first and not lines[first - 1].strip():
                seam = first
            if token.type == "paragraph_open" and lines[first].lstrip().startswith("$$"):
                break  # a formula whose end has yet to come
    return sum(len(line) + 1 for line in lines[:seam])
