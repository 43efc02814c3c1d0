from types import SimpleNamespace

import pytest
from mcp import types

from turnwise._driver.events import Image
from turnwise._session.mcp import McpServer
from turnwise._session.tools import ToolOutput
from turnwise._tools.run_python import RunPython


@pytest.mark.parametrize(
    ("method", "params", "shape"),
    [
        ("initialize", {"protocolVersion": "2025-06-18"}, types.InitializeResult),
        ("tools/list", {}, types.ListToolsResult),
        ("tools/call", {"name": "run_python", "arguments": {"code": "1"}}, types.CallToolResult),
        ("ping", {}, types.EmptyResult),
        ("tools/call", {"name": "nope"}, None),
        ("resources/list", {}, None),
    ],
)
def test_our_replies_are_valid_mcp(method, params, shape):
    replies, output = [], ToolOutput("text", (Image("image/png", "AAAA"),), is_error=True)
    message = {"jsonrpc": "2.0", "id": 7, "method": method, "params": params}
    tools = SimpleNamespace(specs=[RunPython.spec], start=lambda use: use.finish(output))
    McpServer(tools).serve(message, replies.append)
    (reply,) = replies
    assert (types.JSONRPCResponse if shape else types.JSONRPCError).model_validate(reply).id == 7
    if shape:
        parsed = shape.model_validate(reply["result"])
        assert parsed.model_dump(mode="json", by_alias=True, exclude_unset=True) == reply["result"]
