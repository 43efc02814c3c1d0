"""The hooks on every tool of one CLI, whichever tool it is.

A result is masked before the model sees it. The CLI lets no hook change an error, though, and keeps a result as it was
if it does not like the masked one. So there is a last look at each batch of results, exactly as the model would get
them. If anything private is left, the turn is stopped, and this CLI never calls the model again.
"""

import json
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from msgspec import Struct

from turnwise._cli.tool_profiles import CLI_TOOLS, cli_profile, short_name
from turnwise._driver import fields
from turnwise._driver.events import Json
from turnwise._secrets import MASK, holds_secret, secrets_in, sources
from turnwise._secrets.masking import is_masking
from turnwise._session.guard import definitions
from turnwise._session.guard.privacy import Privacy
from turnwise._session.guard.seen_files import SeenFiles
from turnwise._text import cut_middle, one_line

CALLBACK_ID = "guard"
EVENTS = (
    *("PreToolUse", "PostToolUse", "PostToolBatch"),
    *("UserPromptSubmit", "UserPromptExpansion"),
    *("PreCompact", "PostCompact"),
)
TIMEOUT_SECONDS = 24 * 3600  # when it runs out, the CLI goes on without our answer
_NOTED_CHARACTERS = 16_000
_NOTICE = re.compile(r"<task-notification>\s*(?:<task-id>.*\s*)?(?:<tool-use-id>(?P<call>[^<]*))?")
_DROPPED = "Turnwise kept a background task's output from Claude, since it held a secret or a withheld cell."
_GO_ON = "The turn so far is kept. Send a message to go on, and Claude gets it masked."
_NOTE = """\
<stopped>
Turnwise stopped your last turn, because something private in this step could not be masked in time. Here it is, masked.
{}
Only a call that succeeds can be masked as it runs. So end a shell command with `|| true` if it may fail and print a \
secret.
</stopped>"""


class Stop(Struct, frozen=True):
    """Why the model was not called."""

    reason: str  # for the user
    note: str = ""  # for Claude, with the next message
    call_ids: tuple[str, ...] = ()  # whose results must not stay in the history


class GuardHooks:
    """They read the disk, and are called on one thread, in the CLI's order."""

    def __init__(self, privacy: Privacy, seen: SeenFiles, folder: Path, env: Mapping[str, str]) -> None:
        self.stop: Stop | None = None
        self.cwd = folder  # of Claude's shell
        self._privacy, self._seen, self._folder, self._env = privacy, seen, folder, env
        self._masked: set[str] = set()  # the calls whose results have been, until their batch has been looked at
        self._claudes_own: set[str] = set()  # what looks private, but came from the model
        self._known_calls: set[str] = set()  # whose tasks report only their state, or a model's own words

    def answer(self, event: Json) -> Json:
        """The reply to a `hook_callback`, whose `input` is `event`."""
        name, cwd = event.get("hook_event_name"), Path(fields.text(event, "cwd") or self.cwd)
        if not event.get("agent_id"):
            self.cwd = cwd
        if name == "PostToolBatch":
            return self._last_look(event, cwd)
        if name == "UserPromptSubmit":
            return self._look_at_notice(fields.text(event, "prompt"), cwd)
        if name == "UserPromptExpansion":
            return self._look_at_command(fields.text(event, "command_name"))
        if name in ("PreCompact", "PostCompact"):
            return {}
        tool, arguments = fields.text(event, "tool_name"), fields.mapping(event, "tool_input")
        if tool in CLI_TOOLS:
            self._known_calls.add(fields.text(event, "tool_use_id"))
        files = _files_named(arguments, cwd)
        sources.learn_from_surroundings(self._env, self._folder)
        sources.learn_from_files(files, self._folder)
        if name == "PostToolUse":
            reply = self._after_call(event, files, cwd)
        elif refusal := self._refusal(tool, arguments, files):
            reply = {"permissionDecision": "deny", "permissionDecisionReason": refusal}
        else:
            reply = {}
        return {"hookSpecificOutput": {"hookEventName": name, **reply}} if reply else {}

    def _refusal(self, tool: str, arguments: Json, files: list[Path]) -> str:
        if (profile := cli_profile(tool)).streams and is_masking():
            return "Its events cannot be masked. Run the command in the background instead, and read its output file."
        if (loaded := profile.loads(arguments)) and (file := self._private_definition(loaded)):
            return f"{file} holds a secret, which could not be masked this way. Read that file, and follow it yourself."
        if any(MASK in text for text in _texts(arguments)):
            for path in files:
                if holds_secret(sources.text_of(path)):
                    return (
                        f"{path} holds a secret, which you were shown as {MASK}. This could overwrite the real value, "
                        "so nothing was done. Edit only the other lines, or ask the user to make this change."
                    )
        return "" if profile.reads_whole_file else self._privacy.refusal(files)

    def _after_call(self, event: Json, files: list[Path], cwd: Path) -> Json:
        result = event.get("tool_response")
        masked = self._privacy.masked(result, files, cwd)
        self._masked.add(fields.text(event, "tool_use_id"))
        self._seen.note_named(files)
        for path in _remembered_by_the_cli(event, files):
            self._seen.note(path, was_masked=masked != result)
        return {} if masked == result else {"updatedToolOutput": masked}

    def _look_at_notice(self, prompt: str, cwd: Path) -> Json:
        """A tool that nobody here knows may stream its output in notices. One cannot be changed, only dropped."""
        if not (notice := _NOTICE.match(prompt)) or notice["call"] in self._known_calls:
            return {}
        is_private = self._privacy.found_in(prompt, cwd) - self._claudes_own
        return {"decision": "block", "reason": _DROPPED} if is_private else {}

    def _look_at_command(self, command: str) -> Json:
        if not (file := self._private_definition(command)):
            return {}
        reason = f"Not sent: {file} holds a secret, and a command cannot be masked. Put it in an environment variable."
        return {"decision": "block", "reason": reason}

    def _private_definition(self, name: str) -> Path | None:
        texts = definitions.texts_for(name, self._folder, self._env)
        return next((file for file, text in texts if self._privacy.found_in(text, self._folder)), None)

    def _last_look(self, batch: Json, cwd: Path) -> Json:
        calls = fields.objects(batch, "tool_calls")
        try:
            if self.stop is None and (reason := self._leak_in(calls, cwd)):
                self.stop = self._stop_for(reason, calls, cwd)
        except Exception as error:  # with no answer from us, the CLI would go on
            ids = tuple(fields.text(call, "tool_use_id") for call in calls)
            self.stop = Stop(f"Stopped, since Turnwise could not check a result for secrets: {error!r}", "", ids)
        return {"continue": False, "stopReason": self.stop.reason} if self.stop else {}

    def _leak_in(self, calls: list[Json], cwd: Path) -> str:
        for call in calls:
            id, texts = fields.text(call, "tool_use_id"), list(_texts(call.get("tool_response")))
            self._claudes_own.update(it for text in _texts(call.get("tool_input")) for it in secrets_in(text))
            # The CLI lays a result out anew, and line numbers or JSON around a masked one can look like a binding.
            found = (self._privacy.found_in(text, cwd, by_name=id not in self._masked) for text in texts)
            self._masked.discard(id)
            if set[str]().union(*found) - self._claudes_own:
                tool = one_line(short_name(fields.text(call, "tool_name")))
                return f"{tool} gave a secret or a withheld cell in a form that the CLI cannot mask, such as an error"
        for change in self._seen.take_changes():
            if change.has_new_secret:
                return f"{change.path} has gained a secret, and the CLI would have sent the changed lines"
        return ""

    def _stop_for(self, reason: str, calls: list[Json], cwd: Path) -> Stop:
        shown = []
        for call in calls:
            result = self._privacy.masked("\n".join(_texts(call.get("tool_response"))), [], cwd)
            arguments = one_line(json.dumps(call.get("tool_input"), ensure_ascii=False), 1000)
            shown.append(f"{call.get('tool_name')} {arguments}\n{cut_middle(result, _NOTED_CHARACTERS)}")
        ids = tuple(fields.text(call, "tool_use_id") for call in calls)
        return Stop(f"Stopped before Claude saw it: {reason}. {_GO_ON}", _NOTE.format("\n\n".join(shown)), ids)


def _files_named(arguments: Json, cwd: Path) -> list[Path]:
    paths = (fields.text(arguments, key) for key in arguments if key.endswith("path"))
    files = [Path(os.path.normpath(cwd / os.path.expanduser(it))) for it in paths if it and "\0" not in it]  # noqa: PTH111
    return files + sources.files_named(fields.text(arguments, "command") or fields.text(arguments, "code"), cwd)


def _remembered_by_the_cli(event: Json, files: list[Path]) -> Iterator[Path]:
    """It keeps the text of a file that Claude has edited, or has printed with a command such as `cat`."""
    is_edit = cli_profile(fields.text(event, "tool_name")).edited_path(fields.mapping(event, "tool_input")) is not None
    printed = fields.text(fields.mapping(event, "tool_response"), "stdout").strip().partition("\n")[0]
    return (path for path in files if is_edit or (printed and printed in sources.text_of(path)))


def _texts(value: object) -> Iterator[str]:
    match value:
        case str():
            yield value
        case {"type": "image" | "document"}:
            return
        case {"type": "text", "text": str(text)}:
            yield text
        case list() | dict():
            for item in value.values() if isinstance(value, dict) else value:
                yield from _texts(item)
