"""IPython's magics and `!`, which it has turned into calls, as the export needs them."""

import ast
import re
from collections.abc import Callable

from msgspec import Struct

from turnwise._export.statements import parse

_WRAPPERS = ("time", "capture", "prun")  # they run their code once, and only report on it
_ONLY_FOR_A_NOTEBOOK = frozenset(
    {"matplotlib", "config", "load_ext", "reload_ext", "autoreload", "aimport", "xmode", "precision", "pinfo", "pinfo2"}
    | {"who", "whos", "history", "lsmagic", "ls", "cat", "html", "markdown", "latex", "javascript"}
)
_ON_TURNWISE = re.compile(r"\s*(?:turnwise(?:_magics)?\b|Turnwise\b)")


class MagicCall(Struct, frozen=True):
    """A shell command's name is `!`, or `!!` where its output is the value."""

    name: str
    line: str
    body: str | None = None

    def __str__(self) -> str:
        if self.name.startswith("!"):
            return self.name + self.line
        return f"%{self.name} {self.line}".strip() if self.body is None else f"%%{self.name} {self.line}".strip()


def magic_in(node: ast.AST) -> MagicCall | None:
    match node:
        case ast.Call(ast.Attribute(ast.Call(ast.Name("get_ipython")), method), arguments):
            texts = [it.value for it in arguments if isinstance(it, ast.Constant) and isinstance(it.value, str)]
            if len(texts) != len(arguments):
                return None
            if (method, len(texts)) in (("run_line_magic", 2), ("run_cell_magic", 3)):
                return MagicCall(*texts)
            if method in ("system", "getoutput") and len(texts) == 1:
                return MagicCall("!" if method == "system" else "!!", texts[0])
    return None


def is_about_turnwise(magic: MagicCall) -> bool:
    return magic.name in ("load_ext", "reload_ext", "unload_ext", "config") and bool(_ON_TURNWISE.match(magic.line))


def binds_nothing(magic: MagicCall) -> bool:
    return magic.name in _ONLY_FOR_A_NOTEBOOK or magic.name in ("!", "!!", "cd", "env", "pip", "conda", "writefile")


class Unwrapping(ast.NodeTransformer):
    """Puts the code in `%time` and the like in its place, where it is `wanted`."""

    def __init__(self, as_python: Callable[[str], str], wanted: Callable[[str], bool]) -> None:
        self._as_python, self._wanted = as_python, wanted

    def body_of(self, cell: list[ast.stmt]) -> str | None:
        """Of a cell that is one such magic."""
        match cell:
            case [ast.Expr(call)] if (magic := magic_in(call)) and self._inside(call):
                return magic.body
        return None

    def visit_Expr(self, node: ast.Expr) -> ast.stmt | list[ast.stmt]:
        inner = self._inside(node.value)
        return node if inner is None else inner

    def visit_Assign(self, node: ast.Assign) -> ast.stmt:
        match self._inside(node.value):
            case [ast.Expr(value)]:
                node.value = value
        return node

    def _inside(self, node: ast.expr) -> list[ast.stmt] | None:
        if (magic := magic_in(node)) is None or magic.name not in _WRAPPERS:
            return None
        if not self._wanted(code := magic.line if magic.body is None else magic.body):
            return None
        try:
            module = parse(self._as_python(code))
        except (SyntaxError, ValueError):  # it has options
            return None
        self.generic_visit(module)
        return module.body


class InPlainPython(ast.NodeTransformer):
    """Translates what it can. `dropped` has the rest, and `missed` those of them that a script could need."""

    def __init__(self) -> None:
        self.dropped: list[MagicCall] = []

    @property
    def missed(self) -> list[MagicCall]:
        return [it for it in self.dropped if it.name not in _ONLY_FOR_A_NOTEBOOK]

    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        if (magic := magic_in(node.value)) is not None and _translated(magic) is None:
            self.dropped.append(magic)
            return None
        return self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        if (magic := magic_in(node)) is None:
            return self.generic_visit(node)
        if (python := _translated(magic)) is None:
            self.dropped.append(magic)
            python = f"_needs_ipython({str(magic)!r})"
        return ast.parse(python, mode="eval").body


def _translated(magic: MagicCall) -> str | None:
    line = magic.line.strip()
    path = line.strip("'\"")
    if magic.name in ("!", "!!"):
        command = f"_expanded({line!r}, globals() | locals())" if re.search("[{$]", line) else repr(line)
        if magic.name == "!!":
            return f"__import__('subprocess').getoutput({command}).splitlines()"
        return f"__import__('subprocess').run({command}, shell=True)"
    if magic.name in ("bash", "sh") and magic.body is not None and not line:
        return f"__import__('subprocess').run([{magic.name!r}], input={magic.body!r}, text=True, check=True)"
    if magic.name == "pwd":
        return "__import__('os').getcwd()"
    if re.search("[{$]|^-", line):  # variables or options
        return None
    if magic.name == "cd" and line:
        return f"__import__('os').chdir(__import__('os').path.expanduser({path!r}))"
    if magic.name in ("env", "set_env") and (pair := re.fullmatch(r"(\w+)\s*[= ]\s*(.*)", line)):
        return f"__import__('os').environ.update({{{pair[1]!r}: {pair[2]!r}}})"
    if magic.name == "writefile" and magic.body is not None:
        return f"__import__('pathlib').Path({path!r}).write_text({magic.body!r}, 'utf-8')"
    return None
