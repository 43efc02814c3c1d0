"""Answering a request by typing, where there are no buttons."""

import re
import unicodedata
from collections.abc import Callable

from turnwise._session.approvals import PLAN, Decision, Question, Request
from turnwise._views import inputs, requests
from turnwise._views.inputs import Shown


def ask(request: Request, show: Callable[[Shown], None], read: Callable[[str], str]) -> Decision:
    if request.questions:
        answers = {}
        for question in request.questions:
            show(requests.numbered(question))
            answers[question.text] = _answer(question, read)
        return Decision.answer(answers)
    show(requests.details(request, in_widget=False))
    what = "Go ahead" if request.asked.tool == PLAN else f"Allow {inputs.title(request.asked.tool)}"
    prompt = f"{what}? y = yes, {'a = always, ' if request.scope else ''}n = no (n REASON tells Claude why): "
    while (decision := _decision(read(prompt), may_remember=request.scope is not None)) is None:
        pass
    return decision


def is_yes(typed: str) -> bool:
    return _folded(typed).rstrip(".!") in ("y", "yes", "allow")


def _decision(typed: str, *, may_remember: bool) -> Decision | None:
    """Only a bare yes allows. "yes, but not in /data" is asked again."""
    if is_yes(typed):
        return Decision.allow()
    if _folded(typed) in ("a", "always") and may_remember:
        return Decision.allow(always=True)
    if denial := re.fullmatch(r"(?is)(?:no?|ｎ|deny)(?:[\s,:.;!-]+(.*))?", typed.strip()):
        return Decision.deny(denial[1] or "")
    return None


def _answer(question: Question, read: Callable[[str], str]) -> str:
    labels = list(question.options)
    prompt = f"{'Numbers' if question.multiple else 'A number'}, or your own answer: "
    while True:
        typed = read(prompt).strip()
        numbers = re.split(r"[\s,;、]+", _folded(typed).strip(",."))
        if all(number.isdecimal() and len(number) < 3 and 1 <= int(number) <= len(labels) for number in numbers):
            if question.multiple or len(numbers) == 1:
                return ", ".join(dict.fromkeys(labels[int(number) - 1] for number in numbers))
        elif typed:
            return typed


def _folded(typed: str) -> str:
    return unicodedata.normalize("NFKC", typed).strip().lower()
