"""Finding Turnwise in the user's Python, and taking it out."""

import ast
from collections.abc import Callable, Iterator

from turnwise._export.magics import is_about_turnwise, magic_in
from turnwise._text import ASK_OPTIONS

_STAND_INS = {"ask": "_ask", "ask_async": "_ask_async", "tool": "_tool"} | dict.fromkeys(
    ("TurnwiseError", "TurnError", "AnswerError"), "RuntimeError"
)
_SIMPLE = (ast.Assign, ast.AnnAssign, ast.AugAssign, ast.Expr)
_MAY_NOT_RUN_ONCE = (ast.Lambda, ast.IfExp, ast.BoolOp, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


class WithoutTurnwise(ast.NodeTransformer):
    """Give it cells in order, since it remembers what they imported. Every question becomes a call of `_ask`."""

    def __init__(self, is_ours: Callable[[str], bool]) -> None:
        """`is_ours` takes a magic's name."""
        self.missed: list[str] = []  # what has no stand-in
        self._is_ours = is_ours
        self._modules, self._members = {"turnwise"}, dict[str, str]()

    def is_mentioned_in(self, code: str) -> bool:
        return any(name in code for name in (*self._modules, *self._members, "%"))

    def visit_Import(self, node: ast.Import) -> ast.AST | None:
        self._modules |= {it.asname or it.name for it in node.names if it.name == "turnwise"}
        node.names = [it for it in node.names if it.name != "turnwise"]
        return node if node.names else None

    def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.AST | None:
        if node.module != "turnwise":
            return node
        for it in node.names:
            self._members |= {name: name for name in _STAND_INS} if it.name == "*" else {it.asname or it.name: it.name}
        return None

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if isinstance(node.value, ast.Name) and node.value.id in self._modules:
            return self._stand_in(node.attr)
        return self.generic_visit(node)

    def visit_Name(self, node: ast.Name) -> ast.AST:
        if not isinstance(node.ctx, ast.Load):
            self._members.pop(node.id, None)
        return self._stand_in(self._members[node.id]) if node.id in self._members else node

    def visit_FunctionDef(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> ast.AST:
        self.generic_visit(node)
        node.decorator_list = [it for it in node.decorator_list if ast.unparse(it).partition("(")[0] != "_tool"]
        return node

    visit_AsyncFunctionDef = visit_FunctionDef

    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        magic = magic_in(node.value)
        if magic is not None and magic.name == "ask" and magic.body is None:
            name = ASK_OPTIONS.match(magic.line)["name"]  # type: ignore[index]
            return (
                ast.Assign([ast.Name(name, ast.Store())], self.visit(node.value)) if name else self.generic_visit(node)
            )
        return None if magic and (is_about_turnwise(magic) or self._is_ours(magic.name)) else self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        """A magic of ours whose value is used, as in `name = %ask …`."""
        if (magic := magic_in(node)) is None or not self._is_ours(magic.name):
            return self.generic_visit(node)
        if magic.name != "ask":
            return ast.Constant(None)
        return ast.Call(self._stand_in("ask"), [ast.Constant(ASK_OPTIONS.sub("", magic.line, count=1))], [])

    def _stand_in(self, name: str) -> ast.expr:
        if name in _STAND_INS:
            return ast.Name(_STAND_INS[name], ast.Load())
        self.missed.append(f"turnwise.{name}")
        return ast.parse(f"__import__('turnwise').{name}", mode="eval").body


def sure_question(nodes: list[ast.stmt]) -> ast.expr | None:
    """The call in this statement, if it has just one, and that runs exactly once."""
    uses = [
        it for node in nodes for it in ast.walk(node) if isinstance(it, ast.Name) and it.id in ("_ask", "_ask_async")
    ]
    if len(uses) != 1 or len(nodes) != 1 or not isinstance(nodes[0], _SIMPLE):
        return None
    return next(_questions(nodes[0]), None)


def _questions(node: ast.AST) -> Iterator[ast.expr]:
    match node:
        case ast.Call(ast.Name("_ask")) | ast.Await(ast.Call(ast.Name("_ask_async"))):
            arguments = (it for child in ast.iter_child_nodes(node) for it in ast.walk(child))
            # Making the question may do something that later code needs, as `queue.pop()` does.
            if sum(isinstance(it, ast.Call | ast.NamedExpr) for it in arguments) == isinstance(node, ast.Await):
                yield node
        case _ if not isinstance(node, _MAY_NOT_RUN_ONCE):
            for child in ast.iter_child_nodes(node):
                yield from _questions(child)


class Replacing(ast.NodeTransformer):
    """Puts an expression in one node's place."""

    def __init__(self, old: ast.AST, source: str) -> None:
        self._old, self._new = old, ast.parse(source, mode="eval").body

    def visit(self, node: ast.AST) -> ast.AST:
        return self._new if node is self._old else self.generic_visit(node)
