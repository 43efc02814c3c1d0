"""Text stays text. The checks render our output with other parsers, and with raw HTML allowed."""

import itertools
import re
from html.parser import HTMLParser
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from nbconvert.filters import markdown2html_mistune

from support.answers import ANSWERS
from support.screen import Screen
from turnwise._driver import events as e
from turnwise._session.content import Finished
from turnwise._views import markdown

HARMLESS = (
    "p a em strong s del code pre span div br hr ul ol li blockquote h1 h2 h3 h4 h5 h6 table thead tbody tr th td"
)
FRAGMENTS = [
    *(
        "![a](http://x/i.png)",
        "![a][r]",
        "[r]: http://x/i.png",
        "<img src=x onerror=a()>",
        "<script>",
        "<style>",
        "</pre>",
    ),
    *("[a](javascript:a())", "[a](javascript&amp;colon;a)", "<http://x>", "http://x/a", "&lt;img src=x&gt;", "&#10;"),
    *("```", "~~~", "`", "``", "$", "$$", "\\", "!", "[", "]", "(x)", "<", ">", "|", "|-|-|", "- ", "1. ", "> ", "# "),
    *("*", "**", "_", "\n", "\n", "\n\n", "\r", "    ", "\t", " ", "word", "words " * 80, "mermaid", "\\begin{a}"),
    *("\\(", "\\)", "\\[", "\\]", "\\$", "<br>", "x^2", "\n  ```\n", "</li>", "2019. ", "a|b\n-|-\n", "C:\\"),
]
hostile = st.lists(st.sampled_from(FRAGMENTS), max_size=25).map("".join)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.elements, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def rendered(source):
    return Page(MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(source))


@settings(max_examples=300)
@given(hostile, st.lists(st.integers(0, 1500), max_size=6))
def test_any_markdown_split_anywhere_neither_fetches_nor_runs(text, cuts):
    screen, edges = Screen(), [0, *sorted(cuts), len(text)]
    for start, end in itertools.pairwise(edges):
        screen.feed(e.TextDelta(text[start:end]))
    screen.feed(e.Text(text), Finished())
    for source in {*screen.everything_sent, screen.markdown}:
        for tag, attributes in rendered(source).elements + Page(markdown2html_mistune(source)).elements:
            assert tag in HARMLESS.split(), source
            assert set(attributes) <= {"href", "class", "id", "start"} or tag in ("th", "td"), source
            assert not attributes.get("href", "").lower().startswith("javascript:"), source
    assert screen.plain.split() == text.replace("\r\n", "\n").replace("\r", "⟨U+000D⟩").split()


@given(hostile.map(lambda code: code.replace("\r", "")), st.sampled_from(["", "> ", "  "]))
def test_code_keeps_every_character(code, container):
    fenced = f"{'~' * 90}\nfirst\n{code}\nlast\n{'~' * 90}"
    source = "-\n" * (container == "  ") + "\n".join(container + line for line in fenced.split("\n"))
    assert rendered(markdown.safe(source)).text.strip() == f"first\n{code}\nlast"


@pytest.mark.parametrize(
    "source",
    [
        "# Title\n\nSome **bold**, *italic*, ~~struck~~ and `code`, with snake_case and 2 * 3.",
        "**R**ecency, (*this*), **a**/**b**, ***both***, __two words__ and 这是**重要**的",
        "1. one\n1. two\n1. three, in snake\\_case\\*",
        "3. one\n4. two\n   - nested\n   - list\n\n> quoted\n>\n> twice",
        "| a | b |\n|:--|--:|\n| x \\| y | [link](https://example.com/?a=1&b=2) |",
        "1\\. not a list, \\# not a heading, a < b & c, C:\\\\path, `<b>`, **$5**",
    ],
)
def test_ordinary_markdown_means_what_it_meant(source):
    def meaning(page):
        return [it for it in page.elements if it[0] != "span"], page.text

    assert meaning(rendered(markdown.safe(source))) == meaning(rendered(source))


@pytest.mark.parametrize(
    ("source", "result"),
    [
        ("$5 and $10", "<span>&#36;</span>5 and <span>&#36;</span>10"),
        ("so $x^2$ grows", "so $x^2$ grows"),
        ("$$\na<b\n$$", "$$a\\lt b$$"),
        ("$\\href{a}{b}$", "<code>&#36;&#92;href{a}{b}&#36;</code>"),
        ("![a plot](https://example.com/p.png)", "[image: a plot](https://example.com/p.png)"),
        ("```mermaid\nA\n```", "```\nA\n```"),
        ("\\(a\\)\\(b\\)", "$a$<span></span>$b$"),
        ("So:\n$$\na\n- b\n=\nc\n$$", "So:\n\n$$a - b = c$$"),
        ("\\(\\href{a}{b}\\)", "<code>&#92;(&#92;href{a}{b}&#92;)</code>"),
        ("- [x] done", "- ☑ done"),
    ],
)
def test_money_math_and_images(source, result):
    assert markdown.safe(source) == result


@pytest.mark.parametrize(("answer", "reads"), ANSWERS.items())
def test_only_a_formula_is_left_for_the_typesetter(answer, reads):
    typeset = re.sub(r"(?<!\\)(\$\$?)(?:\\.|[^$])+\1", "⟦⟧", markdown.safe(answer))  # other dollars are entities
    assert " ".join(rendered(typeset.replace("<br>", " ")).text.split()) == reads


@pytest.mark.parametrize(
    ("source", "sealed"),
    [
        ("one\n\n$$\n\nx\n\ny\n", "one\n\n"),
        ("one\n\nSo\n\\[\n\nx\n", "one\n\n"),
        ("$$ never closed\n\ntwo\n\nthree\n", "$$ never closed\n\ntwo\n\n"),
    ],
)
def test_only_a_formula_that_could_still_end_holds_back_sealing(source, sealed):
    assert source[: markdown.last_seam(source)] == sealed


@pytest.mark.parametrize("container", ["", "> ", "  "])
@pytest.mark.parametrize(
    ("row", "first"),
    [
        ("| $P(A|B)$ | 0.31 | 120 |", "$P(A\\vert B)$"),
        ("|$P(A | B)$|0.31|120|", "$P(A \\vert  B)$"),
        ("`a | b` | 0.31 | 120", "a | b"),
        ("| mean |error| | 0.31 | 120 |", "mean |error|"),
        ("| a \\| b, Pr(>|t|) | 0.31 | 120 |", "a | b, Pr(>|t|)"),
        ("| a | 0.31 | 120 | |", "a"),
    ],
)
def test_a_bar_in_a_cell_moves_no_number_to_another_column(row, first, container):
    lines = ["| quantity | value | n |", "|---|---|---|", row]
    source = "-\n" * (container == "  ") + "\n".join(container + line for line in lines)
    assert rendered(markdown.safe(source)).text.strip().splitlines()[-3:] == [first, "0.31", "120"]
    assert Page(markdown.as_html(source)).text.strip().splitlines()[-2:] == ["0.31", "120"]


def test_a_table_with_a_row_that_cannot_fit_is_shown_as_written():
    table = "| a | b |\n|---|---|\n| $5 | $10 | $20 |\n| 1 | 2 |"
    assert markdown.safe(f"{table}\n\nafter") == f"```\n{table}\n```\n\nafter"


def test_nesting_too_deep_to_parse_loses_no_text():
    assert "deep" in markdown.safe("> " * 500 + "deep")


@settings(max_examples=300)
@given(st.lists(st.sampled_from([*"ab1é ,.:;?!'\"%\n", "\n\n", "http", "www.", "1."]), max_size=12).map("".join))
def test_plain_words_read_the_same_without_the_parser(text):
    quick = markdown.safe(text)
    with mock.patch.object(markdown, "_ONLY_WORDS", re.compile("(?!)")):
        parsed = markdown.safe(text)
    assert markdown2html_mistune(quick) == markdown2html_mistune(parsed)
