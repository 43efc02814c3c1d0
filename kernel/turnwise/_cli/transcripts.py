"""The CLI's own record of its conversations: one JSON line an entry, in a file named after the session.

To go back to a message, we resume a copy that ends there. `--resume-session-at` looks simpler, but it cannot reach
behind a compaction: older CLIs do not find the message, and newer ones give the summary for the last one before it.
"""

import itertools
import json
import re
from collections.abc import Collection, Iterator, Mapping
from enum import IntEnum, auto
from pathlib import Path

from turnwise._driver import fields
from turnwise._driver.events import Json

SESSION_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def config_folder(env: Mapping[str, str]) -> Path:
    return Path(env.get("CLAUDE_CONFIG_DIR") or Path(env.get("HOME") or Path.home(), ".claude"))


def find(session_id: str, env: Mapping[str, str]) -> Path | None:
    if not SESSION_ID.fullmatch(session_id):
        return None
    return next(config_folder(env).glob(f"projects/*/{session_id}.jsonl"), None)


def resumable_ids(transcript: Path) -> set[str]:
    """The messages whose history is all there. On a full disk the CLI loses lines in silence, and goes on."""
    whole: set[str] = set()
    for _, entry in _entries(transcript):
        if isinstance(uuid := entry.get("uuid"), str) and (
            (parent := entry.get("parentUuid")) is None or parent in whole
        ):
            whole.add(uuid)
    return whole


class Attached(IntEnum):
    """How much of a file the model got."""

    NAME = auto()
    START = auto()
    WHOLE = auto()


def attached_paths(transcript: Path, message_id: str) -> dict[Path, Attached] | None:
    """The files and folders that the CLI attached to a message, or None if it has no record of that message."""
    paths: dict[Path, Attached] | None = None
    for _, entry in _entries(transcript, from_line_with=message_id):
        match entry:
            case {"uuid": uuid} | {"attachment": {"source_uuid": uuid}} if uuid == message_id:
                paths = {}
            case {"type": "assistant"} if paths is not None:
                break
            case {"attachment": dict(attachment)} if paths is not None:
                named = attachment.get("mentions") or [attachment.get("filename") or attachment.get("path")]
                for path in (Path(name) for name in named if isinstance(name, str)):
                    paths[path] = max(paths.get(path, Attached.NAME), _extent(attachment))
    return paths


def _extent(attachment: Json) -> Attached:
    """The CLI also records files whose contents it does not send, such as a PDF. So only these kinds count as sent."""
    match attachment:
        case {"type": "file" | "already_read_file", "content": {"type": "text" | "image" | "notebook"}}:
            return Attached.START if attachment.get("truncated") else Attached.WHOLE
        case {"type": "directory", "content": str(listing)}:
            return Attached.START if re.search(r"\n… and \d+ more entries\Z", listing) else Attached.WHOLE
    return Attached.NAME


def copy_until(transcript: Path, message_id: str, copy: Path) -> None:
    found = False
    with copy.open("wb") as out:
        for line, entry in _entries(transcript):
            if found and entry.get("type") != "attachment":
                return
            if entry.get("type") != "cost-state":  # so that every CLI counts its cost from zero
                out.write(line)
            found = found or entry.get("uuid") == message_id


def files_named(transcript: Path) -> set[Path]:
    """By Claude's calls to tools such as Read and Write."""
    messages = (fields.mapping(entry, "message") for _, entry in _entries(transcript))
    inputs = (fields.mapping(block, "input") for message in messages for block in fields.objects(message, "content"))
    return {Path(name) for it in inputs if (name := fields.text(it, "file_path"))}


def summary(transcript: Path, known_end: str | None = None) -> tuple[str, str | None]:
    """The first thing that the user said, and the id of the message that ends the last finished turn."""
    first, last, whole = "", None, resumable_ids(transcript)
    for _, entry in _entries(transcript):
        match entry:
            case {"uuid": str(uuid)} if uuid not in whole:
                pass
            case {"uuid": str(uuid)} if uuid == known_end:
                last = uuid
            case {"isSidechain": True} | {"isMeta": True}:
                pass
            case {"type": "user", "isCompactSummary": True, "uuid": str(uuid)}:
                last = uuid
            case {"type": "user", "message": {"content": content}}:
                first = first or _said(content)
            case {"type": "assistant", "uuid": str(uuid), "message": {"stop_reason": "end_turn"}}:
                last = uuid
    return first, last


def texts(transcript: Path, ends: Collection[str]) -> dict[str, tuple[str, str]]:
    """For each turn that ends at one of these messages: what the user said last, and what Claude did."""
    found, prompt, answer = {}, "", ""
    for _, entry in _entries(transcript):
        match entry:
            case {"isSidechain": True} | {"isMeta": True}:
                pass
            case {"type": "user", "message": {"content": content}}:
                prompt = _said(content) or prompt
            case {"type": "assistant", "message": {"content": [*_, {"text": str(text)}]}}:
                answer = text
        if isinstance(uuid := entry.get("uuid"), str) and uuid in ends:
            found[uuid], prompt, answer = (prompt, answer), "", ""
    return found


def _said(content: object) -> str:
    """The user's own words. Our context comes before them, and a block for the mentions may come after."""
    match content:
        case [*earlier, {"text": str(last)}] if not last.strip() or last.startswith("<mentions>"):
            return _said(earlier)
        case str(text) | [*_, {"text": str(text)}] if not text.startswith("<"):
            return text
    return ""


def _entries(transcript: Path, from_line_with: str = "") -> Iterator[tuple[bytes, Json]]:
    with transcript.open("rb") as lines:
        for line in itertools.dropwhile(lambda line: from_line_with.encode() not in line, lines):
            try:
                entry = json.loads(line)
            except ValueError:
                continue  # torn by a kill; the CLI skips it too
            if isinstance(entry, dict):
                yield line, entry
