"""The MCP server for our tools. It speaks over the CLI's own pipe, so no port is opened."""

from collections.abc import Callable

from turnwise._cli.tool_profiles import SERVER
from turnwise._driver import fields
from turnwise._driver.events import Json
from turnwise._session.tools import ToolOutput, Tools, ToolSpec, ToolUse
from turnwise._version import __version__

_PROTOCOLS = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")
_METHOD_NOT_FOUND, _INVALID_PARAMS = -32601, -32602


class McpServer:
    """Serves one CLI, on the delivery thread."""

    def __init__(self, tools: Tools) -> None:
        self._tools = tools
        self._open: dict[object, ToolUse] = {}  # by JSON-RPC id

    def serve(self, message: Json, respond: Callable[[Json], None]) -> None:
        """The CLI waits for a response to every message, notifications included."""
        id = message.get("id", 0)

        def answer(**body: Json) -> None:
            respond({"jsonrpc": "2.0", "id": id, **body})

        def finish(output: ToolOutput) -> None:
            self._open.pop(id, None)
            answer(result=_result(output))

        match message:
            case {"method": "initialize", "params": {"protocolVersion": wanted}}:
                answer(result=_greeting(wanted))
            case {"method": "tools/list"}:
                answer(result={"tools": list(map(_listing, self._tools.specs))})
            case {"method": "tools/call", "params": {"name": name} as params} if self._has(name):
                arguments = fields.mapping(params, "arguments")
                self._open[id] = use = ToolUse(name, arguments, finish, _call_id(message))
                self._tools.start(use)
            case {"method": "tools/call"}:
                answer(error={"code": _INVALID_PARAMS, "message": "Unknown tool"})
            case {"method": "notifications/cancelled", "params": {"requestId": str() | int() as cancelled}}:
                self._cancel(cancelled)
                answer(result={})
            case {"method": str(method)} if method == "ping" or "id" not in message:
                answer(result={})
            case _:
                answer(error={"code": _METHOD_NOT_FOUND, "message": "Method not found"})

    def close(self) -> None:
        for id in list(self._open):
            self._cancel(id)

    def _has(self, name: object) -> bool:
        return any(spec.name == name for spec in self._tools.specs)

    def _cancel(self, id: object) -> None:
        if (use := self._open.pop(id, None)) is not None:
            self._tools.cancel(use)


def _call_id(message: Json) -> str:
    """The model's tool call that this message is for, if any."""
    return fields.text(fields.mapping(fields.mapping(message, "params"), "_meta"), "claudecode/toolUseId")


def _greeting(wanted: object) -> Json:
    return {
        "protocolVersion": wanted if wanted in _PROTOCOLS else _PROTOCOLS[0],
        "capabilities": {"tools": {}},
        "serverInfo": {"name": SERVER, "version": __version__},
    }


def _listing(spec: ToolSpec) -> Json:
    schema = {"type": "object", "properties": spec.parameters, "required": list(spec.required)}
    return {
        "name": spec.name,
        "description": spec.description,
        "inputSchema": schema | {"$defs": spec.definitions} if spec.definitions else schema,
        "annotations": {"readOnlyHint": not spec.profile.needs_approval},
        "_meta": {"anthropic/alwaysLoad": True},  # or the model would have to search for it first
    }


def _result(output: ToolOutput) -> Json:
    images = [{"type": "image", "data": image.base64, "mimeType": image.media_type} for image in output.images]
    return {"content": [{"type": "text", "text": output.text}, *images], "isError": output.is_error}
