"""Which files hold a folder's instructions, and which of them must not reach the model."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec import Struct

from turnwise._cli.folder import markdown, patterns
from turnwise._cli.folder.disk import real
from turnwise._cli.folder.places import Places
from turnwise._driver.events import Json

RULES, LOCAL = ".claude/rules", "CLAUDE.local.md"
_CLAUDE = ("CLAUDE.md", ".claude/CLAUDE.md")
AGENTS = ("AGENTS.md", ".claude/AGENTS.md")  # read only in a project that has no CLAUDE.md
_IMPORT_DEPTH = 4


class Source(Struct, frozen=True):
    """An instruction file, with the folder that it speaks for."""

    path: Path
    place: Path
    scope: tuple[str, ...] = ()  # a rule's `paths`


class Instructions(Struct, frozen=True):
    """The instruction files of a folder and of those above it."""

    unconditional: tuple[Path, ...]  # outermost first, as the CLI orders them
    scoped: tuple[Source, ...]
    imported: tuple[Path, ...]
    links_out: tuple[Path, ...]
    denied_imports: tuple[Path, ...]
    outside_imports: tuple[Path, ...]
    uses_agents_md: bool


class InstructionFinder(Struct, frozen=True):
    """Finds instruction files. `settings` are all that apply, `anchored`."""

    places: Places
    settings: Json

    def at_start(self) -> Instructions:
        above = self.places.upwards[::-1]
        uses_agents_md = not any(map(self._has_claude_md, above))
        found = [source for place in above for source in self.sources_in(place, uses_agents_md=uses_agents_md)]
        links_out = [source.path for source in found if self.leads_out(source.path, source.place)]
        sources = [source for source in found if source.path not in links_out and self.is_wanted(source.path)]
        imported = list(self.imports(source.path for source in sources))
        inside = [path for path in imported if path.is_relative_to(self.places.folder)]
        loaded = {source.path for source in sources}
        return Instructions(
            unconditional=tuple(source.path for source in sources if not source.scope),
            scoped=tuple(source for source in sources if source.scope),
            imported=tuple(inside),
            links_out=(*links_out, *(path for path in inside if self.leads_out(path, self.places.folder))),
            denied_imports=tuple(path for path in inside if not self.is_wanted(path)),
            outside_imports=tuple(path for path in imported if path not in inside and path not in loaded),
            uses_agents_md=uses_agents_md,
        )

    def sources_in(self, place: Path, *, uses_agents_md: bool) -> Iterator[Source]:
        disk = self.places.disk
        if not self._is_beside_worktree(place):
            names = AGENTS if uses_agents_md and not self._has_claude_md(place) else _CLAUDE
            yield from (Source(path, place) for path in self._present(place, names))
            if not self.places.is_users_own(place / ".claude"):
                rules = (path for path in disk.files_in(place / RULES) if path.suffix == ".md")
                yield from (Source(path, place, tuple(markdown.scope(disk.text(path)))) for path in rules)
        yield from (Source(path, place) for path in self._present(place, [LOCAL]))

    def imports(self, files: Iterable[Path]) -> Iterator[Path]:
        """What these import, once each. A file that is not to be loaded is given, but not looked into."""
        level, seen = list(files), set()
        for _ in range(_IMPORT_DEPTH):
            disk, home = self.places.disk, self.places.home
            named = (path for file in level for path in markdown.imports(disk.text(file), real(file), home))
            found = [path for path in dict.fromkeys(named) if path not in seen and disk.is_file(path)]
            seen.update(found)
            yield from found
            level = list(filter(self.may_import, found))

    def may_import(self, path: Path) -> bool:
        folder = self.places.folder
        return path.is_relative_to(folder) and not self.leads_out(path, folder) and self.is_wanted(path)

    def leads_out(self, path: Path, place: Path) -> bool:
        """A link out of the project could send any file of the user's to the model."""
        return not real(path).is_relative_to(
            place if self.places.project.is_relative_to(place) else self.places.project
        )

    def is_wanted(self, path: Path) -> bool:
        return not (any(patterns.is_excluded(self.settings, it) for it in {path, real(path)}) or self.is_denied(path))

    def is_denied(self, path: Path) -> bool:
        folder, home = self.places.folder, self.places.home
        return any(patterns.denies_reading(self.settings, it, folder=folder, home=home) for it in {path, real(path)})

    def _has_claude_md(self, place: Path) -> bool:
        files = self._present(place, [*_CLAUDE, LOCAL])
        return any(self.places.disk.text(path).strip() and self.is_wanted(path) for path in files)

    def _present(self, place: Path, names: Iterable[str]) -> list[Path]:
        paths = (place / name for name in names)
        return [path for path in paths if self.places.disk.is_file(path) and not self.places.is_users_own(path.parent)]

    def _is_beside_worktree(self, place: Path) -> bool:
        """A worktree inside its main checkout has its own copy of the files that are checked in."""
        checkout, repository = self.places.checkout, self.places.repository
        return bool(checkout and repository and place.is_relative_to(repository) and not place.is_relative_to(checkout))
