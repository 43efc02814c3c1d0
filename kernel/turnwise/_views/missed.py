"""Another cell's outputs, shown again because its page may not have got them."""

from turnwise._driver import fields
from turnwise._driver.events import Json
from turnwise._namespace.outputs.terminal import settled
from turnwise._views import markup
from turnwise._views.layout import Block
from turnwise._views.markup import Rendered
from turnwise._views.outputs import displayed, printed


class MissedOutputs(Block):
    """Folded, unless it is certain that they were missed."""

    def __init__(self, number: int | None, outputs: list[Json], *, certain: bool) -> None:
        self._outputs, self._certain = [it for it in outputs if "turnwise" not in it.get("metadata", {})], certain
        self._title = f"The whole output of cell [{number}], since its page was reloaded or closed"

    def render(self) -> Rendered:
        parts = [_rendered(output) for output in self._outputs]
        body = "\n\n".join(part.markdown for part in parts)
        folded = markup.fold(markup.coloured(markup.words(self._title), markup.AMBER), "", body, open=self._certain)
        return Rendered(folded, "\n".join([f"{self._title}:", *(part.plain for part in parts if part.plain)]))


def _rendered(output: Json) -> Rendered:
    data = fields.mapping(output, "data")
    if text := fields.text(output, "text") or "\n".join(fields.strings(output, "traceback")):
        return printed(settled(text))
    if markdown := fields.text(data, "text/markdown"):
        return Rendered(markdown, printed(fields.text(data, "text/plain")).plain)
    return displayed(data, fields.mapping(output, "metadata"))
