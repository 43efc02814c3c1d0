"""What an "always" covers. A call is covered only if all that gives it its meaning is the same as when it was shown."""

import json
import os
from pathlib import Path
from urllib.parse import urlsplit

from msgspec import Struct

from turnwise._cli.tool_profiles import Always, ToolProfile
from turnwise._driver import fields
from turnwise._driver.events import Json
from turnwise._text import shell_words


class Scope(Struct, frozen=True):
    """Two requests with equal scopes are covered by one "always"."""

    words: str
    call: str = ""  # where only one exact call is covered
    links: frozenset[tuple[str, str]] = frozenset()
    needs_same_setup: bool = False  # a command or a server means something else under other variables or settings
    joins: tuple["Scope", ...] = ()  # for a call that does several things, each of which can be allowed alone

    @property
    def parts(self) -> frozenset["Scope"]:
        return frozenset(self.joins or [self])

    def __str__(self) -> str:
        return f"{self.words}: {self.call}" if self.call else self.words


def scope_of(tool: str, profile: ToolProfile, arguments: Json, folder: Path, cwd: Path | None) -> Scope | None:
    """`folder` is the conversation's, and `cwd` is where the CLI would make this call, if it has said."""
    if callable(profile.always):
        several = profile.always(arguments)
        return Scope(", and ".join(several), joins=tuple(map(Scope, several)))
    match profile.always:
        case str(words):
            return Scope(words)
        case Always.NOTHING:
            return None
        case Always.FOLDER if path := profile.edited_path(arguments):
            target = Path(os.path.realpath(folder / path))  # unlike `resolve`, it never raises
            return Scope(f"edits to files in {folder}" if target.is_relative_to(folder) else f"edits to {target}")
        case Always.SITE:
            try:
                return Scope(f"pages from {urlsplit(str(arguments.get('url'))).netloc}")
            except ValueError:
                return None
        case Always.ANY_USE:
            return Scope(f"any use of {tool}", needs_same_setup=True)
    if cwd is None:
        return None
    exact = {key: value for key, value in arguments.items() if key not in ("description", "timeout")}
    call = exact["command"] if list(exact) == ["command"] else json.dumps(exact, sort_keys=True, ensure_ascii=False)
    return Scope(f"this same {tool} call in {cwd}", str(call), links_in(arguments, cwd), needs_same_setup=True)


def links_in(arguments: Json, cwd: Path) -> frozenset[tuple[str, str]]:
    """Each path that a call names and that goes through a link, with where it leads now."""
    words = shell_words(fields.text(arguments, "command"))
    words += [it for key, it in arguments.items() if key.endswith("path") and isinstance(it, str) and "\0" not in it]
    paths = {cwd / os.path.expanduser(word) for word in (".", *words)}  # noqa: PTH111 - unlike the method, never raises
    return frozenset((str(it), target) for it in paths if (target := os.path.realpath(it)) != os.path.normpath(it))
