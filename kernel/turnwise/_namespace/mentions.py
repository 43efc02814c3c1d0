"""The variables that a message mentions with `@`, and their parts, as in `@df.price` or `@df["unit price"]`."""

import difflib
import keyword
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any

from msgspec import Struct

from turnwise._errors import TurnwiseError
from turnwise._namespace import members
from turnwise._namespace.glimpse import is_hidden
from turnwise._text import one_line

MAX_ATTACHMENTS = 50
MAX_PROBLEMS = 3
_CODE = re.compile(r"^[ \t]*(`{3,}|~{3,}).*?(?:^[ \t]*\1|\Z)|`[^`\n]+`", re.MULTILINE | re.DOTALL)
_DECORATORS = re.compile(r"(?:^[ \t]*@.*\n)++(?P<defines>[ \t]*(?:async def|def|class) \w+ ?[(:\[])?", re.MULTILINE)
_STEP = re.compile(r"""\.([^\W\d]\w*+)(?!\()|\["([^"\n]{1,200})"\]|\['([^'\n]{1,200})'\]""")
# Not after the first half of an e-mail address, and not the start of a path or a call.
_MENTION = re.compile(
    rf"(?<![A-Za-z0-9_.@/\\+-])@(?P<name>[^\W\d]\w*+)(?P<steps>(?:{_STEP.pattern})*+)(?![/\\(@]|-\w|\.\d)"
    r"(?P<resource>:(?=\S))?"
)
_BEFORE_UNSPACED = re.compile(r"[A-Za-z0-9_]+(?=[\u0e00-\ud7ff])")  # in such scripts the next word follows directly


class Mentioned(Struct):
    """The values by their names as typed, and a sentence for each mention that did not give what it asked for."""

    values: dict[str, Any] = {}
    problems: list[str] = []


def variables(text: str, namespace: Mapping[str, Any], is_file: Callable[[str], bool] = lambda _: False) -> Mentioned:
    found = Mentioned()
    for name, steps, is_resource in dict.fromkeys(_mentions(text)):
        if steps and is_file(name + steps):
            continue
        if (variable := _among(name, namespace)) is not None:
            _follow(variable, namespace[variable], steps if variable == name else "", found)
        elif len(found.problems) < MAX_PROBLEMS and not (is_resource or is_file(name)):
            kind = "variable or file" if steps else "variable"
            found.problems.append(_missing(name + steps, f"there is no such {kind}", _nearest(name, namespace)))
        if len(found.values) > MAX_ATTACHMENTS:
            raise TurnwiseError(f"A message can attach {MAX_ATTACHMENTS} variables, and no more. Nothing was sent.")
    del found.problems[MAX_PROBLEMS:]
    return found


def _mentions(text: str) -> Iterator[tuple[str, str, bool]]:
    """Each name, what follows it, and whether it could be `@server:resource`, which is the CLI's to find."""
    prose = _DECORATORS.sub(lambda run: " " if run["defines"] else run[0], _CODE.sub(" ", text))
    for match in _MENTION.finditer(_normal(prose)):
        if not keyword.iskeyword(match["name"]):
            yield match["name"], match["steps"], match["resource"] is not None


def _follow(path: str, value: Any, steps: str, found: Mentioned) -> None:
    for step in _STEP.finditer(steps):
        if is_hidden(path, value):  # a part of a secret is one too
            break
        typed = step[1] or step[2] or step[3]
        spellings = {_normal(name): name for name in members.names(value)}
        name = _among(typed, spellings) or typed
        if (member := members.get(value, spellings.get(name, name))) is not members.ABSENT:
            path, value = path + step[0].replace(typed, name), member
        elif members.is_computed(value, name):
            found.problems.append(f"@{path}{step[0]} would run code, so @{path} was attached instead.")
            break
        else:
            nearest = _nearest(name, spellings)
            spelt = nearest and path + (f".{nearest}" if nearest.isidentifier() else f'["{nearest}"]')
            found.problems.append(_missing(path + step[0], f"{path} has no {name}", spelt))
            return
    found.values[path] = value


def _normal(text: str) -> str:
    return unicodedata.normalize("NFKC", text)  # as Python does for its names


def _among(word: str, names: Collection[str]) -> str | None:
    latin = _BEFORE_UNSPACED.match(word)
    return next((name for name in (word, latin and latin[0]) if name and name in names), None)


def _nearest(word: str, names: Iterable[str]) -> str | None:
    by_folded = {name.casefold(): name for name in names}
    return next((by_folded[it] for it in difflib.get_close_matches(word.casefold()[:100], by_folded, 1)), None)


def _missing(typed: str, reason: str, nearest: str | None) -> str:
    line = one_line(f"@{typed} was not attached: {reason}.", 300)
    return f"{line} Did you mean @{nearest}?" if nearest else line
