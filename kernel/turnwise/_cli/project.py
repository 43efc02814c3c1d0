"""What a folder's own configuration means for a CLI that is started in it. This is all that other packages ask."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from turnwise._cli import trust
from turnwise._cli.folder.policy import check_mode as check_mode
from turnwise._cli.folder.policy import default_mode as default_mode
from turnwise._cli.folder.policy import restriction as restriction
from turnwise._text import cut_middle


@dataclass(frozen=True)
class Caution:
    """Something that the terminal would do here and Turnwise does not. The user is told each one once."""

    text: str
    detail: str = ""  # shown folded under the text


@dataclass(frozen=True)
class Project:
    """A folder as it was when one CLI was started."""

    config: trust.FolderConfig
    trusted: bool
    env: Mapping[str, str]

    @classmethod
    def read(cls, folder: Path, env: Mapping[str, str]) -> "Project":
        config = trust.scan(folder, env)
        return cls(config, config.trusted, env)

    @property
    def instructions(self) -> str:
        """Text for the system prompt."""
        return "" if self.trusted else trust.instructions(self.config.folder, self.env)

    @property
    def cautions(self) -> tuple[Caution, ...]:
        if self.trusted or not self.config.files:
            return ()
        why = "have changed since you trusted them, and are" if self.config.changed_since_trusted else "are"
        text = f"This folder's own .claude/ and .mcp.json {why} not loaded. %trust loads them."
        return (Caution(text, cut_middle(self.config.listing(), 50_000)),)

    def is_outdated(self) -> bool:
        """Whether the CLI must be replaced before it is sent anything more. This is asked for every message."""
        return self.has_lost_trust()

    def has_lost_trust(self) -> bool:
        """Whether the CLI could now run something that the user has not agreed to."""
        return self.trusted and trust.scan(self.config.folder, self.env).digest != self.config.digest


@dataclass(frozen=True)
class TrustReport:
    """What `%trust` has to say."""

    listing: str
    summary: str
    needs_restart: bool = False


def show_trust(folder: Path, env: Mapping[str, str]) -> TrustReport:
    config = trust.scan(folder, env)
    if not config.files:
        return TrustReport("", "This folder has no .claude/ or .mcp.json of its own, so there is nothing to trust.")
    return TrustReport(
        config.listing(), "These are trusted." if config.trusted else "These are not loaded. %trust loads them."
    )


def grant_trust(folder: Path, env: Mapping[str, str]) -> TrustReport:
    if not (config := trust.scan(folder, env)).files:
        return show_trust(folder, env)
    if trust.grant(config):
        said = "Trusted and loaded, here and in later kernels, until one of these changes. %trust off undoes it."
    else:
        said = "Trusted and loaded for this kernel only, since the trust could not be saved."
    return TrustReport(config.listing(), said, needs_restart=True)


def revoke_trust(folder: Path, env: Mapping[str, str]) -> TrustReport:
    if not trust.scan(folder, env).files:
        return show_trust(folder, env)
    trust.revoke(folder)
    return TrustReport("", "This folder's own .claude/ and .mcp.json are no longer loaded.", needs_restart=True)
