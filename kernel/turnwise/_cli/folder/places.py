"""The folders in which the CLI looks for configuration."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct

from turnwise._cli.folder.disk import Disk, real
from turnwise._cli.transcripts import config_folder

MANAGED = Path(
    {"darwin": "/Library/Application Support/ClaudeCode", "win32": r"C:\Program Files\ClaudeCode"}.get(
        sys.platform, "/etc/claude-code"
    )
)


class Places(Struct, frozen=True):
    """Where a CLI that starts in `folder` looks, and the disk through which we look there too."""

    folder: Path
    checkout: Path | None  # the git root
    repository: Path | None  # the same, or the main checkout if that is a worktree
    home: Path
    user: Path  # ~/.claude
    env: Mapping[str, str]
    disk: Disk

    @classmethod
    def find(cls, folder: Path, env: Mapping[str, str]) -> "Places":
        checkout = next((place for place in (folder, *folder.parents) if os.path.lexists(place / ".git")), None)
        home = real(Path(env.get("HOME") or Path.home()))
        return cls(folder, checkout, checkout and _main_checkout(checkout), home, config_folder(env), env, Disk())

    @property
    def upwards(self) -> tuple[Path, ...]:
        return self.folder, *self.folder.parents

    @property
    def project(self) -> Path:
        """The git root, or else the folder. A home under git is no project: it holds the user's secrets."""
        return self.checkout if self.checkout and not self.home.is_relative_to(self.checkout) else self.folder

    def is_users_own(self, folder: Path) -> bool:
        """Whether this is ~/.claude, which the CLI loads whatever the trust."""
        return real(folder) == real(self.user)

    def label(self, path: Path) -> str:
        """A path as the user is shown it."""
        if path.is_relative_to(self.user):
            return str(path)
        is_near = any(path.is_relative_to(place) for place in self.upwards if place.name) or not path.parent.name
        return os.path.relpath(path, self.folder) if is_near else str(path)


def _main_checkout(checkout: Path) -> Path:
    """Git is not asked, since it runs programs that the repository's own configuration names."""
    disk = Disk()  # of its own, since git's files change all the time
    private = checkout / disk.text(checkout / ".git").removeprefix("gitdir:").strip()
    # Without the pointer back, a folder could claim to be a worktree of any repository.
    if real(private / disk.text(private / "gitdir").strip()) != checkout / ".git":
        return checkout
    common = real(private / disk.text(private / "commondir").strip())
    if real(private).parent != common / "worktrees":
        return checkout
    return common.parent if common.name == ".git" else common
