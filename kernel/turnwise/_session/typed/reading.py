"""The one value in a reply. Numbers with a fraction or an exponent are read as `Decimal`, so that no digit is lost.

A reply is JSON, or one word with no quotes, or prose around one JSON value. A value in prose must be unmistakable, so
`It is not 42` and `See [1]` hold none. Where the prose may hold a second answer, choosing would be a guess.
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from decimal import Decimal
from typing import Any, NamedTuple

_STRING = r'"(?:[^"\\\n]|\\.)*+"'
_SCALAR = rf"{_STRING}|-?[0-9][0-9.eE+-]*+|true|false|null"
_VALUE_START = re.compile(rf"^[ \t]*+(?P<scalar>{_SCALAR})[ \t\r]*+$|[\[\]{{}}]", re.MULTILINE)
_BRACKET = re.compile(rf"{_STRING}?|[\[\]{{}}]")  # or a string, which may hold some
_GOES_ON = re.compile(r"[ \t,]*+\w")
_FENCE = r"```(?:(?:json|text|plaintext|python)?[ \t\r]*+\n|json)?(.+)```"
_WRAPPED = re.compile(rf"{_FENCE}|\*\*(.+)\*\*|`(.+)`|\*(?P<starred>.+)\*|(?P<quoted>'.+'|“.+”)", re.DOTALL | re.I)
_MAX_WRAPPINGS = 4
_CONSTANTS = {"true": True, "false": False, "null": None, "none": None}
_NUMBER = re.compile(r"[-+]?(?:(?:0|[1-9][0-9]*+)(?:\.[0-9]++)?|\.[0-9]++)(?:[eE][-+]?[0-9]{1,4})?")
_FIGURE = r"-?\d++(?:[-.,:/]\d++)*+"
_RETRACTION = re.compile(r"\b(?:i meant\b|correction:)", re.IGNORECASE)
_WORD_AND_SEQUEL = re.compile(r"(?P<word>\w++)(?=[\"`*:]*+(?P<sequel>(?:(?<![.,;])[ \t]++\S{1,80}+){1,4}))")


class Misfit(ValueError):
    """Why a reply does not fit, a line for each reason. The user reads it, and so does Claude on a retry."""


class TrimmedWord(str):
    """It can be a date or a boolean, but not free text: in `Inc.` and `*.csv*` the marks may be a part of it."""


class _Span(NamedTuple):
    """What may be a value, in prose."""

    text: str
    end: int
    starts_line: bool
    is_value: bool  # unmistakably

    def competes_with(self, answer: "_Span") -> bool:
        """A list that the reasoning mentions on its way to an object does not."""
        return self.text[0] == answer.text[0] or (self.is_value and (self.starts_line or self.end > answer.end))


def readings(reply: str, choices: Collection[str]) -> list[Any]:
    """What the reply says. Only a word with no quotes has two readings: `2024` is a number, or else that text.

    `choices` are the texts that the type's literals and enums allow, folded.
    """
    text = reply.removeprefix("\ufeff").strip()
    is_sentence = is_starred = is_quoted = False
    for _ in range(_MAX_WRAPPINGS):
        if folded(text) in choices:
            return [text] if is_quoted else _of_word(text, choices)
        if wrapped := _WRAPPED.fullmatch(text):
            inner = (wrapped["quoted"][1:-1] if wrapped["quoted"] else "".join(wrapped.groups(""))).strip()
            if text[0] in inner and not inner.startswith(text[0]):  # two marked parts, and not one
                break
            text = inner
            is_starred |= bool(wrapped["starred"])
            is_quoted |= bool(wrapped["quoted"])
        elif text.endswith(".") and not is_sentence:
            text, is_sentence = text[:-1], True
        else:
            break
    if re.fullmatch(r'[^\s"\[{]++', text) and not text.startswith(("`", "*", "'")):
        word = TrimmedWord(text) if is_sentence or is_starred else text
        return [word] if is_quoted else _of_word(word, choices)
    if re.fullmatch(_STRING, text):
        return [_parsed(text)]
    return [_in_prose(text, choices)]


def number_in(text: str) -> int | Decimal | None:
    """Only where it has one meaning, so not for `1,200`, `007` or `12%`."""
    if not _NUMBER.fullmatch(text):
        return None
    return int(text) if re.fullmatch(r"[-+]?[0-9]{1,4000}", text) else Decimal(text)


def folded(text: str) -> str:
    return " ".join(text.casefold().split())


def _of_word(word: str, choices: Collection[str]) -> list[Any]:
    name = folded(word)
    if (number := number_in(word)) is not None:
        return [number, word]
    if name not in _CONSTANTS:
        return [word]
    if name in choices:
        return [_CONSTANTS[name], word] if word in ("true", "false", "null") else [word]
    return [None] if _CONSTANTS[name] is None else [_CONSTANTS[name], word]


def _in_prose(text: str, choices: Collection[str]) -> Any:
    spans = list(_spans(text))
    answer = max((span for span in spans if span.is_value), key=lambda span: span.starts_line, default=None)
    if answer is None:
        raise Misfit("no JSON value stands by itself")
    value = _parsed(answer.text)
    rivals = {span.text for span in spans if span.competes_with(answer)} - {answer.text}
    if rivals and not _all_say(value, rivals):
        raise Misfit("there is more than one value")
    goes_back_on = _goes_back_on_a_field if isinstance(value, dict | list) else _goes_back_on
    if goes_back_on(value, text[answer.end :], choices):
        raise Misfit("the words after the value name another")
    return value


def _spans(text: str) -> Iterator[_Span]:
    """Each scalar on a line of its own, and each outermost pair of brackets, whether or not it holds JSON."""
    position, is_code = 0, False
    while found := _VALUE_START.search(text, position):
        if found["scalar"]:
            position = found.end()
            yield _Span(found["scalar"], position, starts_line=True, is_value=True)
            continue
        if found[0] in "]}":
            raise Misfit(f"not valid JSON: a {found[0]} closes nothing")
        before, position = text[position : found.start()], _end_of_brackets(text, found.start())
        brackets = text[found.start() : position]
        is_code = bool(re.match(r"[\w)]", before[-1])) if before else is_code  # such as df["a"][0]
        if is_code or text.startswith("(", position):  # or a link
            continue
        lead = before.rstrip(" \t*`")[-1:]
        starts_line = lead == "\n" or found.start() == 0
        is_set_apart = (starts_line or lead == ":") and not _GOES_ON.match(text, position)
        yield _Span(brackets, position, starts_line, is_value=is_set_apart or '"' in brackets)


def _end_of_brackets(text: str, start: int) -> int:
    depth = 0
    for token in _BRACKET.finditer(text, start):
        depth += (token[0] in "[{") - (token[0] in "]}")
        if depth == 0:
            return token.end()
    return len(text)


def _all_say(value: Any, texts: set[str]) -> bool:
    try:
        return {repr(_parsed(text)) for text in texts} == {repr(value)}  # since 1 == True
    except Misfit:
        return False


def _goes_back_on(value: Any, closing: str, choices: Collection[str]) -> bool:
    """Whether closing words name another scalar of its kind, as in `Sorry, I meant 43`."""
    listed = "|".join(map(re.escape, sorted(filter(None, choices), key=len, reverse=True)))
    said = folded(value if isinstance(value, str) else str(value))
    kinds = [rf"(?<!\w)(?:{listed})(?!\w)"] if listed else []
    if value is None or isinstance(value, bool):
        kinds.append(r"\b(?:true|false)\b")
    if isinstance(value, bool):
        kinds.append(rf"\b{'no' if value else 'yes'}(?=[.,!]|$)")
    if said not in choices and not isinstance(value, bool):
        if value is None or isinstance(value, str):
            kinds.append(r'"[^"]*+"')
        if value is None or re.search(r"\d", said):
            kinds.append(_FIGURE)
    others = {mention.strip('"') for mention in re.findall("|".join(kinds), folded(closing))} - {said}
    return any(type(value) not in (int, Decimal) or number_in(other) != value for other in others)


def _goes_back_on_a_field(value: Any, closing: str, choices: Collection[str]) -> bool:
    """As in `Sorry, quantity should be 3`. A figure by itself does not count, since it may be a total or a length."""
    if _RETRACTION.search(closing):
        return True
    by_key = defaultdict[str, set[Any]](set)
    for key, scalar in _fields(value) if closing else ():
        by_key[folded(key)].add(scalar)
    return any(
        all(_goes_back_on(scalar, found["sequel"], choices) for scalar in scalars)
        for found in _WORD_AND_SEQUEL.finditer(closing)
        if (scalars := by_key.get(folded(found["word"])))
    )


def _fields(value: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    """Each scalar in it, with the nearest key."""
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _fields(item, name)
    elif isinstance(value, list):
        for item in value:
            yield from _fields(item, key)
    else:
        yield key, value


def _parsed(text: str) -> Any:
    try:
        return json.loads(text, parse_float=Decimal, parse_constant=_refuse_constant, object_pairs_hook=_object)
    except (ValueError, ArithmeticError) as error:
        raise Misfit(f"not valid JSON: {error}") from None


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not a number")


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(fields := dict(pairs)) < len(pairs):
        raise ValueError(f'the key "{Counter(key for key, _ in pairs).most_common(1)[0][0]}" is given twice')
    return fields
