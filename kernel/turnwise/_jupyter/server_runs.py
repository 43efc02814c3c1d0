"""Cells that the Jupyter server runs for the page, as jupyter-server-documents and jupyter-server-nbmodel do.

Such a server writes a cell's outputs itself, and cannot update one: the first adds each update as a new output, and the
second drops it. Both can clear a cell. So our updates are held back, and now and then the cell is cleared and sent
again as it stands.
"""

import functools
import re
import threading
import time
from collections.abc import Callable
from pathlib import Path

from jupyter_core.paths import jupyter_runtime_dir

from turnwise._driver import fields
from turnwise._driver.events import Json
from turnwise._jupyter.cell_outputs import OUTPUTS, Ours
from turnwise._session.alarm import Alarm

HAS_PAGE = "turnwise_has_page"  # set on such a request once there is a page, in which the user can be asked
_REDRAW_SECONDS = 0.5
_CHARACTERS_PER_SECOND = 20_000  # a larger cell is sent less often, which keeps the bytes linear in time
_SENDER = re.compile(r"_(\d+)_\d+$")  # jupyter_client ends a message's id with its process id and a count


def is_run_by_server(request: Json) -> bool:
    """Whether it was made by a Jupyter server's own process, and not passed on for a browser."""
    sender = _SENDER.search(request.get("msg_id", ""))
    return sender is not None and _is_a_server(sender[1])


@functools.lru_cache(maxsize=64)
def _is_a_server(process_id: str) -> bool:
    return Path(jupyter_runtime_dir(), f"jpserver-{process_id}.json").exists()


class ServerRun:
    """One such cell's outputs on their way out. Any thread may send."""

    def __init__(self, request: Json, send: Callable[[str, Json, Json], object]) -> None:
        self.request, self._send = request, send
        self._lock = threading.RLock()  # a signal handler may print
        self._outputs: list[tuple[str, Json]] = []
        self._displays: dict[str, list[int]] = {}  # by display id: indexes into the outputs
        self._clears_next = self._is_behind = self._is_over = False
        self._next_redraw = 0.0
        self._alarm = Alarm(self._redraw)

    def relay(self, kind: str, content: Json, send: Callable[[], object]) -> object:
        """`send` sends this message as it is."""
        if kind not in OUTPUTS:
            return send()
        with self._lock:
            if not self._is_over:
                self._take(kind, content)
            is_held = kind == "update_display_data" and isinstance(content, Ours)
            return None if is_held else send()

    def end(self) -> None:
        """The server stops listening at the cell's `idle`, so this goes just before it."""
        with self._lock:
            self._alarm.cancel()
            self._redraw()
            self._is_over, self._outputs, self._displays = True, [], {}

    def _take(self, kind: str, content: Json) -> None:
        display_id = fields.text(fields.mapping(content, "transient"), "display_id")
        if kind == "update_display_data":
            for index in self._displays.get(display_id, []):
                self._outputs[index] = "display_data", content
            if display_id in self._displays and isinstance(content, Ours):
                self._is_behind = True
                self._alarm.set(max(self._next_redraw - time.monotonic(), 0))
            return
        if self._clears_next or (kind == "clear_output" and not content.get("wait")):
            self._outputs, self._displays = [], {}
        self._clears_next = kind == "clear_output" and bool(content.get("wait"))
        if kind != "clear_output":
            if display_id:
                self._displays.setdefault(display_id, []).append(len(self._outputs))
            self._outputs.append((kind, content))

    def _redraw(self) -> None:
        with self._lock:
            if not self._is_behind:
                return
            self._is_behind, size = False, sum(len(str(content)) for _, content in self._outputs)
            for kind, content in [("clear_output", {"wait": True}), *self._outputs]:
                self._send(kind, content, self.request["header"])
            if self._clears_next:
                self._send("clear_output", {"wait": True}, self.request["header"])
            self._next_redraw = time.monotonic() + max(_REDRAW_SECONDS, size / _CHARACTERS_PER_SECOND)
