"""The one notion of a secret: a name says how much its value must look like one.

To a data scientist a token is a word and a key is a column, so those names prove nothing alone.
"""

import enum
import functools
import re

MASK = "[masked]"
Span = tuple[int, int]


class Needs(enum.Enum):
    """What a value must be, to be a secret under some name."""

    ANYTHING = enum.auto()  # password, api_key
    MIXED = enum.auto()  # pass, pwd: not a plain word or number
    LONG = enum.auto()  # token, auth: mixed, and longer than a word
    RANDOM = enum.auto()  # key


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


SOUNDS_SECRET = re.compile(r"pass|pw|secret|token|key|auth|cred|cookie|login")  # in lower case: a quick first look
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_SUFFIXES = _words("hash value str string b prod dev test staging old new")
_QUESTIONS = _words("is has use show need needs require requires reset forgot n num")
_ALWAYS = re.compile(
    r"(?:pass(?:words?|wd|phrase)|secret|(?:api|access|secret|private)key|(?:api|access|auth)token)$",
)
_NEEDS = {
    **dict.fromkeys(("pass", "pw", "pwd"), Needs.MIXED),
    **dict.fromkeys(_words("token auth login authorization cookie credential credentials creds secrets"), Needs.LONG),
    "key": Needs.RANDOM,
}
# Before `key`, `token` or `pass`, these words settle the matter one way or the other.
_OF_A_SERVICE = _words(
    "api access auth secret private signing encryption license bearer refresh oauth bot admin root db database sql "
    "mysql pg postgres mongo redis smtp ftp sftp ssh proxy mail email anthropic openai gemini aws azure gcp github gh "
    "gitlab hf huggingface kaggle wandb slack stripe mapbox databricks snowflake"
)
_OF_DATA = _words(
    "join sort group merge primary foreign surrogate partition row record hash cache index lookup object public "
    "customer order product idempotency page next continuation"
)
_STAND_IN = re.compile(
    r"""(?ix) [\s*•.x_-]* | \[masked\] | <.*> | \$?\{.*\} | \$\(.*\) | (?-i:\$[A-Z_]+|\$[a-z_]+)
    | %\(\w+\)s | %s | %\w+%
    | (?:your|my|enter|insert|paste|replace)[ _-].*here | your[ _-].* | .*\.\.\.
    | none | null | nan | true | false | yes | no | n/a | unknown | missing | required | optional | redacted | hidden
    | auto | default | dummy | example | placeholder | scripted | changeme | password | secret
    | <?na>? | nat | str | (?:large_)?string (?:\[\w+\])? | text | (?:character[ ]varying|varchar) (?:\(\d+\))? | bytes
    | object | category | cat | bool | u?int\d* | float\d* | [iuf]\d\d | utf8 | count | nunique | first | last"""
)
_PATH = re.compile(r"(?![A-Za-z0-9+/=]{40,}$)(?:~|\.{0,2})/.*|[A-Za-z]:\\.*|.*\.(?:json|pem|txt|csv|parquet|ya?ml)")
_CHANGE_OF_KIND = re.compile(r"\d(?=[A-Za-z])|[A-Za-z](?=\d)|[a-z](?=[A-Z])")
_NUMBER = re.compile(r"(?P<whole>[0-9]{1,30})(?:\.0+)?|-?[0-9]{0,30}\.?[0-9]{1,30}(?:e[+-][0-9]+)?%?")
_JUDGED_CHARACTERS, _LONGEST_HEADING = 200, 60


def is_secret(name: object, value: object) -> bool:
    """Whether this text or number is a secret, given what it is called."""
    if (needs := needs_of(name)) is None:
        return False
    if issubclass(type(value), int) and isinstance(value, int):
        return needs is Needs.ANYTHING and int.__ge__(value, 100_000)  # a smaller one is a count
    if issubclass(type(value), bytes | bytearray) and isinstance(value, bytes | bytearray):
        value = memoryview(value)[:_JUDGED_CHARACTERS].tobytes().decode("latin-1")
    return issubclass(type(value), str) and isinstance(value, str) and meets(needs, value)


def names_a_secret_column(name: object) -> bool:
    """A column of tokens or keys is data, however random it looks. So is one whose heading is a question."""
    is_short = type(name) is str and len(name) <= _LONGEST_HEADING and len(name.split()) <= 3
    return is_short and needs_of(name) in (Needs.ANYTHING, Needs.MIXED)


def is_secret_in_column(name: object, value: str) -> bool:
    """The value as it is printed, so that it may be a number."""
    if number := _NUMBER.fullmatch(value):
        return number["whole"] is not None and is_secret(name, int(number["whole"]))
    return is_secret(name, value)


def takes_a_pair(name: object) -> bool:
    return type(name) is str and name.lower().endswith(("auth", "login", "credential", "credentials", "creds"))


def needs_of(name: object) -> Needs | None:
    """None if nothing of this name is a secret."""
    return _needs_of(name[-100:]) if type(name) is str else None


@functools.lru_cache(maxsize=4096)
def _needs_of(name: str) -> Needs | None:
    if not SOUNDS_SECRET.search(name.lower()):
        return None
    words = [word.lower() for word in _WORD.findall(name)]
    while words and words[-1] in _SUFFIXES:
        words.pop()
    if not words or words[0] in _QUESTIONS:
        return None
    before, last = ["", *words][-2:]
    if _ALWAYS.search(last) or (before in _OF_A_SERVICE and last in ("key", "token", "pass", "pw", "pwd")):
        return Needs.ANYTHING
    return None if before in _OF_DATA else _NEEDS.get(last)


def meets(needs: Needs, value: str) -> bool:
    value = str.__getitem__(value, slice(_JUDGED_CHARACTERS))  # a subclass's own code is not run
    if is_stand_in(value):
        return False
    if needs is Needs.ANYTHING:
        return True
    is_mixed = re.fullmatch(r"(?a)(?=.*[A-Za-z])(?=.*[\d!@#$%^&*])[!-~]{6,}", value) and "://" not in value
    if not is_mixed or needs is Needs.MIXED:
        return bool(is_mixed)
    changes = 0 if needs is Needs.LONG else min(max(len(value) / 5, 3), 6)
    return len(value) >= 12 and len(_CHANGE_OF_KIND.findall(value)) >= changes


def is_stand_in(value: str) -> bool:
    """It is written where a secret would go, or says where one is kept."""
    names_a_variable = re.fullmatch(r"[A-Z]+(?:_[A-Z]+)+", value) and needs_of(value)
    return bool(names_a_variable or _STAND_IN.fullmatch(value) or _PATH.fullmatch(value))
