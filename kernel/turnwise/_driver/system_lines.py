"""The lines of type `system`: the CLI's reports on itself, its hooks and its background tasks."""

import json
from collections.abc import Iterator
from datetime import datetime

from turnwise._driver import events as e
from turnwise._driver import fields
from turnwise._driver.events import CallState, Json
from turnwise._text import one_line, tokens

_TASK_ENDINGS = {"completed": CallState.DONE, "failed": CallState.FAILED}
_BLOCKING_EXIT_CODE = 2  # a hook's way to object, as opposed to breaking
_LAST_TIMESTAMP = 2**35  # datetime cannot hold every number


def events(line: Json) -> Iterator[e.Event]:
    match line:
        case {"subtype": "init"}:
            yield from _init(line)
        case {"subtype": "status", "compact_result": "failed"}:
            yield e.CommandFailed(fields.text(line, "compact_error") or "Compaction failed.")
        case {"subtype": "status", "permissionMode": str(mode)}:
            yield e.ModeChanged(mode)
        case {"subtype": "api_retry"}:
            attempt, limit, status = (int(fields.number(line, it)) for it in ("attempt", "max_retries", "error_status"))
            resets = reset_time(fields.number(fields.mapping(line, "usage_limit"), "resets_at"))
            yield e.Retry(attempt, limit, status or None, fields.text(line, "error"), resets)
        case {"subtype": "compact_boundary", "compact_metadata": dict(sizes)}:
            before, after = int(fields.number(sizes, "pre_tokens")), int(fields.number(sizes, "post_tokens"))
            yield e.Stored("", context_tokens=after)
            yield e.Compacted(f"Compacted the conversation from {tokens(before)} tokens to {tokens(after)}.")
        case {"subtype": "model_fallback" | "model_refusal_fallback", "fallback_model": str(model)}:
            if uuids := fields.strings(line, "retracted_message_uuids"):
                yield e.Retracted(uuids)
            yield e.FellBack(
                f"Fell back from {fields.text(line, 'original_model')} to {model}.", warning=True, model=model
            )
        case {"subtype": "model_refusal_no_fallback"}:
            yield e.Notice(fields.text(line, "content") or "The model declined to answer.", warning=True)
        case {"subtype": "permission_denied", "tool_use_id": str(id)}:
            reason = fields.text(line, "decision_reason") or "its rules forbid this"
            yield e.Decided(id, False, f"Denied by the CLI: {reason}", e.Decider.RULE)
        case {"subtype": "local_command_output", "content": str(text)}:
            yield e.Text(text, from_model=False)
        case {"subtype": "informational", "content": str(text), "prevent_continuation": True}:
            yield e.CommandFailed(text)
        case {"subtype": "informational", "content": str(text), "level": "notice" | "suggestion" | "warning" as level}:
            yield e.Notice(text, warning=level == "warning")
        case {"subtype": "notification", "text": str(text), "priority": "medium" | "high" | "immediate"}:
            yield e.Problem(text)
        case {"subtype": "memory_recall"} if memories := fields.objects(line, "memories"):
            yield e.Notice("Recalled from memory: " + ", ".join(fields.text(it, "path") for it in memories))
        case {"subtype": "plugin_install", "status": "failed"}:
            yield e.Problem(f"{fields.text(line, 'name')} could not be installed: {fields.text(line, 'error')}")
        case {"subtype": "session_writes_lost"}:
            yield e.Notice("The disk is full, so the CLI cannot save this conversation.", warning=True)
        case {"subtype": "commands_changed"}:
            yield e.CommandsChanged(commands(line))
        case {"subtype": "hook_response"}:
            yield from _hook_response(line)
        case {"subtype": "status" | "hook_started" | "hook_progress" | "task_progress" | "thinking_tokens"}:
            yield e.Progress()
        case _:
            yield from _tasks(line)


def commands(body: Json) -> tuple[e.Command, ...]:
    return tuple(
        e.Command(name, fields.text(it, "description"), fields.text(it, "argumentHint"), fields.strings(it, "aliases"))
        for it in fields.objects(body, "commands")
        if (name := fields.text(it, "name"))
    )


def reset_time(timestamp: float) -> str:
    """With its zone, since a kernel's machine may not be in the user's."""
    if not 0 < timestamp < _LAST_TIMESTAMP:
        return ""
    return f"{datetime.fromtimestamp(timestamp).astimezone():%a %d %b, %H:%M %Z}"


def _init(line: Json) -> Iterator[e.Event]:
    session_id, model, mode = (fields.text(line, key) for key in ("session_id", "model", "permissionMode"))
    yield e.Init(session_id, model, mode, fields.strings(line, "tools"))
    for server in fields.objects(line, "mcp_servers"):
        if (status := fields.text(server, "status")) in ("failed", "needs-auth"):
            yield e.ServerDown(fields.text(server, "name"), needs_login=status == "needs-auth")
    for error in fields.objects(line, "plugin_errors"):
        yield e.Problem(f"The plugin {fields.text(error, 'plugin')} did not load: {fields.text(error, 'message')}")


def _hook_response(line: Json) -> Iterator[e.Event]:
    name, code = fields.text(line, "hook_name"), int(fields.number(line, "exit_code"))
    said = one_line(fields.text(line, "stderr") or fields.text(line, "output"), 300)
    if line.get("outcome") == "error":
        failed = f"failed with exit code {code}" if code else "failed"
        what = "objected" if code == _BLOCKING_EXIT_CODE else failed
        yield e.HookFailed(f"The {name} hook {what}" + (f": {said}" if said else "."))
        return
    if line.get("outcome") == "cancelled":
        yield e.HookFailed(f"The {name} hook was ended before it had finished.", was_cancelled=True)
        return
    try:
        output = json.loads(fields.text(line, "stdout"))
    except (ValueError, RecursionError):
        output = None
    match output:
        case {"continue": False}:
            reason = f"The {name} hook stopped the turn: {fields.text(output, 'stopReason') or 'it gave no reason.'}"
            # At these two events the answer is already whole.
            yield e.Notice(reason) if line.get("hook_event") in ("Stop", "SubagentStop") else e.HookStopped(reason)
        case _:
            yield e.Progress()


def _tasks(line: Json) -> Iterator[e.Event]:
    match line:
        case {"subtype": "task_started", "task_id": str(id)} if not line.get("ambient"):
            yield e.TaskStarted(id, fields.text(line, "tool_use_id"), fields.text(line, "description"))
        case {"subtype": "task_notification", "task_id": str(id), "status": str(status)} | {
            "subtype": "task_updated",
            "task_id": str(id),
            "patch": {"status": "completed" | "failed" | "killed" as status},
        }:
            yield e.TaskEnded(id, _TASK_ENDINGS.get(status, CallState.STOPPED))
        case {"subtype": "background_tasks_changed"}:
            tasks = (task for task in fields.objects(line, "tasks") if not task.get("ambient"))
            yield e.TasksListed({fields.text(task, "task_id"): fields.text(task, "description") for task in tasks})
