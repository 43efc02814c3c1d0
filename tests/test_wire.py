import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from turnwise._driver import events as e
from turnwise._driver import wire

KEYS = """type subtype message content event delta text request response request_id uuid usage modelUsage origin errors
    input name id commands aliases source compact_metadata pre_tokens rate_limit_info status total_cost_usd attempt
    task_id tool_name isReplay error parent_tool_use_id"""
WORDS = """system assistant user result stream_event control_request control_response rate_limit_event init api_retry
    text tool_use tool_result image can_use_tool mcp_message commands_changed compact_boundary task_started rejected"""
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
    assert [type(event) for event in wire.parse(raw)] == [e.Unreadable]


def test_an_unknown_line_means_nothing_and_an_unknown_request_is_noticed():
    assert parse(type="novelty") == []
    assert parse(type="control_request", request_id="r", request={"subtype": "novelty"}) == [e.UnknownRequest("r")]


def test_limits_and_fallbacks_become_one_line():
    limit = parse(type="rate_limit_event", rate_limit_info={"status": "rejected", "rateLimitType": "five_hour"})
    assert limit == [e.Notice("The five hour limit is reached.", warning=True)]
    assert parse(type="rate_limit_event", rate_limit_info={"status": "allowed"}) == []
    fallback = parse(type="system", subtype="model_refusal_fallback", original_model="a", fallback_model="b")
    assert fallback == [e.Notice("Fell back from a to b.", warning=True)]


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
