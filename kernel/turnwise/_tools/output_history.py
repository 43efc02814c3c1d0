"""What the user's latest cells showed. IPython's own history has no displays, and before IPython 9 no prints."""

import threading
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, field

import msgspec

from turnwise._driver import fields
from turnwise._driver.events import Json
from turnwise._jupyter.cell_outputs import Ours
from turnwise._namespace.outputs.kept import Display, KeptOutputs

MAX_CELLS = 200
MAX_BYTES = 30_000_000
_NOT_KEPT = "(any tables and plots that it displayed are not in this history)"


@dataclass
class _Run:
    """One run of a cell."""

    number: int
    source: str
    kept: KeptOutputs = field(default_factory=KeptOutputs)
    size: int | None = None  # None while it may have changed


class OutputHistory:
    """Observes on whichever thread sends a message."""

    def __init__(self, text_outputs: Callable[[int], list[str]]) -> None:
        """`text_outputs` is for a cell that ran before the extension was loaded, or long ago."""
        self._text_outputs = text_outputs
        self._lock = threading.RLock()  # a signal handler may print
        self._runs: OrderedDict[str, _Run] = OrderedDict()  # by request

    def observe(self, kind: str, content: Json, request: Json) -> None:
        if isinstance(content, Ours):
            return
        with self._lock:
            if kind == "execute_input":
                self._forget_oldest()
                self._runs[request.get("msg_id", "")] = _Run(content["execution_count"], content["code"])
            elif kind == "update_display_data":
                display = _display(content)
                for run in self._runs.values():
                    run.size = None if run.kept.update(display) else run.size
            elif (its_run := self._runs.get(request.get("msg_id", ""))) is not None:
                its_run.size = None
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
        total = 0
        for index, (request_id, run) in enumerate(reversed(list(self._runs.items()))):
            if run.size is None:
                run.size = len(run.source) + sum(it.size or _size(it.as_json()) for it in run.kept)
            total += run.size
            if index and (index >= MAX_CELLS - 1 or total > MAX_BYTES):
                del self._runs[request_id]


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
