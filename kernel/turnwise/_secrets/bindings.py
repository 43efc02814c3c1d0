"""Secrets that a text gives to a name: in Python, a `repr`, JSON, YAML, a shell, a URL or a connection string.

`ast` would not do. What is sent is seldom a whole module: it is a traceback, a cell with magics, or code that has been
cut or stands in prose. So this finds each name, and parses only the expression that it is given.
"""

import re
from collections.abc import Iterator

from msgspec import Struct

from turnwise._secrets.names import SOUNDS_SECRET, Needs, Span, meets, needs_of, takes_a_pair

_MAX_ITEMS = 20
_LOOK_BACK = 200
_NAME = re.compile(r"(?<![\w-])[\w-]++")
_GIVEN = re.compile(
    r"""(?P<quote>\\?["']\]?)?(?:
        (?:[ ]*:[ ]*[\w.\[\]]{1,40}(?:[ ]\|[ ]None)?(?=[ ]?=[^=]))? (?P<sign>[ \t]*+(?::=|[=!]=|=>|=|:)[ \t]*+)
        | (?P<comma>,\s{0,100}+(?:default[ ]?=[ ]?)?) | (?P<call>(?=\()) | (?P<space>[ ]is[ ]|[ ]++)
    )""",
    re.VERBOSE,
)
_STRING = re.compile(
    r"""(?isx) (?P<prefix>[rbuf]{0,2}) (?:
        (?P<long>\"{3}|'{3}) (?P<a>.{0,5000}?) (?P=long)
        | (?P<short>["']) (?P<b>(?:\\.|(?!(?P=short))[^\\\n]){0,5000}+) (?:(?P=short)|(?=\n|\Z))
        | \\(?P<escaped>["']) (?P<c>[^\\\n]{0,5000}+) \\(?P=escaped)
    )"""
)
_GAP = re.compile(r"(?:\s|#[^\n]{0,200}+){0,200}+")
_OPENING = re.compile(r"(?:[\w.]{0,40}(?:Auth|SecretStr|quote_plus|quote))?\(|\[")
_OTHER_ITEM = re.compile(r"""[\w.]{1,100}+(?:\([^()\n]{0,100}\)|\[[^\[\]\n]{0,100}\])?+(?! *=)""")
_BARE = re.compile(r"""[^\s"'`\\\[({<=][^\s"'`\\]{0,500}+""")
_EXPRESSION = re.compile(r"[A-Za-z_]\w*+(?:[(\[]|(?:\.[A-Za-z_]\w*+)++(?:[(\[]|$))")
_SCHEME = re.compile(r"(?i)(?:bearer|basic|token) +")
_SETS_OR_DEFAULTS = re.compile(r"""\b(?:getenv|putenv|setenv|environ\.get|setdefault|option|config|set)\(\s*["']$""")
_AMONG_ITEMS = re.compile(r"(?:\(\[|\),\s+)\('$")  # as an OrderedDict or `items()` is shown
_ENV_MAGIC = re.compile(r"%(?:set_)?env +$")
_RENAMES = re.compile(r"\.rename\([^()]*$")
_AFTER_A_USER = re.compile(r"""(?i)\b(?:uid|user|username)["']? *[=:].*\n?.*$""")
# MySQL's clients take the password straight after -p. Docker takes a pair of ports there.
_MYSQL_FLAG = re.compile(
    r"""(?x) (?<![^\s!"'(]) (?:mysql|mariadb) [^\n;|&]{0,200}? [ ]-p (?!\d+:\d)
    (?: '([^'\n]{1,200})' | "([^"\n]{1,200})" | ([^\s"'\\;|&]{4,200}) )"""
)
_TARGETS = re.compile(r"(?m)^[ \t]*+\(?((?:[\w.]++, *+){1,9}+[\w.]++)\)? *+= *+\(?")


class _Literal(Struct, frozen=True):
    """A string in the text, without its quotes."""

    span: Span
    is_template: bool


def find(text: str) -> Iterator[Span]:
    for flag in _MYSQL_FLAG.finditer(text):
        if flag.lastindex and meets(Needs.ANYTHING, flag[flag.lastindex]):
            yield flag.span(flag.lastindex)
    if not SOUNDS_SECRET.search(text.lower()):
        return
    unpacked, done = set(), 0  # where such names end, and where the last secret did
    for targets in _TARGETS.finditer(text):  # user, password = "bob", "…"
        if len(names := targets[1].split(",")) == len(items := _items(text, targets.end())):
            unpacked.add(targets.end(1))
            for target, item in zip(names, items, strict=True):
                yield from _secret_parts(needs_of(target), item, text)
    for name in _NAME.finditer(text):
        is_candidate = SOUNDS_SECRET.search(name[0].lower()) and name.start() >= done and name.end() not in unpacked
        if is_candidate and (given := _GIVEN.match(text, name.end())):
            for start, done in _given_to(name, given, text):
                yield start, done


def _given_to(name: re.Match[str], given: re.Match[str], text: str) -> Iterator[Span]:
    needs, start = needs_of(name[0]), given.end()
    before = text[max(name.start() - _LOOK_BACK, 0) : name.start()]
    if name[0].lower() == "pwd" and _AFTER_A_USER.search(before):  # so it is not the working directory
        needs = Needs.ANYTHING
    if given["call"] is not None:
        if takes_a_pair(name[0]):
            yield from _in_pair(_items(text, start + 1), text)
    elif needs is None or not (_binds(name[0], given, before) or _is_as_in_sql(given, text)):
        return
    elif string := _STRING.match(text, start):
        if _opens(string, given, before):
            yield from _secret_parts(needs, [_literal(string)], text)
    elif opening := _OPENING.match(text, start):
        items = _items(text, opening.end())
        if takes_a_pair(name[0]) and len(items) == 2:
            yield from _in_pair(items, text)
        else:
            yield from (span for item in items for span in _secret_parts(needs, item, text))
    elif not given["comma"]:
        yield from _bare(needs, name[0], given, before, text)


def _binds(name: str, given: re.Match[str], before: str) -> bool:
    """A comma does in `os.getenv("NAME", "…")`, and a space after `--flag` or `%env NAME`."""
    if _RENAMES.search(before):  # the value is a column's new name
        return False
    if given["comma"]:
        return bool(_SETS_OR_DEFAULTS.search(before) or (name.isupper() and _AMONG_ITEMS.search(before)))
    return given["space"] in (None, " is ") or name.startswith("-") or bool(_ENV_MAGIC.search(before))


def _is_as_in_sql(given: re.Match[str], text: str) -> bool:
    """`PASSWORD '…'`. With a quote after the name too, it is an array of words as numpy prints one."""
    return bool(given["space"]) and not given["quote"] and text.startswith("'", given.end())


def _opens(string: re.Match[str], given: re.Match[str], before: str) -> bool:
    """In `input("Your password: ")` the quote ends the string that the name is in."""
    quote = string["short"]
    if given["quote"] or not quote or before.rpartition("\n")[2].count(quote) % 2 == 0:
        return True
    return not re.match(r"[\s),;+%.\]}]|$", string["b"])


def _literal(string: re.Match[str]) -> _Literal:
    group = next(group for group in "abc" if string[group] is not None)
    return _Literal(string.span(group), "f" in string["prefix"].lower() and "{" in string[group])


def _items(text: str, position: int) -> list[list[_Literal]]:
    """The items of a sequence, each as the strings that Python would join. One that is no string has none."""
    items: list[list[_Literal]] = []
    while len(items) < _MAX_ITEMS:
        items.append(item := list[_Literal]())
        position = _after_gap(text, position)
        while len(item) < _MAX_ITEMS and (string := _STRING.match(text, position)):
            item.append(_literal(string))
            position = _after_gap(text, string.end())
        if not item:
            if not (other := _OTHER_ITEM.match(text, position)):
                return items[:-1]
            position = other.end()
        if not text.startswith(",", position):
            break
        position += 1
    return items


def _after_gap(text: str, position: int) -> int:
    gap = _GAP.match(text, position)
    return gap.end() if gap else position


def _in_pair(items: list[list[_Literal]], text: str) -> Iterator[Span]:
    """A user and a password."""
    return _secret_parts(Needs.ANYTHING, items[1] if len(items) == 2 else [], text)


def _secret_parts(needs: Needs | None, literals: list[_Literal], text: str) -> Iterator[Span]:
    for literal in literals:
        start, end = literal.span
        start = scheme.end() if (scheme := _SCHEME.match(text, start, end)) else start
        if needs and not literal.is_template and meets(needs, text[start:end]):
            yield start, end


def _bare(needs: Needs, name: str, given: re.Match[str], before: str, text: str) -> Iterator[Span]:
    """A value without quotes is a secret in `env` or a URL, but in Python it is a variable."""
    start = scheme.end() if (scheme := _SCHEME.match(text, given.end())) else given.end()
    if not (word := _BARE.match(text, start)):
        return
    is_environment = given["sign"] == "=" and name.isupper() and before[-1:] in ("", "\n")
    value = word[0] if is_environment else re.split(r"[&;,|)\]}]", word[0], maxsplit=1)[0].rstrip(".:")
    is_variable = not is_environment and re.fullmatch(r"[A-Za-z_]+\d?", value) and needs_of(value)
    if len(value) < 4 or is_variable or _EXPRESSION.match(value):
        return
    is_argument = before.rstrip().endswith(("(", ",")) or text.startswith((",", ")"), start + len(value))
    is_setting = given["sign"] == "=" or given["space"] == " "
    is_yaml = given["sign"] == ": " and not given["quote"] and value.islower() and _is_whole_line(before, word, text)
    if needs is Needs.ANYTHING and (is_argument or not (is_setting or is_yaml)):
        needs = Needs.ANYTHING if value.isdigit() and len(value) >= 6 else Needs.MIXED
    if meets(needs, value):
        yield start, start + len(value)


def _is_whole_line(before: str, word: re.Match[str], text: str) -> bool:
    return not before.rpartition("\n")[2].strip() and text[word.end() : word.end() + 1] in ("", "\r", "\n")
