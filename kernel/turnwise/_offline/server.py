"""As much of the Messages API as the CLI needs, on loopback. A script decides what is said."""

import itertools
import json
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self
from uuid import uuid4

from turnwise._driver.events import Json
from turnwise._session.status import OFFLINE

_ERRORS = {400: "invalid_request_error", 401: "authentication_error", 429: "rate_limit_error", 529: "overloaded_error"}


@dataclass(frozen=True)
class Prompt:
    """A request, divided at the model's last message."""

    body: Json
    earlier: list[str]  # the user's texts before it
    texts: list[str]  # and after it, with those that the CLI adds
    results: list[str]  # of the tools that it called

    @classmethod
    def read(cls, body: Json) -> "Prompt":
        messages = body["messages"]
        cut = max((index + 1 for index, it in enumerate(messages) if it["role"] == "assistant"), default=0)
        before, after = _blocks(messages[:cut]), _blocks(messages[cut:])
        results = [block.get("content") or "" for block in after if block["type"] == "tool_result"]
        return cls(
            body,
            _texts(before),
            _texts(after),
            [it if isinstance(it, str) else "\n".join(_texts(it)) for it in results],
        )


@dataclass(frozen=True)
class Answer:
    """What the scripted model says to one request."""

    words: Iterable[str] = ()  # each is sent as soon as it is produced
    calls: Sequence[tuple[str, Json]] = ()
    thinking: str = ""
    status: int = 200
    error: str = "scripted failure"
    stop_reason: str = "end_turn"
    headers: Sequence[tuple[str, str]] = ()
    earlier_blocks: Sequence[str] = ()  # of text, each of them whole, before the block that holds `words`
    split_input: Callable[[str], Iterable[str]] = lambda text: [text]  # into the pieces that a call's input streams in


def paced(text: str, seconds: float) -> Iterator[str]:
    for index, word in enumerate(text.split(" ")):
        yield f" {word}" if index else word
        time.sleep(seconds)


class ScriptedModel(ThreadingHTTPServer):
    """A `ConnectionError` from an answer's words cuts the stream there."""

    def __init__(self, script: Callable[[Prompt], Answer]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script = script

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=[0.05], name="scripted-model", daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.shutdown()
        self.server_close()

    def environment(self) -> dict[str, str]:
        """What points a CLI here and nowhere else, and has Turnwise say so."""
        return {
            "ANTHROPIC_BASE_URL": f"http://127.0.0.1:{self.server_port}",
            "ANTHROPIC_API_KEY": "scripted",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            OFFLINE: "1",
        }

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # which is how an interrupted CLI leaves
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    """One connection, on a thread of its own."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: ScriptedModel
    _scripted_headers: Sequence[tuple[str, str]] = ()

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def do_HEAD(self) -> None:
        self._begin(200, "content-length", "0")

    def do_GET(self) -> None:
        self._json(404, {})

    def do_POST(self) -> None:
        size = int(self.headers["content-length"])
        if len(data := self.rfile.read(size)) < size:
            raise ConnectionResetError
        if self.path.partition("?")[0] != "/v1/messages":
            return self._json(200, {"input_tokens": size // 4}) if "count_tokens" in self.path else self._json(404, {})
        body = json.loads(data)
        answer = self.server.script(Prompt.read(body))
        self._scripted_headers = answer.headers
        if answer.status != 200:
            error = {"type": _ERRORS.get(answer.status, "api_error"), "message": answer.error}
            return self._json(answer.status, {"type": "error", "error": error})
        message = {"id": f"msg_{uuid4().hex}", "type": "message", "role": "assistant", "model": body["model"]}
        message["usage"] = {"input_tokens": size // 4, "output_tokens": 1}
        calls = [_call(name, arguments, body) for name, arguments in answer.calls]
        stop = {"stop_reason": "tool_use" if calls else answer.stop_reason, "stop_sequence": None}
        if body.get("stream"):
            return self._stream(message, answer, calls, stop)
        text = "".join([*answer.earlier_blocks, *answer.words])
        content = [{"type": "text", "text": text}, *calls] if text else calls
        return self._json(200, message | stop | {"content": content})

    def _stream(self, message: Json, answer: Answer, calls: list[Json], stop: Json) -> None:
        self._begin(200, "transfer-encoding", "chunked", "text/event-stream")
        self._event("message_start", message=message | {"content": []})
        indexes, deltas = itertools.count(), 0

        def block(start: Json, kind: str, field: str, pieces: Iterable[str], *closing: Json) -> None:
            nonlocal deltas
            index = next(indexes)
            self._event("content_block_start", index=index, content_block=start)
            for delta in itertools.chain(({"type": kind, field: piece} for piece in pieces), closing):
                self._event("content_block_delta", index=index, delta=delta)
                deltas += 1
            self._event("content_block_stop", index=index)

        if answer.thinking:
            signature = {"type": "signature_delta", "signature": "c2NyaXB0ZWQ="}
            block({"type": "thinking", "thinking": ""}, "thinking_delta", "thinking", [answer.thinking], signature)
        for text in answer.earlier_blocks:
            block({"type": "text", "text": ""}, "text_delta", "text", [text])
        if answer.words:
            block({"type": "text", "text": ""}, "text_delta", "text", answer.words)
        for call in calls:
            block(
                call | {"input": {}}, "input_json_delta", "partial_json", answer.split_input(json.dumps(call["input"]))
            )
        self._event("message_delta", delta=stop, usage={"output_tokens": deltas})
        self._event("message_stop")
        self.wfile.write(b"0\r\n\r\n")

    def _event(self, kind: str, **fields: Any) -> None:
        event = f"event: {kind}\ndata: {json.dumps({'type': kind} | fields)}\n\n".encode()
        self.wfile.write(f"{len(event):x}\r\n".encode() + event + b"\r\n")

    def _json(self, status: int, body: Json) -> None:
        data = json.dumps(body).encode()
        self._begin(status, "content-length", str(len(data)))
        self.wfile.write(data)

    def _begin(self, status: int, framing: str, value: str, kind: str = "application/json") -> None:
        self.send_response(status)
        self.send_header("content-type", kind)
        for header in ((framing, value), *self._scripted_headers):
            self.send_header(*header)
        self._scripted_headers = ()
        self.end_headers()


def _call(name: str, arguments: Json, body: Json) -> Json:
    offered = (tool["name"] for tool in body.get("tools", []) if tool["name"].endswith(f"__{name}"))
    return {"type": "tool_use", "id": f"toolu_{uuid4().hex[:24]}", "name": next(offered, name), "input": arguments}


def _blocks(messages: list[Json]) -> list[Json]:
    contents = (message["content"] for message in messages if message["role"] == "user")
    return [block for it in contents for block in ([{"type": "text", "text": it}] if isinstance(it, str) else it)]


def _texts(blocks: list[Json]) -> list[str]:
    return [block["text"] for block in blocks if block["type"] == "text"]
