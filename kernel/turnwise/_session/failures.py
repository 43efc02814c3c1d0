"""Why something failed, worded to end with a mend that works in a notebook."""

from collections.abc import Sequence

from turnwise._errors import TurnwiseError
from turnwise._text import count, dollars, one_line

LOGIN = "Run `turnwise cli auth login` in a terminal, or set ANTHROPIC_API_KEY, then run this again."
REJECTED = f"The API rejected the login (401). The conversation is kept. {LOGIN}"
REFUSALS = ("invalid_request", "unknown")  # the API would refuse the same history again
AFTER_A_CRASH = "Finished turns are kept, and nothing is sent twice. The next message restarts the CLI and goes on."
AT_START = "Nothing was sent. `turnwise doctor` checks the set-up."


def over_budget(spent: float, budget: float) -> str:
    return f"{dollars(spent)} has been spent, and max_budget_usd is {dollars(budget)}. Raise it to go on."


def with_mend(reason: str, api_error: str, over_budget: str | None) -> str:
    if reason == REJECTED:
        return reason
    if over_budget and reason.startswith("Reached maximum budget"):
        return over_budget  # the CLI names only the part that was left for it
    if api_error == "authentication_failed":
        return f"{reason.removesuffix(' · Please run /login').rstrip('.')}. {LOGIN}"
    if not api_error:
        return reason
    kept = "Earlier turns are kept, but not this one." if api_error in REFUSALS else "The conversation is kept."
    mend = (
        "Send less, or make room with %compact or %clear."
        if "too long" in reason.lower()
        else "Run this again to retry."
    )
    return f"{reason}\n{kept} {mend}"


def refuse_if_tasks(action: str, tasks: Sequence[str]) -> None:
    if tasks:
        raise TurnwiseError(
            f"{action} restarts the CLI, which would end {count(len(tasks), 'background task')} "
            f"({one_line(', '.join(tasks))}). Nothing was changed. Use %wait or %stop first."
        )
