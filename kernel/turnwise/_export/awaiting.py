"""Top-level `await`, which a script does not allow."""

import ast
import inspect

from turnwise._export.statements import Statement
from turnwise._record.names import names_in


class _WithoutAnnotations(ast.NodeTransformer):
    """A name that is declared `global` may not have one."""

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.stmt:
        return ast.Pass() if node.value is None else ast.Assign([node.target], node.value)

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.stmt:
        return node


def run_to_completion(statement: Statement) -> None:
    """If it awaits, it becomes the body of a coroutine whose variables are all globals."""
    source = str(Statement(statement.nodes))
    if "await" not in source and "async" not in source:
        return
    code = compile(source, "<export>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    if not code.co_flags & inspect.CO_COROUTINE:
        return
    names = names_in(*statement.nodes)
    stored = names.binds | names.deletes
    step, call = ast.parse("async def _step(): pass\n_loop.run_until_complete(_step())").body
    assert isinstance(step, ast.AsyncFunctionDef)
    body = _WithoutAnnotations().visit(ast.Module(statement.nodes, [])).body
    step.body = [ast.Global(sorted(stored)), *body] if stored else body
    statement.nodes, statement.text = [step, call], None
