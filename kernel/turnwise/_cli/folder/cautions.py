"""What the user is told about a folder: whatever a terminal would do here and Turnwise does not, and broken files."""

import re
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from turnwise._cli import rules
from turnwise._cli.folder.listing import listing
from turnwise._cli.folder.settings import lookup
from turnwise._cli.folder.snapshot import Snapshot
from turnwise._cli.folder.state import CliState
from turnwise._driver.events import Json
from turnwise._text import cut_middle

_MAX_NAMES = 5
_STILL_APPLY = "Its deny and ask rules and its instructions apply."


class Caution(Struct, frozen=True):
    """Something that the terminal would do here and Turnwise does not. The user is told each one once."""

    text: str
    detail: str = ""  # shown folded under the text


def about(snapshot: Snapshot, state: CliState) -> Iterator[Caution]:
    standing, label = snapshot.trust, snapshot.places.label
    for file in (*snapshot.others, *standing.inventory.settings, *standing.inventory.servers):
        if file.problem:
            yield _void(label(file.path), file.problem)
        for rule in (*file.strings("permissions.deny"), *file.strings("permissions.ask")):
            if why := rules.fault(rule, allows=False):
                yield Caution(f"The rule {rule} in {label(file.path)} guards nothing, since {why}.")
    if standing.inventory.needs_trust and not standing.trusted:
        yield _untrusted(snapshot)
    if links := snapshot.instructions.links_out:
        names = _names(list(map(label, links)))
        yield Caution(f"Claude is not given {names}: a link leads out of the project. Put a copy in its place.")
    if (imports := snapshot.instructions.outside_imports) and not state.has_approved_outside_imports:
        names = _names(list(map(label, imports)))
        yield Caution(
            f"Claude is not given {names}: an import from outside this folder must be approved in a terminal."
        )
    if state.servers and snapshot.forbids_added_servers and not standing.trusted:
        yield Caution(
            "Your servers from `mcp add` are not loaded, since the managed settings set disableSideloadFlags."
        )


def about_rejected(reply: Json, snapshot: Snapshot) -> Iterator[Caution]:
    """`reply` is the CLI's to `get_settings`. Only the CLI knows all that makes a file invalid."""
    named = {file.path for file in (*snapshot.others, *snapshot.trust.inventory.settings) if file.problem}
    for error in reply.get("errors") or ():
        if (path := Path(error.get("file") or "a settings file")) not in named:
            named.add(path)
            problem = f"the CLI rejects {error.get('path') or 'it'}: {error.get('message')}"
            yield _void(snapshot.places.label(path), problem)


def about_sandbox(introduction: Json, settings: Json, stderr: str) -> Iterator[Caution]:
    """A sandbox counts as started only if the CLI says so. Older ones say nothing but a failure, on stderr."""
    has_started = introduction.get("sandbox_enabled")
    if has_started is True or not lookup(settings, "effective", "sandbox", "enabled"):
        return
    reason = re.search(r"Sandbox disabled: (.+)", stderr)
    if has_started is False or reason:
        problem = "It did not start, so shell commands run without it."
    else:
        problem = "This CLI does not say whether it started, so shell commands may run without it."
    fix = "With sandbox.failIfUnavailable, the CLI does not start without one."
    yield Caution(f"The settings ask for a sandbox. {problem} {fix}", reason[1] if reason else "")


def _void(name: str, problem: str) -> Caution:
    return Caution(f"Nothing in {name} applies, not even a deny rule, since {problem.rstrip('.')}.")


def _untrusted(snapshot: Snapshot) -> Caution:
    standing = snapshot.trust
    detail = cut_middle(listing(standing.inventory), 50_000)
    if standing.changes is None:
        text = f"This folder's hooks, servers, skills and other settings are not loaded. {_STILL_APPLY}"
        return Caution(f"{text} %trust loads the rest.", detail)
    which = f" ({_names(standing.changes)})" if standing.changes else ""
    text = f"This folder's files have changed since you trusted them{which}, so its hooks, servers and skills are off."
    if standing.granted_at:  # so that a second lapse is not taken for one that has been told
        detail = f"Trusted at {standing.granted_at}. Now:\n\n{detail}"
    return Caution(f"{text} {_STILL_APPLY} %trust loads the rest again.", detail)


def _names(names: list[str]) -> str:
    shown, more = ", ".join(names[:_MAX_NAMES]), len(names) - _MAX_NAMES
    return f"{shown} and {more:,} more" if more > 0 else shown
