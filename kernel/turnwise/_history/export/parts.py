"""What an export is made of."""

from msgspec import Struct


class Code(Struct, frozen=True):
    """Python that is ready for the file."""

    source: str


class Notes(Struct, frozen=True):
    """One of the user's own Markdown or raw cells."""

    text: str
    type: str = "markdown"


class Said(Struct, frozen=True):
    """A message or an answer. Its text is not to be trusted."""

    speaker: str
    text: str


Part = Code | Notes | Said
