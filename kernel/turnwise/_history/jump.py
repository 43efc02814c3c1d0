"""Taking the conversation to another point in history, which `%resume`, `%rewind` and `%replay` all do."""

from turnwise._cell.cell import Cell
from turnwise._session.conversation import Conversation
from turnwise._session.exchange import Exchange
from turnwise._session.reply import Jump
from turnwise._text import one_line
from turnwise._views.transcript import Transcript


async def stop_with_consent(cell: Cell, conversation: Conversation, action: str) -> None:
    """If anything is going on, ask the user, and end it."""
    status = conversation.status()
    if status.tasks or not status.at_rest:
        work = one_line(", ".join(status.tasks)) or "the turn that is running"
        await cell.confirm(
            f"{action} ends background work ({work}). Go on?",
            f"{action} would end background work ({work}), so nothing was changed. Use %wait or %stop first.",
        )
        conversation.stop()
        await cell.until(conversation.at_rest, serve=False)


async def jump(cell: Cell, head: Exchange | None, action: str) -> None:
    await cell.perform(Jump(action, head, Transcript(cell.display, {})))
