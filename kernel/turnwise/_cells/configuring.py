"""Changing how the conversation runs: a setting, or the trust in its folder. The conversation is always kept."""

from typing import TYPE_CHECKING, Any

from turnwise._cells import settings
from turnwise._cells.cell import Cell
from turnwise._cli import trust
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
    config = trust.scan(conversation.folder, conversation.env)
    if not config.files:
        cell.say("This folder has no .claude/ or .mcp.json of its own, so there is nothing to trust.")
        return
    if action != "off":
        cell.page.add(Preformatted(revealed(config.listing())))
        cell.page.paint()
    if action == "show":
        cell.say("These are trusted." if config.trusted else "These are not loaded. %trust loads them.")
        return
    failures.refuse_if_tasks("Changing the trust", conversation.status().tasks)
    if action == "off":
        trust.revoke(conversation.folder)
        said = "This folder's own .claude/ and .mcp.json are no longer loaded."
    elif trust.grant(config):
        said = "Trusted and loaded, here and in later kernels, until one of these changes. %trust off undoes it."
    else:
        said = "Trusted and loaded for this kernel only, since the trust could not be saved."
    conversation.submit(reply := Restart("trust"))
    await cell.finish([reply])
    reply.answer()
    cell.say(said)
