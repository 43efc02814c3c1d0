"""Everything that is read from disk before a CLI starts: the folder's trust, and the history to go on from."""

import contextlib
import dataclasses
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from turnwise._cli import launch, transcripts
from turnwise._cli.options import Options
from turnwise._cli.process import Invocation
from turnwise._cli.project import Project
from turnwise._driver.events import Json
from turnwise._session.approvals import RUN_PYTHON, SERVER
from turnwise._session.exchange import Exchange, remembered
from turnwise._session.host import Host
from turnwise._text import cut_middle

MAX_RECAP_CHARACTERS = 300_000


@dataclass(frozen=True)
class Startup:
    invocation: Invocation
    initialize: Json  # the fields of the first request
    project: Project
    recap: str  # the turns that the CLI has no record of, as text for the next message


@contextlib.contextmanager
def prepare(
    options: Options, head: Exchange | None, folder: Path, env: Mapping[str, str], host: Host
) -> Iterator[Startup]:
    prompt, tools = host.system_prompt(), host.free_tools
    project = Project.read(folder, env)
    prompts = (prompt, project.instructions, options.append_system_prompt)
    initialize: Json = {
        "appendSystemPrompt": "\n\n".join(filter(None, prompts)),
        "systemPromptSnapshot": False,  # or a resumed conversation would keep its old system prompt
        "forwardSubagentText": True,
    }
    if tools:
        initialize["sdkMcpServers"] = [SERVER]
        initialize["sdkMcpServerConfigs"] = {
            SERVER: {"timeout": launch.LONGEST_TIMEOUT_MS, "disableAutoBackground": True}
        }
    allowed = (*tools, *(RUN_PYTHON if rule == "run_python" else rule for rule in options.allowed_tools))
    with contextlib.ExitStack() as cleanup:
        resume, recap = _restore(head, env, cleanup)
        with launch.invocation(dataclasses.replace(options, allowed_tools=allowed), project, resume) as invocation:
            yield Startup(invocation, initialize, project, recap)


def _restore(head: Exchange | None, env: Mapping[str, str], cleanup: contextlib.ExitStack) -> tuple[Path | None, str]:
    """A transcript that ends at the newest turn that the CLI still has, and a recap of the turns after that."""
    sessions: dict[str, tuple[Path | None, set[str]]] = {}
    missing: list[Exchange] = []
    for exchange in remembered(head):
        assert exchange.checkpoint is not None
        session_id, message_id = exchange.checkpoint.session_id, exchange.checkpoint.message_id
        if session_id not in sessions:
            found = transcripts.find(session_id, env)
            sessions[session_id] = found, transcripts.message_ids(found) if found else set()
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
