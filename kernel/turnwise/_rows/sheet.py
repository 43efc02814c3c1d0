"""What is known of each row so far, and in the end the results."""

import copy
import os
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from turnwise._errors import AnswerError, RowsError, TurnError, TurnwiseError
from turnwise._rows import row as rows
from turnwise._rows.cache import CachedAnswer
from turnwise._rows.progress import RowsProgress
from turnwise._rows.table import Table
from turnwise._rows.worker import RowRequest
from turnwise._session.typed import Shape
from turnwise._text import count, cut_middle, one_line

_ERRORS_SHOWN = 3
_FILE_NAME = re.compile(r".{1,500}\.(png|jpe?g|gif|webp|tiff?|pdf)", re.IGNORECASE)
_GIVEN_UP = "An error kept coming back, and nothing shows that the row is its cause."
_ONLY_NAMES = "The rows are names of files, and Claude sees only those names. To send the files, make each a Path."


@dataclass(slots=True)
class PendingRow:
    """A row that has no result yet, and everywhere that it occurs."""

    row: rows.Row
    positions: list[int]
    misfit: AnswerError | None = None  # about its last answer
    error: TurnwiseError | None = None  # why it was given up, though it may not be at fault
    misfits: int = 0
    faults: int = 0

    def request(self) -> RowRequest:
        """A retry is a new conversation too, so any worker can take it. Raises `TurnwiseError` for a bad file."""
        text = f"<row>\n{self.row.text}\n</row>"
        if self.misfit is not None:
            answer, why = cut_middle(self.misfit.raw, 4000), cut_middle(str(self.misfit.__cause__ or self.misfit), 2000)
            text += (
                f"\n<rejected-reply>\n{answer}\n</rejected-reply>\n<error>\n{why}\n</error>\nReply again, correctly."
            )
        files = ((rows.file_name(number), file.block()) for number, file in enumerate(self.row.files, 1))
        return RowRequest(self.row.digest, text, tuple(block for pair in files for block in pair))


class Sheet:
    """For one thread at a time."""

    def __init__(self, table: Table, shape: Shape, is_denied: Callable[[Path], bool]) -> None:
        self.open: dict[str, PendingRow] = {}  # by digest
        self.closed: dict[str, str | TurnwiseError] = {}  # likewise: the answer's text, or why there is none
        self._table, self._shape = table, shape
        self._values: list[Any] = []
        self._errors: dict[int, TurnwiseError] = {}
        self._counts, self._models = RowsProgress(), Counter[str]()
        for position, value in enumerate(table):
            self._values.append(None)
            try:
                row = rows.read(value, is_denied)
            except TurnwiseError as error:
                self._errors[position] = error.with_traceback(None)
                continue
            if row is None:
                self._counts.missing += 1
            else:
                self.open.setdefault(row.digest, PendingRow(row, [])).positions.append(position)
        first = next((entry.row.text for entry in self.open.values()), "")
        self._doubtful: list[int] = []  # positions
        self._doubt = ""
        self._warnings = (_ONLY_NAMES,) if _FILE_NAME.fullmatch(first) and os.path.isfile(first) else ()  # noqa: PTH113

    def take(self, answer: CachedAnswer, *, is_cached: bool) -> bool:
        """Returns whether it fits its row, which must be open."""
        entry = self.open[answer.row]
        try:
            if not answer.text.strip():
                raise AnswerError("The answer is empty.")
            value = self._shape.value(answer.text)
        except AnswerError as error:
            entry.misfit = error.with_traceback(None)
            return False
        for position in entry.positions:  # changing one result must not change another
            self._values[position] = value if position == entry.positions[0] else copy.deepcopy(value)
        del self.open[answer.row]
        self.closed[answer.row] = answer.text
        self._models[answer.model] += len(entry.positions)
        if is_cached:
            self._counts.cached += len(entry.positions)
        else:
            self._counts.answered += len(entry.positions)
        return True

    def fail(self, entry: PendingRow, error: TurnwiseError) -> None:
        self._errors |= dict.fromkeys(self.open.pop(entry.row.digest).positions, error)
        self.closed[entry.row.digest] = error

    def warn(self, entry: PendingRow, warning: str) -> None:
        self._doubtful += entry.positions
        self._doubt = warning

    def progress(self) -> RowsProgress:
        counts = self._counts
        now = RowsProgress(len(self._values), counts.answered, counts.cached, counts.missing, len(self._errors))
        now.warnings, is_mixed = self._warnings, len(self._models) > 1
        if self._doubtful:
            names = [self._table.name_of(it) for it in self._doubtful[:_ERRORS_SHOWN]]
            now.warnings += (f"{', '.join(names + _the_rest(len(self._doubtful)))}: {self._doubt}",)
        now.models = tuple(f"{name} for {rows:,}" if is_mixed else name for name, rows in self._models.most_common())
        return now

    def failures(self) -> list[str]:
        """A line for each of the first few."""
        errors = self._errors | {
            it: entry.error for entry in self.open.values() if entry.error for it in entry.positions
        }
        lines = [f"{self._table.name_of(it)}: {_gist(errors[it])}" for it in sorted(errors)[:_ERRORS_SHOWN]]
        return lines + _the_rest(len(errors))

    def results(self) -> Any:
        return self._table.results(self._values)

    def error(self, halt: TurnwiseError | None, *, is_cached: bool) -> RowsError | None:
        """`halt` is why the job ended early, if it did."""
        halt = halt or TurnError(_GIVEN_UP)
        unasked = {position: entry.error or halt for entry in self.open.values() for position in entry.positions}
        if not (errors := dict(sorted((self._errors | unasked).items()))):
            return None
        some = f"{len(errors):,} of {count(len(self._values), 'row')}"
        lines = [str(halt), f"No answer yet for {some}."] if unasked else [f"{some} failed."]
        lines += (f"  {line}" for line in self.failures())
        if is_cached:
            lines.append("Running this again asks only for what is missing.")
        if not unasked:
            lines.append('With errors="none", a failed row gives None.')
        lines += ["This error's `results` holds the answers, and `errors` the reasons."]
        return RowsError("\n".join(lines), self.results(), errors)


def _the_rest(total: int) -> list[str]:
    return [f"and {total - _ERRORS_SHOWN:,} more"] if total > _ERRORS_SHOWN else []


def _gist(error: TurnwiseError) -> str:
    if isinstance(error, AnswerError) and error.raw:
        reasons = one_line("; ".join(str(error.__cause__).splitlines()), 200)
        return f"The answer does not fit ({reasons}): {one_line(error.raw, 120)}"
    return one_line(str(error), 300)
