"""Facts about what Claude's Python read. For a cell's thread."""

import itertools
import re
from pathlib import Path, PurePath
from types import ModuleType

from turnwise._files import stamp
from turnwise._jupyter.shell import Shell
from turnwise._jupyter.user_code import UserCode
from turnwise._record.facts.folder import MAX_NAMED, FileFacts
from turnwise._record.facts.kind import FactKind, Recheck
from turnwise._record.facts.variables import VariableFacts
from turnwise._record.names import variables_read
from turnwise._record.recorded import Fact

_FILE = "file "  # before a path, among the names of variables
_QUOTED = re.compile(r"""(?<=['"])[^'"\n]{1,1000}(?=['"])""")


class InputFacts(FactKind):
    """The variables and files that some code names, as it left them.

    While its turn is there, a replay runs the code again, which is the better check. These are for once its message has
    been deleted, since the later answers still rest on what it gave.
    """

    about = "inputs"

    def __init__(self, shell: Shell, folder: Path) -> None:
        self._shell, self._namespace = shell, UserCode(shell).namespace
        self._variables, self._files = VariableFacts(shell), FileFacts(folder)

    def capture(self, code: str) -> Fact:
        public, names = self._shell.variables(), variables_read(code, self._namespace, self._shell.namespace())
        values = {it: public[it] for it in names if it in public and not issubclass(type(public[it]), ModuleType)}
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
