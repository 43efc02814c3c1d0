"""One CLI's guard."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from msgspec import Struct

from turnwise._driver import mentions
from turnwise._driver.events import Json
from turnwise._secrets import sources
from turnwise._session.guard.attachments import masked_copy
from turnwise._session.guard.hooks import GuardHooks
from turnwise._session.guard.privacy import Privacy
from turnwise._session.guard.seen_files import SeenFiles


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

    def kept_back(self, text: str, is_denied: Callable[[Path], bool]) -> list[KeptBack]:
        """A file that a rule denies is left to the CLI, which leaves it out."""
        sources.learn_from_surroundings(self._env, self._folder)
        kept = []
        for mention in mentions.find(text) if "@" in text and "\0" not in text else ():
            name = os.path.expanduser(mention.path)  # noqa: PTH111 - unlike the method, it never raises
            for path in dict.fromkeys(Path(os.path.normpath(it / name)) for it in (self.hooks.cwd, self._folder)):
                sources.learn_from_files([path], self._folder)
                if (copy := masked_copy(path, mention.lines, self._privacy)) is not None and not is_denied(path):
                    block = f'<attachment name="{path}{mention.lines}">\n{copy}\n</attachment>'
                    kept.append(KeptBack(mention, path, block))
                    break
        return kept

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
