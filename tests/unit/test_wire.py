import json
from datetime import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from turnwise._driver import events as e
from turnwise._driver import wire
from turnwise._driver.ignored import IGNORED

KEYS = """type subtype message content event delta text request response request_id uuid usage modelUsage origin errors
    input name id commands aliases source compact_metadata pre_tokens rate_limit_info status total_cost_usd attempt
    task_id tool_name isReplay error parent_tool_use_id tasks patch stdout mcp_servers resetsAt mcp_server_name"""
WORDS = """system assistant user result stream_event control_request control_response rate_limit_event init api_retry
    text tool_use tool_result image can_use_tool mcp_message commands_changed compact_boundary task_started rejected
    hook_response task_updated background_tasks_changed elicitation hook_callback"""
scalars = st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(WORDS.split())
keys = st.sampled_from(KEYS.split())
values = st.recursive(scalars, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(keys, inner), max_leaves=5)
words = st.sampled_from(WORDS.split())
lines = st.builds(dict, st.dictionaries(keys, values, max_size=6), type=words, subtype=words)


def parse(**line):
    return wire.parse(json.dumps(line).encode())


@settings(max_examples=150)
@given(st.binary() | lines.map(lambda line: json.dumps(line).encode()))
def test_the_parser_never_raises(raw):
    assert all(isinstance(event, e.Event) for event in wire.parse(raw))


@pytest.mark.parametrize("raw", [b"[" * 100_000, b"9" * 10_000, b"\xff\xfe", b"Warning: not JSON", b"[]"])
def test_what_is_not_the_protocol_is_unreadable(raw):
    assert [type(event) for event in wire.parse(raw)] == [e.StrayLine]


def test_an_unknown_line_means_nothing_and_an_unknown_request_is_noticed():
    assert parse(type="novelty") == []
    assert parse(type="control_request", request_id="r", request={"subtype": "novelty"}) == [e.UnknownRequest("r")]


def test_limits_and_fallbacks_become_one_line():
    limit = parse(type="rate_limit_event", rate_limit_info={"status": "rejected", "rateLimitType": "five_hour"})
    assert limit == [e.UsageLimit("The five hour limit is reached.", warning=True)]
    assert parse(type="rate_limit_event", rate_limit_info={"status": "allowed"}) == []
    fallback = parse(type="system", subtype="model_refusal_fallback", original_model="a", fallback_model="b")
    assert fallback == [e.FellBack("Fell back from a to b.", True, model="b")]


@pytest.mark.parametrize(
    ("account", "billing"),
    [
        ({"tokenSource": "none", "apiKeySource": "ANTHROPIC_API_KEY", "apiProvider": "firstParty"}, "API key"),
        ({"subscriptionType": "Claude Max", "email": "someone@example.com"}, "Claude Max subscription"),
        ({"apiProvider": "bedrock"}, "bedrock"),
        ({"tokenSource": "none", "apiProvider": "firstParty"}, "not logged in"),
    ],
)
def test_billing_says_who_pays(account, billing):
    assert wire.billing({"account": account}) == billing


def system(subtype, **fields):
    return {"type": "system", "subtype": subtype, **fields}


TASK = {"task_id": "t"}
# One line of each kind that sdk.d.ts 0.3.358 has in StdoutMessage, less those that are ignored.
HANDLED = [
    {"type": "assistant", "message": {}},
    {"type": "auth_status", "output": ["Open this page"]},
    {"type": "control_cancel_request", "request_id": "r"},
    {"type": "control_request", "request_id": "r"},
    {"type": "control_response", "response": {"request_id": "r"}},
    {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected"}},
    {"type": "result"},
    {"type": "stream_event", "event": {}},
    {"type": "tool_progress"},
    {"type": "user", "message": {}},
    *map(system, ("api_retry", "background_tasks_changed", "commands_changed", "hook_progress", "hook_response")),
    *map(system, ("hook_started", "init", "model_refusal_no_fallback", "session_writes_lost", "status")),
    *map(system, ("task_progress", "thinking_tokens")),
    system("compact_boundary", compact_metadata={}),
    system("informational", content="said", level="suggestion"),
    system("local_command_output", content="said"),
    system("memory_recall", memories=[{"path": "a.md"}]),
    system("model_refusal_fallback", fallback_model="b"),
    system("notification", text="said", priority="high"),
    system("permission_denied", tool_use_id="c"),
    system("plugin_install", status="failed"),
    system("task_notification", status="completed", **TASK),
    system("task_started", **TASK),
    system("task_updated", patch={"status": "killed"}, **TASK),
]


def test_every_published_line_is_handled_or_listed_as_ignored():
    handled = {line.get("subtype", line["type"]) for line in HANDLED if parse(**line)}
    assert (len(handled), len(handled | IGNORED.keys())) == (len(HANDLED), 44)
    assert all(IGNORED.values())


def test_a_limit_says_when_it_resets():
    moment = datetime(2031, 3, 4, 17, 30)
    (limit,) = parse(type="rate_limit_event", rate_limit_info={"status": "rejected", "resetsAt": moment.timestamp()})
    (retry,) = parse(**system("api_retry", usage_limit={"resets_at": moment.timestamp()}))
    assert "It resets on Tue 04 Mar, 17:30" in limit.text
    assert retry.resets.startswith("Tue 04 Mar, 17:30")


def test_a_task_can_end_with_an_update_alone():
    ended = parse(**system("task_updated", patch={"status": "failed"}, **TASK))
    assert ended == [e.TaskEnded("t", e.CallState.FAILED)]
    assert parse(**system("task_updated", patch={"status": "running"}, **TASK)) == []
