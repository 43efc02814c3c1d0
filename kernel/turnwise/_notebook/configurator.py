"""Changing how the conversation runs: a setting, or the trust in its folder. The conversation is always kept."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from turnwise._cell.cell import Cell
from turnwise._cell.cells import Cells
from turnwise._cli import project
from turnwise._cli.options import MODES, MODES_THAT_SKIP_APPROVALS
from turnwise._errors import TurnwiseError, without_traceback
from turnwise._notebook.settings import OPTIONS, Turnwise, parsed
from turnwise._session.conversation import Conversation
from turnwise._session.reply import Restart, Setting
from turnwise._text import one_line, revealed
from turnwise._views import markup


class SettingError(BaseException):
    """Not an Exception, which `%config` would swallow, so that Run All does not go on without a budget or a mode."""

    def _render_traceback_(self) -> list[str]:
        return without_traceback(self)


class Configurator:
    """Called from a cell."""

    def __init__(self, conversation: Conversation, settings: Turnwise, cells: Cells) -> None:
        self._conversation, self._settings, self._cells = conversation, settings, cells

    async def change(self, cell: Cell, name: str, value: Any) -> None:
        conversation, value = self._conversation, parsed(name, value)
        if name == "permission_mode":
            project.check_mode(value, conversation.folder, conversation.env)
        # A turn that is running may yet change the option, as an approved plan does.
        if name in OPTIONS and not (conversation.at_rest() and value == getattr(conversation.options, name)):
            await cell.perform(Setting(name, value))
        self._settings.keep(name, value)
        if name == "permission_mode":
            colour = markup.RED if value in MODES_THAT_SKIP_APPROVALS else markup.GREY
            cell.say(f"The permission mode is now {value}: {MODES[value]}.", colour)
        else:
            cell.say(f"Turnwise.{name} is now {one_line(repr(list(value) if isinstance(value, tuple) else value))}.")

    def show_permissions(self, cell: Cell) -> None:
        status = self._conversation.status()
        current, allowed = status.options.permission_mode, [*status.options.allowed_tools, *sorted(status.always)]
        rows = [f"{'▶' if mode == current else ' '} {mode:<18} {about}" for mode, about in MODES.items()]
        cell.show_text("\n".join([*rows, "", f"Allowed without asking: {'; '.join(allowed) or 'nothing'}"]))

    def show_trust(self, cell: Cell) -> None:
        report = project.show_trust(self._conversation.folder, self._conversation.env)
        if report.listing:
            cell.show_text(revealed(report.listing))
        cell.say(report.summary)

    async def change_trust(self, cell: Cell, change: Callable[[Path, Mapping[str, str]], project.TrustReport]) -> None:
        """What is trusted is what is listed, at once. Only loading it waits for the running turn."""
        conversation = self._conversation
        if conversation.status().tasks:
            raise TurnwiseError(
                "Changing the trust restarts the CLI, which would end its background tasks. "
                "Nothing was changed. Use %wait or %stop first."
            )
        has_files = project.show_trust(conversation.folder, conversation.env).listing
        report = change(conversation.folder, conversation.env)
        if report.listing:
            cell.show_text(revealed(report.listing))
        try:
            if has_files:
                await cell.perform(Restart("Loading the trust"))
        except BaseException:
            cell.say("The trust has been changed all the same, and applies from the next message.", markup.AMBER)
            raise
        cell.say(report.summary)

    def change_from_config(self, name: str, value: Any) -> None:
        try:
            self._cells.run_blocking(lambda cell: self.change(cell, name, value))
        except TurnwiseError as error:
            self._settings.restore(name)
            raise SettingError(f"Turnwise.{name} was not changed. {error}") from None
        except KeyboardInterrupt:
            self._settings.restore(name)
            raise
