"""Which cells depend on an edit that the user has left out, as far as their text shows."""

import ast
from collections.abc import Iterable, Iterator, Mapping

from turnwise._record.names import ANYTHING, names_in, parse_cell, words_in

_UNREADABLE = (SyntaxError, ValueError, RecursionError)


def dependents(cells: Mapping[str, str], left_out: Mapping[str, tuple[str, str]]) -> set[str]:
    """`cells` has each one's Python, from the top. `left_out` has that of some before and after their edit.

    A cell depends on an edit above it if it reads a name or a file that the edited cell sets, directly, through another
    cell or through a function. Where the text does not show what is set, all the cells below do.
    """
    affected: set[str] = set()
    functions: dict[str, set[str]] = {}  # what each reads when it is called
    found = set()
    for id, source in cells.items():
        if id in left_out:
            affected |= _set_by_edit(*left_out[id])
        try:
            statements = parse_cell(source).body
        except _UNREADABLE:
            if ANYTHING in affected or affected & words_in(source):
                found.add(id)
                affected.add(ANYTHING)
            continue
        for statement in statements:
            names = names_in(statement)
            if any(isinstance(it, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda) for it in ast.walk(statement)):
                functions |= dict.fromkeys(names.binds, names.reads)
            if id in left_out:
                continue
            if ANYTHING in affected or affected & _reached(_read_by(statement), functions):
                found.add(id)
            elif id not in found and isinstance(statement, ast.Assign | ast.Import | ast.ImportFrom):
                affected -= names.binds
        if id in found:  # none of it runs
            affected |= _set_by(statements)
    return found


def _set_by_edit(old: str, new: str) -> set[str]:
    try:
        before, after = parse_cell(old).body, parse_cell(new).body
    except _UNREADABLE:
        return {ANYTHING}
    same = set(map(ast.dump, before)) & set(map(ast.dump, after))
    calls = (it.value for it in (*before, *after) if isinstance(it, ast.Expr) and ast.dump(it) not in same)
    methods = (it.func for it in calls if isinstance(it, ast.Call) and isinstance(it.func, ast.Attribute))
    return _set_by([*before, *after]) | names_in(*methods).reads  # `model.train()` may change `model`


def _set_by(statements: list[ast.stmt]) -> set[str]:
    names = names_in(*statements)
    return {ANYTHING} if names.imports_all else names.binds | names.changes | names.deletes | _files(statements)


def _read_by(statement: ast.stmt) -> set[str]:
    magics = (text for text in _strings([statement]) if text.startswith(("%", "!")))
    return names_in(statement).reads | _files([statement]) | words_in(" ".join(magics))


def _reached(names: set[str], functions: Mapping[str, set[str]]) -> set[str]:
    while more := {read for name in names & functions.keys() for read in functions[name]} - names:
        names = names | more
    return names


def _files(statements: Iterable[ast.stmt]) -> set[str]:
    return {text for text in _strings(statements) if text.rpartition(".")[2].isalnum() and "." in text[1:]}


def _strings(statements: Iterable[ast.stmt]) -> Iterator[str]:
    nodes = (node for statement in statements for node in ast.walk(statement))
    return (node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str))
