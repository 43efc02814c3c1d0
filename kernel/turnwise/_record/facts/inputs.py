"""Facts about what Claude's Python read. For a cell's thread."""

import inspect
import itertools
import re
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePath
from types import CodeType, FunctionType, ModuleType
from typing import Any

from turnwise._files import stamp
from turnwise._jupyter.shell import Shell
from turnwise._record.facts.folder import MAX_NAMED, FileFacts
from turnwise._record.facts.kind import FactKind, Recheck
from turnwise._record.facts.variables import VariableFacts
from turnwise._record.names import words_in
from turnwise._record.recorded import Fact
from turnwise._record.values.usage import nested

_FILE = "file "  # before a path, among the names of variables
_QUOTED = re.compile(r"""(?<=['"])[^'"\n]{1,1000}(?=['"])""")
_REACH_ANY_VARIABLE = {"eval", "exec", "globals", "locals", "vars", "user_ns"}


class InputFacts(FactKind):
    """The variables and files that some code names, as it left them.

    While its turn is there, a replay runs the code again, which is the better check. These are for once its message has
    been deleted, since the later answers still rest on what it gave.
    """

    about = "inputs"

    def __init__(self, shell: Shell, folder: Path) -> None:
        self._shell = shell
        self._variables, self._files = VariableFacts(shell), FileFacts(folder)

    def capture(self, code: str) -> Fact:
        values = _reached_by(code, self._shell.variables())
        texts = [*_QUOTED.findall(code), *(str(it) for it in values.values() if issubclass(type(it), str | PurePath))]
        paths = (Path(it).absolute() for it in texts if (found := stamp(it)) and not found.is_folder)
        files = map(self._files.capture, itertools.islice(paths, MAX_NAMED))
        variables = map(self._variables.capture, values)
        parts = {it.subject: "" if it.unchecked else it.digest for it in variables}  # which then counts as changed
        return Fact(self.about, parts=parts | {_FILE + it.subject: it.digest for it in files})

    def check(self, fact: Fact, recheck: Recheck) -> str | None:
        return None

    def change_behind(self, fact: Fact, recheck: Recheck) -> str | None:
        for name, digest in fact.parts.items():
            if name.startswith(_FILE):
                change = self._files.change_behind(Fact(self._files.about, name.removeprefix(_FILE), digest), recheck)
            elif digest:
                change = self._variables.change_behind(Fact(self._variables.about, name, digest), recheck)
            else:
                change = f"{name}, which Claude had read earlier, cannot be checked"
            if change is not None:
                return change
        return None


def _reached_by(code: str, variables: Mapping[str, Any]) -> dict[str, Any]:
    """Also through the notebook's own functions and classes."""
    reached, waiting = dict[str, Any](), words_in(code)
    while waiting:
        if (name := waiting.pop()) in _REACH_ANY_VARIABLE:
            reached = dict(variables)
            break
        if name in variables and name not in reached:
            reached[name] = variables[name]
            waiting.update(word for own in _own_code(variables[name]) for part in nested(own) for word in part.co_names)
    return {name: reached[name] for name in sorted(reached) if not issubclass(type(reached[name]), ModuleType)}


def _own_code(value: object) -> Iterator[CodeType]:
    kind: Any = value if issubclass(type(value), type) else type(value)
    members = (it for base in inspect.getmro(kind) if base.__module__ == "__main__" for it in vars(base).values())
    return (it.__code__ for it in (value, *members) if type(it) is FunctionType and it.__module__ == "__main__")
