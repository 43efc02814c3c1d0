"""Answers as values: asking for a type, and checking what comes back."""

import json
import re
from collections.abc import Iterator
from typing import Any

from turnwise._errors import AnswerError, TurnwiseError
from turnwise._text import cut_middle


class Shape:
    """The type that an answer must have. None or `str` takes the text as it is."""

    def __init__(self, returns: Any) -> None:
        self.context: tuple[str, ...] = ()
        self._returns, self._adapter = returns, None
        if returns is None or returns is str:
            return
        import pydantic  # slow, and most answers are text

        try:
            self._adapter = pydantic.TypeAdapter[Any](returns)
            schema = json.dumps(self._adapter.json_schema(), ensure_ascii=False)
        except (pydantic.PydanticUserError, pydantic.PydanticUndefinedAnnotation, TypeError) as error:
            raise TurnwiseError(
                f"returns={returns!r} cannot be described in JSON, so nothing was sent. "
                "Use a dataclass, a pydantic model, a Literal, or lists and dicts of those."
            ) from error
        self.context = (
            "<answer-format>\nA program reads your final reply to the next message. Reply with one JSON value and "
            f"nothing else. It must match this JSON Schema:\n{schema}\n</answer-format>",
        )

    def fits(self, answer: str) -> bool:
        try:
            self.value(answer)
        except Exception:  # a validator of the user's can raise anything
            return False
        return True

    def value(self, answer: str) -> Any:
        if self._adapter is None:
            return answer
        errors = []
        for candidate in _candidates(answer):
            try:
                return self._adapter.validate_json(candidate)
            except ValueError as error:
                errors.append(error)
        name = self._returns.__name__ if isinstance(self._returns, type) else self._returns
        raise AnswerError(
            f"The answer is not a valid {name}. This error's `raw` holds it:\n{cut_middle(answer, 600)}\n\n"
            + cut_middle(str(errors[0]), 600),
            answer,
        ) from errors[0]


def _candidates(answer: str) -> Iterator[str]:
    """Models fence their JSON, put a sentence before it, or leave the quotes off a lone word."""
    text = answer.strip()
    fenced = re.findall(r"^```\w*[ \t]*\r?\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    if len(fenced) == 1:  # between two, we would be guessing
        yield fenced[0]
    yield text
    if start := re.search(r"^[\[{]", text, re.MULTILINE):
        yield text[start.start() :]
    if len(text.split()) == 1:
        yield json.dumps(text.strip("`*\"'."))
