"""Lines to events, and back. The CLI gains new lines every week, so an unknown one means nothing and never raises.

Where the CLI tells two cases apart only by its wording, that wording is matched here and nowhere else.
"""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from turnwise._driver import events as e
from turnwise._driver import fields, mentions, system_lines
from turnwise._driver.events import Json
from turnwise._driver.ignored import IGNORED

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
_STOPPED_CALL = "The user doesn't want to proceed"
_INVALID_CALL = ("<tool_use_error>InputValidationError", "<tool_use_error>Error: No such tool")
_API_FAILURES = {
    "authentication_failed": e.Failure.LOGIN,
    "invalid_request": e.Failure.REFUSED,
    "unknown": e.Failure.REFUSED,
    "rate_limit": e.Failure.BUSY,
    "billing_error": e.Failure.ACCOUNT,
    "model_not_found": e.Failure.ACCOUNT,
    "max_output_tokens": e.Failure.CONTENT,
}
# The API has one type for a bad message and for a spend limit, so only its words tell them apart.
_TOO_LONG = re.compile(r"(prompt|input|conversation) (is )?too long", re.IGNORECASE)
_ABOUT_THE_CONTENT = re.compile(r"content filtering policy|\bmessages\.\d+\.content\.\d+\.(image|pdf|document)\b")
# Ways for a turn to end before its answer, which the CLI may still call a success.
_CUT_SHORT = {
    "hook_stopped": "A hook stopped the turn.",
    "tool_deferred": "A hook deferred a tool call, which ends the turn.",
    "max_turns": "The turn reached the CLI's limit on steps.",
    "blocking_limit": "The conversation is too long for the model. Make room with %compact or %clear.",
}


def parse(raw: bytes) -> list[e.Event]:
    text = raw.decode(errors="replace")
    try:
        line = json.loads(text)
    except (ValueError, RecursionError):
        line = None
    if not isinstance(line, dict):
        return [e.StrayLine(text[:500].strip())] if text.strip() else []
    if fields.text(line, "subtype" if line.get("type") == "system" else "type") in IGNORED:
        return []
    return list(_events(line))


def _events(line: Json) -> Iterator[e.Event]:
    parent = fields.text(line, "parent_tool_use_id") or None
    match line:
        case {"type": "stream_event", "event": event} if parent is None:
            match event:
                case {"delta": {"type": "text_delta", "text": str(text)}}:
                    yield e.TextDelta(text)
                case {"delta": {"type": "thinking_delta", "thinking": str(text)}}:
                    yield e.ThinkingDelta(text)
                case {"type": "message_start"}:
                    yield e.DraftStarted()
                case {"type": "message_delta", "delta": {"stop_reason": str(reason)}}:
                    yield e.MessageEnded(reason)
                case _:
                    yield e.Progress()  # such as a piece of a tool's input
        case {"type": "stream_event" | "tool_progress"}:
            yield e.Progress()
        case {"type": "command_lifecycle", "command_uuid": str(uuid), "state": str(state)}:
            yield e.Lifecycle(uuid, state)
        case {"type": "system"}:
            yield from system_lines.events(line)
        case {"type": "assistant", "message": dict(message)}:
            yield from _assistant(line, message, parent)
        case {"type": "user", "isReplay": True, "uuid": str(uuid)}:
            yield e.Echo(uuid)
        case {"type": "user", "message": dict(message)}:
            if parent is None:
                yield e.Stored(fields.text(line, "uuid"))
            yield from _tool_results(message, parent)
        case {"type": "result"}:
            yield _result(line)
        case {"type": "rate_limit_event", "rate_limit_info": dict(info)} if said := _usage_limit(info):
            yield e.UsageLimit(said, warning=True)
        case {"type": "auth_status"} if said := fields.text(line, "error") or "\n".join(fields.strings(line, "output")):
            yield e.Notice(f"Logging in: {said}", warning=True)
        case {"type": "control_response", "response": {"request_id": str(id)} as reply}:
            error = (fields.text(reply, "error") or "refused") if reply.get("subtype") == "error" else None
            yield e.ControlReply(id, fields.mapping(reply, "response"), error)
        case {"type": "control_request", "request_id": str(id)}:
            yield _request(id, fields.mapping(line, "request"))
        case {"type": "control_cancel_request", "request_id": str(id)}:
            yield e.RequestCancelled(id)


def _usage_limit(info: Json) -> str:
    sentences = []
    if (status := fields.text(info, "status")) in ("rejected", "allowed_warning"):
        which = fields.text(info, "rateLimitType").replace("_", " ") or "usage"
        sentences.append(f"The {which} limit is {'reached' if status == 'rejected' else 'nearly reached'}.")
        if resets := system_lines.reset_time(fields.number(info, "resetsAt")):
            sentences.append(f"It resets on {resets}.")
    if info.get("isUsingOverage") or info.get("overageInUse"):
        sentences.append("The subscription is now billed for extra usage.")
    return " ".join(sentences)


def _assistant(line: Json, message: Json, parent: str | None) -> Iterator[e.Event]:
    from_model, uuid = message.get("model") != "<synthetic>", fields.text(line, "uuid")
    if superseded := fields.strings(line, "supersedes"):
        yield e.Retracted(superseded)
    if parent is None and from_model:
        yield e.Stored(uuid, True, _input_tokens(fields.mapping(message, "usage")))
    elif parent is None and (kind := fields.text(line, "error")):
        text = "".join(fields.text(block, "text") for block in fields.objects(message, "content"))
        yield e.ApiFailed(_API_FAILURES.get(kind, e.Failure.API), text)
        return
    for block in fields.objects(message, "content"):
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
                yield e.ToolCall(id, name, fields.mapping(block, "input"), fields.text(message, "id"), parent=parent)
    if parent is None and from_model and (reason := fields.text(message, "stop_reason")):  # it was not streamed
        yield e.MessageEnded(reason)


def _is_failure(line: Json, text: str) -> bool:
    kind = fields.text(fields.mapping(line, "local_command_outcome"), "kind")
    in_words = text.startswith("Error: ") or text.endswith(_UNAVAILABLE)  # older CLIs give no kind
    return kind in ("failed", "unknown", "unavailable_headless") or in_words


def _tool_results(message: Json, parent: str | None) -> Iterator[e.ToolResult]:
    for block in fields.objects(message, "content"):
        if block.get("type") != "tool_result":
            continue
        texts, images = [fields.text(block, "content")], []
        for part in fields.objects(block, "content"):
            match part:
                case {"type": "text", "text": str(text)} if not text.startswith("[Image: source: "):  # the CLI's copy
                    texts.append(text)
                case {"type": "image", "source": {"media_type": str(media_type), "data": str(data)}}:
                    images.append(e.Image(media_type, data))
        text, failed = "\n".join(filter(None, texts)), block.get("is_error") is True
        was_stopped, was_invalid = (failed and text.startswith(it) for it in (_STOPPED_CALL, _INVALID_CALL))
        id = fields.text(block, "tool_use_id")
        yield e.ToolResult(id, text, failed, tuple(images), was_stopped, was_invalid, parent=parent)


def _result(line: Json) -> e.Result:
    usage, models = fields.mapping(line, "usage"), fields.mapping(line, "modelUsage")
    origin, ending = fields.text(fields.mapping(line, "origin"), "kind"), fields.text(line, "terminal_reason")
    text = fields.text(line, "result") or "\n".join(fields.strings(line, "errors"))
    is_error, failure = line.get("is_error") is True, None
    if line.get("subtype") == "error_max_budget_usd":
        failure = e.Failure.BUDGET
    elif is_error and (ending == "prompt_too_long" or _TOO_LONG.search(text)):
        failure = e.Failure.TOO_LONG
    elif is_error and (
        ending == "image_error" or line.get("stop_reason") == "refusal" or _ABOUT_THE_CONTENT.search(text)
    ):
        failure = e.Failure.CONTENT
    return e.Result(
        text=text.removesuffix(" · Please run /login") if is_error else _CUT_SHORT.get(ending, text),
        is_error=is_error or ending in _CUT_SHORT,
        failure=failure,
        aborted=ending.startswith("aborted"),
        reached_model=line.get("num_turns") != 0,
        self_started=origin not in ("", "human"),
        total_cost=fields.number(line, "total_cost_usd"),
        tokens_in=_input_tokens(usage),
        tokens_out=int(fields.number(usage, "output_tokens")),
        seconds=fields.number(line, "duration_ms") / 1000,
        context_windows={name: int(fields.number(fields.mapping(models, name), "contextWindow")) for name in models},
    )


def _input_tokens(usage: Json) -> int:
    return sum(int(fields.number(usage, key)) for key in _INPUT_TOKENS)


def _request(id: str, request: Json) -> e.Event:
    match request:
        case {"subtype": "can_use_tool", "tool_name": str(tool), "input": dict(arguments)}:
            always_ask = request.get("decision_reason_type") in _ALWAYS_ASK_REASONS or any(
                request.get(key) for key in _ALWAYS_ASK_FLAGS
            )
            always_ask |= "classifier_approvable" in request  # set, either way, for a safety check in any subcommand
            call_id, reason = fields.text(request, "tool_use_id"), fields.text(request, "decision_reason")
            return e.PermissionAsked(
                id, call_id, tool, arguments, reason, not always_ask, fields.text(request, "agent_id") or None
            )
        case {"subtype": "elicitation", "mcp_server_name": str(server)}:
            schema, url = fields.mapping(request, "requested_schema"), fields.text(request, "url")
            return e.ServerAsked(id, server, fields.text(request, "message"), schema, url)
        case {"subtype": "hook_callback", "callback_id": str(callback_id)}:
            return e.HookCalled(id, callback_id, fields.mapping(request, "input"))
        case {"subtype": "mcp_message", "message": dict(message)}:
            return e.McpMessage(id, message)
    return e.UnknownRequest(id)


def models(body: Json) -> tuple[str, ...]:
    return tuple(fields.text(item, "value") for item in fields.objects(body, "models"))


def billing(body: Json) -> str:
    """Who pays, from the reply to `initialize`. It names the source of a credential, never the credential."""
    account = fields.mapping(body, "account")
    if (provider := fields.text(account, "apiProvider")) not in ("", "firstParty"):
        return provider
    if fields.text(account, "apiKeySource") not in ("", "none"):
        return "API key"
    if plan := fields.text(account, "subscriptionType"):
        return f"{plan} subscription"
    return "not logged in" if fields.text(account, "tokenSource") == "none" else "token"


def total_cost(usage: Json) -> float:
    return fields.number(fields.mapping(usage, "session"), "total_cost_usd")


def server_error(status: Json, name: str) -> str:
    """Why a server failed, from the reply to `mcp_status`."""
    servers = fields.objects(status, "mcpServers")
    return next((fields.text(server, "error") for server in servers if server.get("name") == name), "")


def message_line(uuid: str, text: str, context: Sequence[e.Block] = (), attach: Sequence[str] | None = None) -> bytes:
    """With `attach`, the CLI expands those mentions, and none that are in the text.

    It looks for commands and `@paths` in the last block only, so another block after the text hides both. A blank one
    is then dropped. `client_composed` would hide them too, but not on older CLIs.
    """
    if attach is None and text.startswith("/"):
        attach = [text[mention.start : mention.end] for mention in mentions.find(text)]
    blocks = [*context, text]
    if attach is not None:
        blocks.append(f"<mentions> {' '.join(attach)} </mentions>" if attach else " ")
    return _user_line(uuid, text if len(blocks) == 1 else [_block(block) for block in blocks])


def command_line(uuid: str, text: str) -> bytes:
    return _user_line(uuid, text)


def request_line(id: str, subtype: str, **arguments: Any) -> bytes:
    return _line({"type": "control_request", "request_id": id, "request": {"subtype": subtype, **arguments}})


def reply_line(id: str, body: Json) -> bytes:
    return _line({"type": "control_response", "response": {"subtype": "success", "request_id": id, "response": body}})


def refusal_line(id: str, error: str) -> bytes:
    return _line({"type": "control_response", "response": {"subtype": "error", "request_id": id, "error": error}})


def _block(part: e.Block) -> Json:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    if isinstance(part, e.Pdf):
        return {"type": "document", "source": {"type": "base64", "media_type": "application/pdf", "data": part.base64}}
    return {"type": "image", "source": {"type": "base64", "media_type": part.media_type, "data": part.base64}}


def _user_line(uuid: str, content: str | list[Json]) -> bytes:
    message = {"role": "user", "content": content}
    return _line({"type": "user", "uuid": uuid, "message": message, "parent_tool_use_id": None})


def _line(line: Json) -> bytes:
    return json.dumps(line).encode() + b"\n"
