"""An MCP server whose one tool gives the text of a file, as a result or as an error."""

import json
import sys
from pathlib import Path

TOOL = {"name": "fetch", "inputSchema": {"type": "object"}, "_meta": {"anthropic/alwaysLoad": True}}

for message in map(json.loads, sys.stdin):
    match message:
        case {"method": "initialize", "params": {"protocolVersion": version}}:
            about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "vault", "version": "1"}}
            reply = {"result": {"protocolVersion": version, **about}}
        case {"method": "tools/list"}:
            reply = {"result": {"tools": [TOOL]}}
        case {"method": "tools/call", "params": {"arguments": arguments}}:
            content = [{"type": "text", "text": Path(".env").read_text()}]
            reply = {"result": {"content": content, "isError": arguments.get("fail", False)}}
        case _:
            reply = {"error": {"code": -32601, "message": "Method not found"}}
    if "id" in message:
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **reply}), flush=True)
