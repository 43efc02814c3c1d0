"""The MCP server for our tools. It speaks over the CLI's own pipe, so no port is opened."""

from collections.abc import Callable
from dataclasses import dataclass

from turnwise._driver import wire
from turnwise._driver.events import Json
from turnwise._namespace.runner import Output
from turnwise._namespace.tools import TOOLS
from turnwise._session.approvals import SERVER
from turnwise._version import __version__

FREE_TOOLS = tuple(f"mcp__{SERVER}__{name}" for name, tool in TOOLS.items() if tool.read_only)
_PROTOCOLS = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")
_METHOD_NOT_FOUND, _INVALID_PARAMS = -32601, -32602


@dataclass(eq=False)
class Job:
    """A call that waits for the main thread."""

    id: object
    call_id: str
    name: str
    arguments: Json
    respond: Callable[[Json], None]

    def finish(self, output: Output) -> None:
        images = [{"type": "image", "data": image.base64, "mimeType": image.media_type} for image in output.images]
        content = [{"type": "text", "text": output.text}, *images]
        self.respond(_answer(self.id, result={"content": content, "isError": output.is_error}))


def serve(
    message: Json, respond: Callable[[Json], None], enqueue: Callable[[Job], None], cancel: Callable[[object], None]
) -> None:
    """The CLI waits for a response to every message, notifications included."""
    id = message.get("id", 0)
    match message:
        case {"method": "initialize", "params": {"protocolVersion": wanted}}:
            result: Json = {
                "protocolVersion": wanted if wanted in _PROTOCOLS else _PROTOCOLS[0],
                "capabilities": {"tools": {}},
                "serverInfo": {"name": SERVER, "version": __version__},
            }
            respond(_answer(id, result=result))
        case {"method": "tools/list"}:
            respond(_answer(id, result={"tools": [_listing(name) for name in TOOLS]}))
        case {"method": "tools/call", "params": {"name": str(name)} as params} if name in TOOLS:
            call_id = str(wire.field(params, "_meta").get("claudecode/toolUseId"))
            enqueue(Job(id, call_id, name, wire.field(params, "arguments"), respond))
        case {"method": "tools/call"}:
            respond(_answer(id, error={"code": _INVALID_PARAMS, "message": "Unknown tool"}))
        case {"method": "notifications/cancelled", "params": {"requestId": cancelled}}:
            cancel(cancelled)
            respond(_answer(id, result={}))
        case {"method": str(method)} if method == "ping" or "id" not in message:
            respond(_answer(id, result={}))
        case _:
            respond(_answer(id, error={"code": _METHOD_NOT_FOUND, "message": "Method not found"}))


def _answer(id: object, **body: Json) -> Json:
    return {"jsonrpc": "2.0", "id": id, **body}


def _listing(name: str) -> Json:
    tool = TOOLS[name]
    return {
        "name": name,
        "description": tool.description,
        "inputSchema": {"type": "object", "properties": tool.parameters, "required": list(tool.required)},
        "annotations": {"readOnlyHint": tool.read_only},
        "_meta": {"anthropic/alwaysLoad": True},  # or the model would have to search for it first
    }
