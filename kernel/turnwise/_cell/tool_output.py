"""Where the prints and displays of Claude's Python go in a cell."""

from collections.abc import Callable, Iterable

from turnwise._jupyter.frontend import Frontend
from turnwise._namespace.outputs.kept import END_CHARACTERS, END_OUTPUTS, Display, Output
from turnwise._views.blocks import Line
from turnwise._views.display import CellDisplay
from turnwise._views.layout import Block
from turnwise._views.outputs import PythonOutput, needs_own_output

_LAST_OUTPUTS, _LAST_CHARACTERS = 3, 8000  # of a flood


class ToolOutputArea:
    """One call's outputs, as blocks of the transcript. Jupyter can clear only a whole cell, but we can remove a block.

    Two kinds go to the front end as they are: all of a console's, and a display with an id, which any later code may
    update.
    """

    def __init__(self, display: CellDisplay, frontend: Frontend) -> None:
        self.lock = display.lock
        self._display, self._frontend = display, frontend
        self._shown: dict[Output, Block | None] = {}  # None where the front end has it as it is
        self._flood: Line | None = None

    @property
    def capturing_widget(self) -> str | None:
        return self._frontend.capturing_widget

    def show(self, output: Output, send_as_it_is: Callable[[], object]) -> None:
        if output not in self._shown and not self._admit(output):
            return
        if (block := self._shown[output]) is None:
            send_as_it_is()
            return
        self._display.touch(block)
        if block.is_pinned:  # while its data is as it was displayed, and a fault in it is the caller's
            self._display.paint()
        self._display.paint_soon()

    def update(self, new: Display, send_as_it_is: Callable[[], object]) -> None:
        if (shown := self._display.named.get(new.id or "")) is None:
            send_as_it_is()
            return
        old, block = shown
        old.data, old.metadata = new.data, new.metadata
        self._display.touch(block)
        self._display.paint_soon()

    def redraw(self, output: Output) -> None:
        if (block := self._shown.get(output)) is not None:
            self._display.touch(block)
        elif output in self._shown and isinstance(output, Display) and output.id and self._display.screen.can_update:
            self._display.screen.show(output.id, output.data, update=True, metadata=output.metadata)

    def clear(self) -> None:
        shown, self._shown = self._shown, {}
        for output, block in shown.items():
            if block is not None:
                self._display.remove(block)
            elif isinstance(output, Display) and output.id and self._display.screen.can_update:
                self._display.screen.show(output.id, {"text/plain": ""}, update=True)
        if self._flood is not None:
            self._display.remove(self._flood)
            self._flood = None
        if any(block and block.is_pinned for block in shown.values()):
            self._display.paint()  # or JupyterLab would draw a second widget under the first
        self._display.paint_later()

    def finish(self, outputs: Iterable[Output]) -> None:
        """The end of a flood is shown, since it holds the result or the traceback."""
        unshown = [output for output in outputs if output not in self._shown] if self._flood else []
        last = unshown[-_LAST_OUTPUTS:]
        while len(last) > 1 and sum(output.size for output in last) > _LAST_CHARACTERS:
            del last[0]
        if self._flood is not None and last == unshown:
            self._display.remove(self._flood)
        for output in last:
            self._add(output)
        self._display.paint()

    def _admit(self, output: Output) -> bool:
        if self._flood is not None:
            return False
        if len(self._shown) >= END_OUTPUTS or sum(it.size for it in self._shown) >= END_CHARACTERS:
            self._flood = Line(
                f"… past {END_CHARACTERS:,} characters or {END_OUTPUTS} outputs, only the end is shown …"
            )
            self._display.add(self._flood)
            self._display.paint()
            return False
        has_id = isinstance(output, Display) and output.id
        if not self._display.screen.can_update or (has_id and not self._display.screen.is_crowded):
            self._display.fence()
            self._shown[output] = None
        else:
            self._add(output)
        return True

    def _add(self, output: Output) -> None:
        display = self._display
        fits = display.make_room_to_pin() if needs_own_output(output) else not display.screen.is_crowded
        self._shown[output] = block = PythonOutput(output, as_markdown=not (fits and display.screen.can_update))
        display.add(block)
        if isinstance(output, Display) and output.id:
            display.named[output.id] = output, block
