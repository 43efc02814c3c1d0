"""All that is known about a folder's configuration at one moment."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property, reduce
from pathlib import Path

from turnwise._cli.folder import exclusions, masked, settings, trust
from turnwise._cli.folder.arguments import Arguments
from turnwise._cli.folder.instructions import InstructionFinder, Instructions
from turnwise._cli.folder.patterns import anchored
from turnwise._cli.folder.places import Places
from turnwise._cli.folder.restrictions import restrictions
from turnwise._cli.folder.settings import JsonFile, Owner, merged
from turnwise._driver.events import Json


@dataclass(frozen=True)
class Snapshot:
    """`places.disk` knows when it may have gone stale."""

    places: Places
    trust: trust.Standing
    others: tuple[JsonFile, ...]  # the user's and the managed settings
    restrictions: Json  # the folder's
    filters: Json = field(repr=False)  # every file's deny rules and excludes
    instructions: Instructions
    masks: bool
    masked: Mapping[Path, str]  # copies of the instructions that apply from the start, and hold a secret

    @classmethod
    def take(cls, folder: Path, env: Mapping[str, str], *, masks: bool) -> "Snapshot":
        standing = trust.scan(folder, env)
        places = standing.inventory.places
        users, managed = settings.read(places, Owner.USER), settings.read(places, Owner.MANAGED)
        own = anchored(restrictions(standing.inventory.settings, [*users, *managed]), folder)
        theirs = anchored(restrictions(users, ()), places.user), anchored(restrictions(managed, ()), folder)
        filters = reduce(merged, theirs, own)
        instructions = (finder := InstructionFinder(places, filters)).at_start()
        copies = masked.copies((*masked.users_own(finder), *instructions.unconditional), finder) if masks else {}
        return cls(places, standing, (*users, *managed), own, filters, instructions, masks, copies)

    @cached_property
    def masked_later(self) -> list[Path]:
        """Those with a secret that the CLI would load by itself once Claude works on a file."""
        if not (self.masks and self.trust.trusted):
            return []
        finder = InstructionFinder(self.places, self.filters)
        places = exclusions.places_with_instructions(self.places)
        below = (it for place in places for it in finder.sources_in(place, uses_agents_md=True))
        sources = (it for it in (*below, *self.instructions.scoped) if not finder.leads_out(it.path, it.place))
        return list(masked.copies((it.path for it in sources), finder))

    @property
    def forbids_added_servers(self) -> bool:
        return any(file.get("disableSideloadFlags") is True for file in self.others)

    def finder(self, arguments: Arguments) -> InstructionFinder:
        """One that also obeys the user's arguments. It has a disk of its own, so what it reads is not watched."""
        folder = self.places.folder
        denied = anchored({"permissions": {"deny": list(arguments.deny_rules)}}, folder)
        return InstructionFinder(
            Places.find(folder, self.places.env), reduce(merged, (arguments.settings(), denied, self.filters))
        )

    def starts_the_same_cli_as(self, other: "Snapshot") -> bool:
        if self.trust.trusted != other.trust.trusted or self.instructions.links_out != other.instructions.links_out:
            return False
        if (self.masked, self.masked_later) != (other.masked, other.masked_later):
            return False
        if self.trust.trusted:
            return self.trust.inventory.digests == other.trust.inventory.digests
        return self.handed_over == other.handed_over

    @property
    def handed_over(self) -> tuple[object, ...]:
        """What a CLI is given of a folder that is not trusted."""
        return self.restrictions, self.filters, self.instructions, self.trust.inventory.has_schedule
