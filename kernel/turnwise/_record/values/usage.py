"""Which names a piece of code uses, read from its bytecode."""

import dis
import itertools
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from types import CodeType

STORES = "__setitem__"  # among the words of code that assigns to an item or an attribute, or deletes one
_STORING = ("STORE_SUBSCR", "STORE_SLICE", "STORE_ATTR", "DELETE_SUBSCR", "DELETE_ATTR")
_GLOBAL_LOADS = ("LOAD_NAME", "LOAD_GLOBAL", "LOAD_FROM_DICT_OR_GLOBALS")
_WORD_USES = ("LOAD_ATTR", "LOAD_METHOD", "STORE_ATTR", "IMPORT_NAME", "IMPORT_FROM")
_DYNAMIC_NAMES = frozenset({"globals", "locals", "vars", "eval", "exec"})
_DYNAMIC_WORDS = frozenset(
    {"user_ns", "user_global_ns", "f_globals", "f_locals", "__globals__", "__main__", "run_cell"}
)
_MAGICS_THAT_RUN_OTHER_CODE = frozenset({"run", "rerun", "macro"})
_MAKERS_OF_ARRAYS = ("np", "numpy", "pa", "pd")  # `np.array` is not a series' `array`


@dataclass
class Usage:
    """`names` are the globals that it reads. `words` are its attributes, imports, keywords and strings."""

    names: set[str] = field(default_factory=set)
    words: set[str] = field(default_factory=set)

    @property
    def is_dynamic(self) -> bool:
        """It can get at a variable without naming it."""
        runs_other_code = "get_ipython" in self.names and self.words & _MAGICS_THAT_RUN_OTHER_CODE
        return bool(self.names & _DYNAMIC_NAMES or self.words & _DYNAMIC_WORDS or runs_other_code)


def usage_of(code: CodeType) -> Usage:
    usage = Usage()
    for part in _nested(code):
        for previous, it in itertools.pairwise(dis.get_instructions(part)):
            if it.opname in _STORING:
                usage.words.add(STORES)
            if it.opname in _GLOBAL_LOADS:
                usage.names.add(it.argval)
            elif it.opname in _WORD_USES and previous.argval not in _MAKERS_OF_ARRAYS:
                usage.words.add(it.argval)
        usage.words.update(_strings(part.co_consts))
    if "get_ipython" in usage.names:  # the code in a magic is a string
        found = set(re.findall(r"[^\W\d]\w*", unicodedata.normalize("NFKC", " ".join(usage.words))))
        usage.names |= found
        usage.words |= {*found, STORES}
    return usage


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _strings(constants: tuple[object, ...]) -> Iterator[str]:
    for constant in constants:
        if isinstance(constant, str):
            yield constant
        elif isinstance(constant, tuple):
            yield from _strings(constant)
