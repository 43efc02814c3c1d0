"""The hook callbacks through which a folder's configuration follows a turn while it runs."""

import os
from collections.abc import Callable
from pathlib import Path

from turnwise._cli.folder.settings import lookup
from turnwise._cli.folder.subfolders import Subfolders
from turnwise._driver.events import Json

CALLBACK_ID = "folder"


class Callbacks:
    """Those of one CLI. `answer` reads the disk, and is for one thread at a time."""

    def __init__(self, subfolders: Subfolders | None, has_lost_trust: Callable[[], bool] | None) -> None:
        self._subfolders, self._has_lost_trust = subfolders, has_lost_trust

    @property
    def hooks(self) -> dict[str, list[Json]]:
        """For the `hooks` of `initialize`."""
        ours: Json = {"hookCallbackIds": [CALLBACK_ID]}
        hooks = {"ConfigChange": [ours]} if self._has_lost_trust else {}
        if self._subfolders:
            hooks |= {"PostToolUse": [ours | {"matcher": "Read"}], "PostCompact": [ours]}
        return hooks

    def answer(self, event: Json) -> Json:
        """The reply to a `hook_callback` for `CALLBACK_ID`, whose `input` is `event`."""
        match event.get("hook_event_name"), lookup(event, "tool_input", "file_path"):
            case "PostToolUse", str(name) if self._subfolders:
                file = Path(os.path.normpath(Path(event.get("cwd", ""), name)))
                if text := self._subfolders.after_reading(file, (event.get("session_id"), event.get("agent_id"))):
                    return {"hookSpecificOutput": {"hookEventName": "PostToolUse", "additionalContext": text}}
            case "PostCompact", _ if self._subfolders:
                self._subfolders.forget()
            case "ConfigChange", _ if self._has_lost_trust and self._has_lost_trust():
                return {"decision": "block", "reason": "The folder has changed since it was trusted."}
        return {}
