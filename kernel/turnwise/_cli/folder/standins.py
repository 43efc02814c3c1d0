"""Folders that hold only links to instruction files, for `--add-dir`.

The CLI loads the instructions of an added folder, imports and all. Adding the real folders would also load the plugins
that their settings name, and let Claude read the folders above this one unasked.
"""

import contextlib
import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from turnwise._cli.folder.disk import real
from turnwise._cli.folder.instructions import RULES
from turnwise._storage import data_file, make_room


@contextlib.contextmanager
def standins(files: Sequence[Path], folder: Path) -> Iterator[list[Path]]:
    links = _links(files, folder)
    # The model is told these paths. If they changed at each start, a resumed conversation would miss the prompt cache.
    root = data_file("instructions", folder, "-" + hashlib.sha256(os.fsencode(repr(links))).hexdigest()[:8])
    with contextlib.ExitStack() as cleanup:
        try:
            for link, file in links.items():
                make_room(root)
                _link(root / link, file)
        except OSError:
            root = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="turnwise-")))
            for link, file in links.items():
                try:
                    _link(root / link, file)
                except OSError:  # Windows lets few users make links
                    shutil.copyfile(file, root / link)
        yield [root / name for name in dict.fromkeys(link.parts[0] for link in links)]


def _links(files: Sequence[Path], folder: Path) -> dict[Path, Path]:
    """One folder a file keeps their order. Only the folder's rules share one, since the CLI gives them no order."""
    links = {}
    for number, file in enumerate(files):
        name = "rules" if file.is_relative_to(folder / RULES) else str(number)
        # A linked rule is shown to the model under its real path, but is followed only into the folder.
        is_inside = real(file).is_relative_to(folder)
        links[Path(name, RULES, f"{number}.md") if is_inside else Path(str(number), "CLAUDE.md")] = file
    return links


def _link(link: Path, file: Path) -> None:
    link.parent.mkdir(parents=True, exist_ok=True)
    with contextlib.suppress(FileExistsError):
        link.symlink_to(file)
