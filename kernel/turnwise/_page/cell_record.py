"""What one cell has been sent, kept as the notebook would keep it."""

from msgspec import Struct

from turnwise._driver import fields
from turnwise._driver.events import Json

MAX_OUTPUTS = 500
MAX_STREAM_CHARACTERS = 200_000
MAX_VERSIONS = 10_000


class CellRecord(Struct, eq=False):
    """One run of a cell. Its owner holds a lock around every use."""

    owner: str  # the session that ran it
    cell_id: str
    source: str
    count: int | None
    running: bool = True
    outputs: list[Json] = []
    displays: dict[str, list[int]] = {}  # by display id: indexes into `outputs`
    _clears_next: bool = False
    _versions: set[int] = set()  # a hash of each text that a display has had

    def take(self, kind: str, content: Json) -> list[int]:
        """Apply one message. Returns the indexes of the outputs that it changed."""
        display_id = (content.get("transient") or {}).get("display_id")
        if kind.endswith("display_data") and len(self._versions) < MAX_VERSIONS:
            self._versions.add(hash(_plain_text(content)))
        if kind == "update_display_data":
            for index in (indexes := self.displays.get(display_id or "", [])):
                self.outputs[index] = _output("display_data", content)
            return indexes
        if self._clears_next or (kind == "clear_output" and not content.get("wait")):
            self.outputs, self.displays = [], {}
        self._clears_next = kind == "clear_output" and bool(content.get("wait"))
        if kind == "clear_output":
            return []
        if kind == "stream" and self.outputs and self.outputs[-1].get("name") == content["name"]:
            text = self.outputs.pop()["text"] + content["text"]
            content = content | {"text": text[-MAX_STREAM_CHARACTERS:]}
        elif len(self.outputs) >= MAX_OUTPUTS:
            return []
        if display_id:
            self.displays.setdefault(display_id, []).append(len(self.outputs))
        self.outputs.append(_output(kind, content))
        return [len(self.outputs) - 1]

    def has_shown(self, texts: list[str]) -> bool:
        """Whether each was in one of its displays at some time. After too many updates, any may have been."""
        return len(self._versions) >= MAX_VERSIONS or all(hash(text) in self._versions for text in texts if text)

    @property
    def texts(self) -> list[str]:
        """The plain text of each output that is a display, and an empty one for each other."""
        return [_plain_text(it) if it["output_type"] == "display_data" else "" for it in self.outputs]

    @property
    def size(self) -> int:
        """In characters, roughly."""
        parts = (part for it in self.outputs for part in (it.get("text"), *it.get("data", {}).values()))
        return len(self.source) + sum(len(part) for part in parts if isinstance(part, str | bytes))


def _plain_text(display: Json) -> str:
    return fields.text(fields.mapping(display, "data"), "text/plain")


def _output(kind: str, content: Json) -> Json:
    kept = ("data", "metadata", "name", "text", "ename", "evalue", "traceback", "execution_count")
    return {"output_type": kind} | {key: content[key] for key in kept if key in content}
