"""The masking step, and the switch that turns it off."""

import re
from collections.abc import Callable, Iterable
from typing import Any

from turnwise._secrets import bindings, names, shapes, tables
from turnwise._secrets.known import KnownValues
from turnwise._secrets.names import MASK, Span

# A picture, in which a short value can turn up by chance.
_BASE64 = re.compile(r"(?:data:[\w/+.-]{1,50};base64,)?[A-Za-z0-9+/]{6000,}+={0,2}\n?")

# One of each for the process, like the environment and the namespace that they are about.
_known = KnownValues()
_is_on = True


def set_masking(is_on: bool) -> None:
    global _is_on
    _is_on = is_on


def is_masking() -> bool:
    return _is_on


def learn(values: Iterable[str]) -> None:
    """From now on, mask these wherever they turn up."""
    _known.add(values)


def not_yet_learnt(values: set[str]) -> set[str]:
    """So that a long column is not judged again, value by value, each time that it is searched."""
    return values - _known.values


def learn_from_code(source: str) -> None:
    learn(source[start:end] for start, end in bindings.find(source))


def mask(text: str) -> str:
    """Masking the result again changes nothing. Mask before cutting, since a cut can part a secret from its name."""
    while spans := _find(text):  # a mask in place of a quote can bring out another binding
        text = _replaced(text, spans)
    return text


def mask_values(text: str) -> str:
    """Without going by names. It is for HTML and scripts, where `token = …` is the program's own business."""
    return _replaced(text, _find(text, by_name=False))


def mask_tokens(text: str) -> str:
    """Only what can be nothing but a credential."""
    return _replaced(text, shapes.find(text)) if _is_on else text


def mask_json(value: Any, mask_text: Callable[[str], str] = mask, name: object = None) -> Any:
    """A copy of the same shape, with each text masked. A key counts as the name of its value."""
    match value:
        case str() if is_secret(name, value):
            return MASK
        case str():
            return value if _BASE64.fullmatch(value) else mask_text(value)
        case list() | tuple():
            return [mask_json(item, mask_text, name) for item in value]
        case dict():
            return {key: mask_json(item, mask_text, key) for key, item in value.items()}
    return value


def holds_secret(text: str) -> bool:
    """Whether `mask` would change it."""
    return bool(_find(text))


def secrets_in(text: str, *, by_name: bool = True) -> set[str]:
    return {text[start:end] for start, end in _find(text, by_name=by_name)}


def is_secret(name: object, value: object) -> bool:
    """Whether this text or number is to be masked, given what it is called."""
    return _is_on and names.is_secret(name, value)


def is_secret_pair(name: object, value: Any) -> bool:
    """Whether it is a user and a password, as in `auth = ("bob", "…")`."""
    is_pair = type(value) in (tuple, list) and len(value) == 2
    return is_pair and names.takes_a_pair(name) and is_secret("password", value[1])


def is_secret_name(name: object) -> bool:
    """Whether the name is enough, whatever it holds."""
    return _is_on and names.needs_of(name) is names.Needs.ANYTHING


def _find(text: str, *, by_name: bool = True) -> list[Span]:
    if not _is_on:
        return []
    spans = [*shapes.find(text), *_known.find(text)]
    if by_name:
        spans += (*bindings.find(text), *tables.find(text))
    return [(start, end) for start, end in spans if text[start:end] not in MASK]


def _replaced(text: str, spans: Iterable[Span]) -> str:
    parts, position = list[str](), 0
    for start, end in sorted(spans):
        if start > position or not parts:
            parts += (text[position:start], MASK)
        position = max(position, end)
    return "".join([*parts, text[position:]])
