"""What the user's own `cli_args` say about the things that Turnwise also passes to the CLI."""

import argparse
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from turnwise._cli import rules
from turnwise._cli.folder.disk import real
from turnwise._cli.folder.patterns import anchored
from turnwise._cli.folder.settings import JsonFile
from turnwise._driver.events import Json
from turnwise._errors import TurnwiseError

_PARSER = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
_PARSER.add_argument("--settings", nargs="?")
_PARSER.add_argument("--add-dir", nargs="*", action="extend", default=[])
_PARSER.add_argument("--allowedTools", "--allowed-tools", nargs="*", action="extend", default=[], dest="allowed")
_PARSER.add_argument("--disallowedTools", "--disallowed-tools", nargs="*", action="extend", default=[], dest="denied")
_PARSER.add_argument("--bare", "--safe-mode", nargs="?", const=True)
_PARSER.add_argument("--strict-mcp-config", nargs="?", const=True)


@dataclass(frozen=True)
class Arguments:
    """The user's arguments for a CLI in `folder`."""

    folder: Path
    settings_argument: str | None = field(repr=False)
    added_folders: tuple[Path, ...]
    allow_rules: tuple[str, ...]
    deny_rules: tuple[str, ...]
    is_bare: bool  # the CLI is to look for no instructions
    has_own_servers: bool  # nor for servers

    @classmethod
    def parse(cls, cli_args: Sequence[str], folder: Path) -> "Arguments":
        known, _ = _PARSER.parse_known_args(cli_args)
        return cls(
            folder,
            known.settings,
            tuple(map(Path, known.add_dir)),
            rules.split(known.allowed),
            rules.split(known.denied),
            is_bare=bool(known.bare),
            has_own_servers=bool(known.bare or known.strict_mcp_config),
        )

    def settings(self) -> Json:
        """The values of `--settings`, which is JSON or a file's name, `anchored`."""
        if not self.settings_argument:
            return {}
        if self.settings_argument.lstrip().startswith("{"):
            try:
                return anchored(json.loads(self.settings_argument), self.folder)
            except ValueError as error:
                raise TurnwiseError(f"The --settings in cli_args are not valid JSON: {error}.") from None
        file = JsonFile.read(self.folder / self.settings_argument)
        if file.problem:
            raise TurnwiseError(f"{file.path}, the --settings in cli_args, cannot be used, since {file.problem}.")
        return anchored(file.values, real(file.path.parent))
