"""The path patterns in settings and rules: moving them to another file, and matching them."""

import contextlib
import copy
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from turnwise._cli.folder.settings import lookup
from turnwise._cli.tool_profiles import CLI_TOOLS, RulePattern, cli_profile
from turnwise._driver.events import Json

_TAKE_PATHS = (
    name for name, it in CLI_TOOLS.items() if cli_profile(it.ruled_by or name).rule_pattern is RulePattern.PATH
)
_ANCHORED_RULE = re.compile(rf"({'|'.join(_TAKE_PATHS)})\((/(?!/).*)\)", re.DOTALL)
_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")
_MAX_ALTERNATIVES = 1000


def anchored(values: Json, root: Path) -> Json:
    """Settings that mean in any file what they mean in one whose root is `root`.

    In a rule, `/x` starts at the root and `//x` is absolute. In the sandbox's lists, `x` starts at the root.
    """

    def rule(entry: object) -> object:
        match = _ANCHORED_RULE.fullmatch(entry) if isinstance(entry, str) else None
        return f"{match[1]}(/{escaped(root).rstrip('/')}{match[2]})" if match else entry

    def path(entry: object) -> object:
        if isinstance(entry, dict) and "path" in entry:
            return entry | {"path": path(entry["path"])}
        return f"{root}/{entry.removeprefix('./')}" if isinstance(entry, str) and entry[:1] not in "/~" else entry

    values = copy.deepcopy(values)
    for keys, move in (("permissions", rule), ("sandbox.filesystem", path), ("sandbox.credentials", path)):
        section = lookup(values, *keys.split("."))
        for entries in section.values() if isinstance(section, dict) else ():
            if isinstance(entries, list):
                entries[:] = map(move, entries)
    return values


def escaped(path: Path) -> str:
    """For a rule: a pattern that matches just this path."""
    return re.sub(r"[\\*?\[\]()]", r"\\\g<0>", _posix(path))


def rule_to_read(path: Path) -> str:
    return f"Read(/{escaped(path)})"


def matches(patterns: Iterable[str], root: Path, path: Path) -> bool:
    """Whether patterns in the style of a .gitignore in `root` cover the path."""
    if not path.is_relative_to(root) or not (patterns := list(patterns)):
        return False
    from pathspec import GitIgnoreSpec  # not at the kernel's start

    spec = GitIgnoreSpec.from_lines([])
    for pattern in patterns:
        with contextlib.suppress(ValueError, re.error):  # a faulty one matches nothing
            spec += GitIgnoreSpec.from_lines([pattern])
    return spec.match_file(path.relative_to(root).as_posix())


def denies_reading(values: Json, path: Path, *, folder: Path, home: Path) -> bool:
    """Whether a deny rule in these `anchored` settings covers the file."""
    rules = lookup(values, "permissions", "deny")
    for rule in rules if isinstance(rules, list) else ():
        if match := re.fullmatch(r"Read(?:\((.*)\))?", str(rule)):
            pattern = "//**" if match[1] in (None, "", "*") else match[1]
            if pattern.startswith("//"):
                is_covered = matches([pattern[1:]], Path("/"), Path(_posix(path)))
            elif pattern.startswith("~/"):
                is_covered = matches([pattern[1:]], home, path)
            else:
                is_covered = matches([pattern.removeprefix("./").removesuffix("/**")], folder, path)
            if is_covered:
                return True
    return False


def is_excluded(values: Json, path: Path) -> bool:
    """Whether `claudeMdExcludes` covers the file. Its patterns are matched against whole absolute paths."""
    patterns = values.get("claudeMdExcludes")
    whole = [it for it in patterns if str(it).startswith(("/", "**"))] if isinstance(patterns, list) else []
    return matches(without_braces(whole), Path(path.anchor), path)


def without_braces(patterns: Iterable[str]) -> Iterator[str]:
    """`*.{c,h}` becomes `*.c` and `*.h`."""
    pending = list(patterns)
    while pending:
        pattern = pending.pop(0)
        if (match := _BRACES.search(pattern)) and len(pending) < _MAX_ALTERNATIVES:
            pending += (pattern[: match.start()] + choice + pattern[match.end() :] for choice in match[1].split(","))
        else:
            yield pattern


def _posix(path: Path) -> str:
    """The CLI writes `C:\\x` as `/c/x`."""
    return re.sub(r"^(\w):", lambda drive: f"/{drive[1].lower()}", path.as_posix())
