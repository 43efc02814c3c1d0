"""The instruction files that hold a secret. No hook sees what the CLI loads, so it is told to leave them out.

Claude gets each as one masked text, together with all that it imports: from a stand-in if it applies from the start,
and else from `Subfolders`.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec.structs import replace

from turnwise._cli.folder import markdown
from turnwise._cli.folder.instructions import RULES, InstructionFinder
from turnwise._secrets import holds_secret, mask


def users_own(finder: InstructionFinder) -> list[Path]:
    disk, user = finder.places.disk, finder.places.user
    files = (*disk.files_in(user / "CLAUDE.md"), *disk.files_in(user / RULES.removeprefix(".claude/")))
    return [path for path in files if path.suffix == ".md" and finder.is_wanted(path)]


def copies(files: Iterable[Path], finder: InstructionFinder) -> dict[Path, str]:
    """For each file that holds a secret, or imports one that does."""
    found = {}
    for file in files:
        texts = dict(_with_imports(file, finder))
        if any(map(holds_secret, texts.values())):
            found[file] = "\n\n".join(f"Contents of {path}:\n\n{mask(markdown.body(it))}" for path, it in texts.items())
    return found


def to_exclude(files: Iterable[Path], finder: InstructionFinder) -> Iterator[Path]:
    """These files, and their imports that hold the secrets, since a copy may still name one by its whole path."""
    for file in files:
        yield file
        yield from (path for path, text in _with_imports(file, finder) if holds_secret(text))


def _with_imports(file: Path, finder: InstructionFinder) -> Iterator[tuple[Path, str]]:
    if file.is_relative_to(finder.places.user):  # which may import from anywhere
        finder = replace(finder, places=replace(finder.places, folder=Path(file.anchor), checkout=None))
    paths = (file, *filter(finder.may_import, finder.imports([file])))
    return ((path, finder.places.disk.text(path)) for path in paths)
