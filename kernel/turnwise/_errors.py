"""Our errors. Each says what happened, what was kept, and what to do next."""

from typing import Any

from turnwise._text import printable


def without_traceback(error: BaseException) -> list[str]:
    return [f"\x1b[31m{type(error).__name__}\x1b[0m: {printable(str(error))}"]


class TurnwiseError(Exception):
    """Something that was asked of Turnwise could not be done."""

    def _render_traceback_(self) -> list[str]:
        """IPython shows this in place of a traceback: our frames would tell the user nothing."""
        return without_traceback(self)


class TurnError(TurnwiseError):
    """A message or a command ended without its answer."""


class AnswerError(TurnwiseError):
    """Claude answered, but not with the type that was asked for. `raw` holds the answer."""

    def __init__(self, message: str, raw: str = "") -> None:
        super().__init__(message)
        self.raw = raw


class RowsError(TurnwiseError):
    """`ask_each` has no answer for some rows. `results` has None for them, and `errors` says why, by position."""

    def __init__(self, message: str, results: Any = None, errors: dict[int, TurnwiseError] | None = None) -> None:
        super().__init__(message)
        self.results, self.errors = results, errors or {}
