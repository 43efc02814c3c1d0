"""Lines to events, and back. The CLI gains new lines every week, so an unknown one means nothing and never raises."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from turnwise._driver import events as e
from turnwise._driver.events import Json
from turnwise._text import tokens

_INPUT_TOKENS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
# Requests that are meant to reach a person every time.
_ALWAYS_ASK_REASONS = ("safetyCheck", "rule", "hook", "classifier")
_ALWAYS_ASK_FLAGS = (
    "suppress_always_allow_rule",
    "matched_ask_rule",
    "requires_user_interaction",
    "auto_mode_unchecked",
)
_UNAVAILABLE = "isn't available in this environment."


def parse(raw: bytes) -> list[e.Event]:
    text = raw.decode(errors="replace")
    try:
        line = json.loads(text)
    except (ValueError, RecursionError):
        line = None
    if not isinstance(line, dict):
        return [e.Unreadable(text[:500].strip())] if text.strip() else []
    return list(_events(line))


def _events(line: Json) -> Iterator[e.Event]:
    parent = _text(line, "parent_tool_use_id") or None
    match line:
        case {"type": "stream_event", "event": event} if parent is None:
            match event:
                case {"delta": {"type": "text_delta", "text": str(text)}}:
                    yield e.TextDelta(text)
                case {"delta": {"type": "thinking_delta", "thinking": str(text)}}:
                    yield e.ThinkingDelta(text)
                case {"type": "message_start"}:
                    yield e.DraftStarted()
        case {"type": "command_lifecycle", "command_uuid": str(uuid), "state": str(state)}:
            yield e.Lifecycle(uuid, state)
        case {"type": "system"}:
            yield from _system(line)
        case {"type": "assistant", "message": dict(message)}:
            yield from _assistant(line, message, parent)
        case {"type": "user", "isReplay": True, "uuid": str(uuid)}:
            yield e.Echo(uuid)
        case {"type": "user", "message": dict(message)}:
            if parent is None:
                yield e.Stored(_text(line, "uuid"))
            yield from _tool_results(message, parent)
        case {"type": "result"}:
            yield _result(line)
        case {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected" | "allowed_warning"} as info}:
            how = "reached" if info["status"] == "rejected" else "nearly reached"
            which = _text(info, "rateLimitType").replace("_", " ") or "usage"
            yield e.Notice(f"The {which} limit is {how}.", warning=True)
        case {"type": "control_response", "response": {"request_id": str(id)} as reply}:
            error = (_text(reply, "error") or "refused") if reply.get("subtype") == "error" else None
            yield e.ControlReply(id, field(reply, "response"), error)
        case {"type": "control_request", "request_id": str(id)}:
            yield _request(id, field(line, "request"))
        case {"type": "control_cancel_request", "request_id": str(id)}:
            yield e.RequestCancelled(id)


def _system(line: Json) -> Iterator[e.Event]:
    match line:
        case {"subtype": "init"}:
            yield e.Init(_text(line, "session_id"), _text(line, "model"), _text(line, "permissionMode"))
        case {"subtype": "status", "compact_result": "failed"}:
            yield e.CommandFailed(_text(line, "compact_error") or "Compaction failed.")
        case {"subtype": "status", "permissionMode": str(mode)}:
            yield e.ModeChanged(mode)
        case {"subtype": "api_retry"}:
            attempt, limit, status = (int(_number(line, key)) for key in ("attempt", "max_retries", "error_status"))
            yield e.Retry(attempt, limit, status or None, _text(line, "error"))
        case {"subtype": "compact_boundary", "compact_metadata": dict(sizes)}:
            before, after = int(_number(sizes, "pre_tokens")), int(_number(sizes, "post_tokens"))
            yield e.Stored("", context_tokens=after)
            yield e.Notice(f"Compacted the conversation from {tokens(before)} tokens to {tokens(after)}.")
        case {"subtype": "model_fallback" | "model_refusal_fallback", "fallback_model": str(model)}:
            yield from _retractions(line, "retracted_message_uuids")
            yield e.Notice(f"Fell back from {_text(line, 'original_model')} to {model}.", warning=True)
        case {"subtype": "permission_denied", "tool_use_id": str(id)}:
            yield e.Decided(
                id, False, f"Denied by the CLI: {_text(line, 'decision_reason') or 'its rules forbid this'}"
            )
        case {"subtype": "local_command_output", "content": str(text)}:
            yield e.Text(text, from_model=False)
        case {"subtype": "informational", "content": str(text), "level": "notice" | "warning" as level}:
            yield e.Notice(text, warning=level == "warning")
        case {"subtype": "session_writes_lost"}:
            yield e.Notice("The disk is full, so the CLI cannot save this conversation.", warning=True)
        case {"subtype": "commands_changed"}:
            yield e.CommandsChanged(commands(line))
        case {"subtype": "task_started", "task_id": str(id)} if not line.get("ambient"):
            yield e.TaskStarted(id, _text(line, "tool_use_id"), _text(line, "description"))
        case {"subtype": "task_notification", "task_id": str(id)}:
            yield e.TaskEnded(id, _text(line, "status"))


def _assistant(line: Json, message: Json, parent: str | None) -> Iterator[e.Event]:
    from_model, uuid = message.get("model") != "<synthetic>", _text(line, "uuid")
    yield from _retractions(line, "supersedes")
    if parent is None and from_model:
        yield e.Stored(uuid, True, _input_tokens(field(message, "usage")))
    elif parent is None and (kind := _text(line, "error")):
        yield e.ApiFailed(kind)  # the result repeats its text
        return
    for block in objects(message, "content"):
        match block:
            case {"type": "text", "text": str(text)} if from_model:
                yield e.Text(text, parent=parent, uuid=uuid)
            case {"type": "text", "text": str(text)} if _is_failure(line, text):
                yield e.CommandFailed(text)
            case {"type": "text", "text": str(text)} if text != "(no content)":
                yield e.Text(text, from_model=False, parent=parent)
            case {"type": "thinking", "thinking": str(text)}:
                yield e.Thinking(text, parent=parent, uuid=uuid)
            case {"type": "tool_use", "id": str(id), "name": str(name)}:
                yield e.ToolCall(id, name, field(block, "input"), parent=parent)


def _retractions(line: Json, key: str) -> Iterator[e.Retracted]:
    if uuids := _strings(line, key):
        yield e.Retracted(uuids)


def _is_failure(line: Json, text: str) -> bool:
    kind = _text(field(line, "local_command_outcome"), "kind")
    in_words = text.startswith("Error: ") or text.endswith(_UNAVAILABLE)  # older CLIs give no kind
    return kind in ("failed", "unknown", "unavailable_headless") or in_words


def _tool_results(message: Json, parent: str | None) -> Iterator[e.ToolResult]:
    for block in objects(message, "content"):
        if block.get("type") != "tool_result":
            continue
        texts, images = [_text(block, "content")], []
        for part in objects(block, "content"):
            match part:
                case {"type": "text", "text": str(text)} if not text.startswith("[Image: source: "):  # the CLI's copy
                    texts.append(text)
                case {"type": "image", "source": {"media_type": str(media_type), "data": str(data)}}:
                    images.append(e.Image(media_type, data))
        text, failed = "\n".join(filter(None, texts)), block.get("is_error") is True
        yield e.ToolResult(_text(block, "tool_use_id"), text, failed, tuple(images), parent=parent)


def _result(line: Json) -> e.Result:
    usage, models, errors = field(line, "usage"), field(line, "modelUsage"), line.get("errors")
    origin = _text(field(line, "origin"), "kind")
    return e.Result(
        text=_text(line, "result") or ("\n".join(map(str, errors)) if isinstance(errors, list) else ""),
        is_error=line.get("is_error") is True,
        aborted=_text(line, "terminal_reason").startswith("aborted"),
        reached_model=line.get("num_turns") != 0,
        self_started=origin not in ("", "human"),
        total_cost=_number(line, "total_cost_usd"),
        tokens_in=_input_tokens(usage),
        tokens_out=int(_number(usage, "output_tokens")),
        seconds=_number(line, "duration_ms") / 1000,
        context_windows={name: int(_number(field(models, name), "contextWindow")) for name in models},
    )


def _input_tokens(usage: Json) -> int:
    return sum(int(_number(usage, key)) for key in _INPUT_TOKENS)


def _request(id: str, request: Json) -> e.Event:
    match request:
        case {"subtype": "can_use_tool", "tool_name": str(tool), "input": dict(arguments)}:
            always_ask = request.get("decision_reason_type") in _ALWAYS_ASK_REASONS or any(
                request.get(key) for key in _ALWAYS_ASK_FLAGS
            )
            always_ask |= "classifier_approvable" in request  # set, either way, for a safety check in any subcommand
            call_id, reason = _text(request, "tool_use_id"), _text(request, "decision_reason")
            return e.PermissionAsked(
                id, call_id, tool, arguments, reason, not always_ask, _text(request, "agent_id") or None
            )
        case {"subtype": "mcp_message", "message": dict(message)}:
            return e.McpMessage(id, message)
    return e.UnknownRequest(id)


def commands(body: Json) -> tuple[e.Command, ...]:
    return tuple(
        e.Command(name, _text(item, "description"), _text(item, "argumentHint"), _strings(item, "aliases"))
        for item in objects(body, "commands")
        if (name := _text(item, "name"))
    )


def models(body: Json) -> tuple[str, ...]:
    return tuple(_text(item, "value") for item in objects(body, "models"))


def billing(body: Json) -> str:
    """Who pays, from the reply to `initialize`. It names the source of a credential, never the credential."""
    account = field(body, "account")
    if (provider := _text(account, "apiProvider")) not in ("", "firstParty"):
        return provider
    if _text(account, "apiKeySource") not in ("", "none"):
        return "API key"
    if plan := _text(account, "subscriptionType"):
        return f"{plan} subscription"
    return "not logged in" if _text(account, "tokenSource") == "none" else "token"


def _text(source: Any, key: str) -> str:
    return value if isinstance(value := source.get(key), str) else ""


def _number(source: Json, key: str) -> float:
    return value if isinstance(value := source.get(key), int | float) and 0 <= value < 1e15 else 0


def field(source: Any, key: str) -> Json:
    return value if isinstance(value := source.get(key), dict) else {}


def objects(source: Json, key: str) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value := source.get(key), list) else []


def _strings(source: Json, key: str) -> tuple[str, ...]:
    return tuple(map(str, value)) if isinstance(value := source.get(key), list) else ()


def message_line(uuid: str, text: str, context: Sequence[str | e.Image] = ()) -> bytes:
    """The CLI looks for commands and `@paths` in the last block only, so the user's text goes last."""
    blocks = [*context, text]
    if text.startswith("/"):
        blocks.append(" ")  # hides the slash, and is dropped. `client_composed` would too, but not on older CLIs
    return _user_line(uuid, text if len(blocks) == 1 else [_block(block) for block in blocks])


def command_line(uuid: str, text: str) -> bytes:
    return _user_line(uuid, text)


def request_line(id: str, subtype: str, **fields: Any) -> bytes:
    return _line({"type": "control_request", "request_id": id, "request": {"subtype": subtype, **fields}})


def reply_line(id: str, body: Json) -> bytes:
    return _line({"type": "control_response", "response": {"subtype": "success", "request_id": id, "response": body}})


def refusal_line(id: str, error: str) -> bytes:
    return _line({"type": "control_response", "response": {"subtype": "error", "request_id": id, "error": error}})


def _block(part: str | e.Image) -> Json:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    return {"type": "image", "source": {"type": "base64", "media_type": part.media_type, "data": part.base64}}


def _user_line(uuid: str, content: str | list[Json]) -> bytes:
    message = {"role": "user", "content": content}
    return _line({"type": "user", "uuid": uuid, "message": message, "parent_tool_use_id": None})


def _line(line: Json) -> bytes:
    return json.dumps(line).encode() + b"\n"
