"""What a folder's own configuration means for a CLI that is started in it. This is all that other packages ask."""

import functools
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from msgspec import Struct

from turnwise._blocking import blocking
from turnwise._cli.folder import cautions, settings, trust
from turnwise._cli.folder.arguments import Arguments
from turnwise._cli.folder.callbacks import CALLBACK_ID, Callbacks
from turnwise._cli.folder.cautions import Caution
from turnwise._cli.folder.instructions import LOCAL
from turnwise._cli.folder.listing import listing
from turnwise._cli.folder.patterns import rule_to_read
from turnwise._cli.folder.policy import check_mode, could_cover, default_mode, restriction
from turnwise._cli.folder.snapshot import Snapshot
from turnwise._cli.folder.state import CliState
from turnwise._cli.folder.subfolders import Subfolders
from turnwise._driver.events import Json

__all__ = [
    "CALLBACK_ID",
    "Callbacks",
    "Caution",
    "Project",
    "TrustReport",
    "check_mode",
    "could_cover",
    "default_mode",
    "grant_trust",
    "restriction",
    "revoke_trust",
    "rule_to_read",
    "show_trust",
]


class Project:
    """A folder as it was when one CLI was started, and what has become of it. Any thread may ask."""

    def __init__(self, at_start: Snapshot) -> None:
        self.at_start = self._latest = at_start
        self._lock, self._is_outdated = threading.Lock(), False
        self.state = CliState.read(at_start.places)
        self.cautions = self._cautions()

    @classmethod
    def read(cls, folder: Path, env: Mapping[str, str], *, masks: bool = False) -> "Project":
        """With `masks`, a CLI is given no secret that stands in the instructions."""
        return cls(Snapshot.take(folder, env, masks=masks))

    def is_outdated(self) -> bool:
        """Whether the CLI must be replaced before it is sent anything more. This is asked for every message."""
        self._now()
        return self._is_outdated

    def has_lost_trust(self) -> bool:
        """Whether the CLI could now run something that the user has not agreed to."""
        return (
            self.at_start.trust.trusted and self._now().trust.inventory.digests != self.at_start.trust.inventory.digests
        )

    def setup(self) -> object:
        """The settings and servers as last seen, for comparing. A running CLI takes up changes to the user's own."""
        latest = self._latest
        files = (*latest.others, *latest.trust.inventory.settings, *latest.trust.inventory.servers)
        return latest.trust.trusted, [file.values for file in files], self.state.servers

    def callbacks(self, cli_args: Sequence[str]) -> Callbacks:
        """The hook callbacks to register with this CLI."""
        start, places = self.at_start, self.at_start.places
        arguments = Arguments.parse(cli_args, places.folder)
        only, has_lost_trust = (start.masked_later, self.has_lost_trust) if start.trust.trusted else (None, None)
        if only == [] or arguments.is_bare or places.env.get("CLAUDE_CODE_DISABLE_CLAUDE_MDS"):
            return Callbacks(None, has_lost_trust)
        subfolders = Subfolders(start.finder(arguments), start.instructions, only, masks=start.masks)
        return Callbacks(subfolders, has_lost_trust)

    def shared_instructions(self) -> list[Path]:
        """The files that instruct Claude for everyone who has this project."""
        now = self._now()
        files = (*now.instructions.unconditional, *now.instructions.imported)
        return [path for path in files if path.is_relative_to(now.places.project) and path.name != LOCAL]

    def shared_setting(self, key: str) -> object:
        """From the folder's settings, where they are trusted."""
        standing = self._now().trust
        files = reversed(standing.inventory.settings) if standing.trusted else ()
        return next(filter(None, (file.get(key) for file in files)), None)

    def rules(self) -> list[tuple[str, str]]:
        """Each permission rule that is in force, after its kind."""
        now = self._now()
        own, trusted = now.trust.inventory.settings, now.trust.trusted
        return [
            (kind, rule)
            for kind in ("allow", "ask", "deny")
            for file in (*now.others, *(own if trusted or kind != "allow" else ()))
            for rule in file.strings(f"permissions.{kind}")
        ]

    def settings(self, cli_args: Sequence[str]) -> Json:
        """All that the CLI reads in full, joined as it would join them."""
        now = self._now()
        users, managed = (settings.read(now.places, scope) for scope in (settings.Owner.USER, settings.Owner.MANAGED))
        files = [*users, *(now.trust.inventory.settings if now.trust.trusted else ())]
        given = Arguments.parse(cli_args, now.places.folder).settings()
        return functools.reduce(settings.merged, [*(it.values for it in files), given, *(it.values for it in managed)])

    def denier(self, cli_args: Sequence[str]) -> Callable[[Path], bool]:
        """What says whether a rule denies reading a file."""
        now = self._now()
        return now.finder(Arguments.parse(cli_args, now.places.folder)).is_denied

    def not_in_force(self, introduction: Json, settings: Json, stderr: str) -> tuple[Caution, ...]:
        """What the settings ask for and the CLI does not do, from its replies to `initialize` and `get_settings`."""
        rejected = cautions.about_rejected(settings, self._latest)
        return (*rejected, *cautions.about_sandbox(introduction, settings, stderr))

    @blocking
    def _now(self) -> Snapshot:
        with self._lock:
            if (places := self._latest.places).disk.has_changed():
                self._latest = Snapshot.take(places.folder, places.env, masks=self.at_start.masks)
                self._is_outdated = not self._latest.starts_the_same_cli_as(self.at_start)
                self.cautions = self._cautions()
            return self._latest

    def _cautions(self) -> tuple[Caution, ...]:
        return tuple(cautions.about(self._latest, self.state))


class TrustReport(Struct, frozen=True):
    """What `%trust` has to say."""

    listing: str
    summary: str


def show_trust(folder: Path, env: Mapping[str, str]) -> TrustReport:
    standing = trust.scan(folder, env)
    if not standing.files:
        summary = "The CLI would load no settings, servers or skills from this folder, so there is nothing to trust."
    elif standing.trusted:
        summary = "This folder is trusted."
    elif standing.inventory.needs_trust:
        summary = "Only this folder's restrictions and instructions apply. %trust loads the rest."
    else:
        summary = "This folder's settings only restrict, so they apply without %trust."
    return TrustReport(listing(standing.inventory), summary)


def grant_trust(folder: Path, env: Mapping[str, str]) -> TrustReport:
    if not (standing := trust.scan(folder, env)).files:
        return show_trust(folder, env)
    if trust.grant(standing):
        said = "Trusted and loaded, here and in later kernels, until one of these changes. %trust off undoes it."
    else:
        said = "Trusted and loaded for this kernel only, since the trust could not be saved."
    return TrustReport(listing(standing.inventory), said)


def revoke_trust(folder: Path, env: Mapping[str, str]) -> TrustReport:
    has_files = trust.scan(folder, env).files
    trust.revoke(folder)
    if not has_files:
        return show_trust(folder, env)
    return TrustReport("", "Only this folder's restrictions and instructions apply now.")
