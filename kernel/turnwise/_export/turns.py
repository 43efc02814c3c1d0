"""One cell's Python and its turns, as parts of an export."""

import ast
from collections.abc import Collection, Iterator, Sequence

from turnwise._driver.effects import Kind
from turnwise._export import calls
from turnwise._export.literals import Literals
from turnwise._export.parts import Code, Part, Said, quoted
from turnwise._export.source import Sources
from turnwise._export.statements import Statement, comment
from turnwise._jupyter.failures import FailedStatement
from turnwise._record.cell_run import CellRun
from turnwise._record.turn import NO_VALUE, Turn
from turnwise._rerun.history import binding
from turnwise._text import one_line


class TurnWriter:
    """The turns that are not `shown` still give their values, which the user's code has used."""

    def __init__(
        self, sources: Sources, shown: Collection[Turn], elsewhere: Collection[int], *, is_clean: bool
    ) -> None:
        """`elsewhere` has the ids of the runs that do not go with their message."""
        self._sources, self._shown, self._elsewhere = sources, shown, elsewhere
        self._is_clean = is_clean
        self.unanswered = 0  # questions in the user's Python

    def shows(self, turn: Turn) -> bool:
        return turn in self._shown

    def turn(self, turn: Turn) -> Iterator[Part]:
        if self.shows(turn) and (turn.kind in (Kind.MESSAGE, None) or turn.changes):
            if turn.prompt:
                yield Said("You", turn.prompt)
            if turn.updates:
                yield Said("Claude", "\n\n".join(it.text.strip() for it in turn.updates))
            for run in self.runs_of(turn):
                yield from self.run(run)
            if turn.answer:
                yield Said("Claude", turn.answer)
        if turn.binds:
            yield Code(binding(turn))

    def run(self, run: CellRun, *, is_plain: bool = False) -> Iterator[Code]:
        statements = self._sources.read(run.source, run.failure)
        if run.failure is not None and not run.changed and sum(bool(it.nodes) for it in statements) < 2:
            return  # a first try that came to nothing
        if run.failure is not None and run.failure.was_interrupted and run.changed:
            names = ", ".join(run.changed)
            self._sources.guesses.append(f"Claude's Python was stopped while it changed {names}, which may differ.")
        if source := self._sources.write(statements, is_plain=is_plain):
            is_marked = not (is_plain or self._is_clean or source.startswith("%%"))
            source = source if is_plain else self._sources.ending_a_cell(source, None if run.id else run.outputs)
            yield Code(comment("Claude ran:") + source if is_marked else source, run.outputs)

    def python(self, source: str, failure: FailedStatement | None, turns: Sequence[Turn]) -> Iterator[Part]:
        """The user's own, which made these turns."""
        statements = self._sources.read(source, failure)
        if failure is not None and failure.was_interrupted:
            self._sources.guesses.append("A cell of yours was interrupted. What it was changing then may differ.")
        questions = {index: call for index, it in enumerate(statements) if (call := calls.sure_question(it.nodes))}
        constant = _constant_questions(statements)
        used = [turn for turn in turns if turn.is_call or turn.prompt in constant]
        self.unanswered += max(len(questions) - len(used), 0)
        values = self._values(used) if len(used) == len(questions) else None
        if values is None or not all(map(_could_be, questions.values(), used)):
            looked_up = set(used)
            yield from (part for turn in turns if turn not in looked_up for part in self.turn(turn))
            yield from self._table(used)
            yield from self._code(statements)
            return
        done, waiting = 0, list(turns)
        for (index, call), turn, value in zip(questions.items(), used, values, strict=True):
            yield from self._code(statements[done:index])
            while turn in waiting:
                yield from self.turn(waiting.pop(0))
            statements[index].rewrite(calls.Replacing(call, value))
            is_only_said = self.shows(turn) and not turn.is_call and isinstance(statements[index].nodes[0], ast.Expr)
            if turn.bound_to or is_only_said:
                statements[index] = Statement([], statements[index].above)  # the turn has said it all
            done = index
        yield from self._code(statements[done:])
        yield from (part for turn in waiting for part in self.turn(turn))

    def runs_of(self, turn: Turn) -> list[CellRun]:
        """Those that are written with its message."""
        return [run for run in turn.changes.runs if id(run) not in self._elsewhere] if self.shows(turn) else []

    def _code(self, statements: Sequence[Statement]) -> list[Code]:
        return [Code(source, is_users=True)] if (source := self._sources.write(statements)) else []

    def _values(self, turns: Sequence[Turn]) -> list[str] | None:
        try:
            return None if any(_value(it) is NO_VALUE for it in turns) else [Literals().of(_value(it)) for it in turns]
        except ValueError:
            return None

    def _table(self, turns: Sequence[Turn]) -> Iterator[Code]:
        """For questions in a loop, a function or a thread, which are looked up as the code asks them."""
        entries: dict[str, list[str]] = {}
        for turn in turns:
            if turn.bound_to and turn.is_undone:
                self._sources.warnings.append(f"{quoted(turn)} was undone, but its line still sets {turn.bound_to}.")
            code = "\n".join(it.source for run in self.runs_of(turn) for it in self.run(run, is_plain=True))
            entries.setdefault(turn.prompt, []).append(f"({code!r}, {self._maker(turn)})")
        if entries:
            rows = "".join(f"    {prompt!r}: [{', '.join(answers)}],\n" for prompt, answers in entries.items())
            yield Code(f"{comment('What Claude answered to the questions below.')}_answers = {{\n{rows}}}")

    def _maker(self, turn: Turn) -> str:
        if (value := _value(turn)) is NO_VALUE:
            return "None"
        try:
            return f"lambda returns: {Literals(type(value)).of(value)}"
        except ValueError as error:
            self._sources.warnings.append(f"The answer to “{one_line(turn.prompt, 40)}” is left out: {error}.")
            return "None"


def _value(turn: Turn) -> object:
    return turn.value if turn.is_call else NO_VALUE if turn.answer is None else turn.answer


def _constant_questions(statements: Sequence[Statement]) -> set[object]:
    nodes = (it for statement in statements for node in statement.nodes for it in ast.walk(node))
    return {_constant_question(it) for it in nodes} - {None}


def _constant_question(node: ast.AST) -> object:
    match node.value if isinstance(node, ast.Await) else node:
        case ast.Call(ast.Name("_ask" | "_ask_async"), [ast.Constant(text)]):
            return text
    return None


def _could_be(call: ast.expr, turn: Turn) -> bool:
    return _constant_question(call) in (None, turn.prompt)
