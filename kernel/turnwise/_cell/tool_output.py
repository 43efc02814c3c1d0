"""Where the prints and displays of Claude's Python go in a cell."""

from turnwise._driver.events import Image
from turnwise._jupyter.frontend import Frontend
from turnwise._views.blocks import Printed
from turnwise._views.display import CellDisplay


class ToolOutputArea:
    """Its outputs are the cell's own, as the user's would be. In a crowded cell they go into the transcript instead."""

    def __init__(self, display: CellDisplay, frontend: Frontend) -> None:
        self._display, self._frontend = display, frontend
        self._block: Printed | None = None

    def claim(self) -> bool:
        if self._display.screen.is_crowded:
            return False
        self._display.fence()
        self._frontend.count_output()
        return True

    def show(self, part: str | Image) -> None:
        if self._block is None:
            self._frontend.flush()
            self._block = Printed()
            self._display.add(self._block)
        with self._display.lock:
            self._block.parts.append(part)
            self._display.touch(self._block)
            self._display.paint_soon()
