"""Everything that is read from disk before a CLI starts: the folder's trust, and the history to go on from."""

import contextlib
import dataclasses
import json
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from msgspec import Struct

from turnwise._cli import launch, transcripts
from turnwise._cli.options import Options
from turnwise._cli.process import Invocation
from turnwise._cli.project import Callbacks, Project
from turnwise._cli.tool_profiles import SERVER, full_name
from turnwise._driver.events import Json
from turnwise._secrets import sources
from turnwise._session.exchange import Exchange, remembered
from turnwise._session.guard import hooks as guard
from turnwise._session.guard.privacy import Privacy
from turnwise._session.surroundings import Surroundings
from turnwise._text import cut_middle

MAX_RECAP_CHARACTERS = 300_000
_LONGEST_TIMEOUT_MS = 2**31 - 1  # what a JavaScript timer can hold: 24 days


class Offer(Struct, frozen=True):
    """What our side of the pipe offers the CLI."""

    watches_calls: bool  # it wants to hear of each before it is made
    privacy: Privacy | None


class Recipe(Struct, frozen=True):
    """What a CLI is to be started with."""

    options: Options
    head: Exchange | None
    folder: Path
    surroundings: Surroundings
    offer: Offer


class Startup(Struct, frozen=True):
    """A recipe, once the disk has been read."""

    invocation: Invocation
    initialize: Json  # the fields of the first request
    project: Project
    folder_hooks: Callbacks
    recap: str  # the turns that the CLI has no record of, as text for the next message
    seen_files: set[Path]  # in the turns that it resumes


@contextlib.contextmanager
def prepare(recipe: Recipe) -> Iterator[Startup]:
    env = recipe.surroundings.env
    if masks := recipe.offer.privacy is not None:
        sources.learn_from_surroundings(env, recipe.folder)  # an instruction may quote one with no name beside it
    project = Project.read(recipe.folder, env, masks=masks)
    hooks = project.callbacks(recipe.options.cli_args)
    server_flags, server_fields = _our_server(recipe)
    cli_args = (*server_flags, *recipe.options.cli_args)
    options = dataclasses.replace(recipe.options, allowed_tools=_allowed(recipe), cli_args=cli_args)
    with contextlib.ExitStack() as cleanup:
        resume, recap = _restore(recipe.head, env, cleanup)
        with launch.invocation(options, project, resume) as invocation:
            seen_files = transcripts.files_named(resume) if resume else set()
            yield Startup(invocation, _initialize(recipe, hooks) | server_fields, project, hooks, recap, seen_files)


def _our_server(recipe: Recipe) -> tuple[list[str], Json]:
    """The flags, or the fields of `initialize`, that declare it. MCP_TOOL_TIMEOUT is left to the user's servers."""
    if not recipe.surroundings.tools:
        return [], {}
    if launch.is_old(recipe.options):  # which takes no time-out in `initialize`
        server = {"type": "sdk", "name": SERVER, "timeout": _LONGEST_TIMEOUT_MS}
        return [f"--mcp-config={json.dumps({'mcpServers': {SERVER: server}})}"], {}
    config = {"timeout": _LONGEST_TIMEOUT_MS, "disableAutoBackground": True}
    return [], {"sdkMcpServers": [SERVER], "sdkMcpServerConfigs": {SERVER: config}}


def _allowed(recipe: Recipe) -> tuple[str, ...]:
    """The user's rules and our read-only tools, by the CLI's names."""
    ours = {tool.name: full_name(tool.name) for tool in recipe.surroundings.tools}
    free = (full_name(tool.name) for tool in recipe.surroundings.tools if not tool.profile.needs_approval)
    return (*free, *(ours.get(rule, rule) for rule in recipe.options.allowed_tools))


def _initialize(recipe: Recipe, folder_hooks: Callbacks) -> Json:
    prompts = (recipe.surroundings.system_prompt, recipe.options.append_system_prompt)
    request: Json = {
        "appendSystemPrompt": "\n\n".join(filter(None, prompts)),
        "systemPromptSnapshot": recipe.head is None,  # a resumed conversation would keep its old system prompt
        "forwardSubagentText": True,
        "hooks": folder_hooks.hooks,
        "perTaskStopAffordance": True,  # or an interrupt would end background agents along with the turn
    }
    if recipe.offer.watches_calls:
        for event in ("PreToolUse", "PostToolUseFailure"):
            request["hooks"].setdefault(event, []).append({"hookCallbackIds": [SERVER]})
    for event in guard.EVENTS if recipe.offer.privacy else ():
        hook = {"hookCallbackIds": [guard.CALLBACK_ID], "timeout": guard.TIMEOUT_SECONDS}
        request["hooks"].setdefault(event, []).append(hook)
    return request


def _restore(head: Exchange | None, env: Mapping[str, str], cleanup: contextlib.ExitStack) -> tuple[Path | None, str]:
    """A transcript that ends at the newest turn that the CLI still has, and a recap of the turns after that."""
    sessions: dict[str, tuple[Path | None, set[str]]] = {}
    missing: list[Exchange] = []
    for exchange in remembered(head):
        assert exchange.checkpoint is not None
        session_id, message_id = exchange.checkpoint.session_id, exchange.checkpoint.message_id
        if session_id not in sessions:
            found = transcripts.find(session_id, env)
            sessions[session_id] = found, transcripts.resumable_ids(found) if found else set()
        transcript, messages = sessions[session_id]
        if transcript is not None and message_id in messages:
            with contextlib.suppress(OSError):  # with no room for the copy, the recap will have to do
                copy = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="turnwise-")), "history.jsonl")
                transcripts.copy_until(transcript, message_id, copy)
                return copy, _recap(missing)
            sessions[session_id] = None, set()
        missing.append(exchange)
    return None, _recap(missing)


def _recap(newest_first: list[Exchange]) -> str:
    if not newest_first:
        return ""
    turns = "\n".join(f"<user>{e.prompt}</user>\n<assistant>{e.answer}</assistant>" for e in reversed(newest_first))
    return (
        "<earlier-turns>\nThese turns of our conversation came just before this message. Only their text was kept.\n"
        f"{cut_middle(turns, MAX_RECAP_CHARACTERS)}\n</earlier-turns>"
    )
