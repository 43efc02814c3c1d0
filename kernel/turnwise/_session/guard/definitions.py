"""The text of a skill, a command or an agent. No hook sees it, but one hears its name before it is loaded."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from turnwise._cli.folder import markdown
from turnwise._cli.folder.places import Places
from turnwise._secrets.sources import text_of


def texts_for(name: str, folder: Path, env: Mapping[str, str]) -> Iterator[tuple[Path, str]]:
    """Of each file of the user's or the project's that the name may mean, since only the CLI knows which one wins."""
    wanted = name.strip().lstrip("/").rpartition(":")[2].casefold()
    for file in _files(Places.find(folder, env)):
        text = text_of(file)
        by_path = file.parent.name if file.stem.casefold() == "skill" else file.stem
        if wanted in (by_path.casefold(), markdown.name(text).casefold()):
            yield file, text


def _files(places: Places) -> Iterator[Path]:
    for top in dict.fromkeys([places.user, *(it / ".claude" for it in places.upwards)]):
        yield from (skill / "SKILL.md" for skill in places.disk.entries(top / "skills"))
        for kind in ("commands", "agents"):
            yield from (file for file in places.disk.files_in(top / kind) if file.suffix == ".md")
