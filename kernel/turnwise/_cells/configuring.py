"""Changing how the conversation runs: a setting, or the trust in its folder. The conversation is always kept."""

from typing import TYPE_CHECKING, Any

from turnwise._cells import settings
from turnwise._cells.cell import Cell
from turnwise._cli import project
from turnwise._cli.options import MODES, MODES_THAT_SKIP_APPROVALS
from turnwise._errors import TurnwiseError
from turnwise._session import failures
from turnwise._session.reply import Restart
from turnwise._text import one_line, revealed
from turnwise._views import markup
from turnwise._views.blocks import Preformatted

if TYPE_CHECKING:
    from turnwise._cells.notebook import Notebook


class SettingError(BaseException):
    """Not an Exception, which `%config` would swallow, so that Run All does not go on without a budget or a mode."""

    def _render_traceback_(self) -> list[str]:
        return TurnwiseError(self)._render_traceback_()


def on_config(notebook: "Notebook", name: str, value: Any) -> None:
    try:
        notebook.run_blocking(lambda cell: change(notebook, cell, name, value))
    except TurnwiseError as error:
        before = getattr(notebook.settings, name, None)  # `%config` has filed the new value already
        notebook.shell.config.Turnwise.pop(name, None)
        if name in settings.NAMES:
            notebook.shell.config.Turnwise[name] = before
        raise SettingError(f"Turnwise.{name} was not changed. {error}") from None


async def change(notebook: "Notebook", cell: Cell, name: str, value: Any) -> None:
    conversation, value = notebook.conversation, settings.parsed(name, value)
    if name in settings.OPTIONS and value != getattr(conversation.options, name):
        reply = conversation.configure(name, value)
        await cell.finish([reply])
        reply.answer()
    notebook.settings.reflect(**{name: value})
    notebook.settings.problems.pop(name, None)
    notebook.shell.config.Turnwise[name] = value  # for when the extension is loaded again
    if name == "notebook":
        notebook.past.open_journal()
    if name == "permission_mode":
        colour = markup.RED if value in MODES_THAT_SKIP_APPROVALS else markup.GREY
        cell.say(f"The permission mode is now {value}: {MODES[value]}.", colour)
    else:
        cell.say(f"Turnwise.{name} is now {one_line(repr(list(value) if isinstance(value, tuple) else value))}.")


async def change_trust(notebook: "Notebook", cell: Cell, action: str) -> None:
    """`action` is "show", "off", or nothing to grant it."""
    conversation = notebook.conversation
    if action != "show":
        failures.refuse_if_tasks("Changing the trust", conversation.status().tasks)
    act = {"show": project.show_trust, "off": project.revoke_trust, "": project.grant_trust}[action]
    report = act(conversation.folder, conversation.env)
    if report.listing:
        cell.page.add(Preformatted(revealed(report.listing)))
        cell.page.paint()
    if report.needs_restart:
        conversation.submit(reply := Restart("trust"))
        await cell.finish([reply])
        reply.answer()
    cell.say(report.summary)
