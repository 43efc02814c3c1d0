"""The user's Python and Claude's, as it goes into an export."""

import ast
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence

from turnwise._driver import fields
from turnwise._driver.events import Json
from turnwise._export import awaiting, helpers, magics
from turnwise._export.calls import WithoutTurnwise
from turnwise._export.parts import Outputs
from turnwise._export.statements import Statement, comment, joined, split
from turnwise._jupyter.failures import FailedStatement
from turnwise._record.names import names_in

_PYTHON_MARK = re.compile(r"\A# %%py(thon)?\n", re.IGNORECASE)  # the Turnwise kernel's, for a `%%python` line
_MAGIC_LINE = re.compile(r"^([ \t]*)(get_ipython\(\)\.\w+\(.*\))$", re.MULTILINE)
_PLOTS = re.compile(r"matplotlib|pylab|seaborn|\.(?:plot|hist|boxplot)\b")


class Sources:
    """Give it code in the export's order. `warnings` gets what could not be carried over."""

    def __init__(self, as_python: Callable[[str], str], is_ours: Callable[[str], bool], *, for_script: bool) -> None:
        self.warnings: list[str] = []
        self.guesses: list[str] = []  # warnings that variables may differ, which running the export settles
        self._loop, self._has_plots = awaiting.EventLoop(), "matplotlib.pyplot" in sys.modules
        self._as_python, self._is_ours, self.is_for_script = as_python, is_ours, for_script
        self._without_turnwise = WithoutTurnwise(is_ours)
        self._names: set[str] = set()  # that the code uses
        self._futures: list[str] = []
        self.rewritten: set[str] = set()  # the names of functions

    def read(self, source: str, failure: FailedStatement | None) -> list[Statement]:
        statements = split(self._as_python(source), failure)
        statements[0].above = _PYTHON_MARK.sub("", statements[0].above)
        unwrapping = magics.Unwrapping(
            self._as_python, lambda it: self.is_for_script or self._without_turnwise.is_mentioned_in(it)
        )
        if failure is None and (body := unwrapping.body_of([node for it in statements for node in it.nodes])):
            return self.read(body, None)  # as it was typed, with its comments
        for statement in statements:
            statement.rewrite(unwrapping)
            statement.rewrite(self._without_turnwise)
        self.warnings += (f"{name} still needs Turnwise." for name in self._without_turnwise.missed)
        return statements

    def completed(self, source: str, failure: FailedStatement | None) -> list[ast.stmt]:
        """The statements that ran to their end, for comparing. Nothing of this goes into the export."""
        statements = [it for it in split(self._as_python(source), failure) if it.text is not None]
        for statement in statements:
            statement.rewrite(magics.Unwrapping(self._as_python, lambda _: True))
        return [ast.fix_missing_locations(node) for it in statements for node in it.nodes]

    def write(self, statements: Sequence[Statement], *, is_plain: bool = False) -> str:
        """In a notebook, magics are as they were typed, unless the code must be `is_plain` Python."""
        if is_plain := is_plain or self.is_for_script:
            for statement in statements:
                self._make_plain(statement)
        self._names |= names_in(*(node for statement in statements for node in statement.nodes)).reads
        self.rewritten.update(_functions_in(node for it in statements if it.text is None for node in it.nodes))
        return joined(statements) if is_plain else _as_typed(statements)

    def ending_a_cell(self, source: str, shown: Outputs | None) -> str:
        """A notebook shows and closes its figures after each cell. Unless `shown` is known, any call may draw one."""
        self._has_plots = self._has_plots or _PLOTS.search(source) is not None
        if not (
            self.is_for_script and self._has_plots and "(" in source and (shown is None or any(map(_is_figure, shown)))
        ):
            return source
        self._names.add("_show_figures")
        return f"{source}\n_show_figures()"

    def statements_of(self, written: str) -> list[ast.stmt]:
        """Of code that is ready for the file. `%%capture NAME` stays a magic, since it binds that name."""
        if re.match(r"%%capture[^\n]*\s\w", written.partition("\n")[0]):
            return [node for it in split(self._as_python(written), None) for node in it.nodes]
        return self.completed(written, None)

    def preamble(self) -> str:
        """Call this last."""
        defined = helpers.FOR_ANY | {
            names: it for names, it in helpers.FOR_A_SCRIPT.items() if self.is_for_script or names != ("display",)
        }
        needed = [source for names, source in defined.items() if self._names.intersection(names)]
        return "\n\n\n".join([*dict.fromkeys(self._futures), *needed])

    def _make_plain(self, statement: Statement) -> None:
        statement.rewrite(plain := magics.InPlainPython())
        statement.above += "".join(comment(f"{it}\n{it.body or ''}") for it in plain.dropped)
        self.warnings += (f"{it} needs IPython, and is left out." for it in plain.missed)
        if self.is_for_script and (futures := list(_futures(statement.nodes))):  # they must come first in a file
            self._futures += map(ast.unparse, futures)
            statement.nodes, statement.text = [it for it in statement.nodes if it not in futures], None
        self._loop.provide_for(statement)


def _is_figure(output: Json) -> bool:
    forms = fields.mapping(output, "data")
    return any(it.startswith("image/") for it in forms) or "Figure" in fields.text(forms, "text/plain")


def _functions_in(nodes: Iterable[ast.stmt]) -> Iterator[str]:
    functions = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
    return (getattr(it, "name", "<lambda>") for node in nodes for it in ast.walk(node) if isinstance(it, functions))


def _futures(nodes: Iterable[ast.stmt]) -> Iterator[ast.stmt]:
    return (it for it in nodes if isinstance(it, ast.ImportFrom) and it.module == "__future__")


def _as_typed(statements: Sequence[Statement]) -> str:
    """A magic that is a statement is written as one again. As a call, any other works all the same."""
    nodes = [node for statement in statements for node in statement.nodes]
    source = joined(statements)
    calls = (it.value for node in nodes for it in ast.walk(node) if isinstance(it, ast.Expr))
    found = {ast.unparse(call): magic for call in calls if (magic := magics.magic_in(call)) is not None}
    if (whole := found.get(source)) is not None and whole.body is not None:
        return f"{whole}\n{whole.body}".rstrip("\n")

    def typed(line: re.Match[str]) -> str:
        magic = found.get(line[2])
        return line[0] if magic is None or magic.body is not None or "\n" in magic.line else f"{line[1]}{magic}"

    return _MAGIC_LINE.sub(typed, source)
