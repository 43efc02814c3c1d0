"""A notebook's turns in a file beside it, `NAME.turns.jsonl`. docs/history.md describes it.

Turns are only ever added. Each names the one before it, so the file is a tree, and undoing an edit finds the old
answers again. The file is untrusted: everything in it is checked here, and then treated like live output.
"""

import functools
import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from turnwise._driver import events as e
from turnwise._driver.effects import Kind
from turnwise._errors import TurnwiseError
from turnwise._history import jsonl
from turnwise._secrets import MASK, assigned_in, is_secret_name, mask, mask_code, mask_tokens
from turnwise._session.exchange import Checkpoint, Exchange, TurnKind
from turnwise._session.reply import Finished, TaskState, Unprompted
from turnwise._text import cut_middle

VERSION = 1
SUFFIX = ".turns.jsonl"
MAX_BYTES = 500 * 2**20
_MAX_RESULT_CHARACTERS = 20_000


@dataclass(frozen=True)
class Turn:
    id: str
    after: str | None
    fingerprint: str
    kind: TurnKind
    prompt: str
    answer: str
    checkpoint: Checkpoint | None
    usage: Finished
    contents: tuple[e.Content, ...]

    def as_exchange(self, previous: Exchange | None, sent: Kind | None, prompt: str) -> Exchange:
        """Built from what the user typed and is shown, so that a file cannot tell the model anything unseen."""
        kind: TurnKind = "unprompted" if sent is None else "message" if sent is Kind.MESSAGE else "command"
        if kind == "command" and prompt.split()[0] == "/clear":
            kind = "clear"
        said = [it.text for it in self.contents if isinstance(it, e.Text) and it.parent is None]
        return Exchange(previous, kind, prompt, "".join(said[-1:]), self.checkpoint, self.usage.cost, id=self.id)


class Recording:
    def __init__(self, path: Path) -> None:
        """Raises TurnwiseError for a file that is not wholly readable, so that nothing is ever added to one."""
        self.path = path
        self._turns: dict[tuple[str | None, str], Turn] = {}
        self.ids: set[str] = set()
        for number, line in jsonl.lines(self._read()):
            try:
                self._index(_turn_from(_parse(line)))
            except ValueError as problem:
                raise TurnwiseError(
                    f"{path}, line {number}: {problem}. The file was left as it is. "
                    "Mend that line, or move the file away to record afresh."
                ) from None

    def find(self, after: str | None, fingerprint: str) -> Turn | None:
        return self._turns.get((after, fingerprint))

    def add(self, turn: Turn) -> None:
        """Raises OSError."""
        entry = _entry_for(turn)
        jsonl.append(self.path, entry)
        self._index(_turn_from(entry))

    def _index(self, turn: Turn) -> None:
        self._turns[turn.after, turn.fingerprint] = turn
        self.ids.add(turn.id)

    def _read(self) -> bytes:
        try:
            if self.path.stat().st_size > MAX_BYTES:
                raise TurnwiseError(f"{self.path} is over the limit of {MAX_BYTES >> 20} MB for a recording.")
            data = self.path.read_bytes()
        except FileNotFoundError:
            return b""
        except OSError as error:
            raise TurnwiseError(f"{self.path} cannot be read: {error.strerror}.") from None
        if data[:2] in (b"\xff\xfe", b"\xfe\xff"):
            raise TurnwiseError(f"{self.path}, line 1: it was saved as UTF-16. Save it as UTF-8.")
        return data


def _parse(line: bytes) -> Any:
    if line.startswith((b"<<<<<<<", b"=======", b">>>>>>>", b"|||||||")):
        raise ValueError("this is a merge marker (delete the markers and keep both sides)")
    try:
        return json.loads(line.decode())
    except UnicodeDecodeError:
        raise ValueError("this is not UTF-8") from None
    except (ValueError, RecursionError):
        raise ValueError("this is not valid JSON") from None


def _turn_from(entry: Any) -> Turn:
    match entry:
        case {"version": int(version)} if version > VERSION:
            raise ValueError(f"this is format {version}, from a newer Turnwise (upgrade to read it)")
        case {
            "version": 1,
            "id": str(id),
            "after": str() | None as after,
            "fingerprint": str(fingerprint),
            "kind": "message" | "command" | "clear" | "unprompted" as kind,
            "prompt": str(prompt),
            "answer": str(answer),
            "checkpoint": None | [str(), str()] as checkpoint,
            "usage": [int() | float() as seconds, int(tokens_in), int(tokens_out), int() | float() as cost],
            "scripted": bool(scripted),
            "events": list(events),
        } if all(0 <= number < 1e15 for number in entry["usage"]):
            usage = Finished(seconds, tokens_in, tokens_out, cost, scripted)
            point = Checkpoint(*checkpoint) if checkpoint else None
            return Turn(id, after, fingerprint, kind, prompt, answer, point, usage, tuple(map(_content_from, events)))
    raise ValueError("this is not a recorded turn")


def _content_from(event: Any) -> e.Content:
    parent = event.get("parent") if isinstance(event, dict) else None
    if not isinstance(parent, str | None):
        raise ValueError("an event's parent is not text")
    match event:
        case {"type": "text" | "output" as kind, "text": str(text)}:
            return e.Text(text, kind == "text", parent=parent)
        case {"type": "thinking", "text": str(text)}:
            return e.Thinking(text, parent=parent)
        case {"type": "notice", "text": str(text)}:
            return e.Notice(text, parent=parent)
        case {"type": "unprompted", "text": str(text)}:
            return Unprompted(text)
        case {"type": "task", "id": str(id), "state": "running" | "done" | "failed" | "stopped" as state}:
            return TaskState(id, state)
        case {"type": "call", "id": str(id), "name": str(name), "input": dict(arguments)}:
            return e.ToolCall(id, name, arguments, parent=parent)
        case {"type": "decision", "id": str(id), "allowed": bool(allowed), "text": str(text)}:
            return e.Decided(id, allowed, text)
        case {"type": "result", "id": str(id), "text": str(text), "error": bool(failed), "images": list(images)}:
            return e.ToolResult(id, text, failed, tuple(map(_image_from, images)), parent=parent)
    raise ValueError("one of its events is damaged")


def _image_from(image: Any) -> e.Image:
    match image:
        case [str(media_type), str(data)]:
            return e.Image(media_type, data)
    raise ValueError("one of its images is damaged")


def _entry_for(turn: Turn) -> e.Json:
    usage, point = turn.usage, turn.checkpoint
    # An answer is not masked by names, which would spoil its code and its JSON. It may repeat what was, though.
    sources = [turn.prompt, *(it.text for it in turn.contents if isinstance(it, e.ToolResult))]
    seen = sorted({value for source in sources for value in assigned_in(source)}, key=len, reverse=True)

    def scrub(text: str) -> str:
        return mask_tokens(functools.reduce(lambda text, value: text.replace(value, MASK), seen, text))

    return {
        "version": VERSION,
        "id": turn.id,
        "after": turn.after,
        "fingerprint": turn.fingerprint,
        "kind": turn.kind,
        "prompt": mask(turn.prompt),
        "answer": scrub(turn.answer),
        "checkpoint": [point.session_id, point.message_id] if point else None,
        "usage": [round(usage.seconds, 1), usage.tokens_in, usage.tokens_out, round(usage.cost, 6)],
        "scripted": usage.scripted,
        "events": [
            event | ({"parent": content.parent} if content.parent else {})
            for content in turn.contents
            if (event := _event_for(content, scrub))
        ],
    }


def _event_for(content: e.Content, scrub: Callable[[str], str]) -> e.Json | None:
    match content:
        case e.Text(text, from_model):
            return {"type": "text" if from_model else "output", "text": scrub(text)}
        case e.Thinking(text) if text:
            return {"type": "thinking", "text": scrub(text)}
        case e.Notice(text, warning=False):
            return {"type": "notice", "text": mask(text)}
        case Unprompted(cause):
            return {"type": "unprompted", "text": mask(cause)}
        case TaskState(id, state):
            return {"type": "task", "id": id, "state": state}
        case e.ToolCall(id, name, arguments):
            return {"type": "call", "id": id, "name": name, "input": _masked(arguments)}
        case e.Decided(id, allowed, text):
            return {"type": "decision", "id": id, "allowed": allowed, "text": mask(text)}
        case e.ToolResult(id, text, failed, images):
            text = cut_middle(mask(text), _MAX_RESULT_CHARACTERS)
            pictures = [[image.media_type, image.base64] for image in images]
            return {"type": "result", "id": id, "text": text, "error": failed, "images": pictures}
    return None


def _masked(value: Any, key: str = "") -> Any:
    if isinstance(value, dict):
        return {name: _masked(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_masked(item) for item in value]
    if isinstance(value, str):
        return MASK if is_secret_name(key) else mask_code(value) if key == "code" else mask(value)
    return value
