"""Whether each variable is made by the same statements in an export as it was in this kernel.

A notebook's cells are not what ran: one may have been edited, deleted, run twice or never run.
"""

import ast
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct

from turnwise._record.names import ANYTHING, names_in
from turnwise._secrets import mask
from turnwise._text import count, one_line

_MAX_NAMED = 5


class CodeRun(Struct, frozen=True):
    """One piece of code that ran, and the variables that it touched."""

    text: str
    sets: tuple[str, ...]
    reads: tuple[str, ...] = ()
    is_repeatable: bool = False  # with no harm


def of_statement(statement: ast.stmt) -> CodeRun:
    names = names_in(statement)
    if not (sets := sorted(names.changes - {ANYTHING})):
        return CodeRun("", ())
    is_function = isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef)  # it reads nothing until it is called
    reads = () if is_function else tuple(sorted(names.reads))
    return CodeRun(ast.unparse(statement), tuple(sets), reads, _sets_a_part_afresh(statement))


def unseen(statements: Sequence[ast.stmt], changed: set[str]) -> set[str]:
    """Those of the `changed` variables that these statements do not show being set, as when a function does it."""
    names = names_in(*statements)
    return set() if names.imports_all else changed - names.changes - names.binds


def differences(ran: Iterable[CodeRun], exported: Iterable[CodeRun]) -> Iterator[str]:
    """A warning for each statement that went into a variable another number of times."""
    in_kernel, affected = _provenance(ran), dict[str, dict[str, tuple[int, int]]]()
    for name, there in _provenance(exported).items():
        here = in_kernel.get(name, Counter())
        for statement in (here - there) + (there - here):
            affected.setdefault(statement, {})[name] = here[statement], there[statement]
    for statement, names in list(affected.items())[:_MAX_NAMED]:
        in_this, in_that = (count(it, "time") for it in next(iter(names.values())))
        yield (
            f"{one_line(', '.join(names), 60)} may differ: “{one_line(mask(statement), 60)}” "
            f"goes into it {in_this} in this kernel, and {in_that} in the export."
        )
    if more := max(len(affected) - _MAX_NAMED, 0):
        yield f"The same holds for {count(more, 'more statement')}. Restart, run all, and export again."


def _provenance(changes: Iterable[CodeRun]) -> dict[str, Counter[str]]:
    """By variable: the statements that its last value comes from, and how often each has applied."""
    made_by: dict[str, Counter[str]] = {}
    for change in changes:
        behind = Counter[str]()
        for name in change.reads:
            behind |= made_by.get(name, Counter())
        behind[change.text] = 1 if change.is_repeatable else behind[change.text] + 1
        made_by |= dict.fromkeys(change.sets, behind)
    return made_by


def _sets_a_part_afresh(statement: ast.stmt) -> bool:
    """Such as `df["b"] = df.a * 2`, which can be run twice with no harm."""
    match statement:
        case ast.Assign([ast.Subscript(_, ast.Constant(str(part))) | ast.Attribute(_, part)], value):
            return not any(part == getattr(it, field, None) for it in ast.walk(value) for field in ("attr", "value"))
    return False
