"""What the user's latest cells showed. IPython's own history has no displays, and before IPython 9 no prints."""

import threading
from collections import OrderedDict
from collections.abc import Callable

import msgspec
from msgspec import Struct, field

from turnwise._driver import fields
from turnwise._driver.events import Json
from turnwise._jupyter.cell_outputs import Ours
from turnwise._namespace.outputs.kept import Display, KeptOutputs

MAX_CELLS = 200
MAX_BYTES = 30_000_000
_NOT_KEPT = "(any tables and plots that it displayed are not in this history)"


class _Run(Struct, eq=False):
    """One run of a cell."""

    number: int
    source: str
    kept: KeptOutputs = field(default_factory=KeptOutputs)
    size: int = 0  # when it was last measured


class OutputHistory:
    """Observes on whichever thread sends a message."""

    def __init__(self, text_outputs: Callable[[int], list[str]]) -> None:
        """`text_outputs` is for a cell that ran before the extension was loaded, or long ago."""
        self._text_outputs = text_outputs
        self._lock = threading.RLock()  # a signal handler may print
        self._runs: OrderedDict[str, _Run] = OrderedDict()  # by request
        self._changed: set[_Run] = set()  # since they were measured
        self._size = 0

    def observe(self, kind: str, content: Json, request: Json) -> None:
        if isinstance(content, Ours):
            return
        with self._lock:
            if kind == "execute_input":
                self._forget_oldest()
                self._runs[request.get("msg_id", "")] = run = _Run(content["execution_count"], content["code"])
                self._changed.add(run)
            elif kind == "update_display_data":
                display = _display(content)
                self._changed.update(run for run in self._runs.values() if run.kept.update(display))
            elif (its_run := self._runs.get(request.get("msg_id", ""))) is not None:
                self._changed.add(its_run)
                _take(its_run.kept, kind, content)

    def outputs(self, number: int) -> list[Json]:
        """Without its traceback."""
        if (outputs := self.outputs_if_kept(number)) is not None:
            return outputs
        return [{"data": {"text/plain": text}} for text in (*self._text_outputs(number), _NOT_KEPT)]

    def outputs_if_kept(self, number: int, source: str | None = None) -> list[Json] | None:
        with self._lock:
            run = next((run for run in reversed(self._runs.values()) if run.number == number), None)
            if run is None or source not in (None, run.source):
                return None
            return [output.for_claude() for output in run.kept]

    def _forget_oldest(self) -> None:
        while self._changed:
            run = self._changed.pop()
            size = len(run.source) + sum(it.size or _size(it.as_json()) for it in run.kept)
            self._size, run.size = self._size + size - run.size, size
        while len(self._runs) > 1 and (len(self._runs) >= MAX_CELLS or self._size > MAX_BYTES):
            self._size -= self._runs.popitem(last=False)[1].size


def _take(kept: KeptOutputs, kind: str, content: Json) -> None:
    if kind == "stream":
        list(kept.write(fields.text(content, "name"), fields.text(content, "text")))
    elif kind == "clear_output":
        kept.clear(wait=bool(content.get("wait")))
    elif kind != "error":
        kept.display(_display(content))


def _display(content: Json) -> Display:
    id = fields.text(fields.mapping(content, "transient"), "display_id")
    return Display(fields.mapping(content, "data"), fields.mapping(content, "metadata"), id or None)


def _size(output: Json) -> int:
    forms = fields.mapping(output, "data").values()
    try:
        return sum(len(it if isinstance(it, str | bytes) else msgspec.json.encode(it, enc_hook=str)) for it in forms)
    except (TypeError, ValueError, OverflowError):
        return 0
