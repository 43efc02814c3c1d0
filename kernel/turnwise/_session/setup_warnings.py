"""Warnings about the CLI's set-up, which it may repeat in every turn or give while no cell is listening."""

from collections.abc import Hashable, Iterator, Sequence

from turnwise._cli import rules
from turnwise._cli.tool_profiles import CLI_TOOLS, full_name
from turnwise._driver import events as e
from turnwise._secrets import mask
from turnwise._text import one_line

_MAX_WAITING = 20


class SetupWarnings:
    """Keeps each one until there is a turn to show it in. Called with the conversation locked."""

    def __init__(self) -> None:
        self._told: set[Hashable] = set()
        self._told_in_this_turn: set[str] = set()
        self._waiting: list[e.Content] = []

    def is_first_mention(self, subject: Hashable) -> bool:
        """True only the first time in this conversation."""
        is_first = subject not in self._told
        self._told.add(subject)
        return is_first

    def add(self, notice: e.Content) -> None:
        self._waiting.append(notice)

    def once(self, warning: e.Content) -> None:
        if self.is_first_mention(warning):
            self._waiting.append(warning)

    def once_a_turn(self, text: str) -> None:
        if text not in self._told_in_this_turn and len(self._waiting) < _MAX_WAITING:
            self._told_in_this_turn.add(text)
            self._waiting.append(e.Notice(text, warning=True))

    def turn_closed(self) -> None:
        self._told_in_this_turn.clear()

    def take(self) -> list[e.Content]:
        waiting, self._waiting = self._waiting, []
        return waiting


def rules_without_a_tool(allowed: Sequence[str], tools: Sequence[str]) -> Iterator[e.Problem]:
    """Only a running CLI says which tools it has. A server that has none in the list may still be connecting."""
    known = [*tools, *(name for name, it in CLI_TOOLS.items() if it.listed_as in tools)]
    for rule in allowed:
        name = full_name(rule) if rules.is_short_name(rule) else rule
        server = "__".join(name.split("__")[:2])
        is_listed = not name.startswith("mcp__") or any(rules.names(server, tool) for tool in tools)
        if tools and is_listed and not any(rules.names(name, tool) for tool in known):
            yield e.Problem(f"The rule {rule} in allowed_tools does nothing, since Claude has no such tool.")


def server_down(server: e.ServerDown, error: str) -> e.Notice:
    if server.needs_login:
        problem, fix = "needs a login", "Run `turnwise cli` in a terminal and log in with /mcp"
    else:
        problem = f"failed ({one_line(mask(error), 200)})" if error else "failed"
        fix = "Check it with `turnwise cli mcp list` in a terminal"
    text = f"The MCP server {server.name} {problem}, so Claude lacks its tools. {fix}, then restart the kernel."
    return e.Notice(text, warning=True)
