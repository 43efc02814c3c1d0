"""Folders that hold only links to instruction files, or masked copies of them, for `--add-dir`.

The CLI loads the instructions of an added folder, imports and all. Adding the real folders would also load the plugins
that their settings name, and let Claude read the folders above this one unasked.
"""

import contextlib
import hashlib
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from turnwise._cli.folder import patterns
from turnwise._cli.folder.disk import real
from turnwise._cli.folder.instructions import RULES, InstructionFinder
from turnwise._cli.folder.settings import lookup
from turnwise._files import stamp
from turnwise._storage import data_file, make_room


class _Entry(Struct, frozen=True):
    """A link to `file`, or a copy of it, at `name` under the stand-ins' root."""

    name: Path
    file: Path
    is_copy: bool
    masked: str = ""  # its text, in place of either


@contextlib.contextmanager
def standins(files: Sequence[Path], masked: Mapping[Path, str], finder: InstructionFinder) -> Iterator[list[Path]]:
    entries = [replace(_entry(number, it, finder), masked=masked.get(it, "")) for number, it in enumerate(files)]
    with contextlib.ExitStack() as cleanup:
        if (root := _lasting_root(entries, finder)) is None:
            root = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="turnwise-")))
            for entry in entries:
                try:
                    _make(entry, root)
                except OSError:  # Windows lets few users make links
                    if entry.masked:
                        raise
                    shutil.copyfile(entry.file, root / entry.name)
        yield [root / name for name in dict.fromkeys(entry.name.parts[0] for entry in entries)]


def _entry(number: int, file: Path, finder: InstructionFinder) -> _Entry:
    """One folder a file keeps their order. Only rules share one, since the CLI gives them no order.

    A linked rule is shown to the model under its real path, but the CLI follows it only into the folder.
    """
    folder = finder.places.folder
    is_inside = real(file).is_relative_to(folder)
    as_rule = Path("rules" if file.is_relative_to(folder / RULES) else str(number), RULES, f"{number}.md")
    names = [as_rule, Path(str(number), "CLAUDE.md")][:: 1 if is_inside else -1]
    name = next((it for it in names if not patterns.is_excluded(finder.settings, folder.anchor / it)), names[0])
    is_fenced = lookup(finder.settings, "permissions", "blockReadsOutsideWorkingDirectories")
    return _Entry(name, file, is_copy=not is_inside and bool(is_fenced or name == as_rule))


def _lasting_root(entries: list[_Entry], finder: InstructionFinder) -> Path | None:
    """The model is told these paths. If they changed at each start, a resumed conversation would miss its cache."""
    contents = ascii([(entry, entry.is_copy and stamp(entry.file)) for entry in entries])
    root = data_file("instructions", finder.places.folder, "-" + hashlib.sha256(contents.encode()).hexdigest()[:8])
    if not all(finder.is_wanted(root / entry.name) for entry in entries):
        return None
    try:
        make_room(root)
        for entry in entries:
            _make(entry, root)
    except OSError:
        return None
    return root


def _make(entry: _Entry, root: Path) -> None:
    path = root / entry.name
    path.parent.mkdir(parents=True, exist_ok=True)
    if entry.masked:
        path.write_text(entry.masked, "utf-8")
    elif entry.is_copy:
        shutil.copyfile(entry.file, path)
    else:
        with contextlib.suppress(FileExistsError):
            path.symlink_to(entry.file)
