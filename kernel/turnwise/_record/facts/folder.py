"""Facts about what lies outside the notebook: files, settings and permission rules. They need no particular thread."""

import contextlib
import glob
import itertools
import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from turnwise._cli import project
from turnwise._cli.options import Options
from turnwise._cli.tool_profiles import Reach, ToolProfile, ToolProfiles, path_in, short_name
from turnwise._driver.events import ToolCall
from turnwise._files import FileVersion, version
from turnwise._record.facts.kind import ABSENT, FactKind, Recheck, changed_since_seen
from turnwise._record.recorded import SUFFIX, Fact, short_digest

MAX_NAMED = 50  # files, by one call
_CHANGE_WITH_EVERY_RUN = (".ipynb", SUFFIX, "__pycache__")


class FileFacts(FactKind):
    """A file's whole contents, or the names in a folder."""

    about = "file"

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def capture(self, path: Path, earlier: FileVersion | None = None) -> Fact:
        return Fact(self.about, self._label(path), self.digest(path, version(path, earlier)))

    def check(self, fact: Fact, recheck: Recheck) -> str | None:
        now = self.capture(self._folder / fact.subject).digest if fact.call else recheck.with_message(fact)
        return _change(fact, now, recheck)

    def change_behind(self, fact: Fact, recheck: Recheck) -> str | None:
        now = self.capture(self._folder / fact.subject).digest
        return changed_since_seen(fact.subject) if now != ABSENT and _change(fact, now, recheck) else None

    def digest(self, path: Path, found: FileVersion) -> str:
        if found.stamp is not None and found.stamp.is_folder:
            with contextlib.suppress(OSError):
                return short_digest(sorted(filter(_counts, (entry.name for entry in path.iterdir()))))
        return found.digest or ABSENT

    def named_by(self, call: ToolCall, profile: ToolProfile) -> list[Path]:
        """For a shell command or a search, that may not be all that it reads."""
        if (path := path_in(call.input)) is not None:
            return [Path(os.path.normpath(self._folder / os.path.expanduser(path)))]  # noqa: PTH111 - never raises
        matches = (path for pattern in profile.file_patterns(call.input) for path in self._matching(pattern))
        return list(dict.fromkeys(itertools.islice((path for path in matches if _counts(path.name)), MAX_NAMED)))

    def _matching(self, pattern: str) -> Iterator[Path]:
        """Only within the folder: a command also names programs, devices and scratch files."""
        if "\0" not in pattern and Path(os.path.normpath(self._folder / pattern)).is_relative_to(self._folder):
            for path in glob.iglob(pattern, root_dir=self._folder):  # noqa: PTH207 - it may be absolute
                yield Path(os.path.normpath(self._folder / path))

    def _label(self, path: Path) -> str:
        """A name for it that holds in a colleague's copy of the project too."""
        is_near = any(path.is_relative_to(place) for place in (self._folder, *self._folder.parents[:2]) if place.name)
        return Path(os.path.relpath(path, self._folder)).as_posix() if is_near else str(path)


class SettingFacts(FactKind):
    """A setting that bears on an answer, or a file of the project's instructions. Personal settings do not count."""

    about = "setting"

    def __init__(self, folder: Path, env: Mapping[str, str]) -> None:
        self._project, self._env, self._files = project.Project.read(folder, env), env, FileFacts(folder)

    def capture(self, options: Options) -> list[Fact]:
        instructions = map(self._files.capture, self._project.shared_instructions())
        settings = {
            "the model": options.model or self._env.get("ANTHROPIC_MODEL") or self._project.shared_setting("model"),
            "the effort": options.effort,
            "append_system_prompt": options.append_system_prompt,
            "cli_args": options.cli_args,
            "plan mode": options.permission_mode == "plan",
            **{it.subject: it.digest for it in instructions},
        }
        return [Fact(self.about, name, short_digest(value)) for name, value in settings.items() if value]

    def check(self, fact: Fact, recheck: Recheck) -> str | None:
        return _change(fact, recheck.with_message(fact), recheck)


class RuleFacts(FactKind):
    """The rules and the mode that bear on a call which was denied. Its parts say of each whether it allows the call."""

    about = "rules"

    def __init__(self, folder: Path, options: Callable[[], Options], profiles: ToolProfiles) -> None:
        self._folder, self._options, self._profiles = folder, options, profiles

    def capture(self, call: ToolCall) -> Fact:
        options, names = self._options(), (call.name, short_name(call.name))
        rules = [
            *project.Project.read(self._folder, os.environ).rules(),
            *(("allow", rule) for rule in options.allowed_tools),
        ]
        bearing = [it for it in rules if any(project.could_cover(it[1], name, call.input) for name in names)]
        is_edit = self._profiles.of(call.name).changes is Reach.FILE
        if (mode := options.permission_mode) in ("plan", "dontAsk"):
            bearing.append(("deny", mode))
        elif mode in ("auto", "bypassPermissions") or (mode == "acceptEdits" and is_edit):
            bearing.append(("allow", mode))
        return Fact(self.about, short_name(call.name), parts={short_digest(*rule): rule[0] for rule in bearing})

    def check(self, fact: Fact, recheck: Recheck) -> str | None:
        call = next((it for it in recheck.turn.all(ToolCall) if it.id == fact.call), None)
        then, now = fact.parts, self.capture(call).parts if call else fact.parts
        has_new_allow = any(now[it] == "allow" for it in now.keys() - then)
        has_lost_restriction = any(then[it] != "allow" for it in then.keys() - now)
        if has_new_allow or has_lost_restriction:
            return f"a {fact.subject} call that was denied could be allowed now"
        return None


def _change(fact: Fact, now: str, recheck: Recheck) -> str | None:
    if now == fact.digest or recheck.is_claudes_edit(fact.subject, fact.digest, now):
        return None
    return f"{fact.subject} has changed"


def _counts(name: str) -> bool:
    return not (name.startswith(".") or name.endswith(_CHANGE_WITH_EVERY_RUN))
