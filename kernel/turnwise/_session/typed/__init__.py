"""Answers as values. The result is what Claude said, or the reply does not fit: it is never repaired into another.

reading    finds the one value in a reply
matching   holds that value to the type's schema, so that pydantic is left nothing to convert or to drop
"""

import json
from typing import Any

from turnwise._errors import AnswerError, TurnwiseError
from turnwise._session.typed.reading import Misfit
from turnwise._text import cut_middle


class Shape:
    """The type that an answer must have. None or `str` takes the text as it is."""

    def __init__(self, returns: Any) -> None:
        self.context: tuple[str, ...] = ()
        self.schema = ""  # as JSON. Cached and recorded answers are found by it and by `context`
        self._returns, self._matcher = returns, None
        if returns is None or returns is str:
            return
        import pydantic  # slow, and most answers are text

        from turnwise._session.typed.matching import Matcher

        try:
            adapter = pydantic.TypeAdapter[Any](returns)
            self.schema, self._matcher = json.dumps(adapter.json_schema(), ensure_ascii=False), Matcher(adapter)
        except (pydantic.PydanticUserError, pydantic.PydanticUndefinedAnnotation, TypeError) as error:
            advice = "Use a dataclass, a pydantic model, a Literal, or lists and dicts of those."
            if getattr(error, "code", None) == "typed-dict-version":
                advice = "On Python 3.11, define it with `from typing_extensions import TypedDict`."
            raise TurnwiseError(
                f"returns={returns!r} cannot be described in JSON, so nothing was sent. {advice}"
            ) from error
        self.context = (
            "<answer-format>\nA program reads your final reply to the next message. Reply with one JSON value and "
            f"nothing else. It must match this JSON Schema:\n{self.schema}\n</answer-format>",
        )

    def fits(self, answer: str) -> bool:
        try:
            self.value(answer)
        except Exception:  # a validator of the user's can raise anything
            return False
        return True

    def value(self, answer: str) -> Any:
        """Raises `AnswerError`, whose cause names each field that is wrong, and says why."""
        if self._matcher is None:
            return answer
        try:
            return self._matcher.value(answer)
        except Misfit as misfit:
            name = self._returns.__name__ if isinstance(self._returns, type) else self._returns
            raise AnswerError(
                f"The answer is not a valid {name}. This error's `raw` holds it:\n{cut_middle(answer, 600)}\n\n"
                + cut_middle(str(misfit), 600),
                answer,
            ) from misfit
