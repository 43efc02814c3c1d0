"""Turnwise in the fresh process. It calls no model, and gives the answers that the live kernel has."""

import inspect
import sys
from collections.abc import Callable, Mapping
from typing import Any, NoReturn

from turnwise._errors import TurnError, TurnwiseError
from turnwise._rerun.answers import KeptAnswer, KeptRows, ShownAnswer
from turnwise._text import ASK_OPTIONS, count, one_line


class StandIns:
    """The same question can have had several answers. So each is given once, and a cell takes its own first."""

    def __init__(self, answers: list[KeptAnswer], rows: list[KeptRows]) -> None:
        self.reworded: list[str] = []
        self._answers, self._rows = answers, rows
        self._own_answers, self._unused_rows = list[KeptAnswer](), rows[:]
        self._rows_signature = inspect.signature(sys.modules["turnwise"].ask_each)

    def enter(self, cell_number: int | None) -> None:
        self._own_answers = [it for it in self._answers if it.cell_number == cell_number]
        self._unused_rows.sort(key=lambda it: (it.cell_number != cell_number, it.cell_number))

    def install(self) -> None:
        vars(sys.modules["turnwise"]).update(
            ask=_as_function(self.ask),
            ask_async=_as_coroutine(self.ask),
            ask_each=_as_function(self.ask_each),
            ask_each_async=_as_coroutine(self.ask_each),
            Session=_no_session,
            tool=_no_tool,
        )

    def ask(self, text: str, *, returns: object = None, attach: bool | None = None) -> Any:
        from turnwise._session.typed import Shape

        if (answer := self._answer_to(text)) is None:
            raise TurnError("This question got no answer in the live kernel.")
        return Shape(returns).value(answer)

    def ask_magic(self, namespace: dict[str, Any], line: str, body: str | None = None) -> str | None:
        """One that has no answer gives None, since most are not used for their value."""
        options = ASK_OPTIONS.match(line)
        assert options is not None
        try:
            answer = self._answer_to(f"{line[options.end() :]}\n{body or ''}")
        except TurnwiseError:
            return None
        if options["name"] and answer is not None:
            namespace[options["name"]] = answer
        return None if answer is None else ShownAnswer(answer)

    def ask_each(self, *arguments: Any, **options: Any) -> Any:
        """A row never takes another's answer, since the code that follows may save them side by side."""
        from turnwise._rows.cache import CachedAnswer
        from turnwise._rows.call import RowsCall
        from turnwise._rows.sheet import Sheet

        (given := self._rows_signature.bind(*arguments, **options)).apply_defaults()
        call = RowsCall(**given.arguments)
        sheet = Sheet(call.table, call.shape, lambda _: False)
        outcomes = self._outcomes_for(call.question, set(sheet.open))
        if unknown := sum(len(entry.positions) for row, entry in sheet.open.items() if row not in outcomes):
            raise TurnwiseError(
                f"The live kernel has not asked “{one_line(call.prompt, 40)}” about {count(unknown, 'row')} that "
                "this call has. Run the cell there first. If the rows are drawn at random, seed that."
            )
        for row, entry in list(sheet.open.items()):
            if isinstance(outcome := outcomes[row], TurnwiseError):
                sheet.fail(entry, outcome)
            elif not sheet.take(CachedAnswer(row, outcome, ""), is_cached=True):
                sheet.fail(entry, entry.misfit or TurnError("The answer no longer fits."))
        if call.raises and (error := sheet.error(None, is_cached=call.cache is not False)):
            raise error
        return sheet.results()

    def _answer_to(self, prompt: str) -> str | None:
        """Its cell's answer to these words, or else that cell's next one, or else any cell's to these words."""

        def is_same(answer: KeptAnswer) -> bool:
            return answer.prompt.strip() == prompt.strip()

        if own := self._own_answers:
            own.remove(answer := next(filter(is_same, own), own[0]))
            if not is_same(answer):
                self.reworded.append(prompt)
            return answer.text
        if latest := next(filter(is_same, reversed(self._answers)), None):
            return latest.text
        raise TurnwiseError(f"The live kernel has no answer to “{one_line(prompt, 40)}”. Run this cell there first.")

    def _outcomes_for(self, question: str, rows: set[str]) -> Mapping[str, str | TurnwiseError]:
        """Those of the next call with just these rows, or else the latest for each row."""
        for call in self._unused_rows:
            if call.question == question and call.outcomes.keys() == rows:
                self._unused_rows.remove(call)
                return call.outcomes
        return {row: it for call in self._rows if call.question == question for row, it in call.outcomes.items()}


def _as_function(method: Callable[..., Any]) -> Callable[..., Any]:
    """Which `fingerprints` knows for ours, as it would not a method."""
    return lambda *arguments, **options: method(*arguments, **options)


def _as_coroutine(method: Callable[..., Any]) -> Callable[..., Any]:
    async def call(*arguments: Any, **options: Any) -> Any:
        return method(*arguments, **options)

    return call


def _no_tool(function: Any = None, /, **_options: object) -> Any:
    return _no_tool if function is None else function


def _no_session(*_arguments: object, **_options: object) -> NoReturn:
    raise TurnwiseError("A check calls no model, so it cannot run a turnwise.Session.")
