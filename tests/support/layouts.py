"""Folders to start a CLI in, written as tables of files."""

import json
import subprocess
from dataclasses import dataclass

GIT = object()  # as the content of a `.git`


@dataclass(frozen=True)
class Link:
    """As a file's content: a symbolic link to this path under the root."""

    target: str


def write(root, files):
    """A dict is written as JSON. In any text, ROOT stands for the root."""
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if content is GIT:
            git(path.parent, "init")
        elif isinstance(content, Link):
            path.symlink_to(root / content.target)
        elif isinstance(content, bytes):
            path.write_bytes(content)
        else:
            path.write_text((content if isinstance(content, str) else json.dumps(content)).replace("ROOT", str(root)))


def git(folder, *arguments):
    identity = ("-c", "user.name=Test", "-c", "user.email=test@example.org")
    subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True)


def permissions(**values):
    return {"permissions": values}


def hook(command, event="SessionStart", **fields):
    return {"hooks": {event: [{"hooks": [{"type": "command", "command": command, **fields}]}]}}


def server(command, *arguments, name="server", **fields):
    return {"mcpServers": {name: {"command": command, "args": arguments, **fields}}}
