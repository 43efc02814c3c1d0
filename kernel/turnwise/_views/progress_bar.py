"""The progress of `ask_each`: a bar while it runs, and then a line. It is no widget, so it is saved and exported."""

import time

from turnwise._rows.progress import RowsProgress
from turnwise._text import printable
from turnwise._views import markup
from turnwise._views.display import CellDisplay
from turnwise._views.layout import Block, Bundle
from turnwise._views.markup import Rendered

_TRACK = "max-width:560px;height:8px;margin:6px 0 4px;border-radius:4px;overflow:hidden"


class ProgressBar(Block):
    """Any thread may `show`."""

    def __init__(self, display: CellDisplay) -> None:
        self._display, self._progress = display, RowsProgress()

    def show(self, progress: RowsProgress) -> None:
        with self._display.lock:
            self._progress, self.growing = progress, not progress.is_over
            if self.slot is None:
                self._display.add(self)
            self._display.touch(self)
            self._display.paint()

    def bundle(self) -> Bundle | None:
        """Marked while it runs, so that a page can tell when its kernel has gone."""
        if self._progress.is_over:
            return None
        shown = self.rendered()
        return Bundle({"text/markdown": shown.markdown, "text/plain": shown.plain}, {"turnwise": "progress"})

    def render(self) -> Rendered:
        now = self._progress
        line = now.line() if now.is_over else now.line() + time.strftime(" · at %H:%M on %d %b")  # it may be saved
        html = [markup.aside(markup.words(line), markup.AMBER if now.failed else markup.GREY)]
        html += (markup.aside(markup.words(warning), markup.AMBER) for warning in now.warnings)
        bar = "" if now.is_over else _bar(now)
        return Rendered(bar + "".join(html), printable("\n".join([line, *now.warnings])))


def _bar(now: RowsProgress) -> str:
    parts = (now.cached + now.missing, markup.GREY), (now.answered, markup.BLUE), (now.failed, markup.RED)
    filled = "".join(
        f'<div style="float:left;height:8px;width:{100 * rows / now.total:.2f}%;background-color:{colour}"></div>'
        for rows, colour in parts
        if rows
    )
    return f'<div style="{_TRACK};background-color:rgba(128,128,128,0.2)">{filled}</div>'
