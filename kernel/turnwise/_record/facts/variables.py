"""Facts about the user's variables: one that was attached or described, and their list. For a cell's thread."""

import re
from collections.abc import Callable
from typing import Any

from turnwise._jupyter.shell import Shell
from turnwise._namespace.describe import Description, describe, summary
from turnwise._namespace.digest import Undigestable, digest
from turnwise._namespace.glimpse import is_hidden, library
from turnwise._namespace.libraries import is_a
from turnwise._record.cell_run import CellRun, source_digest
from turnwise._record.facts.kind import ABSENT, FactKind, Recheck, steady
from turnwise._record.names import words_in
from turnwise._record.outgoing import Attachment
from turnwise._record.recorded import Fact, short_digest
from turnwise._secrets import mask

_DRAWN = ("matplotlib", "mpl_toolkits", "seaborn")  # whose objects hold caches, and the whole session's state


class VariableFacts(FactKind):
    """A variable that Claude had described."""

    about = "variable"

    def __init__(self, shell: Shell) -> None:
        self._shell = shell

    def capture(self, name: str) -> Fact:
        if name not in (variables := self._shell.variables()):
            return Fact(self.about, name, ABSENT)
        return _of_value(self.about, name, variables[name], lambda: describe(name, variables[name]))

    def check(self, fact: Fact, recheck: Recheck) -> str | None:
        if self.capture(fact.subject).digest == fact.digest or recheck.is_out_of_step(fact.subject, fact.call):
            return None
        return f"`{fact.subject}` has changed"

    def has_changed_behind(self, fact: Fact, recheck: Recheck) -> bool:
        name = fact.subject.removeprefix("@")
        return name.isidentifier() and self.capture(name).digest not in (fact.digest, ABSENT)


class AttachmentFacts(FactKind):
    """A variable, a part of one or a failed cell that came with the message."""

    about = "attachment"

    def __init__(self, shell: Shell) -> None:
        self._variables = VariableFacts(shell)

    def capture(self, attachment: Attachment) -> Fact:
        if isinstance(cell := attachment.value, CellRun):
            seen = short_digest(source_digest(cell.source or cell.text), steady(mask(cell.error)))
            return Fact(self.about, "the failed cell", seen)
        return _of_value(self.about, attachment.title, attachment.value, lambda: attachment)

    def check(self, fact: Fact, recheck: Recheck) -> str | None:
        name = re.match(r"@(\w+)", fact.subject)
        if recheck.with_message(fact) == fact.digest or (name and recheck.is_out_of_step(name[1], "")):
            return None
        return f"{fact.subject} has changed"

    def has_changed_behind(self, fact: Fact, recheck: Recheck) -> bool:
        return self._variables.has_changed_behind(fact, recheck)


class VariableListFacts(FactKind):
    """Every name, with a glimpse of its value."""

    about = "variables"

    def __init__(self, shell: Shell) -> None:
        self._shell = shell

    def capture(self) -> Fact:
        lines = {name: summary(name, value) for name, value in self._shell.variables().items()}
        return Fact(self.about, parts={name: short_digest(steady(line)) for name, line in lines.items()})

    def check(self, fact: Fact, recheck: Recheck) -> str | None:
        """A scratch variable may be gone, unless the answer names it."""
        then, now, words = fact.parts, self.capture().parts, words_in(recheck.turn.answer)
        for name in then | now:
            differs = then.get(name) != now.get(name) and (name in now or name in words)
            if differs and not recheck.is_out_of_step(name, fact.call):
                return f"`{name}` {'has changed' if name in then else 'is new'} in the list of variables"
        return None


def _of_value(about: str, name: str, value: Any, shown: Callable[[], Attachment | Description]) -> Fact:
    """Where the whole value cannot or must not be digested, what Claude was shown of it is."""
    if is_a(value, "pandas.io.formats.style", "Styler"):  # which holds a random id, and what it last rendered
        return _of_value(about, name, (value.data, steady(shown().text)), shown)
    unchecked = ""
    if not (is_hidden(name.removeprefix("@"), value) or library(value) in _DRAWN):
        try:
            return Fact(about, name, digest(value))
        except Undigestable as reason:
            unchecked = str(reason)
    it = shown()
    return Fact(about, name, short_digest(steady(it.text), it.image and it.image.base64), unchecked=unchecked)
