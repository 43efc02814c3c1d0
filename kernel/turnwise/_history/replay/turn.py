"""A recorded turn, and what it rested on."""

import hashlib
import json
from collections.abc import Callable, Iterator
from enum import StrEnum
from typing import TypeVar

from msgspec import Struct

from turnwise._driver import events as e
from turnwise._driver.effects import Kind
from turnwise._session.content import Finished
from turnwise._session.exchange import Checkpoint, Exchange, Origin, TurnKind

UNPROMPTED = "unprompted"  # the question of a turn that the CLI started
Content = TypeVar("Content", bound=e.Content)


class About(StrEnum):
    """What a fact is about. The values are stored."""

    SETTING = "setting"
    ATTACHMENT = "attachment"
    FILE = "file"
    VARIABLE = "variable"  # one that Claude had described
    VARIABLES = "variables"  # their list
    OUTLINE = "outline"  # of the notebook
    CELLS = "cells"  # those that Claude read or ran
    OUTPUTS = "outputs"  # of cells that the user ran
    PYTHON = "python"  # what Claude's own gave
    RULES = "rules"  # those that bear on a call which was denied
    OTHER = "other"  # never checked


class Fact(Struct, frozen=True, omit_defaults=True):
    """One thing that Claude saw: a digest of it, or one for each of its parts."""

    about: About
    subject: str = ""
    digest: str = ""
    parts: dict[str, str] = {}
    call: str = ""  # the tool call that showed it, unless it came with the message
    unchecked: str = ""  # why there is no digest of the whole


class ToldCell(Struct, frozen=True, omit_defaults=True):
    """One run of a Python cell that Claude heard of."""

    digest: str
    id: str | None = None
    binds: dict[str, str] = {}
    failed: bool = False


class FileEdit(Struct, frozen=True):
    """A change that Claude made to a file."""

    path: str
    before: str
    after: str


class Turn(Struct, frozen=True, kw_only=True):
    """Claude had seen the turn `after` and all that it had seen, and `then` the turns with these gists."""

    id: str
    question: str  # a digest. In format 1 it also covers all that the turn rested on
    gist: str  # a digest of the question, the answer and what that rested on
    after: str | None
    then: tuple[str, ...] = ()
    origin: Origin | None = None
    replaces: str | None = None  # a turn that proved stale only once its Python had run
    facts: tuple[Fact, ...] = ()
    told: tuple[ToldCell, ...] = ()  # along with the message
    told_is_all: bool = False  # or else the cells of the turn `after` come before them
    ran: tuple[ToldCell, ...] = ()  # by Claude
    file_edits: tuple[FileEdit, ...] = ()
    kind: TurnKind
    prompt: str
    answer: str
    checkpoint: Checkpoint | None
    usage: Finished
    contents: tuple[e.Content, ...]
    version: int = 2

    def all(self, kind: type[Content]) -> Iterator[Content]:
        return (it for it in self.contents if isinstance(it, kind))

    def as_exchange(self, sent: Kind | None, prompt: str, origin: Origin) -> Exchange:
        """Built from what the user typed and is shown, so that a file cannot tell the model anything unseen."""
        kind: TurnKind = "unprompted" if sent is None else "message" if sent is Kind.MESSAGE else "command"
        if kind == "command" and prompt.split()[0] == "/clear":
            kind = "clear"
        said = "".join([it.text for it in self.all(e.Text) if it.parent is None][-1:])
        return Exchange(None, kind, prompt, said, self.checkpoint, self.usage.cost, id=self.id, origin=origin)


class Question(Struct, frozen=True):
    """A message or a command, and all that is known of it before it is answered."""

    digest: str
    text: str
    origin: Origin
    facts: tuple[Fact, ...]
    told: tuple[ToldCell, ...]
    fits: Callable[[str], bool]  # whether an answer has the type that it asks for


def short_digest(*parts: object) -> str:
    """Of whatever JSON can hold."""
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]
