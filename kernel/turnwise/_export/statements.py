"""Python as a list of top-level statements, each of which keeps its text until it is rewritten."""

import ast
import bisect
import io
import re
import tokenize
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from turnwise._jupyter.failures import FailedStatement
from turnwise._text import printable


@dataclass
class Statement:
    """`above` has the comments and blank lines before it. Once it is rewritten, it has no `text`."""

    nodes: list[ast.stmt]
    above: str = ""
    text: str | None = None
    comments: list[tokenize.TokenInfo] = field(default_factory=list)  # inside it, which its nodes do not hold

    def __str__(self) -> str:
        return self.above + (self._from_nodes() if self.text is None else self.text)

    def rewrite(self, transformer: ast.NodeTransformer) -> None:
        module = ast.Module(self.nodes, [])
        before = ast.dump(module)
        if ast.dump(transformer.visit(module)) == before:
            return
        for node in ast.walk(module):  # a block may have lost its only statement
            if node is not module and getattr(node, "body", None) == []:
                node.body = [ast.Pass()]  # type: ignore[attr-defined]
            if isinstance(node, ast.Try) and not (node.handlers or node.finalbody):
                node.finalbody = [ast.Pass()]
        shorter = (it for it in _each_without_a_decorator(self.text or "") if ast.dump(parse(it)) == ast.dump(module))
        self.nodes, self.text = module.body, next(shorter, None)

    def _from_nodes(self) -> str:
        """Each comment goes above the statement that it stood in or above."""
        text = "".join(ast.unparse(ast.fix_missing_locations(node)) + "\n" for node in self.nodes)
        if not (text and self.comments):
            return text
        old, new = (map(_first_line, _statements_in(it)) for it in (self.nodes, ast.parse(text).body))
        moves, lines = sorted(zip(old, new, strict=False)), text.split("\n")
        above: dict[int, str] = {}
        for token in self.comments:
            is_after_code = token.line[: token.start[1]].strip()
            place = bisect.bisect(moves, token.start[0], key=lambda it: it[0]) - (1 if is_after_code else 0)
            line = moves[min(max(place, 0), len(moves) - 1)][1] - 1
            indent = lines[line].removesuffix(lines[line].lstrip())
            above[line] = f"{above.get(line, '')}{indent}{token.string}\n"
        return "\n".join(above.get(number, "") + line for number, line in enumerate(lines))


def _first_line(node: ast.stmt) -> int:
    return min(it.lineno for it in [node, *getattr(node, "decorator_list", ())])


def _statements_in(nodes: Iterable[ast.stmt]) -> Iterator[ast.stmt]:
    return (it for node in nodes for it in ast.walk(node) if isinstance(it, ast.stmt))


def _each_without_a_decorator(text: str) -> Iterator[str]:
    """A function that has only lost `@turnwise.tool` can stay as it was typed."""
    lines = text.split("\n")
    for it in getattr(parse(text).body[0], "decorator_list", ()) if text.startswith("@") else ():
        if lines[it.lineno - 1].startswith("@") and not lines[it.lineno - 1].startswith("@("):
            yield "\n".join(lines[: it.lineno - 1] + lines[it.end_lineno :])


def comment(text: str) -> str:
    """Whatever Python or an editor takes for a line's end, the text stays inside the comment."""
    return "".join(f"# {line}".rstrip() + "\n" for line in printable(text).splitlines())


def parse(source: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):
        compile(source, "<export>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)  # some errors get past the parser
        return ast.parse(source)


def joined(statements: Iterable[Statement]) -> str:
    return "".join(map(str, statements)).strip("\n")


def split(source: str, failure: FailedStatement | None) -> list[Statement]:
    """Code that failed does what it did then: the statement that raised is tried, and the rest are comments."""
    try:
        nodes = parse(source).body
    except (SyntaxError, ValueError):
        return [Statement([], comment(f"This is not valid Python, so it did not run:\n{source}"))]
    lines = re.findall(r".*\n", re.sub(r"\r\n?", "\n", source).removesuffix("\n") + "\n")
    tokens = tokenize.generate_tokens(io.StringIO("".join(lines)).readline)
    comments = {token.start[0] - 1: token for token in tokens if token.type == tokenize.COMMENT}
    statements, done = list[Statement](), 0
    for node in nodes:
        first = _first_line(node) - 1
        if first >= done:
            statements.append(Statement([], "".join(lines[done:first]), ""))
        statements[-1].nodes.append(node)  # those that share a line are one
        own = range(max(first, done), node.end_lineno or done)
        statements[-1].text = f"{statements[-1].text}{''.join(lines[it] for it in own)}"
        statements[-1].comments += (comments[it] for it in own if it in comments)
        done = own.stop
    statements.append(Statement([], "".join(lines[done:])))
    return statements if failure is None else _up_to(failure, statements)


def _up_to(failure: FailedStatement, statements: list[Statement]) -> list[Statement]:
    line = failure.line
    reached = [it for it in statements if it.nodes and (line is None or (it.nodes[0].lineno <= line))]
    ran = [] if line is None else reached[:-1]
    raised, rest = reached[len(ran) :], statements[len(reached) :]
    if failure.was_interrupted or not raised:
        how = "was interrupted" if raised else "did not run"
        return [*ran, Statement([], comment(f"This {how} ({failure.error}):\n{joined([*raised, *rest])}"))]
    caught = ast.ExceptHandler(ast.Name("Exception", ast.Load()), None, [ast.Pass()])
    attempt = ast.Try([node for it in raised for node in it.nodes], [caught], [], [])
    note = comment(f"This raised {failure.error} when it ran. What it did before that still counts.")
    never = comment(f"These were not reached:\n{joined(rest)}") if any(it.nodes for it in rest) else joined(rest) + "\n"
    comments = [token for it in raised for token in it.comments]
    return [*ran, Statement([attempt], raised[0].above + note, comments=comments), Statement([], never)]
