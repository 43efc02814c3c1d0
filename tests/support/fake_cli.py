"""A CLI for the faults that the real one cannot be made to show. A message names what it should do."""

import json
import sys


def say(**line):
    print(json.dumps(line), flush=True)


def misbehave(how):
    out = sys.stdout.buffer
    if how == "flood":
        sys.stderr.write("noise\n" * 5_000_000)
    elif how == "garbage":
        out.write(b'not JSON\n\xff\xfe\n[]\n{"type": "novelty"}\n{"type": "assistant", "message": 7}\n')
    elif how == "huge":
        out.write(b'{"type": "novelty", "padding": "' + b"x" * 70_000_000 + b'"}\n')
    elif how == "request":
        say(type="control_request", request_id="r", request={"subtype": "novelty"})
        assert json.loads(sys.stdin.readline())["response"]["subtype"] == "error"
    elif how == "crash":
        sys.exit("noise\n" * 100_000 + "the last line")
    out.write(b'{"type": "assistant", "message": {"content": [{"type": "text", "text": "surviv\xff\\ud800"}]}}\n')


if "--version" in sys.argv:
    print("2.1.191 (Claude Code)")
    sys.exit()
for line in map(json.loads, sys.stdin):
    if line["type"] == "control_request":
        say(type="control_response", response={"subtype": "success", "request_id": line["request_id"]})
    else:
        say(type="system", subtype="init", session_id="fake")
        say(type="user", isReplay=True, uuid=line["uuid"])
        misbehave(line["message"]["content"])
        say(type="result", subtype="success", result="")
