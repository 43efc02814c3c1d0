"""What a conversation needs from the place that it lives in: a notebook, or a plain program."""

from collections.abc import Callable

from turnwise._driver.events import Json
from turnwise._session.approvals import Decision, Request
from turnwise._session.exchange import Exchange


class Host:
    """The methods are called with the conversation locked, mostly on the thread that reads the CLI. None may block."""

    free_tools: tuple[str, ...] = ()  # our MCP tools that need no approval

    def system_prompt(self) -> str:
        """The one that is called without the lock."""
        return ""

    def changed(self) -> None:
        """The status may be different."""

    def commands_changed(self) -> None:
        """The CLI has listed its commands."""

    def moved(self, head: Exchange | None) -> None:
        """A turn has finished, or the conversation has gone to another point in history."""

    def review(self, request: Request) -> None:
        """Add a warning to a request, or keep "always" from covering it."""

    def decide(self, request: Request) -> None:
        request.settle(Decision.nobody_to_ask(request.asked.tool))

    def serve(self, message: Json, respond: Callable[[Json], None]) -> None:
        """Answer an MCP message, now or later. Only a host with `free_tools` gets any."""

    def cli_gone(self) -> None:
        """Whatever `serve` still owes is no longer wanted."""
