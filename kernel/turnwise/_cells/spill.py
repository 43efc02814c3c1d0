"""Room in the cell for what Claude's Python prints and displays."""

from turnwise._cells.frontend import Frontend
from turnwise._driver.events import Image
from turnwise._views.blocks import Printed
from turnwise._views.page import Page


class Spill:
    """Its outputs are the cell's own, as the user's would be. In a crowded cell they go into the transcript instead."""

    def __init__(self, page: Page, frontend: Frontend) -> None:
        self._page, self._frontend = page, frontend
        self._block: Printed | None = None

    def claim(self) -> bool:
        if self._page.screen.is_crowded:
            return False
        self._page.fence()
        self._frontend.count_output()
        return True

    def show(self, part: str | Image) -> None:
        if self._block is None:
            self._frontend.flush()
            self._block = Printed()
            self._page.add(self._block)
        with self._page.lock:
            self._block.parts.append(part)
            self._page.touch(self._block)
            self._page.paint_soon()
