"""A question for the user, whichever way it is then put."""

from collections.abc import Sequence

from msgspec import Struct

from turnwise._driver import fields
from turnwise._driver.events import Json


class Option(Struct, frozen=True):
    """One thing that the user can choose."""

    label: str
    description: str = ""
    preview: str = ""  # a mock-up or a snippet, laid out for a fixed-width font


class Question(Struct, frozen=True):
    """One of Claude's questions. Its answer is the chosen labels, the user's own words, or both."""

    key: str  # what the answer is sent back under
    text: str
    options: tuple[Option, ...] = ()
    multiple: bool = False
    takes_text: bool = True

    def value(self, chosen: Sequence[Option], typed: str) -> object:
        """What to send, or None for nothing. Raises ValueError with a sentence for the user."""
        if not (chosen or typed):
            raise ValueError("Choose or write an answer.")
        if typed and not self.multiple:
            return typed  # one answer was asked for, and the user went to the trouble of writing this one
        return ", ".join(filter(None, [*(option.label for option in chosen), typed]))


def asked_by_claude(arguments: Json) -> list[Question]:
    """From the input of the CLI's AskUserQuestion tool."""
    return [
        Question(
            str(item.get("question")),
            str(item.get("question")),
            tuple(
                Option(str(it.get("label")), fields.text(it, "description"), fields.text(it, "preview"))
                for it in fields.objects(item, "options")
            ),
            multiple=item.get("multiSelect") is True,
        )
        for item in fields.objects(arguments, "questions")
    ]
