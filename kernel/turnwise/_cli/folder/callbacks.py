"""The hook callbacks through which a folder's configuration follows a turn while it runs."""

import os
import re
import threading
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from turnwise._cli.folder.subfolders import Subfolders
from turnwise._cli.tool_profiles import CLI_TOOLS, Reach
from turnwise._driver.events import Json
from turnwise._text import shell_words

CALLBACK_ID = "folder"
_FILE_TOOLS = "|".join(
    name for name, it in CLI_TOOLS.items() if it.reads_whole_file or it.changes is Reach.FILE or it.is_shell
)

# The CLI puts a longer answer in a file instead of the conversation, so we are called once for each part.
_PART = re.compile(r"(?s).{1,9000}(?:\n|\Z)|.{9000}")
_PARTS = 4


class Callbacks:
    """Those of one CLI. They read the disk. Any thread may call them."""

    def __init__(self, subfolders: Subfolders | None, has_lost_trust: Callable[[], bool] | None) -> None:
        self._subfolders, self._has_lost_trust = subfolders, has_lost_trust
        self._lock = threading.Lock()
        self._unsent: dict[object, list[str]] = {}  # by tool call

    @property
    def hooks(self) -> dict[str, list[Json]]:
        """For the `hooks` of `initialize`."""
        once: list[Json] = [{"hookCallbackIds": [CALLBACK_ID]}]
        hooks = {"ConfigChange": once} if self._has_lost_trust else {}
        if self._subfolders:
            hooks["PostToolUse"] = [{"matcher": _FILE_TOOLS, "hookCallbackIds": [CALLBACK_ID] * _PARTS}]
            hooks["PostCompact"] = once
        return hooks

    def answer(self, event: Json) -> Json:
        """The reply to a `hook_callback` for `CALLBACK_ID`, whose `input` is `event`."""
        with self._lock:
            return self._answer(event)

    def _answer(self, event: Json) -> Json:
        match event.get("hook_event_name"):
            case "PostToolUse" if self._subfolders and (text := self._next_part(event, self._subfolders)):
                return {"hookSpecificOutput": {"hookEventName": "PostToolUse", "additionalContext": text}}
            case "PostCompact" if self._subfolders:
                self._subfolders.forget()
            case "ConfigChange" if self._has_lost_trust and self._has_lost_trust():
                return {"decision": "block", "reason": "The folder has changed since it was trusted."}
        return {}

    def instructions_for(self, attached: Iterable[Path]) -> str:
        """Text to send with a message that attaches these files, for which no tool is called."""
        with self._lock:
            return self._subfolders.for_files(attached) if self._subfolders else ""

    def _next_part(self, event: Json, subfolders: Subfolders) -> str:
        call = event.get("tool_use_id")
        if (parts := self._unsent.pop(call, None)) is None:
            text = subfolders.for_files(_files_in(event), reader=(event.get("session_id"), event.get("agent_id")))
            parts = _PART.findall(text)
            parts[_PARTS - 1 :] = ["".join(parts[_PARTS - 1 :])]
        if any(parts[1:]):
            self._unsent[call] = parts[1:]
        return parts[0]


def _files_in(event: Json) -> Iterator[Path]:
    cwd = Path(event.get("cwd", ""))
    match event.get("tool_input"):
        case {"file_path": str(name)} | {"notebook_path": str(name)}:
            yield Path(os.path.normpath(cwd / name))
        case {"command": str(command)}:
            paths = (Path(os.path.normpath(cwd / word)) for word in shell_words(command))
            yield from filter(os.path.isfile, paths)
