"""One CLI's guard."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from msgspec import Struct

from turnwise._cli.project import rule_to_read
from turnwise._driver import mentions
from turnwise._driver.events import Json
from turnwise._secrets import sources
from turnwise._session.guard.attachments import EVERY_LINE, masked_copy
from turnwise._session.guard.hooks import GuardHooks
from turnwise._session.guard.privacy import Privacy
from turnwise._session.guard.seen_files import SeenFiles

NEW_TURN = "a new turn"
_NO_FILE = Path(os.devnull, "none")  # an older CLI keeps its rules if it is given an empty list


class KeptBack(Struct, frozen=True):
    """A mention that the CLI must not expand, and what is sent in its place."""

    mention: mentions.Mention
    path: Path
    block: str


class Guard:
    """Its methods read the disk, and are for the moment before a line is written."""

    def __init__(self, privacy: Privacy, folder: Path, env: Mapping[str, str]) -> None:
        self.seen = SeenFiles()
        self.hooks = GuardHooks(privacy, self.seen, folder, env)
        self._privacy, self._folder, self._env = privacy, folder, env
        self._is_denying = False

    def kept_back(self, text: str, is_denied: Callable[[Path], bool]) -> list[KeptBack]:
        """A file that a rule denies is left to the CLI, which leaves it out."""
        sources.learn_from_surroundings(self._env, self._folder)
        kept = []
        for mention in mentions.find(text) if "@" in text and "\0" not in text else ():
            name = os.path.expanduser(mention.path)  # noqa: PTH111 - unlike the method, it never raises
            for path in dict.fromkeys(Path(os.path.normpath(it / name)) for it in (self.hooks.cwd, self._folder)):
                sources.learn_from_files([path], self._folder)
                self.seen.note_named([path])
                if (copy := masked_copy(path, mention.lines, self._privacy)) is not None and not is_denied(path):
                    block = f'<attachment name="{path}{mention.lines}">\n{copy}\n</attachment>'
                    kept.append(KeptBack(mention, path, block))
                    break
        return kept

    def settings_for(self, event: str) -> Json | None:
        """For `apply_flag_settings`, at a hook's event or at the start of a turn. None if nothing is to change.

        When it compacts, a CLI may read the recent files again and attach them, past every hook. It leaves out those
        that a rule denies, so the private ones are denied meanwhile. A compaction that fails has no `PostCompact`.
        """
        if event not in ("PreCompact", "PostCompact", NEW_TURN):
            return None
        seen = self.seen.all() if event == "PreCompact" else []
        private = [path for path in seen if masked_copy(path, EVERY_LINE, self._privacy) is not None]
        was_denying, self._is_denying = self._is_denying, bool(private)
        if not (private or was_denying):
            return None
        return {"permissions": {"deny": [rule_to_read(path) for path in (_NO_FILE, *private)]}}

    def changed_files(self) -> tuple[list[Json], str]:
        """The `seed_read_state` requests that keep the CLI from sending their lines, and a note in their place."""
        changes = self.seen.take_changes()
        seeds: list[Json] = [{"path": str(it.path), "mtime": it.modified_ns // 10**6 + 1} for it in changes]
        names = ", ".join(str(it.path) for it in changes if it.is_certain)
        return seeds, f"<changed-files>\nChanged since you saw them: {names}\n</changed-files>" if names else ""


def unmentioned(text: str, kept_back: Sequence[KeptBack]) -> str:
    """Without its `@`, a path is only words."""
    for it in reversed(kept_back):
        text = text[: it.mention.start] + text[it.mention.start + 1 :]
    return text
