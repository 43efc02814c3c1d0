"""Which names some code binds, changes, deletes and reads, as far as its text shows."""

import ast
import re
from collections.abc import Iterator

from msgspec import Struct

ANYTHING = "*"  # among the `changes` of code that sets names in a way that cannot be read from it
_MUTATORS = {"add", "append", "clear", "discard", "extend", "fill", "fit", "insert", "pop", "remove", "reverse"}
_MUTATORS |= {"setdefault", "sort", "update"}
_MAGIC = re.compile(r"^([ \t]*(?:[\w, ]+=[ \t]*)?)([%!].*)", re.MULTILINE)
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


class Names(Struct):
    """What running the code does to the notebook's variables. A function's own locals are none of them."""

    binds: set[str] = set()  # in any way, imports and loops included
    deletes: set[str] = set()
    # Assigned, deleted, defined or changed in place. Imports and loop variables are left out, since scratch cells share
    # those with the rest all the time. Recordings hold digests by these names, so this set must not change.
    changes: set[str] = set()
    assigns: set[str] = set()  # those of the changes that are certain. The rest are a guess, from a method's name
    reads: set[str] = set()  # also inside functions, which do so only when they are called
    imports_all: bool = False  # `from module import *`

    @property
    def uses(self) -> set[str]:
        return self.reads | self.binds | self.deletes


def names_in(*nodes: ast.AST) -> Names:
    names, waiting = Names(), [(node, True) for node in nodes]
    while waiting:
        node, is_top_level = waiting.pop()
        match node:
            case ast.Name(name, ast.Load()) | ast.AugAssign(ast.Name(name)):
                names.reads.add(name)
        if is_top_level:
            _note_binding(node, names)
            names.changes.update(changed := list(_changed_by(node)))
            if not _is_method_call(node):
                names.assigns.update(changed)
        is_top_level = is_top_level and not isinstance(node, _DEFINITIONS)
        waiting += ((child, is_top_level) for child in ast.iter_child_nodes(node))
    return names


def words_in(text: str) -> set[str]:
    """All that could be a name, for prose, and for code that may reach a variable through a string or a magic."""
    return set(re.findall(r"\w+", text))


def parse_cell(source: str) -> ast.Module:
    """It needs no IPython: a magic stands as a call. Raises SyntaxError, ValueError or RecursionError."""
    try:
        return ast.parse(source)
    except SyntaxError:
        pass

    def as_call(magic: re.Match[str]) -> str:
        function = "exec" if magic[2].startswith(("%run", "%store")) else "print"
        return f"{magic[1]}{function}({magic[2]!r})"

    return ast.parse(_MAGIC.sub(as_call, re.sub(r"^([ \t]*)%time ", r"\1", source, flags=re.MULTILINE)))


def _note_binding(node: ast.AST, names: Names) -> None:
    match node:
        case ast.alias("*"):
            names.imports_all = True
        case ast.alias(module, alias):
            names.binds.add(alias or module.partition(".")[0])
        case ast.Name(name, ast.Del()):
            names.deletes.add(name)
        case ast.Name(name, ast.Store()) | ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
            names.binds.add(name)
        case ast.ExceptHandler(name=str(name)) | ast.MatchAs(name=str(name)):
            names.binds.add(name)
        case ast.MatchStar(str(name)) | ast.MatchMapping(rest=str(name)):
            names.binds.add(name)


def _is_method_call(node: ast.AST) -> bool:
    """On a variable itself. In `sys.path.append(…)`, looking at `sys` would not show the change."""
    match node:
        case ast.Call(ast.Attribute(ast.Name())):
            return True
    return False


def _changed_by(node: ast.AST) -> Iterator[str]:
    match node:
        case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
            yield name
        case ast.Assign(targets) | ast.Delete(targets):
            yield from (name for target in targets for name in _roots(target))
        case ast.AugAssign(target) | ast.AnnAssign(target) | ast.NamedExpr(target):
            yield from _roots(target)
        case ast.Call(ast.Name("exec")):
            yield ANYTHING
        case ast.Call(ast.Attribute(owner, method), _, keywords):
            if method in _MUTATORS or any(keyword.arg == "inplace" for keyword in keywords):
                yield from _roots(owner)


def _roots(target: ast.expr) -> Iterator[str]:
    """The variable that `df.loc[0]` is a part of."""
    match target:
        case ast.Name(name):
            yield name
        case ast.Attribute(inner) | ast.Subscript(inner) | ast.Starred(inner):
            yield from _roots(inner)
        case ast.Tuple(items) | ast.List(items):
            yield from (name for item in items for name in _roots(item))
