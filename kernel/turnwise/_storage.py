"""Where Turnwise keeps what it remembers about folders and notebooks."""

import hashlib
import os
from pathlib import Path

from jupyter_core.paths import jupyter_data_dir


def data_folder(kind: str) -> Path:
    return Path(jupyter_data_dir(), "turnwise", kind)


def data_file(kind: str, about: Path, suffix: str) -> Path:
    """The file of this kind that belongs to a path. Only its owner may enter the folder, once it is made."""
    return data_folder(kind) / (hashlib.sha256(os.fsencode(about)).hexdigest()[:32] + suffix)


def make_room(path: Path) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
