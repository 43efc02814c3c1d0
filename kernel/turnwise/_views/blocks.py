"""The plain kinds of block: prose, thinking, and lines in our own voice."""

from collections.abc import Callable, Sequence

from turnwise import _images as images
from turnwise._driver.events import Image, is_progress_update
from turnwise._text import cut_middle, printable
from turnwise._views import markdown, markup
from turnwise._views.layout import Block
from turnwise._views.markup import Rendered

_PIECE_CHARACTERS = 400  # a smaller piece would cost more in envelopes than it saves
MAX_THINKING_CHARACTERS = 20_000


def thumbnail(image: Image) -> str:
    return markup.picture(images.thumbnail(image))


class Streamed(Block):
    """Text that arrives in pieces."""

    def __init__(self, text: str = "", *, growing: bool = False) -> None:
        self.growing = growing
        self.text = text

    @property
    def text(self) -> str:
        self._chunks: list[str] = ["".join(self._chunks)]
        return self._chunks[0]

    @text.setter
    def text(self, text: str) -> None:
        self._chunks, self.size = [text], len(text)

    def append(self, text: str) -> None:
        self._chunks.append(text)
        self.size += len(text)


class Prose(Streamed):
    """One piece of an answer."""

    on_overflow: Callable[["Prose"], None] | None = None
    _last: tuple[str, Rendered] | None = None  # the whole message mostly repeats what was streamed

    def render(self) -> Rendered:
        text = self.text
        if self._last is None or self._last[0] != text:
            self._last = text, Rendered(markdown.safe(text), printable(text).strip("\n"))
        return self._last[1]

    def overflow(self) -> "Prose | None":
        if not self.growing or self.on_overflow is None or self.size < _PIECE_CHARACTERS:
            return None
        if not (seam := markdown.last_seam(self.text)):
            return None
        rest = Prose(self.text[seam:], growing=True)
        self.text, self.growing = self.text[:seam], False
        self.on_overflow(rest)
        return rest


class Thought(Streamed):
    """The model's thinking. A progress update is for the user, and is a quiet line. Anything longer is folded."""

    def render(self) -> Rendered:
        if is_progress_update(self.text):
            return Line(self.text.strip()).render()
        text = cut_middle(self.text.strip(), MAX_THINKING_CHARACTERS)
        summary = markup.coloured("Thinking…" if self.growing else "Thinking", markup.GREY)
        body = f'<div style="white-space:pre-wrap;font-size:13px;color:{markup.GREY}">{markup.words(text)}</div>'
        return Rendered(markup.fold(summary, body), "Thinking: " + printable(cut_middle(text, 1000)))


class Line(Block):
    """Something that Turnwise says. `detail` and `images` are folded under it."""

    def __init__(self, text: str, colour: str = markup.GREY, detail: str = "", images: Sequence[Image] = ()) -> None:
        self.text, self.colour, self._detail, self._images = text, colour, detail, images

    def render(self) -> Rendered:
        html = markup.words(self.text).replace("&#10;", "<br>")
        if not self._detail:
            return Rendered(markup.aside(html, self.colour), printable(self.text))
        body = markup.pre(markup.escape(self._detail)) + "".join(map(thumbnail, self._images))
        folded = markup.fold(markup.coloured(html, self.colour), body)
        return Rendered(folded, printable(f"{self.text}\n{self._detail}"))


class Glossary(Block):
    """Things to type, each with what it does."""

    def __init__(self, rows: Sequence[tuple[str, str]]) -> None:
        self._rows = rows

    def render(self) -> Rendered:
        cell = '<td style="text-align:left;padding:2px 8px">{}</td>'.format
        rows = (f"<tr>{cell(markup.code(term))}{cell(markup.words(about))}</tr>" for term, about in self._rows)
        plain = "\n".join(f"{term:<36}  {about}" for term, about in self._rows)
        return Rendered(f'<table style="margin:4px 0;font-size:13px">{"".join(rows)}</table>', plain)


class Preformatted(Block):
    """Text in a fixed-width font."""

    def __init__(self, text: str) -> None:
        self._text = text

    def render(self) -> Rendered:
        return Rendered(markup.pre(markup.escape(self._text)), printable(self._text))
