"""What an export's code needs and does not itself provide. Whatever is not known to be there is named."""

import ast
import builtins
import re
from collections.abc import Collection, Iterator, Sequence

from turnwise._export.magics import binds_nothing, magic_in
from turnwise._record.names import ANYTHING, Action, names_in, uses_in
from turnwise._secrets import mask
from turnwise._text import one_line

_IPYTHONS = re.compile(r"_{1,3}|_\d+|_i(?:i{0,2}|\d+)|_[iod]h|In|Out|get_ipython|display")
_FOR_A_NOTEBOOK = ("IPython", "ipykernel", "ipywidgets", "google.colab")
_BUILT_IN = frozenset(dir(builtins)) - {"display", "get_ipython", "_"}


def unmet(statements: Sequence[ast.stmt], live: Collection[str], *, for_script: bool) -> Iterator[str]:
    """Give it all the code, in order. `live` has the names in this kernel."""
    used = list(map(uses_in, statements))
    anywhere = {it.name for uses in used for it in uses if it.action is Action.BIND}
    so_far, is_open = set(_BUILT_IN), False
    for statement, uses in zip(statements, used, strict=True):
        is_open = is_open or _binds_unseen(statement)
        if hasattr(statement, "body"):  # in a loop, a later line can run first
            so_far.update(it.name for it in uses if it.action is Action.BIND)
        for action, name, when_called in uses:
            if action is Action.BIND:
                so_far.add(name)
            if name in so_far or action is Action.READ_UNLESS_OWN or (when_called and name in anywhere):
                continue
            so_far.add(name)  # once is enough
            if _IPYTHONS.fullmatch(name):
                if for_script or name not in ("get_ipython", "display"):
                    how = "only IPython has" if for_script else "depends on the cells that ran before it"
                    yield f"{_quoted(statement, name)} reads {name}, which {how}."
            elif not (is_open or name.startswith("__")) and (name in live or not isinstance(statement, ast.Try)):
                yield (
                    f"{_quoted(statement, name)} reads {name}, which nothing before it sets. It may have come from "
                    "a deleted cell, a turn that was undone, or a magic."
                )
        for module in _imported(statement) if for_script else ():
            if any(f"{module}.".startswith(f"{it}.") for it in _FOR_A_NOTEBOOK):
                yield f"{_quoted(statement, module)} imports {module}, which works as it did only in a notebook."


def _binds_unseen(statement: ast.stmt) -> bool:
    """`_ask` runs Claude's Python from a table."""
    names = names_in(statement)
    if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef):
        return False
    if names.imports_all or ANYTHING in names.changes or names.reads & {"_ask", "_ask_async", "globals"}:
        return not any(isinstance(it, ast.Name) and it.id == "_expanded" for it in ast.walk(statement))
    return any(magic and not binds_nothing(magic) for magic in map(magic_in, ast.walk(statement)))


def _imported(statement: ast.stmt) -> Iterator[str]:
    for node in ast.walk(statement):
        if isinstance(node, ast.Import):
            yield from (it.name for it in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            yield node.module


def _quoted(statement: ast.stmt, word: str) -> str:
    lines = mask(ast.unparse(statement)).splitlines()
    line = next((it for it in lines if re.search(rf"(?<!\w){re.escape(word)}(?!\w)", it)), lines[0])
    return f"“{one_line(line, 60)}”"
