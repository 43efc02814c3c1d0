"""Which names a piece of code uses, read from its bytecode."""

import dis
import re
import sys
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from types import CodeType, FunctionType

from turnwise._record.values.kinds import is_users

_GLOBAL_STORES = ("STORE_NAME", "STORE_GLOBAL", "DELETE_NAME", "DELETE_GLOBAL")
_GLOBAL_LOADS = ("LOAD_NAME", "LOAD_GLOBAL", "LOAD_FROM_DICT_OR_GLOBALS")
_WORD_USES = ("LOAD_ATTR", "LOAD_METHOD", "STORE_ATTR", "IMPORT_NAME", "IMPORT_FROM")
_DYNAMIC_NAMES = frozenset({"globals", "locals", "vars", "eval", "exec"})
_DYNAMIC_WORDS = frozenset(
    {"user_ns", "user_global_ns", "f_globals", "f_locals", "__globals__", "__main__", "run_cell"}
)
_MAGICS_THAT_RUN_OTHER_CODE = frozenset({"run", "rerun", "macro"})


@dataclass
class Usage:
    """`names` are the globals that it reads. `words` are its attributes, imports, keywords and strings."""

    names: set[str] = field(default_factory=set)
    words: set[str] = field(default_factory=set)
    replaced: set[str] = field(default_factory=set)  # the globals that it binds or deletes

    @property
    def is_dynamic(self) -> bool:
        """It can get at a variable without naming it."""
        runs_other_code = "get_ipython" in self.names and self.words & _MAGICS_THAT_RUN_OTHER_CODE
        return bool(self.names & _DYNAMIC_NAMES or self.words & _DYNAMIC_WORDS or runs_other_code)


class ReachedNames:
    """The variables that some code can get at. It grows as the user's functions turn up in them."""

    def __init__(self, namespace: Mapping[str, object], visible: Collection[str], code: Iterable[CodeType]) -> None:
        """Code that finds variables by itself can reach the `visible` ones."""
        self.namespace, self._visible = namespace, visible
        self.words: set[str] = set()
        self.replaced: set[str] = set()
        self._names: set[str] = set()
        for it in code:
            self.follow(it, namespace)

    def names(self) -> Iterator[str]:
        """Each once, with those that are added meanwhile."""
        given: set[str] = set()
        while new := sorted(self._names - given):
            given.update(new)
            yield from new

    def add(self, names: Iterable[str]) -> None:
        self._names.update(name for name in names if name in self._visible)

    def add_all(self) -> None:
        self.add(self._visible)

    def is_users(self, function: FunctionType) -> bool:
        return function.__globals__ is self.namespace or is_users(function.__globals__.get("__name__"))

    def follow(self, code: CodeType, scope: Mapping[str, object]) -> list[object]:
        """Note the variables that it reads. If its `scope` is another module, return what it uses of that."""
        usage = usage_of(code)
        self.words |= usage.words
        if scope is not self.namespace:
            if "get_ipython" in usage.names or "__main__" in usage.words:
                self.add_all()
            module = sys.modules.get(str(scope.get("__name__"))) if usage.replaced else None
            return [module, *(scope[name] for name in usage.names if name in scope)]
        self.replaced |= usage.replaced
        self.add(self._visible if usage.is_dynamic else usage.names)
        self._names.update(it for it in usage.names if it.lstrip("_0123456789") in ("", "Out") and it in scope)
        return []


def usage_of(code: CodeType) -> Usage:
    usage = Usage()
    for part in nested(code):
        for it in dis.get_instructions(part):
            if it.opname in _GLOBAL_LOADS:
                usage.names.add(it.argval)
            elif it.opname in _GLOBAL_STORES:
                usage.replaced.add(it.argval)
            elif it.opname in _WORD_USES:
                usage.words.add(it.argval)
        usage.words.update(_strings(part.co_consts))
    if "get_ipython" in usage.names:  # the code in a magic is a string
        found = set(re.findall(r"[^\W\d]\w*", unicodedata.normalize("NFKC", " ".join(usage.words))))
        usage.names |= found
        usage.words |= found
    return usage


def nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested(constant)


def _strings(constants: tuple[object, ...]) -> Iterator[str]:
    for constant in constants:
        if isinstance(constant, str):
            yield constant
        elif isinstance(constant, tuple):
            yield from _strings(constant)
