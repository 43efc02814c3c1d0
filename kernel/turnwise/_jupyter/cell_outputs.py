"""Following what is published, so as to know how full a cell is, and whether anybody else has written to it."""

from collections.abc import Callable
from typing import Any

from msgspec import Struct

from turnwise._driver import fields
from turnwise._driver.events import Json

OUTPUTS = ("display_data", "update_display_data", "stream", "error", "execute_result", "clear_output")

Observer = Callable[[str, Json, Json], None]
"""Gets a message's type, its content and the request that it answers, on whichever thread sends it."""


class Ours(dict[str, Any]):
    """The content of a message that Turnwise itself sends."""


class OutputCount(Struct):
    """Of one run of a cell."""

    used: int = 0
    by_others: int = 0
    clears: int = 0
    _open_stream: str | None = None  # a front end adds to its last output, if that is of the same stream

    def take(self, kind: str, content: Json) -> None:
        if kind == "clear_output":
            self.used, self.clears, self._open_stream = 0, self.clears + 1, None
        elif kind != "update_display_data" and (kind != "stream" or content.get("name") != self._open_stream):
            self.used += 1
            self.by_others += not isinstance(content, Ours)
            self._open_stream = content.get("name")


class OutputTap:
    """Tells its observers of each cell's start, and of each output that reaches a cell, on the thread that sends it."""

    def __init__(self) -> None:
        self.observers: list[Observer] = []
        self._capturing: dict[str, str] = {}  # by an `Output` widget's id: the request whose outputs it takes

    def capturing_widget(self, request: Json) -> str | None:
        """The id of the widget that takes this request's outputs, inside `with ipywidgets.Output():`."""
        if not self._capturing:
            return None
        return next((id for id, it in reversed(list(self._capturing.items())) if it == request.get("msg_id")), None)

    def observe(self, kind: str, content: Json, request: Json) -> None:
        if kind == "comm_msg":
            match fields.mapping(fields.mapping(content, "data"), "state").get("msg_id"):
                case "":
                    self._capturing.pop(content["comm_id"], None)
                case str(request_id):
                    self._capturing[content["comm_id"]] = request_id
        elif kind in ("execute_input", "update_display_data") or (
            kind in OUTPUTS and not self.capturing_widget(request)
        ):
            for observe in self.observers:
                observe(kind, content, request)
