"""Answers as values: asking for a type, and checking what comes back."""

import contextlib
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
        self.schema = ""  # as JSON
        self._choices: set[str] = set()  # the texts that its literals and enums allow
        self._returns, self._adapter = returns, None
        if returns is None or returns is str:
            return
        import pydantic  # slow, and most answers are text

        try:
            self._adapter = pydantic.TypeAdapter[Any](returns)
            schema = self._adapter.json_schema()
            self.schema, self._choices = json.dumps(schema, ensure_ascii=False), set(_choices(schema))
        except (pydantic.PydanticUserError, pydantic.PydanticUndefinedAnnotation, TypeError) as error:
            raise TurnwiseError(
                f"returns={returns!r} cannot be described in JSON, so nothing was sent. "
                "Use a dataclass, a pydantic model, a Literal, or lists and dicts of those."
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
        if self._adapter is None:
            return answer
        errors, candidates = [], list(_candidates(answer, self._choices))
        for candidate in candidates:
            try:
                return self._adapter.validate_json(candidate)
            except ValueError as error:
                errors.append(error)
        for candidate, problem in zip(candidates, errors, strict=True):
            if self._choices and _is_about_the_value(problem):
                with contextlib.suppress(ValueError):
                    return self._adapter.validate_json(_respelled(candidate, problem, self._choices))
        cause = next(filter(_is_about_the_value, errors), errors[0])
        name = self._returns.__name__ if isinstance(self._returns, type) else self._returns
        raise AnswerError(
            f"The answer is not a valid {name}. This error's `raw` holds it:\n{cut_middle(answer, 600)}\n\n"
            + cut_middle(str(cause), 600),
            answer,
        ) from cause


def _candidates(answer: str, choices: set[str]) -> Iterator[str]:
    """Models fence their JSON, put a sentence before it, or leave the quotes off a lone word."""
    text = answer.strip()
    fenced = re.findall(r"^```\w*[ \t]*\r?\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    if len(fenced) == 1:  # between two, we would be guessing
        yield fenced[0]
    yield text
    if start := re.search(r"^[\[{]", text, re.MULTILINE):
        yield text[start.start() :]
    bare = text.strip("`*\"'.")
    if len(text.split()) == 1 or _folded(bare) in map(_folded, choices):
        yield json.dumps(bare)


def _choices(schema: object) -> Iterator[str]:
    if isinstance(schema, dict):
        listed = schema["enum"] if isinstance(schema.get("enum"), list) else [schema.get("const")]
        yield from (choice for choice in listed if isinstance(choice, str))
    for part in schema.values() if isinstance(schema, dict) else schema if isinstance(schema, list) else ():
        yield from _choices(part)


def _respelled(candidate: str, error: ValueError, choices: set[str]) -> str:
    """With `Yes` as "yes", wherever a text differs from just one choice only in letter case or spaces."""
    root = [json.loads(candidate)]
    for problem in _problems(error):
        if problem["type"] not in ("literal_error", "enum") or not isinstance(said := problem["input"], str):
            continue
        meant = [it for it in choices if _folded(it) == _folded(said) and repr(it) in problem["ctx"]["expected"]]
        holder: Any = root
        key: Any = 0
        for step in problem["loc"]:  # which also names the members of a union
            inner = holder[key]
            if isinstance(inner, dict | list) and step in (inner if isinstance(inner, dict) else range(len(inner))):
                holder, key = inner, step
        if len(meant) == 1 and holder[key] == said:
            holder[key] = meant[0]
    return json.dumps(root[0])


def _problems(error: ValueError) -> list[Any]:
    import pydantic

    return error.errors() if isinstance(error, pydantic.ValidationError) else []


def _is_about_the_value(error: ValueError) -> bool:
    return all(problem["type"] != "json_invalid" for problem in _problems(error))


def _folded(text: str) -> str:
    return " ".join(text.casefold().split())
