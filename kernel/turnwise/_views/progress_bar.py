"""The progress of `ask_each`: a bar while it runs, and then a line. It is no widget, so it is saved and exported."""

from turnwise._rows.progress import Progress
from turnwise._text import printable
from turnwise._views import markup
from turnwise._views.display import CellDisplay
from turnwise._views.layout import Block
from turnwise._views.markup import Rendered

_TRACK = "max-width:560px;height:8px;margin:6px 0 4px;border-radius:4px;overflow:hidden"


class ProgressBar(Block):
    """Any thread may `show`."""

    def __init__(self, display: CellDisplay) -> None:
        self._display, self._progress = display, Progress()

    def show(self, progress: Progress) -> None:
        with self._display.lock:
            self._progress, self.growing = progress, not progress.is_over
            if self.slot is None:
                self._display.add(self)
            self._display.touch(self)
            self._display.paint()

    def render(self) -> Rendered:
        now = self._progress
        html = [markup.aside(markup.words(now.line()), markup.AMBER if now.failed else markup.GREY)]
        html += (markup.aside(markup.words(warning), markup.AMBER) for warning in now.warnings)
        bar = "" if now.is_over else _bar(now)
        return Rendered(bar + "".join(html), printable("\n".join([now.line(), *now.warnings])))


def _bar(now: Progress) -> str:
    parts = (now.cached + now.missing, markup.GREY), (now.answered, markup.BLUE), (now.failed, markup.RED)
    filled = "".join(
        f'<div style="float:left;height:8px;width:{100 * rows / now.total:.2f}%;background-color:{colour}"></div>'
        for rows, colour in parts
        if rows
    )
    return f'<div style="{_TRACK};background-color:rgba(128,128,128,0.2)">{filled}</div>'
