"""The flags and variables that give a CLI what it may have of a folder."""

import contextlib
import json
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from turnwise._cli.folder import exclusions, masked
from turnwise._cli.folder.arguments import Arguments
from turnwise._cli.folder.patterns import escaped
from turnwise._cli.folder.settings import lookup, merged
from turnwise._cli.folder.snapshot import Snapshot
from turnwise._cli.folder.standins import standins
from turnwise._driver import wire
from turnwise._driver.events import Json
from turnwise._errors import TurnwiseError

_ADDED_INSTRUCTIONS = "CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD"


class Handover(Struct):
    """`flags` go before the user's own arguments, and `last_flags` after them."""

    flags: list[str] = []
    last_flags: list[str] = []
    env: dict[str, str] = {}
    settings: Json = {}

    def add_settings(self, values: Json) -> None:
        self.settings = merged(self.settings, values)

    def exclude(self, patterns: list[str]) -> None:
        if patterns:
            self.add_settings({"claudeMdExcludes": patterns})


@contextlib.contextmanager
def hand_over(
    snapshot: Snapshot, servers: Json, arguments: Arguments, cli: Path, *, is_old: bool
) -> Iterator[Handover]:
    """The files that the flags name last as long as the context."""
    places, instructions = snapshot.places, snapshot.instructions
    handover = Handover()
    handover.add_settings({"crossSessionInbound": "refuse"})  # or another CLI of this user could start a turn here
    handover.exclude(exclusions.of_start(instructions, places))
    if snapshot.trust.trusted or is_old:
        handover.exclude(exclusions.of_links_below(places))
    finder = snapshot.finder(arguments)
    private = list(masked.to_exclude((*snapshot.masked, *snapshot.masked_later), finder))
    handover.exclude(exclusions.of_masked(private, instructions, places))
    with contextlib.ExitStack() as cleanup:
        if not arguments.is_bare:
            _add_instructions(handover, snapshot, arguments, cleanup)
        if snapshot.trust.trusted:
            handover.flags.append("--setting-sources=user,project,local")
        else:
            handover.flags.append("--setting-sources=user")
            handover.add_settings(snapshot.restrictions)
            if servers and not (arguments.has_own_servers or snapshot.forbids_added_servers):
                handover.flags.append(f"--mcp-config={_private_file({'mcpServers': servers}, cleanup)}")
            if is_old:
                handover.exclude(exclusions.of_later_rules(instructions, places))
            if is_old and snapshot.trust.inventory.has_schedule:  # which it would run, whatever its sources
                handover.env["CLAUDE_CODE_DISABLE_CRON"] = "1"
        if users := arguments.settings():  # the CLI takes only the last --settings, so the user's must be in ours
            _check(_private_file(users, cleanup), cli, snapshot)
        handover.last_flags.append(f"--settings={_private_file(merged(handover.settings, users), cleanup)}")
        yield handover


def _add_instructions(
    handover: Handover, snapshot: Snapshot, arguments: Arguments, cleanup: contextlib.ExitStack
) -> None:
    finder = snapshot.finder(arguments)
    not_loaded = () if snapshot.trust.trusted else snapshot.instructions.unconditional
    left_out = (path for path in snapshot.masked if path not in not_loaded)
    if files := list(filter(finder.is_wanted, (*left_out, *not_loaded))):
        copies = masked.copies(snapshot.masked, finder)  # again, since the user's arguments may deny an import
        folders = cleanup.enter_context(standins(files, copies, finder))
        handover.flags += (f"--add-dir={folder}" for folder in folders)
        handover.env[_ADDED_INSTRUCTIONS] = "1"
        handover.add_settings({"permissions": {"deny": [f"Edit(/{escaped(folders[0].parent)}/**)"]}})
        if snapshot.places.env.get(_ADDED_INSTRUCTIONS, "").strip().lower() not in ("1", "true", "yes", "on"):
            handover.exclude(exclusions.of_added_folders(arguments.added_folders, snapshot.places))


def _private_file(values: Json, cleanup: contextlib.ExitStack) -> Path:
    """They may hold secrets, and other users can see a command line."""
    path = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="turnwise-")), "values.json")
    path.write_text(json.dumps(values))
    return path


def _check(file: Path, cli: Path, snapshot: Snapshot) -> None:
    """For one bad value in the user's settings the CLI would drop the joined file, and the folder's rules with it."""
    streams = ("-p", "--verbose", "--input-format=stream-json", "--output-format=stream-json")
    argv = [str(cli), *streams, "--bare", "--strict-mcp-config", "--setting-sources=", f"--settings={file}"]
    request = wire.request_line("check", "get_settings")
    done = subprocess.run(
        argv, input=request, capture_output=True, cwd=file.parent, env=snapshot.places.env, timeout=60
    )
    replies = (json.loads(line) for line in done.stdout.splitlines() if line.startswith(b"{"))
    for error in (error for it in replies for error in lookup(it, "response", "response", "errors") or ()):
        if error.get("file") == str(file):
            raise TurnwiseError(f"The CLI rejects {error['path']} in the --settings of cli_args: {error['message']}.")
