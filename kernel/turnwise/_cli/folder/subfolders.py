"""The instructions that apply only once Claude works on a file: a subfolder's, and rules that have `paths`.

The CLI loads these only together with the folder's hooks, so in an untrusted folder Turnwise passes them on. In a
trusted one it passes on only those that have to be masked.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from turnwise._cli.folder import markdown, patterns
from turnwise._cli.folder.instructions import InstructionFinder, Instructions
from turnwise._secrets import mask

_TEXT_SUFFIXES = ("", ".md", ".txt", ".rst", ".json", ".yaml", ".yml", ".toml", ".csv", ".py", ".R", ".sql", ".sh")


class Subfolders:
    """Gives each file once to each reader, which is a conversation or one of its subagents."""

    def __init__(
        self, finder: InstructionFinder, at_start: Instructions, only: Collection[Path] | None, *, masks: bool
    ) -> None:
        self._finder, self._at_start, self._only, self._masks = finder, at_start, only, masks
        self._loaded = {*at_start.unconditional, *finder.imports(at_start.unconditional)}
        self._given: defaultdict[object, set[Path]] = defaultdict(self._loaded.copy)

    def for_files(self, files: Iterable[Path], reader: object = None) -> str:
        given, parts = self._given[reader] if reader else self._loaded.copy(), []
        for path in (path for file in files for path in self._files_for(file)):
            if path not in given and (text := markdown.body(self._finder.places.disk.text(path))):
                given.add(path)
                parts.append(f"Contents of {path}:\n\n{mask(text) if self._masks else text}")
        return "\n\n".join(parts)

    def forget(self) -> None:
        self._given.clear()

    def _files_for(self, file: Path) -> Iterator[Path]:
        finder, folder = self._finder, self._finder.places.folder
        if not file.is_relative_to(folder):
            return
        below = [place for place in reversed(file.parents) if place != folder and place.is_relative_to(folder)]
        nested = (
            it for place in below for it in finder.sources_in(place, uses_agents_md=self._at_start.uses_agents_md)
        )
        for source in (*nested, *self._at_start.scoped):
            if self._only is not None and source.path not in self._only:
                continue
            applies = not source.scope or patterns.matches(source.scope, source.place, file)
            if applies and not finder.leads_out(source.path, source.place) and finder.is_wanted(source.path):
                yield source.path
                imported = finder.imports([source.path])
                yield from (path for path in imported if path.suffix in _TEXT_SUFFIXES and finder.may_import(path))
