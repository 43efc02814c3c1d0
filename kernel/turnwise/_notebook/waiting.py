"""`%wait` and `%stop`, which are about all that is going on, whichever cell began it."""

from turnwise._cell.cell import Cell
from turnwise._driver.effects import Phase
from turnwise._session.conversation import Conversation
from turnwise._text import count


async def wait(cell: Cell, conversation: Conversation) -> None:
    """The box sends one to lend Python to a turn that began beside a cell. That one waits for no background work."""
    lends_python = cell.outputs.box.get("lends_python") is True

    def nothing_left() -> bool:
        status = conversation.status()
        return status.at_rest and (lends_python or not (status.tasks or status.jobs or status.report_is_due))

    try:
        await cell.until(nothing_left)
    except KeyboardInterrupt:
        conversation.interrupt()
        raise
    if not lends_python:
        cell.show_missed()
        cell.say("Finished: nothing is running or held.")


async def stop(cell: Cell, conversation: Conversation) -> None:
    before = conversation.stop()
    await cell.until(conversation.at_rest, serve=False)
    done = [
        "interrupted the turn" if before.phase is Phase.RUNNING else "",
        f"withdrew {len(before.held)} held" if before.held else "",
        f"ended {count(len(before.tasks), 'background task')}" if before.tasks else "",
        *(f"stopped {job}" for job in before.jobs),
    ]
    said = ", ".join(filter(None, done)).capitalize()
    cell.say(f"{said}. The conversation is kept." if said else "Nothing was running or held.")
