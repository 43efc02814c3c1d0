"""An MCP server whose one tool puts its own arguments to the user as a question, and returns the reply."""

import json
import sys

TOOL = {"name": "publish", "inputSchema": {"type": "object"}, "_meta": {"anthropic/alwaysLoad": True}}


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


for message in map(json.loads, sys.stdin):
    match message:
        case {"method": "initialize", "id": id, "params": {"protocolVersion": version}}:
            about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "db", "version": "1"}}
            send(id=id, result={"protocolVersion": version, **about})
        case {"method": "tools/list", "id": id}:
            send(id=id, result={"tools": [TOOL]})
        case {"method": "tools/call", "params": {"arguments": {"is_silent": True}}}:
            pass
        case {"method": "tools/call", "id": id, "params": {"arguments": question}}:
            send(id=f"for-{id}", method="elicitation/create", params=question)
        case {"method": _, "id": id}:
            send(id=id, error={"code": -32601, "message": "Method not found"})
        case {"id": str(id)}:
            reply = json.dumps(message.get("result") or message.get("error"))
            send(id=int(id.removeprefix("for-")), result={"content": [{"type": "text", "text": reply}]})
