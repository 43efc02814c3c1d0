"""Top-level `await`, and what else needs the event loop that a notebook has and a script has not."""

import ast
import inspect

from turnwise._export.statements import Statement
from turnwise._record.names import names_in

_NEED_A_LOOP = {"create_task", "ensure_future", "get_running_loop", "current_task", "all_tasks"}


class _WithoutAnnotations(ast.NodeTransformer):
    """A name that is declared `global` may not have one."""

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.stmt:
        return ast.Pass() if node.value is None else ast.Assign([node.target], node.value)

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.stmt:
        return node


class EventLoop:
    """Give it statements in order, since it remembers the functions that need the loop when they are called."""

    def __init__(self) -> None:
        self._needing = set(_NEED_A_LOOP)

    def provide_for(self, statement: Statement) -> None:
        if any([self._needs_it(node) for node in statement.nodes]) or _awaits(statement):  # noqa: C419 - each is noted
            _run_to_completion(statement)

    def _needs_it(self, node: ast.AST) -> bool:
        match node:
            case ast.AsyncFunctionDef():
                return False
            case ast.Call(ast.Name(name) | ast.Attribute(_, name)) if name in self._needing:
                return True
        inside = [self._needs_it(child) for child in ast.iter_child_nodes(node)]
        if isinstance(node, ast.FunctionDef):
            self._needing.update([node.name] if any(inside) else [])
            return False
        return any(inside)


def _awaits(statement: Statement) -> bool:
    source = str(Statement(statement.nodes))
    if "await" not in source and "async" not in source:
        return False
    return bool(compile(source, "<export>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT).co_flags & inspect.CO_COROUTINE)


def _run_to_completion(statement: Statement) -> None:
    """It becomes the body of a coroutine whose variables are all globals."""
    names = names_in(*statement.nodes)
    stored = names.binds | names.deletes
    step, call = ast.parse("async def _step(): pass\n_loop.run_until_complete(_step())").body
    assert isinstance(step, ast.AsyncFunctionDef)
    body = _WithoutAnnotations().visit(ast.Module(statement.nodes, [])).body
    step.body = [ast.Global(sorted(stored)), *body] if stored else body
    statement.nodes, statement.text = [step, call], None
