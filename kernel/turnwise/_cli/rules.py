"""The CLI's permission rules as text, and what keeps one from ever matching. The CLI takes those in silence."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

from turnwise._cli.tool_profiles import RulePattern, cli_profile

_RULE = re.compile(r"([\w*-]+)(?:\((.*)\))?", re.ASCII | re.DOTALL)
_BY_PARAMETER = re.compile(r"\w+:(?!//|\* )")  # as in Agent(model:opus), which can only deny or ask
_SEVERAL_COMMANDS = re.compile(r"""[^"'\\]*(?:&&|[|;])[^"'\\]*""")


def split(texts: Iterable[object]) -> tuple[str, ...]:
    """As the CLI splits its arguments: at each comma or space, but not between a `(` and the next `)`."""
    return tuple(rule for text in texts for rule in re.findall(r"(?:\([^)]*\)|[^,\s])+", str(text)))


def check(rules: Iterable[str], *, allows: bool, short_names: bool = False) -> None:
    """Raises ValueError for the first that can never match. With `short_names`, `run_python` names our tool."""
    for rule in rules:
        if why := fault(rule, allows=allows, short_names=short_names):
            raise ValueError(f"the rule {rule} can never match, since {why}")


def fault(rule: str, *, allows: bool, short_names: bool = False) -> str | None:
    if not (match := _RULE.fullmatch(rule)):
        return "a rule is TOOL or TOOL(PATTERN). Write * for any brackets inside the pattern"
    tool, pattern = match.groups()
    if allows and "*" in tool and not re.match(r"mcp__[^*]+__", tool):
        return "a * in a tool's name is allowed only after mcp__SERVER__"
    if is_short_name(tool):
        if not short_names or cli_profile(tool.capitalize()).rule_pattern is not RulePattern.NONE:
            return "the CLI's tools start with a capital, and it knows Turnwise's as mcp__turnwise__NAME"
        return None if pattern is None else f"{tool} is allowed whole or not at all"
    if pattern in (None, "", "*") or (not allows and _BY_PARAMETER.match(pattern)):
        return None
    return _fault_in_pattern(tool, pattern, allows=allows)


def is_short_name(tool: str) -> bool:
    return not (tool[:1].isupper() or tool.startswith("mcp__") or "*" in tool)


def names(rule: str, tool: str) -> bool:
    """Whether the rule is about this tool, by its name, its server or a wildcard."""
    name = rule.partition("(")[0]
    return fnmatchcase(tool, name) or (name.startswith("mcp__") and tool.startswith(f"{name}__"))


def _fault_in_pattern(tool: str, pattern: str, *, allows: bool) -> str | None:
    if (profile := cli_profile(tool)).ruled_by:
        return f"the paths for {tool} are given as {profile.ruled_by}({pattern})"
    if (kind := profile.rule_pattern) is RulePattern.NONE:
        return f"{tool} takes no pattern"
    if kind is RulePattern.DOMAIN and not re.fullmatch(r"domain:[^/\s]+", pattern):
        return "its pattern must be domain:HOST"
    if kind is RulePattern.COMMAND and re.search(r"\w:\* ", pattern):
        return ":* works only at the end. Elsewhere write a space and *"
    if kind is RulePattern.COMMAND and allows and "*" in pattern and _SEVERAL_COMMANDS.fullmatch(pattern):
        return "a * is matched against one command at a time. Give each command a rule"
    return None
