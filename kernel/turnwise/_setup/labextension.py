"""Laying out the JupyterLab extension. The wheel's build runs this file too, so it imports nothing of ours.

A browser keeps an extension's files for a year, so their folder is named after their contents.
"""

import hashlib
import json
import shutil
from pathlib import Path

NAME = "turnwise"
_SOURCE = Path(__file__).parents[1] / "_labextension"


def entry_point() -> str:
    digest = hashlib.sha256(b"".join(file.read_bytes() for file in _files())).hexdigest()[:12]
    return f"static/{digest}/remoteEntry.js"


def write(labextensions: Path, version: str) -> Path:
    """Replaces any that is in that folder."""
    folder, entry = labextensions / NAME, entry_point()
    shutil.rmtree(folder, ignore_errors=True)
    (static := (folder / entry).parent).mkdir(parents=True)
    for file in _files():
        shutil.copyfile(file, static / file.name)
    build = {"load": entry, "extension": "./extension"}
    about = {"extension": True, "schemaDir": "schemas", "_build": build}
    (schemas := folder / "schemas" / NAME).mkdir(parents=True)
    shutil.copyfile(_SOURCE / "page.json", schemas / "page.json")  # the keys, which the user can change in Settings
    for file in (folder / "package.json", schemas / "package.json.orig"):
        file.write_text(json.dumps({"name": NAME, "version": version, "jupyterlab": about}, indent=2))
    return folder


def _files() -> list[Path]:
    return sorted(file for file in _SOURCE.iterdir() if file.suffix in (".js", ".css"))
