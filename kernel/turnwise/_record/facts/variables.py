"""Facts about the user's variables: one that was attached or described, and their list. For a cell's thread."""

import re
from typing import Any

from turnwise._jupyter.shell import Shell
from turnwise._namespace.describe import Description, describe, has_failed, summary
from turnwise._namespace.glimpse import is_hidden
from turnwise._record.cell_run import CellRun, source_digest
from turnwise._record.facts.kind import ABSENT, TOO_OLD, FactKind, Recheck, changed_since_seen, steady
from turnwise._record.names import words_in
from turnwise._record.outgoing import Attachment
from turnwise._record.recorded import Fact, short_digest
from turnwise._record.values.digest import Digest, digest
from turnwise._secrets import mask

_PLAIN = "plain"
_UNKNOWN = "unknown"  # the digest of a value that can be neither shown nor read


class VariableFacts(FactKind):
    """A variable that Claude had described."""

    about = "variable"

    def __init__(self, shell: Shell) -> None:
        self._shell = shell

    def capture(self, name: str) -> Fact:
        if name not in (variables := self._shell.variables()):
            return Fact(self.about, name, ABSENT)
        return of_value(self.about, name, variables[name], describe(name, variables[name]))

    def check(self, fact: Fact, recheck: Recheck) -> str | None:
        change = _difference(f"`{fact.subject}`", fact.digest, self.capture(fact.subject).digest)
        return None if change and recheck.is_out_of_step(fact.subject, fact.call) else change

    def change_behind(self, fact: Fact, recheck: Recheck) -> str | None:
        name = fact.subject.removeprefix("@")
        now = self.capture(name).digest if name.isidentifier() else ABSENT
        change = _difference(name, fact.digest, now) if now != ABSENT else None
        return changed_since_seen(fact.subject) if change else None

    def is_outdated(self, fact: Fact) -> bool:
        return _is_outdated(fact.digest)


class AttachmentFacts(FactKind):
    """A variable, a part of one or a failed cell that came with the message."""

    about = "attachment"

    def __init__(self, shell: Shell) -> None:
        self._variables = VariableFacts(shell)

    def capture(self, attachment: Attachment) -> Fact:
        if isinstance(cell := attachment.value, CellRun):
            seen = short_digest(source_digest(cell.source or cell.text), steady(mask(cell.error)))
            return Fact(self.about, "the failed cell", seen)
        return of_value(self.about, attachment.title, attachment.value, attachment)

    def check(self, fact: Fact, recheck: Recheck) -> str | None:
        name = re.match(r"@(\w+)", fact.subject)
        change = _difference(fact.subject, fact.digest, recheck.with_message(fact))
        return None if change and name and recheck.is_out_of_step(name[1], "") else change

    def change_behind(self, fact: Fact, recheck: Recheck) -> str | None:
        return self._variables.change_behind(fact, recheck)

    def is_outdated(self, fact: Fact) -> bool:
        return fact.subject.startswith("@") and self._variables.is_outdated(fact)


class VariableListFacts(FactKind):
    """Every name, with a glimpse of its value."""

    about = "variables"

    def __init__(self, shell: Shell) -> None:
        self._shell = shell

    def capture(self) -> Fact:
        lines = {name: summary(name, value) for name, value in self._shell.variables().items()}
        parts = {name: short_digest(steady(line)) for name, line in lines.items()}
        return Fact(self.about, digest=short_digest(parts), parts=parts)

    def is_outdated(self, fact: Fact) -> bool:
        return not fact.digest

    def check(self, fact: Fact, recheck: Recheck) -> str | None:
        """A scratch variable may be gone, unless the answer names it."""
        then, now, words = fact.parts, self.capture().parts, words_in(recheck.turn.answer)
        change = None
        for name in then | now:
            differs = then.get(name) != now.get(name) and (name in now or name in words)
            if not differs or recheck.is_out_of_step(name, fact.call):
                continue
            if not (self.is_outdated(fact) and name in then and self._is_listed_in_a_new_way(name)):
                return f"`{name}` {'has changed' if name in then else 'is new'} in the list of variables"
            change = TOO_OLD
        return change

    def _is_listed_in_a_new_way(self, name: str) -> bool:
        return not digest(self._shell.variables().get(name)).is_plain


def of_value(about: str, name: str, value: Any, shown: Attachment | Description) -> Fact:
    """Its digest is one of what Claude was shown, one of the data unless that is a secret, and the kind of data."""
    data = Digest("") if is_hidden(name.removeprefix("@"), value) else digest(value)
    if data.is_of_nothing and has_failed(shown.text):
        return Fact(about, name, _UNKNOWN)
    seen = short_digest(steady(shown.text), shown.image and shown.image.base64)
    return Fact(about, name, f"{seen}:{data.hex}:{_PLAIN if data.is_plain else 'other'}", unchecked=data.unread)


def _difference(subject: str, then: str, now: str) -> str | None:
    """An outdated fact has only one of the digests. That is enough if it is the same, or if the data is plain."""
    if _UNKNOWN in (then, now):
        return f"{subject} can be neither shown nor compared"
    if then in (now, *now.split(":")):
        return None
    return TOO_OLD if _is_outdated(then) and ":" in now and not now.endswith(_PLAIN) else f"{subject} has changed"


def _is_outdated(digest: str) -> bool:
    return ":" not in digest and digest not in (ABSENT, _UNKNOWN)
