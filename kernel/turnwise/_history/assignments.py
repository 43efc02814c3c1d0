"""Which variables a statement changes, as far as its text shows."""

import ast
from collections.abc import Iterator

ANYTHING = "*"  # stands for the names that a cell changes in a way that cannot be read from it
_MUTATORS = {"add", "append", "clear", "discard", "extend", "fill", "fit", "insert", "pop", "remove", "reverse"}
_MUTATORS |= {"setdefault", "sort", "update"}


def changed_by(node: ast.AST) -> Iterator[str]:
    """Imports and loop variables are left out: scratch cells share those with the rest all the time."""
    match node:
        case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
            yield name
            return
        case ast.Assign(targets) | ast.Delete(targets):
            yield from (name for target in targets for name in _roots(target))
        case ast.AugAssign(target) | ast.AnnAssign(target) | ast.NamedExpr(target):
            yield from _roots(target)
        case ast.Call(ast.Name("exec")):
            yield ANYTHING
        case ast.Call(ast.Attribute(owner, method), _, keywords):
            if method in _MUTATORS or any(keyword.arg == "inplace" for keyword in keywords):
                yield from _roots(owner)
    for child in ast.iter_child_nodes(node):
        yield from changed_by(child)


def _roots(target: ast.expr) -> Iterator[str]:
    match target:
        case ast.Name(name):
            yield name
        case ast.Attribute(inner) | ast.Subscript(inner) | ast.Starred(inner):
            yield from _roots(inner)
        case ast.Tuple(items) | ast.List(items):
            yield from (name for item in items for name in _roots(item))
