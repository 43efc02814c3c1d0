"""Which cells depend on an edit that the user has left out, as far as their text shows."""

import ast
from collections.abc import Mapping

from turnwise._record.names import ANYTHING, Names, names_in, parse_cell, reached_through, words_in

_UNREADABLE = (SyntaxError, ValueError, RecursionError)


def dependents(cells: Mapping[str, str], left_out: Mapping[str, tuple[str, str]]) -> set[str]:
    """`cells` has each one's Python, from the top. `left_out` has that of some before and after their edit.

    A cell depends on an edit above it if it reads a name or a file that the edited cell sets, directly, through another
    cell or through a function. Where the text does not show what is set, all the cells below do.
    """
    affected, found, functions = set[str](), set[str](), _Functions()
    for id, source in cells.items():
        if id in left_out:
            affected |= _set_by_edit(*left_out[id], functions)
        try:
            statements = parse_cell(source).body
        except _UNREADABLE:
            if ANYTHING in affected or affected & words_in(source):
                found.add(id)
                affected.add(ANYTHING)
            continue
        for statement in statements:
            functions.note(statement, names := names_in(statement))
            if id in left_out:
                continue
            reached = functions.reached_by(names)
            if ANYTHING in affected or affected & reached or (affected and ANYTHING in reached):
                found.add(id)
            elif id not in found and isinstance(statement, ast.Assign | ast.Import | ast.ImportFrom):
                affected -= names.binds
        if id in found:  # none of it runs
            affected |= _set_by(names_in(*statements), functions)
    return found


class _Functions:
    """What may happen when each name is called, as far as the statements so far show."""

    def __init__(self) -> None:
        self._reads: dict[str, set[str]] = {}
        self._sets: dict[str, set[str]] = {}

    def note(self, statement: ast.stmt, names: Names) -> None:
        """What is made from a function may hold it, as a partial and an instance do."""
        if any(isinstance(it, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda) for it in ast.walk(statement)):
            reads = _read_by(names)
        else:
            reads = names.reads & self._reads.keys()
        for name in names.binds | names.changes if reads or names.sets_when_called else ():
            self._reads.setdefault(name, set()).update(reads)
            self._sets.setdefault(name, set()).update(names.sets_when_called)

    def reached_by(self, names: Names) -> set[str]:
        return reached_through(_read_by(names), self._reads)

    def set_by(self, names: Names) -> set[str]:
        return {name for function in self.reached_by(names) for name in self._sets.get(function, ())}


def _set_by_edit(old: str, new: str, functions: _Functions) -> set[str]:
    try:
        before, after = parse_cell(old).body, parse_cell(new).body
    except _UNREADABLE:
        return {ANYTHING}
    same = set(map(ast.dump, before)) & set(map(ast.dump, after))
    calls = (it.value for it in (*before, *after) if isinstance(it, ast.Expr) and ast.dump(it) not in same)
    methods = (it.func for it in calls if isinstance(it, ast.Call) and isinstance(it.func, ast.Attribute))
    owners = names_in(*methods).reads  # `model.train()` may change `model`
    return _set_by(names_in(*before, *after), functions) | owners


def _set_by(names: Names, functions: _Functions) -> set[str]:
    if names.imports_all:
        return {ANYTHING}
    return names.replaces | names.changes | functions.set_by(names) | _files(names)


def _read_by(names: Names) -> set[str]:
    return names.reads | _files(names) | ({ANYTHING} if names.is_dynamic else set())


def _files(names: Names) -> set[str]:
    return {text for text in names.words if text.rpartition(".")[2].isalnum() and "." in text[1:]}
