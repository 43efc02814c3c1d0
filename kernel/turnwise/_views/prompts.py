"""Answering a request by typing, where there are no buttons."""

import re
import unicodedata
from collections.abc import Callable

from turnwise._cli.tool_profiles import View
from turnwise._session.questions import Option, Question
from turnwise._session.requests import Decision, Request, ToolRequest
from turnwise._views import inputs, requests
from turnwise._views.inputs import Shown


def ask(request: Request, show: Callable[[Shown], None], read: Callable[[str], str]) -> Decision:
    if requests.has_details(request):
        show(requests.details(request, in_widget=False))
        while (decision := _decision(read(_prompt(request)), may_remember=request.scope is not None)) is None:
            pass
        if not (decision.allowed and request.questions):
            return decision
    answers = {}
    for question in request.questions:
        show(requests.numbered(question))
        answers[question.key] = _answer(question, read)
    return Decision.answer(answers)


def is_yes(typed: str) -> bool:
    return _folded(typed).rstrip(".!") in ("y", "yes", "allow")


def _prompt(request: Request) -> str:
    if not isinstance(request, ToolRequest):
        return f"{'Answer it' if request.questions else 'Allow'}? y = yes, n = no: "
    what = "Go ahead" if request.profile.view is View.PLAN else f"Allow {inputs.title(request.tool)}"
    return f"{what}? y = yes, {'a = always, ' if request.scope else ''}n = no (n REASON tells Claude why): "


def _decision(typed: str, *, may_remember: bool) -> Decision | None:
    """Only a bare yes allows. "yes, but not in /data" is asked again."""
    if is_yes(typed):
        return Decision.allow()
    if _folded(typed) in ("a", "always") and may_remember:
        return Decision.allow(always=True)
    if denial := re.fullmatch(r"(?is)(?:no?|ｎ|deny)(?:[\s,:.;!-]+(.*))?", typed.strip()):
        return Decision.deny(denial[1] or "")
    return None


def _answer(question: Question, read: Callable[[str], str]) -> object:
    prompt, problem = "Your answer: ", ""
    if question.options:
        choice = "Numbers" if question.multiple else "A number"
        prompt = f"{choice}, or your own answer: " if question.takes_text else f"{choice}: "
    while True:
        typed = read(problem + prompt).strip()
        try:
            chosen = _chosen(question, typed)
            return question.value(chosen, "" if chosen else typed)
        except ValueError as error:
            problem = f"{error} "


def _chosen(question: Question, typed: str) -> list[Option]:
    """By number or, where no other text is taken, by the start of a label. Empty if it is the user's own answer."""
    options, words = question.options, re.split(r"[\s,;、]+", _folded(typed).strip(",."))
    if all(word.isdecimal() and len(word) < 4 and 1 <= int(word) <= len(options) for word in words):
        if len(words) > 1 and not question.multiple:
            raise ValueError("Choose only one.")
        return list(dict.fromkeys(options[int(word) - 1] for word in words))
    if question.takes_text or not typed:
        return []
    named = [option for option in options if _folded(option.label) == _folded(typed)]
    named = named or [option for option in options if _folded(option.label).startswith(_folded(typed))]
    if len(named) != 1:
        raise ValueError("That is not one of the choices.")
    return named


def _folded(typed: str) -> str:
    return unicodedata.normalize("NFKC", typed).strip().lower()
