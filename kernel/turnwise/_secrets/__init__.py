"""Finding and masking secrets. This is a net for accidents, and a false alarm hides the user's data.

A secret is found in three ways:

    shapes     it can be nothing but a credential, such as `sk-…` or the password in a URL
    bindings   the text gives it to a name, and `names.is_secret` says so of the two
    known      a variable, the environment or an earlier cell has given it to such a name

Everything here may be called from any thread, and takes time in proportion to the text.
"""

from collections.abc import Iterable, Mapping

from turnwise._secrets import bindings, shapes
from turnwise._secrets.known import KnownSecrets
from turnwise._secrets.names import MASK, Span, is_secret, is_secret_name, is_secret_pair

__all__ = ["MASK", "holds_secret", "is_secret", "is_secret_name", "is_secret_pair", "learn", "mask", "mask_tokens"]

_known = KnownSecrets()  # one for the process, like the environment and the namespace that it learns from


def mask(text: str) -> str:
    """Masking the result again changes nothing."""
    while spans := _find(text):  # a mask in place of a quote can bring out another binding
        text = _replaced(text, spans)
    return text


def holds_secret(text: str) -> bool:
    """Whether `mask` would change it."""
    return bool(_find(text))


def mask_tokens(text: str) -> str:
    """Only what can be nothing but a credential."""
    return _replaced(text, shapes.find(text))


def learn(variables: Mapping[str, object], source: str = "") -> None:
    """From now on, mask the secrets of these variables, this code and the environment wherever they turn up."""
    _known.add_from_environment()
    _known.add_from_variables(variables)
    for start, end in bindings.find(source):
        _known.add(source[start:end])


def _find(text: str) -> list[Span]:
    spans = (*shapes.find(text), *bindings.find(text), *_known.find(text))
    return [(start, end) for start, end in spans if text[start:end] not in MASK]


def _replaced(text: str, spans: Iterable[Span]) -> str:
    parts, position = list[str](), 0
    for start, end in sorted(spans):
        if start > position or not parts:
            parts += (text[position:start], MASK)
        position = max(position, end)
    return "".join([*parts, text[position:]])
