"""A permission rule that can never match is refused, and one that can is taken as it is."""

import pytest

from turnwise import TurnwiseError
from turnwise._cli.options import checked


@pytest.mark.parametrize(
    ("rule", "why"),
    [
        ("run_python(revenue(*))", "run_python is allowed whole or not at all"),
        ("run_python(*)", "run_python is allowed whole or not at all"),
        ("mcp__turnwise__run_python(revenue*)", "takes no pattern"),
        ("mcp__db__query(select *)", "takes no pattern"),
        ("WebSearch(pandas)", "takes no pattern"),
        ("bash(ls *)", "start with a capital"),
        ("Bash(git log", "TOOL or TOOL"),
        ("Bash(python -c 'f(a) or b')", "TOOL or TOOL"),
        ("Bash (ls)", "TOOL or TOOL"),
        ("Bash(git:* push)", "only at the end"),
        ("Bash(cd * && git *)", "one command at a time"),
        ("Write(out/**)", r"given as Edit\(out/\*\*\)"),
        ("WebFetch(https://example.org)", "domain:HOST"),
        ("*", "only after mcp__SERVER__"),
        ("mcp__*", "only after mcp__SERVER__"),
    ],
)
def test_a_rule_that_can_never_match_is_refused_with_the_reason(rule, why):
    with pytest.raises(TurnwiseError, match=f"can never match, since .*{why}"):
        checked("allowed_tools", ["Read", rule])


def test_rules_that_can_match_are_kept():
    rules = ("run_python", "Bash(*)", "Bash(git log:*)", "Bash(make && make test)", "Bash(grep 'a|b' *)", "Bash(f(a))")
    rules += ("Edit(out/**)", "WebFetch(domain:*.org)", "Agent(Explore)", "mcp__db", "mcp__my-db__get_*", "NewTool")
    assert checked("allowed_tools", rules) == checked("allowed_tools", " ".join(rules)) == rules


@pytest.mark.parametrize(
    "arguments", ["--disallowedTools=run_python", "--disallowed-tools Bash 'Write(.env)'", "--allowedTools run_python"]
)
def test_rules_in_cli_args_are_checked_too(arguments):
    with pytest.raises(TurnwiseError, match="can never match"):
        checked("cli_args", arguments)


def test_a_deny_rule_may_have_a_wildcard_or_name_a_parameter():
    arguments = ("--disallowedTools", "mcp__*", "Agent(model:opus)", "Bash(curl * | sh)")
    assert checked("cli_args", arguments) == arguments
