"""`%btw`: a question that sees the conversation, and is not a turn of it."""

from turnwise._cell.cell import Cell
from turnwise._errors import TurnwiseError
from turnwise._replay.command import Replay
from turnwise._secrets import mask
from turnwise._session.conversation import Conversation
from turnwise._session.reply import Restart, check_text
from turnwise._session.status import OFFLINE
from turnwise._views.blocks import Line, Prose


async def ask(cell: Cell, conversation: Conversation, replay: Replay, question: str) -> None:
    """It does not wait at the gate, so it is answered during a turn too."""
    check_text(question)
    if replay.is_strict:
        raise TurnwiseError("--strict forbids calling the model, and %btw is never recorded. Nothing was sent.")
    await cell.until(lambda: not conversation.starting(), serve=False)
    if not conversation.has_current_cli():
        await cell.perform(Restart("A side question"))
    answer = conversation.side_question(question)
    await cell.until_called_back(answer.add_done_callback)
    cell.display.hint(None)
    cell.display.add(Prose(mask(answer.result())))
    scripted = " It is from the scripted model, not from Claude." if conversation.env.get(OFFLINE) else ""
    cell.display.add(Line(f"A side answer, which Claude will not remember.{scripted}"))
    cell.display.paint()
