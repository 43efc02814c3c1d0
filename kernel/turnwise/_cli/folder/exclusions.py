"""The instruction files that a CLI would load and must not, as patterns for its `claudeMdExcludes`."""

import itertools
import os
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from turnwise._cli.folder.disk import real
from turnwise._cli.folder.instructions import AGENTS, LOCAL, RULES, Instructions
from turnwise._cli.folder.places import Places

MAX_ENTRIES = 20_000  # a notebook's folder may be a home, or hold a data set


def of_start(instructions: Instructions, places: Places) -> list[str]:
    return _patterns([*_with_targets(instructions.links_out, places), *instructions.denied_imports])


def of_masked(files: Sequence[Path], instructions: Instructions, places: Places) -> list[str]:
    """A CLI that is left with no CLAUDE.md would turn to AGENTS.md, which often says the same."""
    folders = (*places.upwards, *(file.parent for file in files)) if files and not instructions.uses_agents_md else ()
    unused = (folder / name for folder in folders for name in AGENTS)
    return _patterns(
        [*files, *map(real, files), *(it for it in unused if it.exists() and it not in instructions.imported)]
    )


def places_with_instructions(places: Places) -> list[Path]:
    """The subfolders that may have some."""
    names = ("CLAUDE.md", "AGENTS.md", LOCAL, ".claude")
    found = dict.fromkeys(Path(entry).parent for entry in _entries(places.folder) if entry.name in names)
    return [place for place in found if place != places.folder]


def of_links_below(places: Places) -> list[str]:
    """For a CLI that looks into subfolders by itself."""
    links = (Path(entry) for entry in _entries(places.folder) if entry.is_symlink())
    leading_out = [link for link in links if not real(link).is_relative_to(places.project)]
    return _patterns(_with_targets(leading_out, places))


def of_later_rules(instructions: Instructions, places: Places) -> list[str]:
    """Older CLIs load these even when told to ignore the folder, and Claude would get them twice."""
    nested = (Path(entry) for entry in _entries(places.folder) if entry.name == ".claude")
    folders = [it / "rules" for it in nested if it.parent != places.folder and not places.is_users_own(it)]
    return _patterns([*folders, *(source.path for source in instructions.scoped)])


def of_added_folders(folders: Iterable[Path], places: Places) -> list[str]:
    """The switch that loads our stand-ins' instructions would load those of the user's `--add-dir` too."""
    paths: list[Path] = []
    for typed in folders:  # which is how older CLIs match it
        if (folder := real(places.folder / typed)) not in places.upwards and not folder.is_relative_to(places.folder):
            names = (
                ["CLAUDE.md"] if places.is_users_own(folder / ".claude") else ["CLAUDE.md", ".claude/CLAUDE.md", RULES]
            )
            paths += (spelling / name for spelling in (typed, folder) for name in names)
    return _patterns(paths)


def _with_targets(links: Iterable[Path], places: Places) -> Iterator[Path]:
    """The CLI knows a linked rule by its target, and any other file by the link."""
    for link in links:
        if link.is_relative_to(places.user):  # the user's own, seen from a notebook in the home
            continue
        yield link
        holds_rules = link.name == ".claude" or f"/{RULES}/" in f"{link.as_posix()}/"
        if holds_rules and not real(link).is_relative_to(real(places.user)):
            yield real(link)


def _patterns(paths: Iterable[Path]) -> list[str]:
    """A special character becomes `?`, since older CLIs take a backslash for a separator."""
    names = (re.sub(r"[\\*\[\]{}()!+@|\"]", "?", path.as_posix()) for path in dict.fromkeys(paths))
    return [name + ending for name in names for ending in ("", "/**")]


def _entries(folder: Path) -> Iterator[os.DirEntry[str]]:
    return itertools.islice(_breadth_first(folder), MAX_ENTRIES)


def _breadth_first(folder: Path) -> Iterator[os.DirEntry[str]]:
    pending = deque([str(folder)])
    while pending:
        try:
            with os.scandir(pending.popleft()) as entries:
                for entry in entries:
                    yield entry
                    if entry.name != ".git" and entry.is_dir(follow_symlinks=False):
                        pending.append(entry.path)
        except OSError:
            continue
